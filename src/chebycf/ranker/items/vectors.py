"""Vectors for other systems."""

from chebycf.kernels.arrays import Floats
from chebycf.ranker.graphs import Graphs
from chebycf.scoring.history import History


def item_vectors(graphs: Graphs) -> Floats:
    basis, lengths, rank = graphs.bands
    return basis[:, :rank] * (lengths * graphs.lifts)[:, None]


def user_vectors(graphs: Graphs, histories: History) -> Floats:
    basis, lengths, rank = graphs.bands
    vectors: Floats = histories.pairs()[0].to_scipy(graphs.n_items) @ (basis[:, :rank] * lengths[:, None])
    return vectors
