"""A model that is detached from its log: an item table, with neither the users nor the graph's edges."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Rules
from chebycf.data.pairs import Pairs
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Longs
from chebycf.spectral.filter import Filter
from chebycf.spectral.graph import Graph


@dataclass(frozen=True, eq=False)
class GraphFacts:
    """What a model tells of its filter's graph. `item_counts` are the items' numbers of users, by index."""

    rank: int
    hops: int
    components: int
    weighted: bool
    item_counts: Longs

    @classmethod
    def of(cls, graph_filter: Filter) -> Self:
        graph, rank = graph_filter.graph, max((branch.rank for branch in graph_filter.branches), default=0)
        return cls(rank, graph_filter.hops, graph.n_components, graph.is_weighted, graph.item_counts[graph.item_slots])


def without_graph(graph_filter: Filter) -> Filter:
    """Return what a table needs around its rows: the items' slots, the weighting, the bias and the fallback."""
    graph = graph_filter.graph
    fallback = graph.item_counts.astype(np.float64) if graph_filter.fallback is None else graph_filter.fallback
    return replace(graph_filter, graph=Graph.of_items(graph.item_indices), branches=(), fallback=fallback)


def without_users(items: Vocabulary, report: ReadReport, rules: Rules) -> Events:
    """Return what stays of a log: its items, how it was read, and the report on all of it."""
    nobody = np.empty(0, np.int32)
    return replace(Events.from_pairs(Vocabulary(nobody), items, Pairs(nobody, nobody), report, rules), report=report)


def with_users(events: Events) -> Events:
    """Return a model's events, or explain why it has none."""
    if not len(events.users):
        raise SettingError(
            "This model was fitted on Spark, so it holds no users and no events, which this needs. Give it a history "
            "with recommend_for, explain_for or --history, or a log with chebycf.spark.recommend or --spark. "
            "To update or evaluate it, fit on Spark again or score its lists there."
        )
    return events
