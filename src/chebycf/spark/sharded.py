"""Fitting a log that is spread over the executors by user. The driver runs the method, and holds only the items."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark import RDD, StorageLevel

from chebycf.data.events import Events, ReadReport
from chebycf.data.options import option
from chebycf.errors import DataError
from chebycf.kernels.arrays import Doubles, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.similarity import single_items, timeless_filter
from chebycf.methods.timeline import Clock, PairTimes, Timeline, clock_of
from chebycf.model.fitted import Fitted
from chebycf.model.intake import remark_on_reading
from chebycf.progress import Reporter
from chebycf.spark.gram_rows import gram_source
from chebycf.spark.graph import ShardedGraph
from chebycf.spark.jobs import Holdings, combined, total
from chebycf.spark.scoring import ShardedForm
from chebycf.spark.shards import Contents, Survey
from chebycf.spark.tables import Draft, TableRecipe
from chebycf.spectral.filter import Filter
from chebycf.spectral.weighting import Weighting
from chebycf.tables.building import gram_is_exact
from chebycf.tables.rows import GRAM_WIDTH, with_basis
from chebycf.tables.tabulator import Sample

_GRAM_WIDTHS = GRAM_WIDTH, 4 * GRAM_WIDTH
_SAMPLED_USERS = 768
_SAMPLED_TIMES = 1 << 20


@dataclass(frozen=True)
class ShardedLog:
    """`contents` are the whole log's. Each of the `shards` has all of its items."""

    shards: RDD[Events]
    contents: Contents
    graph: ShardedGraph

    @classmethod
    def of(cls, parts: RDD[Events], holdings: Holdings, reporter: Reporter) -> ShardedLog:
        with reporter.stage("Reading"):
            parts = holdings.kept(parts, StorageLevel.DISK_ONLY)
            items, report, rules, doubtful = combined(parts.map(Contents.of), _both)
        remark_on_reading(report, doubtful, reporter)
        if not report.n_pairs:
            raise DataError(f"There are no events to use. {report}")
        with reporter.stage("Building the graph"):
            shared = holdings.shared(items)
            shards = holdings.kept(parts.map(lambda events: events.over(shared.value)), StorageLevel.DISK_ONLY)
            graph = ShardedGraph.of(shards, combined(shards.mapPartitionsWithIndex(_survey), Survey.joined), holdings)
        return cls(shards, Contents(items, report, rules, doubtful), graph)

    def draft(self, method: FilterMethod, tolerance: float, backend: Backend, reporter: Reporter) -> Draft:
        graph, earlier_remarks, trial_users = self.graph, len(reporter.remarks), {}

        def trial(graph_filter: Filter, count: int) -> tuple[ShardedForm, SparseRows]:
            if count not in trial_users:
                trial_users[count] = self._histories(Weighting(), count)
            return ShardedForm(graph_filter), trial_users[count]

        fitting = Fitting(graph, Timeline(graph, self), tolerance, backend, reporter, trial=trial)
        built = method.build(fitting)
        fitted = Fitted(
            items=self.contents.items,
            rules=self.contents.rules,
            report=self.contents.report,
            method=method,
            tolerance=tolerance,
            engine=FilterEngine(built, method.follows_trends).detach(),
            remarks=tuple(reporter.remarks[earlier_remarks:]),
        )

        def recipe(own: Filter, histories: SparseRows) -> TableRecipe:
            with reporter.stage("Ranking a sample of users"):
                sample = Sample.scored(backend, ShardedForm(own), histories, graph.n_items)
            branches = [with_basis(branch, built.branches) for branch in own.branches]
            widths = [width for width in _GRAM_WIDTHS[1:] if not gram_is_exact(own) and graph.n_items > GRAM_WIDTH]
            sources = [
                partial(gram_source, graph, branches, width, backend, reporter) for width in [GRAM_WIDTH, *widths]
            ]
            return TableRecipe(sample, sources, gram_is_exact(own))

        recipes = [recipe(built, self._histories(built.weighting, _SAMPLED_USERS))] if built.branches else []
        if method.follows_trends:
            recipes.append(recipe(timeless_filter(graph), single_items(graph.n_items)))
        return Draft(fitted, recipes)

    def clock(self) -> Clock | None:
        stride, times = -(-self.graph.n_edges // _SAMPLED_TIMES), self.shards.map(_known_times)

        def latest_until(limit: float) -> float:
            return float(times.map(lambda own: own[own <= limit].max(initial=-np.inf)).max())

        sample = times.map(lambda own: np.append(np.sort(own)[::stride], np.sort(own)[-1:] if stride > 1 else []))
        return clock_of(np.concatenate(sample.collect()), latest_until)

    def recent_counts(self, n_items: int, clock: Clock, half_life: float) -> Doubles:
        pairs = self.shards.map(lambda events: PairTimes(events.matrix.indices, events.first_times))
        return total(pairs.map(lambda own: own.recent_counts(n_items, clock, half_life)))

    def _histories(self, weighting: Weighting, count: int) -> SparseRows:
        """Return the histories of about so many random users, in slots and without their ids."""
        share = -(-count // self.shards.getNumPartitions())
        weighting = replace(weighting, personalised=True)
        parts = self.shards.map(lambda events: weighting.apply(events.histories.sample(share)).with_values()).collect()
        lengths, columns, values = map(
            np.concatenate, zip(*((np.diff(own[0]), *own[1:]) for own in parts), strict=True)
        )
        return SparseRows.of(np.append(0, lengths.cumsum()), self.graph.item_slots[columns], values)


def _both(some: Contents, others: Contents) -> Contents:
    """Return what reading would have made of two shards together."""
    if not (some.report.n_rows and others.report.n_rows):
        return some if some.report.n_rows else others
    if {some.rules.day_first, others.rules.day_first} >= {True, False}:
        raise DataError(
            f"The times could be day-first or month-first. Pass {option('day_first', True)} or "
            f"{option('day_first', False)}."
        )
    items, reports = some.items.union(others.items)[0], (some.report, others.report)
    fuller = max(some, others, key=lambda own: (len(own.report.columns), own.rules.day_first is not None))
    counts: Any = {
        name: sum(getattr(own, name) for own in reports) for name in ("n_rows", "n_users", "n_pairs", "n_cancelled")
    }
    dropped = dict(Counter(some.report.dropped) + Counter(others.report.dropped))
    report: ReadReport = replace(fuller.report, dropped=dropped, n_items=len(items), **counts)
    return Contents(items, report, fuller.rules, some.doubtful + others.doubtful)


def _survey(number: int, shards: Iterable[Events]) -> list[Survey]:
    return [Survey.of(events, is_first=number == 0) for events in shards]


def _known_times(events: Events) -> Doubles:
    times = events.first_times
    return np.empty(0) if times is None else times[~np.isnan(times)]
