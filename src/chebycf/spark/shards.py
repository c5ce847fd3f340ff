"""What an executor does with one shard: some of the users, with all their events."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from chebycf.data.events import Events
from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Indices, Longs, SparseRows, as_floats
from chebycf.spark.jobs import task_machine
from chebycf.spectral.graph import Graph, rank_components, sum_over_users
from chebycf.spectral.scorer import alike_together

_MOST_RUNGS = 1 << 15


class Survey(NamedTuple):
    """What some shards say of each item of the whole log, by index.

    Items that are linked share a number among the `components`. `first_users` counts each user under one of their
    items. `places` is an order in which neighbours lie close, which the first shard alone finds.
    """

    counts: Longs
    degrees: Doubles
    first_users: Longs
    components: Longs
    places: Indices | None
    least_degree: float
    most_degree: float
    is_weighted: bool

    @classmethod
    def of(cls, events: Events, *, is_first: bool) -> Self:
        matrix, n_items = events.matrix, len(events.items)
        filled = np.diff(matrix.indptr) > 0
        degrees = SparseRows.of(matrix.indptr, matrix.indices, matrix.data).sums()[filled]
        return cls(
            np.bincount(matrix.indices, minlength=n_items),
            np.bincount(matrix.indices, matrix.data, n_items).astype(np.float64),
            np.bincount(matrix.indices[matrix.indptr[:-1][filled]], minlength=n_items),
            rank_components(matrix)[1],
            Graph.from_matrix(matrix).item_slots if is_first and matrix.nnz else None,
            float(degrees.min(initial=np.inf)),
            float(degrees.max(initial=0)),
            bool((matrix.data != 1).any()),
        )

    def joined(self, other: Self) -> Self:
        n_items, counts = len(self.counts), self.counts + other.counts
        links = np.concatenate([self.components, n_items + other.components]), np.tile(np.arange(n_items), 2)
        components = rank_components(sp.csr_array((np.ones(2 * n_items), links), (2 * n_items, n_items)), counts)[1]
        return type(self)(
            counts,
            self.degrees + other.degrees,
            self.first_users + other.first_users,
            components,
            self.places,
            min(self.least_degree, other.least_degree),
            max(self.most_degree, other.most_degree),
            self.is_weighted or other.is_weighted,
        )


class Weights(NamedTuple):
    """A weight for a user of any degree, from those at the rising `degrees`."""

    degrees: Doubles
    values: Doubles


def ladder_between(least: float, most: float, *, is_weighted: bool = False) -> Doubles:
    """Return the degrees at which to work out `Weights`: every possible one, or enough to interpolate."""
    return np.geomspace(least, most, _MOST_RUNGS) if is_weighted or most > _MOST_RUNGS else np.arange(1.0, most + 1)


class Edges(NamedTuple):
    """A shard's part of the graph, in the whole graph's slots. Its users have only their `levels` of degree."""

    by_user: SparseRows
    by_item: SparseRows
    levels: Doubles
    user_levels: Indices

    @classmethod
    def of(cls, rows: SparseRows, n_items: int) -> Self:
        """Lay out each user's distinct slots."""
        rows = rows.take(alike_together(rows))
        turned = rows.to_scipy(n_items).tocsc()
        by_item = SparseRows.of(turned.indptr, turned.indices, None if rows.values is None else turned.data)
        levels, user_levels = np.unique(rows.sums(), return_inverse=True)
        return cls(rows, by_item, levels, user_levels.astype(np.int32))

    def user_weights(self, weights: Weights) -> Doubles:
        return np.interp(self.levels, *weights)[self.user_levels]

    def sums(self, weights: Weights, power: int, through: Doubles | None) -> Doubles:
        return sum_over_users(self.by_user, self.by_item.n_rows, self.user_weights(weights), power, through)

    def product(self, weights: Weights, slots: slice, lanes: Floats) -> Floats:
        """Take some slots' signals, of a multiple of BLOCK lanes, to the shard's users and back."""
        n_items, result = self.by_item.n_rows, np.empty_like(lanes)
        user_weights, ones = as_floats(self.user_weights(weights)), as_floats(np.ones(n_items))
        with task_machine().backend() as backend:
            items, users = backend.zeros(n_items, BLOCK), backend.empty(self.by_user.n_rows, BLOCK)
            for first in range(0, lanes.shape[1], BLOCK):
                items[slots] = lanes[:, first : first + BLOCK]
                backend.hop(self.by_user, items, users, user_weights)
                backend.hop(self.by_item, users, items, ones)
                result[:, first : first + BLOCK] = items[slots]
        return result

    def dense_blocks(self, weights: Weights, starts: Longs, sizes: Longs) -> Doubles:
        """Return the shard's Gram matrix within each of some components' runs of slots, flat and end to end."""
        owners, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        places = np.arange(len(owners)) - firsts[owners]
        edges = self.by_item.take(starts[owners] + places).to_scipy(self.by_user.n_rows).astype(np.float64)
        gram = (edges @ sp.diags_array(self.user_weights(weights)) @ edges.T).tocoo()
        row_starts = (np.cumsum(sizes**2) - sizes**2)[owners] + places * sizes[owners]
        blocks = np.zeros(int(np.sum(sizes**2)))
        blocks[row_starts[gram.row] + places[gram.col]] = gram.data
        return blocks
