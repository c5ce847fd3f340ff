"""Several branches' low-rank terms as one, so that selection can skip most of them all at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, LowRank, Panel, frozen, tail_lengths
from chebycf.kernels.backend import Backend

_TINY = 1e-12


class Factors(NamedTuple):
    """The low-rank term `scale * basis diag(weights) input_basisᵀ * input_scale`."""

    basis: Floats
    scale: Floats
    weights: Floats
    input_basis: Floats
    input_scale: Floats

    def shares_output(self, other: Factors) -> bool:
        return self is other or (self.basis is other.basis and np.array_equal(self.scale, other.scale))

    def sizes(self) -> tuple[Doubles, Doubles]:
        """Return how large each block's rows are, and about how large its loadings will be."""
        rows, loadings = (
            np.sqrt(np.einsum("bik,bik,i->b", basis, basis, scale**2), dtype=np.float64)
            for basis, scale in ((self.basis, self.scale), (self.input_basis, self.input_scale))
        )
        return rows + _TINY, loadings * np.abs(self.weights).max(axis=1) + _TINY


class Outputs:
    """Branches with the same output add their loadings. Unlike outputs are copied into one basis.

    There the weightiest blocks come first, and each is scaled to the size of its loadings, which makes the
    selection's bounds tightest.
    """

    def __init__(self, terms: Sequence[Factors], n_items: int) -> None:
        firsts = [[term.shares_output(other) for other in terms].index(True) for term in terms]
        owners = sorted({first for first in firsts if len(terms[first].basis)})
        self._places: list[NDArray[np.intp]] = [np.arange(len(term.basis)) for term in terms]
        if len(owners) == 1:
            self._basis, self._scale = terms[owners[0]][:2]
            self._balances = np.ones(len(self._basis), np.float32)
        else:
            blocks = [(owner, block) for owner in owners for block in range(len(terms[owner].basis))]
            rows, loadings = np.hstack([np.empty((2, 0)), *(terms[owner].sizes() for owner in owners)])
            order = np.argsort(-rows * loadings, kind="stable")
            self._balances = np.sqrt(loadings / rows)[order].astype(np.float32)
            basis = np.empty((len(blocks), n_items, BLOCK), np.float32)
            for place, (owner, block) in enumerate(blocks[number] for number in order):
                factors = self._balances[place] * terms[owner].scale
                np.multiply(terms[owner].basis[block], factors[:, None], out=basis[place])
                for number in np.flatnonzero(np.equal(firsts, owner)):
                    self._places[number][block] = place
            self._basis, self._scale = frozen(basis, np.float32), frozen(np.ones(n_items), np.float32)
        squares = np.einsum("bik,bik->bi", self._basis, self._basis)
        self._tails = frozen(tail_lengths(squares) * np.abs(self._scale), np.float32)

    def term(self, backend: Backend, loadings: Sequence[Panel], lanes: int) -> LowRank:
        """Return the whole term, given each branch's loadings."""
        if len(loadings) == 1:
            return LowRank(self._basis, loadings[0], self._scale, self._tails)
        total = backend.zeros(len(self._basis), BLOCK, lanes)
        for places, own in zip(self._places, loadings, strict=True):
            total[backend.put(places)] += own
        total /= backend.put(self._balances)[:, None, None]
        return LowRank(self._basis, total, self._scale, self._tails)
