"""A filter's eigenvectors as vectors for other systems. Their dot product is the ideal low-pass part of its score."""

import numpy as np

from chebycf.errors import SettingError
from chebycf.kernels.arrays import BLOCK, Doubles, Floats
from chebycf.scoring.history import History
from chebycf.spectral.filter import Branch, Filter


def item_vectors(graph_filter: Filter) -> Floats:
    branch = _spectral_branch(graph_filter)
    return _columns(branch, branch.basis, branch.post)[graph_filter.graph.item_slots]


def user_vectors(graph_filter: Filter, histories: History) -> Floats:
    branch, graph = _spectral_branch(graph_filter), graph_filter.graph
    signals = graph_filter.weighting.apply(histories).renumbered(graph.item_slots).to_scipy(graph.n_items)
    basis = branch.basis if branch.input_basis is None else branch.input_basis
    vectors: Floats = signals @ _columns(branch, basis, branch.pre)
    return vectors


def _spectral_branch(graph_filter: Filter) -> Branch:
    for branch in graph_filter.branches:
        if branch.rank:
            return branch
    raise SettingError(
        "This model's filter holds no eigenvectors, so it has no vectors. Fit a Ranker, or on one machine a filter "
        "that has some, such as ChebyCF with an eta above 0."
    )


def _columns(branch: Branch, basis: Floats, scale: Doubles) -> Floats:
    blocks, lanes = np.divmod(np.flatnonzero(branch.weights), BLOCK)
    return np.multiply(basis[blocks, :, lanes].T, scale[:, None], dtype=np.float32, order="C")
