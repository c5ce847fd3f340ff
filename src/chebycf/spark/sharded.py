"""Fitting a filter to a log that is spread over the executors by user. The driver holds only the items."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pyspark import RDD, StorageLevel

from chebycf.data.events import Events
from chebycf.kernels.arrays import Doubles, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.similarity import single_items, timeless_filter
from chebycf.methods.timeline import Clock, PairTimes, Timeline, clock_of
from chebycf.model.fitted import Fitted
from chebycf.progress import Reporter
from chebycf.spark.gram_rows import gram_source
from chebycf.spark.graph import ShardedGraph
from chebycf.spark.jobs import Holdings, combined, total
from chebycf.spark.scoring import ShardedForm
from chebycf.spark.shards import Survey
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
    """`whole` is the log without its users. Each of the `shards` has all of its items."""

    shards: RDD[Events]
    whole: Events
    graph: ShardedGraph

    @classmethod
    def of(cls, shards: RDD[Events], whole: Events, holdings: Holdings, reporter: Reporter) -> ShardedLog:
        with reporter.stage("Building the graph"):
            shards = holdings.kept(shards, StorageLevel.DISK_ONLY)
            graph = ShardedGraph.of(shards, combined(shards.mapPartitionsWithIndex(_survey), Survey.joined), holdings)
        return cls(shards, whole, graph)

    def draft(self, method: FilterMethod, tolerance: float, backend: Backend, reporter: Reporter) -> Draft:
        graph, earlier_remarks, trial_users = self.graph, len(reporter.remarks), {}

        def trial(graph_filter: Filter, count: int) -> tuple[ShardedForm, SparseRows]:
            if count not in trial_users:
                trial_users[count] = self._histories(Weighting(), count)
            return ShardedForm(graph_filter), trial_users[count]

        fitting = Fitting(graph, Timeline(graph, self), tolerance, backend, reporter, trial=trial)
        built = method.build(fitting)
        fitted = Fitted(
            items=self.whole.items,
            rules=self.whole.rules,
            report=self.whole.report,
            kinds=self.whole.kinds,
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


def _survey(number: int, shards: Iterable[Events]) -> list[Survey]:
    return [Survey.of(events, is_first=number == 0) for events in shards]


def _known_times(events: Events) -> Doubles:
    times = events.first_times
    return np.empty(0) if times is None else times[~np.isnan(times)]
