"""The bipartite graph of users and items, laid out for the kernels.

An item's *index* is its column in the interaction matrix, and its *slot* is its place in the graph. Slots run by
connected component, then by cluster, then by falling degree: components are contiguous for the eigensolver,
neighbours share the cache, and rows of like length follow each other, which the branch predictor learns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from chebycf.kernels.arrays import Doubles, Indices, Longs, SparseRows, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.clusters import cluster
from chebycf.spectral.gram import Gram, Operator, Side
from chebycf.spectral.leaves import with_leaves_merged

_POWER_STEPS = 16


class Normalisation(NamedTuple):
    """The matrix (D_U + offset)^-exponent R (D_I + offset)^-exponent."""

    exponent: float
    offset: float


SYMMETRIC = Normalisation(0.5, 0.0)


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges in slot order, from both sides.

    Component c, counting from the one with most edges, holds the slots from `user_bounds[c]` and
    `item_bounds[c]` up to the next bounds. Nodes without edges come last and belong to no component.

    A linear method that asks only the properties and methods here, and not the edges, also runs on a graph whose
    users are spread over a cluster.
    """

    by_user: SparseRows
    by_item: SparseRows
    item_indices: Indices
    user_bounds: Longs
    item_bounds: Longs

    @classmethod
    def from_matrix(cls, matrix: sp.csr_array) -> Self:
        """Lay out a canonical users x items matrix of positive weights."""
        weighted = bool((matrix.data != 1).any())

        def rows(compressed: sp.csr_array | sp.csc_array) -> SparseRows:
            return SparseRows.of(compressed.indptr, compressed.indices, compressed.data if weighted else None)

        sides = rows(matrix), rows(matrix.tocsc())
        *components, n_components = rank_components(matrix)
        user_order, item_order = (
            np.lexsort((-side.lengths, clusters, ranks))
            for side, clusters, ranks in zip(sides, cluster(*sides), components, strict=True)
        )
        user_bounds, item_bounds = (
            np.searchsorted(ranks[order], np.arange(n_components + 1))
            for ranks, order in zip(components, (user_order, item_order), strict=True)
        )
        del sides
        by_item = matrix[user_order].tocsc()[:, item_order]
        return cls(rows(by_item.tocsr()), rows(by_item), frozen(item_order, np.int32), user_bounds, item_bounds)

    @classmethod
    def of_items(cls, item_indices: Indices) -> Graph:
        """Return the graph that has these slots and no user."""
        no_bounds = np.zeros(1, np.int64)
        return Graph(SparseRows.empty(0), SparseRows.empty(len(item_indices)), item_indices, no_bounds, no_bounds)

    @property
    def item_counts(self) -> Longs:
        """Each item's number of users."""
        return self.by_item.lengths

    @cached_property
    def n_edges(self) -> int:
        return int(self.item_counts.sum())

    @property
    def is_weighted(self) -> bool:
        return self.by_user.values is not None

    @property
    def mean_user_degree(self) -> float:
        return float(self.item_degrees.sum() / self.user_bounds[-1])

    @property
    def n_items(self) -> int:
        return self.by_item.n_rows

    @property
    def n_nodes(self) -> int:
        return self.by_user.n_rows + self.n_items

    @property
    def n_components(self) -> int:
        return len(self.item_bounds) - 1

    @property
    def smaller_side(self) -> int:
        """The number of users or of items in the largest component, whichever is lower."""
        return int(min(self.user_bounds[1], self.item_bounds[1]))

    @property
    def n_large_components(self) -> int:
        """The number of components with at least a hundredth of the edges of the largest."""
        edges = np.diff(np.append(0, self.item_counts.cumsum())[self.item_bounds])
        return int(np.count_nonzero(100 * edges >= edges[0]))

    @cached_property
    def item_slots(self) -> Indices:
        slots = np.empty_like(self.item_indices)
        slots[self.item_indices] = np.arange(self.n_items)
        return frozen(slots, np.int32)

    @cached_property
    def user_degrees(self) -> Doubles:
        return self.by_user.sums()

    @cached_property
    def item_degrees(self) -> Doubles:
        return self.by_item.sums()

    def component(self, number: int) -> tuple[slice, slice]:
        """Return a component's user slots and item slots."""
        users, items = (slice(*map(int, ends[number : number + 2])) for ends in (self.user_bounds, self.item_bounds))
        return users, items

    def normalised(self, normalisation: Normalisation = SYMMETRIC) -> tuple[Side, Side]:
        """Return the users and the items of the normalised matrix, scaled so that no singular value exceeds 1."""
        exponent, offset = normalisation
        users, items = (degree_power(degrees + offset, -exponent) for degrees in (self.user_degrees, self.item_degrees))
        if normalisation != SYMMETRIC:
            users /= np.sqrt(self.eigenvalue_bounds(users**2, items)[1].max())
        return Side(self.by_user, users), Side(self.by_item, items)

    def item_gram(self, backend: Backend, user_weights: Doubles, item_scale: Doubles) -> Operator:
        """Return a branch's G on all the items. A graph that holds its edges takes no negative weights."""
        return Gram(backend, Side(self.by_item, item_scale), Side(self.by_user, np.sqrt(user_weights)))

    def component_grams(self, backend: Backend, normalisation: Normalisation, numbers: Longs) -> Iterator[Operator]:
        """Yield the operator of each of these components, on the side where it is cheaper."""
        all_users, all_items = self.normalised(normalisation)
        for user_slots, item_slots in map(self.component, numbers):
            users, items = all_users.part(user_slots, item_slots), all_items.part(item_slots, user_slots)
            on_users = users.edges.n_rows <= items.edges.n_rows
            yield (
                Gram(backend, users, items, on_users=True)
                if on_users
                else Gram(backend, *with_leaves_merged(items, users))
            )

    def sum_over_users(self, user_weights: Doubles, *, power: int = 1, through: Doubles | None = None) -> Doubles:
        """Add up each item's users' weights, each times its edge to a power, and times the user's sum of `through`."""
        return sum_over_users(self.by_user, self.n_items, user_weights, power, through)

    def eigenvalue_bounds(self, user_weights: Doubles, item_scale: Doubles) -> tuple[Doubles, Doubles]:
        """Return the least and the most that each component's largest eigenvalue can be.

        They are a positive vector's Rayleigh quotient, and the most that G multiplies an entry of it by.
        """
        starts, sizes, linked = self.item_bounds[:-1], np.diff(self.item_bounds), slice(self.item_bounds[-1])
        whole = np.ones(self.n_items)
        for _ in range(_POWER_STEPS):
            vector = whole[linked].copy()
            image = (item_scale * self.sum_over_users(user_weights, through=item_scale * whole))[linked]
            whole[linked] = np.maximum(image / np.maximum.reduceat(image, starts).repeat(sizes), 1e-100)
        least = np.add.reduceat(vector * image, starts) / np.add.reduceat(vector**2, starts)
        return least, np.maximum.reduceat(image / vector, starts)


