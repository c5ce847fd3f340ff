"""The Gram operator of a graph or of one connected component, on either side."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
from numpy.polynomial import Chebyshev

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Panel, single
from chebycf.kernels.backend import Backend
from chebycf.spectral.chebyshev import newton_form
from chebycf.spectral.graph import Side


class Gram:
    """N Nᵀ for the normalised matrix N, whose rows are the `near` side. It is never formed unless it is small."""

    def __init__(self, backend: Backend, near: Side, far: Side) -> None:
        self.backend = backend
        self.near = near
        self.far = far
        self.size = near.edges.n_rows
        self._near_scale, self._near_inverse = single(near.scale), single(1 / near.scale)
        self._near_squares, self._far_squares = single(near.scale**2), single(far.scale**2)

    def stationary(self) -> Doubles:
        """Return the eigenvector of eigenvalue 1: the square roots of the degrees."""
        roots = 1 / self.near.scale
        return roots / float(np.linalg.norm(roots))

    def normalised_matrix(self) -> sp.csr_array:
        edges = self.near.edges.to_scipy(self.far.edges.n_rows)
        return sp.csr_array(sp.diags_array(self.near.scale) @ edges @ sp.diags_array(self.far.scale))

    def apply(self, source: Panel, target: Panel, roots: Iterable[float] = (0,), gain: float = 1) -> None:
        """Multiply a panel by `gain * (operator - root)` for each root in turn."""
        *first_roots, last_root = roots
        backend, across = self.backend, self.backend.empty(self.far.edges.n_rows, BLOCK)

        def step(root: float, finish: Floats | None) -> None:
            backend.hop(self.far.edges, target, across, self._far_squares)
            backend.hop(
                self.near.edges, across, target, self._near_squares, gain=gain, keep=-gain * root, finish=finish
            )

        # The panel is carried with the near scale folded in, so that a binary graph's edges need no values.
        backend.scale_rows(source, self._near_scale, target)
        for root in first_roots:
            step(root, None)
        step(last_root, self._near_inverse)

    def filtered(self, polynomial: Chebyshev, blocks: Floats, scale: Doubles) -> Floats:
        """Return `polynomial(operator) @ (scale * blocks)`, with a scale a row."""
        gain, first, nodes, coefficients = newton_form(polynomial)
        results = self.backend.empty(*blocks.shape)
        for block, result in zip(blocks, results, strict=True):
            source = self.backend.put(block * single(scale)[:, None])
            result[:] = first * source
            for node, coefficient in zip(nodes, coefficients, strict=True):
                self.apply(result, result, [node], gain)
                result += float(coefficient) * source
        return single(self.backend.fetch(results))

    def cross(self, source: Panel, target: Panel) -> None:
        """Multiply a panel by Nᵀ, which takes it to the far side."""
        scaled = self.backend.empty(*source.shape)
        self.backend.scale_rows(source, self._near_scale, scaled)
        self.backend.hop(self.far.edges, scaled, target, single(self.far.scale))
