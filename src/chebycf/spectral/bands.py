"""Loosely converged leading eigenvectors, stored in one byte an entry.

A low-pass response hardly changes when eigenvectors near its cut-off mix, so a few rounds of filtered subspace
iteration are enough. Their cost is known beforehand, and linear in the graph.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Panel, as_floats, count_blocks, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.threads import serial_blas
from chebycf.spectral.gram import Operator

_DEGREE = 3
_JITTER = 1e-5
_LEAST_EIGENVALUE = 1e-5  # As a share of the largest. Below it float32 has left only noise.
_TOP_BYTE = 127
_ROWS_AT_ONCE = 512


class Bands(NamedTuple):
    """Item i's entries in the eigenvectors are `lengths[i] * basis[i]`, from the largest of the `values` on."""

    basis: NDArray[np.int8]
    lengths: Floats
    values: Floats

    @property
    def rank(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, gram: Operator, rank: int, seed: int) -> Self:
        """Find up to `rank` eigenvectors. The basis is padded with zeros to a multiple of BLOCK."""
        backend = gram.backend
        n_blocks = min(count_blocks(rank) + 1, count_blocks(gram.size))
        with serial_blas():
            blocks, spare = _random_blocks(gram, n_blocks, seed), backend.empty(n_blocks, gram.size, BLOCK)
            gram.apply_each(blocks, blocks, [0, 0])
            blocks, spare = _orthonormal(backend, blocks, spare), blocks
            gram.apply_each(blocks, blocks, _damping(gram, blocks[-1]).tolist())
            blocks, spare = _orthonormal(backend, blocks, spare), blocks
            values, factors = _ritz_pairs(gram, blocks, spare, rank)
        # The last hop comes out of the users, so items with the same users tie exactly.
        factors = np.pad(
            factors * values ** (-0.5 if gram.on_users else -1.0), ((0, 0), (0, -rank % BLOCK + rank - len(values)))
        )
        vectors = spare[: count_blocks(rank)]
        vectors[:] = 0
        backend.add_combinations(blocks, factors, vectors)
        del blocks
        items = backend.empty(len(vectors), gram.n_items, BLOCK)
        gram.each_to_items(vectors, items)
        return cls(*quantised(backend, backend.fetch(items)), as_floats(values))


def _random_blocks(gram: Operator, n_blocks: int, seed: int) -> Panel:
    rng, blocks = np.random.default_rng(seed), gram.backend.empty(n_blocks, gram.size, BLOCK)
    for block in blocks:
        block[:] = gram.backend.put(np.frombuffer(bytearray(rng.bytes(gram.size * BLOCK)), np.int8).reshape(-1, BLOCK))
    return blocks


def _damping(gram: Operator, block: Panel) -> Doubles:
    """Return the roots of the Chebyshev polynomial that is smallest below the last block's eigenvalues."""
    image = gram.backend.empty(*block.shape)
    gram.apply(block, image)
    cut = gram.backend.dot(block, image) / max(gram.backend.dot(block, block), 1e-30)
    return cut * (1 + np.polynomial.chebyshev.chebpts1(_DEGREE)) / 2


def _products(backend: Backend, blocks: Panel, others: Panel) -> Doubles:
    """Return `blocks.T @ others`, which must be symmetric."""
    upper = np.zeros((len(blocks) * BLOCK,) * 2)
    for number, other in enumerate(others):
        upper[: (number + 1) * BLOCK, number * BLOCK :][:, :BLOCK] = backend.inner_products(blocks[: number + 1], other)
    return np.triu(upper) + np.triu(upper, 1).T


def _orthonormal(backend: Backend, blocks: Panel, target: Panel) -> Panel:
    """Fill the target by Cholesky's factor. What rounding has made dependent comes out short, and is not blown up."""
    products = _products(backend, blocks, blocks)
    lengths = np.sqrt(products.diagonal()) + 1e-300
    cosines = products / lengths / lengths[:, None]
    cosines[np.diag_indices_from(cosines)] += 1e-7 * (1 + np.abs(cosines).sum(axis=1).max()) + _JITTER
    factors = scipy.linalg.solve_triangular(scipy.linalg.cholesky(cosines), np.eye(len(cosines)))
    factors *= np.where(lengths > 1e-30, 1 / lengths, 0)[:, None]
    target[:] = 0
    for number in range(len(blocks)):
        end = (number + 1) * BLOCK
        backend.add_combinations(blocks[: number + 1], factors[:end, end - BLOCK : end], target[number : number + 1])
    return target


def _ritz_pairs(gram: Operator, blocks: Panel, spare: Panel, rank: int) -> tuple[Doubles, Doubles]:
    """Return the best eigenvalues within the blocks' span, and their vectors as combinations of the blocks."""
    gram.apply_each(blocks, spare)
    overlaps = _products(gram.backend, blocks, blocks)
    overlaps[np.diag_indices_from(overlaps)] += 10 * _JITTER
    values, factors = scipy.linalg.eigh(_products(gram.backend, blocks, spare), overlaps, driver="gvd")
    rank = min(rank, int(np.sum(values > _LEAST_EIGENVALUE * values[-1])))
    return values[::-1][:rank], factors[:, ::-1][:, :rank]


def quantised(backend: Backend, blocks: Floats) -> tuple[NDArray[np.int8], Floats]:
    n_blocks, n_items, _ = blocks.shape
    basis, lengths = np.empty((n_items, n_blocks * BLOCK), np.int8), np.empty(n_items, np.float32)

    def quantise(run: slice) -> None:
        rows = blocks[:, run].transpose(1, 0, 2).reshape(basis[run].shape)
        lengths[run] = np.abs(rows).max(axis=1, initial=0) / _TOP_BYTE
        basis[run] = np.rint(rows / np.maximum(lengths[run, None], np.float32(1e-30)))

    backend.workers.for_each_run(n_items, _ROWS_AT_ONCE, quantise)
    return frozen(basis, np.int8), as_floats(lengths)
