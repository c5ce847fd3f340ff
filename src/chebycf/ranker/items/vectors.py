"""Items and users as vectors. Their dot product is a history's low-pass response, as in ChebyCF."""

import numpy as np

from chebycf.kernels.arrays import BLOCK, Floats, SparseRows, as_floats
from chebycf.ranker.graphs import Graphs
from chebycf.scoring.history import History
from chebycf.spectral.bands import Bands

_DEGREE_EXPONENT = 0.15
_PAIRS_PER_EIGENVECTOR = 2000


def column_weights(bands: Bands, graphs: Graphs) -> Floats:
    """Return a weight for each column of the basis. Past what the log's size supports, they fade as noise."""
    weights = np.zeros(bands.basis.shape[1])
    if bands.rank:
        last = min(1 + int(graphs.counts.sum()) // _PAIRS_PER_EIGENVECTOR, bands.rank - 1)
        weights[: bands.rank] = np.minimum(bands.values / bands.values[last], 1) ** 2
    return as_floats(weights)


def item_vectors(graphs: Graphs) -> Floats:
    bands = graphs.bands
    vectors = bands.basis[:, : bands.rank].astype(np.float32)
    vectors *= (bands.lengths * graphs.degrees**_DEGREE_EXPONENT)[:, None]
    vectors *= _roots(graphs)
    return vectors


def user_vectors(graphs: Graphs, histories: History) -> Floats:
    bands, (offsets, items, _) = graphs.bands, histories.pairs()[0]
    held, places = np.unique(items, return_inverse=True)
    scales = bands.lengths[held] * graphs.degrees[held] ** -_DEGREE_EXPONENT
    matrix = SparseRows.of(offsets, places, scales[places]).to_scipy(len(held))
    vectors = np.empty((histories.n_users, bands.rank), np.float32)
    for first in range(0, bands.rank, BLOCK):
        columns = slice(first, min(first + BLOCK, bands.rank))
        vectors[:, columns] = matrix @ bands.basis[held, columns]
    vectors *= _roots(graphs)
    return vectors


def _roots(graphs: Graphs) -> Floats:
    return np.sqrt(column_weights(graphs.bands, graphs)[: graphs.bands.rank])
