"""An orthonormal block Krylov basis, with the operator's projection onto it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles, Panel
from chebycf.kernels.backend import Backend

_NOISE = 1e-6  # Relative to a float32 panel's size, anything smaller is rounding.
_WELL_CONDITIONED = 0.05
_MOST_PASSES = 12


class RitzPairs(NamedTuple):
    """Values from the largest, each with its coordinates (a column) in the basis, and its residual's length."""

    values: Doubles
    coordinates: Doubles
    residuals: Doubles


class Krylov:
    """Block Lanczos with full reorthogonalisation, from `width` random blocks.

    The basis starts with the `locked` blocks, which are eigenvectors or zeros, and stays orthogonal to them.
    """

    def __init__(
        self,
        backend: Backend,
        operator: Callable[[Panel, Panel], None],
        locked: Panel,
        *,
        width: int,
        room: int,
        rng: np.random.Generator,
    ) -> None:
        self._backend = backend
        self._operator = operator
        self._rng = rng
        self._width = width
        self._n_locked = self._n_blocks = len(locked)
        self._blocks = backend.empty(len(locked) + width + room, *locked.shape[1:])
        self._blocks[: len(locked)] = locked
        self._spare = backend.empty(1, *locked.shape[1:])
        self._projections: list[Doubles] = []
        for _ in range(width):
            self._spare[0] = self._random(BLOCK)
            self._append(neighbours=0)

    @property
    def blocks(self) -> Panel:
        return self._blocks[: self._n_blocks]

    @property
    def steps(self) -> int:
        return len(self._projections)

    def step(self) -> None:
        """Multiply the oldest block that has not been, and add what is new in the product to the basis."""
        if self._n_blocks == len(self._blocks):
            roomier = self._backend.empty(2 * self._n_blocks, *self._blocks.shape[1:])
            roomier[: self._n_blocks] = self._blocks
            self._blocks = roomier
        self._operator(self._blocks[self._n_locked + self.steps], self._spare[0])
        coordinates = self._append(neighbours=min(2 * self._width, self._n_blocks))
        self._projections.append(coordinates[self._n_locked * BLOCK :])

    def ritz_pairs(self, count: int) -> RitzPairs:
        size = self.steps * BLOCK
        projection = np.zeros((size + self._width * BLOCK, size))
        for step, columns in enumerate(self._projections):
            projection[: len(columns), step * BLOCK : (step + 1) * BLOCK] = columns
        # The lower triangle is exactly banded. Far above the band lies only rounding, which would stall convergence.
        values, vectors = self._backend.eigenpairs(projection[:size])
        values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count].copy()
        residuals = np.linalg.norm(projection[size:] @ vectors, axis=0)
        return RitzPairs(values, np.pad(vectors, ((self._n_locked * BLOCK, 0), (0, 0))), residuals)

    def _append(self, neighbours: int) -> Doubles:
        """Orthonormalise the spare panel into a new block. Return the panel's coordinates in the grown basis."""
        end = self._n_blocks
        coordinates = np.zeros((end * BLOCK, BLOCK))
        if neighbours:
            # Nearly all of the panel lies in the last few blocks. With that gone, one full pass is usually enough.
            coordinates[(end - neighbours) * BLOCK :] = self._remove(self._blocks[end - neighbours : end], self._spare)
        panel, scratch = self._spare, self._blocks[end : end + 1]
        coupling = np.eye(BLOCK)
        for _ in range(_MOST_PASSES):
            removed = self._remove(self._blocks[:end], panel)
            coordinates += removed @ coupling
            squares, directions = np.linalg.eigh(self._backend.inner_products(panel, panel[0]))
            size = np.sqrt(max(squares[-1], (removed**2).sum(axis=0).max(), 1e-30))
            lengths = np.sqrt(np.maximum(squares, _NOISE * size**2))
            scratch[:] = 0
            self._backend.add_combinations(panel, directions / lengths, scratch)
            panel, scratch = scratch, panel
            coupling = (lengths[:, None] * directions.T) @ coupling
            if lengths[0] >= _WELL_CONDITIONED * size:
                break
            # Where the product held nothing new, a random direction takes its place.
            strengths = np.linalg.norm(coupling, axis=1)
            lost = strengths <= _NOISE * max(strengths.max(), np.abs(coordinates).max(), 1e-6)
            panel[0][:, self._backend.put(lost)] = self._random(int(lost.sum()))
            coupling[lost] = 0
        if panel is self._spare:
            self._blocks[end] = panel[0]
        self._n_blocks += 1
        return np.vstack([coordinates, coupling])

    def _remove(self, blocks: Panel, panel: Panel) -> Doubles:
        overlaps = self._backend.inner_products(blocks, panel[0])
        self._backend.add_combinations(blocks, -overlaps, panel)
        return overlaps

    def _random(self, columns: int) -> Panel:
        """Return random columns of about unit length."""
        rows = self._blocks.shape[1]
        centred = self._rng.random((rows, columns), np.float32) - np.float32(0.5)
        return self._backend.put(centred * np.float32(np.sqrt(12 / rows)))
