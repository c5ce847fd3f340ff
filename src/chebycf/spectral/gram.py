"""The Gram operator of a graph or of one connected component, on either side."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.polynomial import Chebyshev

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Panel, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.spectral.chebyshev import newton_form


class Side(NamedTuple):
    """One side of a normalised graph: the nodes' edges, and the scale that each node puts on them."""

    edges: SparseRows
    scale: Doubles

    def part(self, nodes: slice, neighbours: slice) -> Side:
        return Side(self.edges.part(nodes, neighbours.start), self.scale[nodes])


class Operator(ABC):
    """N Nᵀ for a normalised matrix N, whose rows have the given `scale`. They are the items, unless `on_users`."""

    on_users = False

    def __init__(self, backend: Backend, scale: Doubles) -> None:
        self.backend, self.size, self.n_items = backend, len(scale), len(scale)
        self._scale = scale
        self._entry, self._exit, self._squares = as_floats(scale), as_floats(1 / scale), as_floats(scale**2)

    @abstractmethod
    def _step(self, panel: Panel, gain: float, keep: float, finish: Floats | None) -> None:
        """Set `panel = finish * (gain * scale² * (the panel there and back) + keep * panel)`."""

    @abstractmethod
    def dense(self) -> Doubles:
        """Form the matrix, which is only for small ones."""

    @abstractmethod
    def doubles_to_items(self, vectors: Doubles) -> Doubles:
        """Do as `to_items` does, in double precision, for an operator that is small enough for `dense`."""

    def to_items(self, source: Panel, target: Panel) -> None:
        """Take a panel to the items by one hop from the users, or by two from the items."""
        self.apply(source, target)

    def stationary(self) -> Doubles:
        """Return the eigenvector of eigenvalue 1: the square roots of the degrees."""
        roots = 1 / self._scale
        return roots / float(np.linalg.norm(roots))

    def apply(self, source: Panel, target: Panel, roots: Iterable[float] = (0,), gain: float = 1) -> None:
        """Multiply a panel by `gain * (operator - root)` for each root in turn."""
        *first_roots, last_root = roots
        # The panel is carried with the scale folded in, so that a binary graph's edges need no values.
        self.backend.scale_rows(source, self._entry, target)
        for root in first_roots:
            self._step(target, gain, -gain * root, None)
        self._step(target, gain, -gain * last_root, self._exit)

    def apply_each(self, blocks: Panel, targets: Panel, roots: Sequence[float] = (0,)) -> None:
        """Do as `apply` does for a stack of panels. Where a product is a cluster's job, they share it."""
        for block, target in zip(blocks, targets, strict=True):
            self.apply(block, target, roots)

    def each_to_items(self, blocks: Panel, targets: Panel) -> None:
        """Do as `to_items` does for a stack of panels."""
        for block, target in zip(blocks, targets, strict=True):
            self.to_items(block, target)

    def filtered(self, polynomial: Chebyshev, blocks: Floats, scale: Doubles) -> Floats:
        """Return `polynomial(operator) @ (scale * blocks)`, with a scale a row."""
        gain, first, nodes, coefficients = newton_form(polynomial)
        results = self.backend.empty(*blocks.shape)
        for block, result in zip(blocks, results, strict=True):
            source = self.backend.put(block * as_floats(scale)[:, None])
            result[:] = first * source
            for node, coefficient in zip(nodes, coefficients, strict=True):
                self.apply(result, result, [node], gain)
                result += float(coefficient) * source
        return as_floats(self.backend.fetch(results))


class Gram(Operator):
    """The operator by hops over edges that are at hand, from the `near` side to the `far` one and back."""

    def __init__(self, backend: Backend, near: Side, far: Side, *, on_users: bool = False) -> None:
        super().__init__(backend, near.scale)
        self._near, self._far, self._far_squares = near, far, as_floats(far.scale**2)
        self.on_users, self.n_items = on_users, (far if on_users else near).edges.n_rows

    def _step(self, panel: Panel, gain: float, keep: float, finish: Floats | None) -> None:
        self.backend.hop(self._far.edges, panel, self._across, self._far_squares)
        self.backend.hop(self._near.edges, self._across, panel, self._squares, gain=gain, keep=keep, finish=finish)

    def dense(self) -> Doubles:
        return np.asarray((self._matrix @ self._matrix.T).toarray())

    def doubles_to_items(self, vectors: Doubles) -> Doubles:
        across = self._matrix.T @ vectors
        return np.asarray(across if self.on_users else self._matrix @ across)

    def to_items(self, source: Panel, target: Panel) -> None:
        if not self.on_users:
            super().to_items(source, target)
            return
        scaled = self.backend.empty(*source.shape)
        self.backend.scale_rows(source, self._entry, scaled)
        self.backend.hop(self._far.edges, scaled, target, as_floats(self._far.scale))

    @cached_property
    def _across(self) -> Panel:
        return self.backend.empty(self._far.edges.n_rows, BLOCK)

    @cached_property
    def _matrix(self) -> sp.csr_array:
        edges = self._near.edges.to_scipy(self._far.edges.n_rows)
        return sp.csr_array(sp.diags_array(self._near.scale) @ edges @ sp.diags_array(self._far.scale))
