"""Fitting a filter where the graph is no larger than the item table, so that it is the cheapest thing to move.

One executor builds the filter as one machine would. Every executor then takes a copy and works out some of the rows.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark import RDD

from chebycf.data.events import Events
from chebycf.kernels.arrays import Indices, ItemRows
from chebycf.methods.base import Training
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod, sampled_signals
from chebycf.methods.similarity import single_items, timeless_filter
from chebycf.model.fitted import Fitted
from chebycf.model.intake import doubtful_ids, remark_on_reading
from chebycf.model.machine import Machine
from chebycf.progress import Advance, Reporter, no_progress
from chebycf.spark.filters import check_room
from chebycf.spark.jobs import Holdings, executor_cores, from_cells, task_count, task_machine
from chebycf.spark.tables import Draft, TableRecipe, bytes_of, filled
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm
from chebycf.tables.rows import room_for, tabulate
from chebycf.tables.tabulator import RowSource, Sample

type _Share = tuple[Indices, Indices]  # Some places in a table, and the slots of their items.


class _Built(NamedTuple):
    """The `filters` stay on the cluster, and the rest goes to the driver."""

    filters: list[Filter]
    fitted: Fitted
    samples: list[Sample]
    remarks: list[str]


def draft_gathered(
    log: RDD[Events],
    method: FilterMethod,
    tolerance: float,
    neighbours: int | None,
    holdings: Holdings,
    reporter: Reporter,
) -> Draft:
    """Build the filter from a log of one partition."""
    built = holdings.kept_cells(log.map(partial(_build, method, tolerance, neighbours, executor_cores(log.context))))
    with reporter.stage("Building the filter on an executor"):
        [(fitted, samples, remarks)] = built.mapPartitions(lambda cells: [from_cells(cells)[1:]]).collect()
    for remark in remarks:
        reporter.remark(remark)
    recipes = [TableRecipe(sample, [partial(_source, built, number)], True) for number, sample in enumerate(samples)]
    return Draft(fitted, recipes)


def _build(method: FilterMethod, tolerance: float, neighbours: int | None, cores: int, events: Events) -> _Built:
    machine, reporter, n_items = Machine.choose("cpu", cores), Reporter(False), len(events.items)
    check_room(method, neighbours, "an executor", n_items)
    remark_on_reading(events.required().report, doubtful_ids(events), reporter)
    with machine.backend() as backend:
        fitted = Fitted.of(method, Training(events, None, tolerance, 0, False, backend, reporter))
        engine = fitted.engine
        assert isinstance(engine, FilterEngine)
        wanted = [(engine.filter, sampled_signals(engine.filter, events))] if engine.filter.branches else []
        if method.follows_trends:
            wanted.append((timeless_filter(engine.filter.graph), single_items(n_items)))
        samples = [Sample.scored(backend, GraphForm(own), histories, n_items) for own, histories in wanted]
    detached = replace(fitted, events=None, engine=engine.detach())
    return _Built([own for own, _ in wanted], detached, samples, reporter.remarks)


def _source(built: RDD[bytes], number: int) -> RowSource:
    def rows(slots: Indices, room: ItemRows, advance: Advance) -> ItemRows:
        context = built.context
        places = np.array_split(
            np.arange(len(slots), dtype=np.int32), task_count(bytes_of(room), context.defaultParallelism)
        )
        shares = context.parallelize([(some, slots[some]) for some in places], len(places))
        return filled(room, built.cartesian(shares).mapPartitions(partial(_tabulate, number, room.width)), advance)

    return rows


def _tabulate(number: int, width: int, pairs: Iterable[tuple[bytes, _Share]]) -> list[tuple[Indices, ItemRows]]:
    """Work out one share of the rows, which comes paired with each cell of a `_Built`."""
    cells, shares = zip(*pairs, strict=True)
    graph_filter, (places, slots) = from_cells(cells).filters[number], shares[0]
    del cells, shares
    with task_machine().backend() as backend:
        room = room_for(len(slots), width, graph_filter.graph.n_items)
        return [(places, tabulate(backend, GraphForm(graph_filter), slots, room, no_progress))]
