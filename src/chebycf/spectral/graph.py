"""The bipartite graph of users and items, laid out for the kernels.

An item's *index* is its column in the interaction matrix, and its *slot* is its place in the graph. Slots run by
connected component, then by cluster, then by falling degree: components are contiguous for the eigensolver,
neighbours share the cache, and rows of like length follow each other, which the branch predictor learns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from chebycf.kernels.arrays import Doubles, Indices, Longs, SparseRows, frozen
from chebycf.kernels.cpu.clusters import cluster

_POWER_STEPS = 16


class Normalisation(NamedTuple):
    """The matrix (D_U + offset)^-exponent R (D_I + offset)^-exponent."""

    exponent: float
    offset: float


SYMMETRIC = Normalisation(0.5, 0.0)


class Side(NamedTuple):
    """One side of a normalised graph: the nodes' edges, and the scale that each node puts on them."""

    edges: SparseRows
    scale: Doubles

    def part(self, nodes: slice, neighbours: slice) -> "Side":
        return Side(self.edges.part(nodes, neighbours.start), self.scale[nodes])


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges in slot order, from both sides.

    Component c, counting from the one with most edges, holds the slots from `user_bounds[c]` and
    `item_bounds[c]` up to the next bounds. Nodes without edges come last and belong to no component.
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
        *components, n_components = _rank_components(matrix)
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
        edges = np.diff(self.by_item.offsets[self.item_bounds])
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
            users /= np.sqrt(self._eigenvalue_bound(users**2, items))
        return Side(self.by_user, users), Side(self.by_item, items)

    def _eigenvalue_bound(self, user_weights: Doubles, item_scale: Doubles) -> float:
        """No eigenvalue exceeds the most that G multiplies an entry of a positive vector by (Collatz, Wielandt)."""
        edges, vector = self.by_user.to_scipy(self.n_items).astype(np.float64), np.ones(self.n_items)
        for _ in range(_POWER_STEPS):
            image = item_scale * (edges.T @ (user_weights * (edges @ (item_scale * vector))))
            bound, vector = (image / vector).max(), np.maximum(image / image.max(), 1e-100)
        return float(bound)


def degree_power(degrees: Doubles, exponent: float) -> Doubles:
    """Raise degrees to a power. A node without edges counts as having degree 1, so that nothing is infinite."""
    return np.where(degrees > 0, degrees, 1.0) ** exponent


def relative(degrees: Doubles) -> Doubles:
    """Return degrees as multiples of their mean, with 1 for a node without edges."""
    return np.where(degrees > 0, degrees / degrees[degrees > 0].mean(), 1.0)


def _rank_components(matrix: sp.csr_array) -> tuple[Longs, Longs, int]:
    """Return the rank of each user's and each item's component, and how many components have edges."""
    n_users, n_items = matrix.shape
    offsets = np.pad(matrix.indptr, (n_items, 0))
    links = sp.csr_array((matrix.data, matrix.indices, offsets), shape=(n_items + n_users,) * 2)
    n_labels, labels = connected_components(links, directed=False)
    edges = np.bincount(labels[n_items:], np.diff(matrix.indptr), n_labels)
    ranks = np.argsort(np.argsort(-edges, kind="stable"))[labels]
    return ranks[n_items:], ranks[:n_items], int(np.count_nonzero(edges))
