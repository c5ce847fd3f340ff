"""Theorem 3.1 and Lemma A.2 of the paper, with the engine on one side of each equation."""

import numpy as np
import oracle
import pytest
from graphs import clustered

from chebycf.kernels.arrays import SparseRows
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.form import GraphForm
from chebycf.spectral.graph import Graph
from chebycf.spectral.spectrum import top_spectrum

BACKEND = CpuBackend(1)


@pytest.fixture(params=[(48, 66), (66, 48)], ids=["more items", "more users"])
def problem(request):
    """A connected graph, and its normalised matrix with the columns in slot order."""
    graph = Graph.from_matrix(clustered(*request.param, per_user=20))
    matrix = graph.by_user.to_scipy(graph.n_items).toarray().astype(float)
    assert graph.n_components == 1
    return graph, oracle.power(matrix.sum(axis=1), -0.5)[:, None] * matrix * oracle.power(matrix.sum(axis=0), -0.5)


def best_embeddings(normalised, dimension):
    """Minimise the theorem's objective by alternating least squares, which knows nothing of spectra."""
    items = np.random.default_rng(0).normal(size=(normalised.shape[1], dimension))
    for _ in range(1500):
        users = np.linalg.qr(normalised @ items).Q
        items = normalised.T @ users
    return users, items


@pytest.mark.parametrize("dimension", [1, 6, 20])
def test_theorem_3_1_one_layer_on_the_best_embeddings_is_a_linear_low_pass_with_a_cut_off(problem, dimension):
    graph, normalised = problem
    users, items = best_embeddings(normalised, dimension)
    predicted = (normalised @ items) @ (normalised.T @ users).T

    spectrum = top_spectrum(BACKEND, graph, dimension, 0, lambda steps: None)
    frequencies = 1 - spectrum.values
    low_pass = Branch.of(graph, basis=spectrum.basis, weights=spectrum.padded(1 - frequencies))
    signals = SparseRows.of(*graph.by_user[:2], normalised[normalised > 0])
    filtered = GraphForm(Filter(graph, (low_pass,))).scores(BACKEND, signals, biased=False)
    assert oracle.error(filtered[:, graph.item_indices], predicted) < 1e-5


def test_lemma_a_2_the_laplacian_has_the_singular_vectors_at_one_minus_the_squared_singular_values(problem):
    graph, normalised = problem
    _, singular_values, right = np.linalg.svd(normalised)
    extended = np.pad(singular_values, (0, graph.n_items - len(singular_values)))
    laplacian = Filter(graph, (Branch.of(graph, 1, -1),))
    signals = SparseRows.from_mask(np.ones(right.shape, bool), np.indices(right.shape)[1]).scaled(right.ravel())
    images = GraphForm(laplacian).scores(BACKEND, signals, biased=False)[:, graph.item_indices]
    np.testing.assert_allclose(images, (1 - extended**2)[:, None] * right, atol=1e-6)

    spectrum = top_spectrum(BACKEND, graph, 32, 0, lambda steps: None)
    np.testing.assert_allclose(spectrum.values, extended[:32] ** 2, atol=1e-7)
    np.testing.assert_allclose(np.abs(right[:32] @ spectrum.basis[0]), np.eye(32), atol=1e-5)
