"""The top of a whole graph's spectrum, put together from its connected components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Longs, Panel, as_floats, count_blocks
from chebycf.kernels.backend import Backend
from chebycf.kernels.threads import serial_blas
from chebycf.progress import Advance
from chebycf.spectral.eigensolver import Eigenpairs, largest_eigenpairs, require_room
from chebycf.spectral.graph import SYMMETRIC, Graph, Normalisation
from chebycf.spectral.lanczos import Goal

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenpairs of G, by component and then from the largest. No other eigenvalue exceeds `remainder`.

    `basis` is blocks x items x BLOCK. Each vector is exactly zero outside its own component. Eigenvalues that
    differ by less than `resolution` count as equal.
    """

    values: Doubles
    basis: Floats
    remainder: float
    resolution: float = 0.0

    @property
    def rank(self) -> int:
        return len(self.values)

    def among_top(self, count: int) -> NDArray[np.bool_]:
        """Mark the eigenpairs that a search for only `count` would have kept."""
        order = np.argsort(-self.values, kind="stable")
        if count >= self.rank:
            return np.ones(self.rank, np.bool_)
        is_clear = (self.values == 1) | (self.values > self.values[order[count]] + self.resolution)
        marks: NDArray[np.bool_] = (np.argsort(order) < count) & is_clear
        return marks

    def padded(self, weights: NDArray[Any]) -> Doubles:
        """Lay out one weight an eigenpair as blocks x BLOCK."""
        return np.pad(weights.astype(np.float64), (0, len(self.basis) * BLOCK - self.rank)).reshape(-1, BLOCK)


def top_spectrum(
    backend: Backend,
    graph: Graph,
    count: int,
    tolerance: float,
    advance: Advance,
    n_components: int | None = None,
    normalisation: Normalisation = SYMMETRIC,
) -> Spectrum:
    """Find the eigenpairs with the `count` largest eigenvalues.

    Eigenvalues that tie with the first one left out are left out too, since any choice among their vectors would
    be arbitrary; so are zeros. Eigenvalue 1 of the symmetric normalisation is the exception: it has one known
    vector a component, and where those alone are too many, the largest components get theirs. Only the largest
    `n_components` are searched.
    """
    searched = graph.n_components if n_components is None else n_components
    most = min(count, graph.n_items, graph.by_user.n_rows)
    require_room(_bytes_needed(graph, most) if most else 0, most)
    n_known = int(normalisation == SYMMETRIC)
    if count <= n_known * searched:
        return _component_vectors(backend, graph, count)
    numbers = _contenders(graph, normalisation, searched, count + 1)
    found: list[Eigenpairs] = []
    ranked = np.empty(0)
    with serial_blas():
        for gram in graph.component_grams(backend, normalisation, numbers):
            rivals = np.append(np.ones(n_known * (len(numbers) - len(found) - 1)), ranked)
            found.append(largest_eigenpairs(gram, Goal(count + 1, rivals, tolerance, n_known), advance))
            ranked = np.sort(np.append(ranked, found[-1].values))[::-1][: count + 1]
    first_left_out = ranked[count] if count < len(ranked) else 0.0
    resolution = max(pairs.resolution for pairs in found)
    ranks = [n_known + int(np.sum(pairs.values[n_known:] > first_left_out + resolution)) for pairs in found]
    basis = backend.zeros(count_blocks(sum(ranks)), graph.n_items, BLOCK)
    for number, pairs, rank, first_column in zip(numbers, found, ranks, np.cumsum([0, *ranks[:-1]]), strict=True):
        _place(pairs, rank, basis[:, graph.component(number)[1]], first_column)
    values = np.concatenate(
        [[1.0] * n_known + [*pairs.values[n_known:rank]] for pairs, rank in zip(found, ranks, strict=True)]
    )
    remainder = float(first_left_out + resolution) if searched == graph.n_components else 1.0
    return Spectrum(values, as_floats(backend.fetch(basis)), remainder, resolution)


def _contenders(graph: Graph, normalisation: Normalisation, searched: int, count: int) -> Longs:
    """Return which of the first components could change the `count` largest eigenvalues. Most small ones cannot."""
    if searched <= count:
        return np.arange(searched)
    users, items = graph.normalised(normalisation)
    least, most = (bounds[:searched] for bounds in graph.eigenvalue_bounds(users.scale**2, items.scale))
    leaders = np.argsort(-least, kind="stable")[:count]
    return np.union1d(leaders, np.flatnonzero(most > least[leaders[-1]] + _ROUNDING))


def _bytes_needed(graph: Graph, rank: int) -> int:
    """Add up Lanczos' basis and kept vectors, the result, the panels and the projected matrix."""
    entries = graph.smaller_side * (4 * rank + 512) + graph.n_items * rank + 64 * graph.n_nodes
    return 4 * entries + 24 * min(3 * rank, graph.smaller_side) ** 2


def _place(pairs: Eigenpairs, rank: int, basis: Panel, first_column: int) -> None:
    """Copy a component's first vectors into the basis. A block of them may straddle two of the basis."""
    first_block, shift = divmod(first_column, BLOCK)
    for number in range(count_blocks(rank)):
        vectors = pairs.item_block(number)[:, : rank - number * BLOCK]
        head, tail = vectors[:, : BLOCK - shift], vectors[:, BLOCK - shift :]
        basis[first_block + number, :, shift : shift + head.shape[1]] = head
        if tail.shape[1]:
            basis[first_block + number + 1, :, : tail.shape[1]] = tail


def _component_vectors(backend: Backend, graph: Graph, count: int) -> Spectrum:
    basis = backend.zeros(count_blocks(count), graph.n_items, BLOCK)
    for number in range(count):
        slots = graph.component(number)[1]
        degrees = graph.item_degrees[slots]
        basis[number // BLOCK, slots, number % BLOCK] = backend.put(np.sqrt(degrees / degrees.sum()))
    return Spectrum(np.ones(count), as_floats(backend.fetch(basis)), remainder=1.0)
