"""A graph whose users are spread over the executors. G is a sum over them, so each shard gives its share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np
from pyspark import RDD

from chebycf.data.events import Events
from chebycf.kernels.arrays import Doubles, Floats, Longs, Panel, SparseRows, frozen
from chebycf.kernels.backend import Backend
from chebycf.spark.jobs import Holdings, total
from chebycf.spark.shards import Edges, Survey, Weights
from chebycf.spectral.gram import Operator
from chebycf.spectral.graph import Graph, Normalisation

# Up to this size a component's Gram matrix is less to move than the eigensolver's products, and is one job.
_MOST_DENSE_ITEMS = 2048
_MOST_RUNGS = 1 << 15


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
        ladder = np.geomspace(survey.least_degree, survey.most_degree, _MOST_RUNGS)
        if not survey.is_weighted and survey.most_degree <= _MOST_RUNGS:
            ladder = np.arange(1.0, survey.most_degree + 1)
        slots = holdings.shared(np.argsort(item_indices).astype(np.int32))
        shards = holdings.kept(logs.map(lambda events: Edges.of(events, slots.value)))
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
        return self._gram(backend, Weights(self.ladder, user_weights), item_scale, slice(0, self.n_items))

    def component_grams(self, backend: Backend, normalisation: Normalisation, numbers: Longs) -> Iterator[Operator]:
        users, items = self.normalised(normalisation)
        weights, starts = Weights(self.ladder, users.scale**2), self.item_bounds[numbers]
        sizes = np.diff(self.item_bounds)[numbers]
        is_small = sizes <= _MOST_DENSE_ITEMS
        blocks = iter(self._dense_blocks(weights, starts[is_small], sizes[is_small]) if is_small.any() else ())
        for number, small in zip(numbers, is_small, strict=True):
            slots = self.component(number)[1]
            yield self._gram(backend, weights, items.scale, slots, next(blocks) if small else None)

    def _gram(
        self, backend: Backend, weights: Weights, item_scale: Doubles, slots: slice, block: Doubles | None = None
    ) -> Operator:
        if block is not None:
            return _SummedGram(backend, item_scale[slots], partial(np.matmul, block), lambda: block)
        run = np.array([slots.start]), np.array([slots.stop - slots.start])
        matrix = cache(lambda: self._dense_blocks(weights, *run)[0])
        return _SummedGram(backend, item_scale[slots], partial(self._product, weights, slots), matrix)

    def _product(self, weights: Weights, slots: slice, lanes: Floats) -> Floats:
        with Holdings(self.shards.context) as holdings:
            shared = holdings.shared((weights, slots, lanes))
            return total(self.shards.map(lambda edges: edges.product(*shared.value)))

    def _dense_blocks(self, weights: Weights, starts: Longs, sizes: Longs) -> list[Doubles]:
        flat = total(self.shards.map(lambda edges: edges.dense_blocks(weights, starts, sizes)))
        return [
            part.reshape(size, size) for part, size in zip(np.split(flat, np.cumsum(sizes**2)), sizes, strict=False)
        ]


class _SummedGram(Operator):
    """G on some items, given Rᵀ diag(user weights) R both as a `product` and as a `matrix`."""

    def __init__(
        self, backend: Backend, scale: Doubles, product: Callable[[Floats], Panel], matrix: Callable[[], Doubles]
    ) -> None:
        super().__init__(backend, scale)
        self._product, self._matrix = product, matrix

    def _step(self, panel: Panel, gain: float, keep: float, finish: Floats | None) -> None:
        panel[:] = (np.float32(gain) * self._squares)[:, None] * self._product(panel) + np.float32(keep) * panel
        if finish is not None:
            panel *= finish[:, None]

    def dense(self) -> Doubles:
        return self._scale[:, None] * self._matrix() * self._scale

    def doubles_to_items(self, vectors: Doubles) -> Doubles:
        scale = self._scale[:, None]
        return scale * (self._matrix() @ (scale * vectors))
