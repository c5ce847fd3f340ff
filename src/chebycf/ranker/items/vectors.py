"""Vectors for other systems. Their dot product is a history's low-pass response, as in ChebyCF."""

import numpy as np

from chebycf.kernels.arrays import BLOCK, Floats, SparseRows
from chebycf.ranker.graphs import Graphs
from chebycf.scoring.history import History

_DEGREE_EXPONENT = 0.3
_FADING = 64  # Later eigenvectors hold more noise, so they count less from about this one on.


def item_vectors(graphs: Graphs) -> Floats:
    basis, lengths, rank = graphs.bands
    vectors: Floats = basis[:, :rank] * (lengths * graphs.degrees**_DEGREE_EXPONENT)[:, None]
    vectors *= _weights(rank)
    return vectors


def user_vectors(graphs: Graphs, histories: History) -> Floats:
    (basis, lengths, rank), (offsets, items, _) = graphs.bands, histories.pairs()[0]
    held, places = np.unique(items, return_inverse=True)
    scales = lengths[held] * graphs.degrees[held] ** -_DEGREE_EXPONENT
    matrix = SparseRows.of(offsets, places, scales[places]).to_scipy(len(held))
    vectors = np.empty((histories.n_users, rank), np.float32)
    for first in range(0, rank, BLOCK):
        columns = slice(first, min(first + BLOCK, rank))
        vectors[:, columns] = matrix @ basis[held, columns]
    vectors *= _weights(rank)
    return vectors


def _weights(rank: int) -> Floats:
    return (1 + np.arange(rank, dtype=np.float32) / _FADING) ** -0.25
