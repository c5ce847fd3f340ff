"""Graphs of many small components or one-item users: the work that is spared, and the spectrum that stays the same."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from graphs import clustered

from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.progress import no_progress
from chebycf.spectral import spectrum
from chebycf.spectral.graph import SYMMETRIC, Graph, Normalisation

DAMPED = Normalisation(0.4, 0.0)


def assert_is_the_dense_spectrum(matrix, count, normalisation):
    graph = Graph.from_matrix(matrix)
    found = spectrum.top_spectrum(CpuBackend(1), graph, count, 0, no_progress, normalisation=normalisation)
    users, items = graph.normalised(normalisation)
    normalised = users.scale[:, None] * graph.by_user.to_scipy(graph.n_items).toarray() * items.scale
    values, vectors = np.linalg.eigh(normalised.T @ normalised)
    kept = values > values[-count - 1] + 1e-6
    basis = np.hstack(found.basis)
    np.testing.assert_allclose(np.sort(found.values), values[kept], atol=2e-6)
    np.testing.assert_allclose(basis @ basis.T, vectors[:, kept] @ vectors[:, kept].T, atol=2e-3)


@pytest.mark.parametrize("count", [3, 12, 40])
def test_passing_over_components_changes_no_eigenpair(count):
    rng = np.random.default_rng(0)
    islands = [sp.csr_array(rng.random(rng.integers(1, 6, 2)) < 0.6) for _ in range(120)]
    assert_is_the_dense_spectrum(sp.block_diag([clustered(40, 30), *islands], "csr", float), count, DAMPED)


def test_components_that_tie_are_not_each_solved(monkeypatch):
    monkeypatch.setattr(spectrum, "largest_eigenpairs", solver := Mock(wraps=spectrum.largest_eigenpairs))
    graph = Graph.from_matrix(sp.block_diag([clustered(40, 30), sp.eye_array(5000)], "csr"))
    spectrum.top_spectrum(CpuBackend(1), graph, 16, 0, no_progress, normalisation=DAMPED)
    assert solver.call_count == 17


@pytest.mark.parametrize("normalisation", [SYMMETRIC, DAMPED])
@pytest.mark.parametrize(("n_items", "weight"), [(60, 1), (60, 2.5), (600, 1)])
def test_one_item_users_cost_the_eigensolver_no_more_than_the_items_do(monkeypatch, normalisation, n_items, weight):
    core = clustered(2 * n_items, n_items)
    leaves = sp.eye_array(n_items, format="csr")[np.random.default_rng(0).choice(core.indices, 10 * n_items)]
    matrix = sp.vstack([core, weight * leaves], "csr")
    backend = CpuBackend(1)
    [gram] = Graph.from_matrix(matrix).component_grams(backend, normalisation, np.array([0]))
    monkeypatch.setattr(backend, "hop", hop := Mock())
    gram.apply(*backend.zeros(2, gram.size, spectrum.BLOCK))
    assert max(call.args[0].n_rows for call in hop.call_args_list) <= 3 * n_items
    assert_is_the_dense_spectrum(matrix, 6, normalisation)
