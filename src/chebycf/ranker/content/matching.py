"""How well items fit a history, when nothing but their attributes is known."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import BLOCK, Floats, Indices, SparseRows, as_floats, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.pairs import LANES
from chebycf.kernels.cpu.ranker.signals import read_bands
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.content.placing import row_norms
from chebycf.spectral.bands import Bands, quantised

_FIRST_WAY = frozen([0], np.int32)


class Profiles(NamedTuple):
    """A `Likeness` as a model keeps it, with the vectors in one byte an entry."""

    terms: sp.csr_array
    vectors: Bands

    @classmethod
    def of(cls, likeness: Likeness, backend: Backend) -> Self:
        vectors = np.pad(likeness.vectors, ((0, 0), (0, -likeness.vectors.shape[1] % BLOCK)))
        blocks = vectors.reshape(len(vectors), vectors.shape[1] // BLOCK, BLOCK).transpose(1, 0, 2)
        return cls(likeness.terms, Bands(*quantised(backend, blocks), as_floats([])))


class Choice(NamedTuple):
    """Some items, and their terms as terms x items."""

    items: Indices
    terms: sp.csr_array


class Matcher:
    """Gives two cosines between a history and an item: by their attributes, and among the log's eigenvectors."""

    def __init__(self, profiles: Profiles, bands: Bands) -> None:
        self._terms, self._vectors = profiles
        self._tastes = bands._replace(lengths=as_floats(1 / row_norms(bands).clip(1)))
        self._ones = as_floats(np.ones(len(bands.basis)))

    def choice(self, items: Indices) -> Choice:
        return Choice(frozen(items, np.int32), sp.csr_array(self._terms[items].T))

    def cosines(self, histories: SparseRows, choice: Choice) -> Floats:
        """Return 2 x histories x items, for rows of distinct items with their weights."""
        products, squares = self.products(histories, choice)
        return as_floats(products / np.sqrt(squares.clip(1e-30))[:, :, None])

    def products(self, histories: SparseRows, choice: Choice) -> tuple[Floats, Floats]:
        """Return the dot products of the histories' sums with the items, and with themselves."""
        sums = histories.to_scipy(len(self._ones)) @ self._terms
        by_terms = (sums @ choice.terms).toarray(), sums.power(2).sum(axis=1)
        by_vectors, by_taste = (self._products(own, histories, choice.items) for own in (self._vectors, self._tastes))
        products, squares = (np.array([by_terms[part] + by_vectors[part], by_taste[part]]) for part in range(2))
        return products, squares

    def _products(self, bands: Bands, histories: SparseRows, items: Indices) -> tuple[Floats, Floats]:
        offsets, held, values = histories.with_values()
        products = np.zeros((histories.n_rows, 1, len(items)), np.float32)
        if not bands.basis.shape[1]:
            return products[:, 0], np.zeros(histories.n_rows, np.float32)
        weights, edges = np.zeros((len(held), LANES), np.float32), frozen([bands.basis.shape[1] // LANES], np.int32)
        weights[:, 0] = values
        operands = bands.basis, bands.lengths, self._ones, _FIRST_WAY, edges, np.tile(items, (histories.n_rows, 1))
        read_bands(offsets, held, weights, *operands, 0, products)
        sums = SparseRows.of(offsets, np.arange(len(held)), values * bands.lengths[held]).to_scipy(len(held))
        return products[:, 0], np.square(sums @ bands.basis[held]).sum(axis=1)
