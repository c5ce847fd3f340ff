"""A graph whose users are spread over the executors. G is a sum over them, so each shard gives its share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pyspark import RDD

from chebycf.data.events import Events
from chebycf.kernels.arrays import Doubles, Indices, Longs, SparseRows, frozen
from chebycf.kernels.backend import Backend
from chebycf.spark.gram import WeightedEdges
from chebycf.spark.jobs import Holdings, total
from chebycf.spark.shards import Edges, Survey, Weights, ladder_between
from chebycf.spectral.gram import Operator
from chebycf.spectral.graph import Graph, Normalisation


@dataclass(frozen=True, eq=False)
class ShardedGraph(Graph):
    """Holds only what grows with the items. The edges are the `shards`.

    A method weighs a user by their degree alone. So here the users' place is taken by a `ladder` of degrees, for
    which a method works out weights as it would for users, and from which each shard reads off those of its own.
    """

    shards: RDD[Edges]
    survey: Survey
    ladder: Doubles

    @classmethod
    def of(cls, logs: RDD[Events], survey: Survey, holdings: Holdings) -> Self:
        """Lay out the shards of a log, which all have its items."""
        places = np.arange(len(survey.counts)) if survey.places is None else survey.places
        item_indices = frozen(np.lexsort((places, survey.components)), np.int32)
        n_components = int(survey.components[survey.counts > 0].max()) + 1
        item_bounds = np.searchsorted(survey.components[item_indices], np.arange(n_components + 1))
        user_bounds = np.append(0, survey.first_users[item_indices].cumsum())[item_bounds]
        ladder = ladder_between(survey.least_degree, survey.most_degree, is_weighted=survey.is_weighted)
        slots = holdings.shared(np.argsort(item_indices).astype(np.int32))
        shards = holdings.kept(logs.map(lambda events: _edges(events, slots.value)))
        no_edges = SparseRows.empty(len(ladder)), SparseRows.empty(len(item_indices))
        return cls(*no_edges, item_indices, user_bounds, item_bounds, shards, survey, ladder)

    @property
    def item_counts(self) -> Longs:
        return self.survey.counts[self.item_indices]

    @property
    def is_weighted(self) -> bool:
        return self.survey.is_weighted

    @cached_property
    def item_degrees(self) -> Doubles:
        return self.survey.degrees[self.item_indices]

    @cached_property
    def user_degrees(self) -> Doubles:
        return self.ladder

    def sum_over_users(self, user_weights: Doubles, *, power: int = 1, through: Doubles | None = None) -> Doubles:
        weights = Weights(self.ladder, user_weights)
        return total(self.shards.map(lambda edges: edges.sums(weights, power, through)))

    def item_gram(self, backend: Backend, user_weights: Doubles, item_scale: Doubles) -> Operator:
        return self._weighted(user_weights).gram(backend, item_scale, slice(0, self.n_items))

    def component_grams(self, backend: Backend, normalisation: Normalisation, numbers: Longs) -> Iterator[Operator]:
        users, items = self.normalised(normalisation)
        runs = self.item_bounds[numbers], np.diff(self.item_bounds)[numbers]
        return self._weighted(users.scale**2).grams(backend, items.scale, *runs)

    def _weighted(self, user_weights: Doubles) -> WeightedEdges:
        return WeightedEdges(self.shards, Weights(self.ladder, user_weights))


def _edges(events: Events, item_slots: Indices) -> Edges:
    matrix = events.matrix
    rows = SparseRows.of(matrix.indptr, item_slots[matrix.indices], matrix.data if events.is_weighted else None)
    return Edges.of(rows, len(item_slots))