def sum_over_users(by_user: SparseRows, n_items: int, weights: Doubles, power: int, through: Doubles | None) -> Doubles:
    """`Graph.sum_over_users`, for any share of the users."""
    values = by_user.with_values()[2].astype(np.float64)
    edges = sp.csr_array((values, by_user.columns, by_user.offsets), shape=(by_user.n_rows, n_items))
    sums = 1 if through is None else edges @ through
    edges.data **= power
    return np.asarray(edges.T @ (weights * sums))


def degree_power(degrees: Doubles, exponent: float) -> Doubles:
    """Raise degrees to a power. A node without edges counts as having degree 1, so that nothing is infinite."""
    return np.where(degrees > 0, degrees, 1.0) ** exponent


def relative(degrees: Doubles, mean: float | None = None) -> Doubles:
    """Return degrees as multiples of their mean, with 1 for a node without edges."""
    return np.where(degrees > 0, degrees / (mean or degrees[degrees > 0].mean()), 1.0)


def rank_components(matrix: sp.csr_array, item_counts: Longs | None = None) -> tuple[Longs, Longs, int]:
    """Return the rank of each user's and each item's component, and how many components have edges.

    Where the matrix only stands for a graph's links, `item_counts` are that graph's own edges.
    """
    n_users, n_items = matrix.shape
    offsets = np.pad(matrix.indptr, (n_items, 0))
    links = sp.csr_array((matrix.data, matrix.indices, offsets), shape=(n_items + n_users,) * 2)
    n_labels, labels = connected_components(links, directed=False)
    if item_counts is None:
        edges = np.bincount(labels[n_items:], np.diff(matrix.indptr), n_labels)
    else:
        edges = np.bincount(labels[:n_items], item_counts, n_labels)
    ranks = np.argsort(np.argsort(-edges, kind="stable"))[labels]
    return ranks[n_items:], ranks[:n_items], int(np.count_nonzero(edges))
