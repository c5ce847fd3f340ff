from unittest.mock import patch

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from graphs import awkward_matrices, clustered, star, with_pendants
from hypothesis import given, settings
from hypothesis import strategies as st

import chebycf
from chebycf import ChebyCF, ChebyshevFilter
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.spectral import tolerance
from chebycf.spectral.graph import Graph
from chebycf.spectral.spectrum import top_spectrum

FLOAT32_ACCURACY = 2e-5


def scores(matrix, method, **options):
    return chebycf.fit(sp.csr_array(matrix), method, **options).score(range(matrix.shape[0]))


@st.composite
def problems(draw):
    matrix = draw(awkward_matrices())
    components = int(np.sum(oracle.spectrum(matrix)[0] > 1 - 1e-10))
    method = ChebyCF(
        phi=draw(st.sampled_from([0.5, 1, 1.5, 4, 15, 20])),
        eta=draw(st.just(0) | st.integers(components, components + 12) | st.just(256)),
        alpha=draw(st.sampled_from([0, 0.2, 1])),
        beta=draw(st.sampled_from([0, 0.2, 0.5])),
        order=draw(st.sampled_from([1, 2, 5, 8, 8, 9, 40])),
        sampling=draw(st.sampled_from(["extrema", "roots"])),
    )
    return matrix, method


@settings(max_examples=400)
@given(problems())
def test_the_full_recurrence_matches_a_dense_eigendecomposition(problem):
    matrix, method = problem
    assert oracle.error(scores(matrix, method, tolerance=0), oracle.scores(matrix, method)) < FLOAT32_ACCURACY


@settings(max_examples=200)
@given(problems())
def test_the_default_tolerance_stays_close_to_it(problem):
    matrix, method = problem
    with patch.object(tolerance, "_FEWEST_EDGES", 0):
        assert oracle.error(scores(matrix, method), oracle.scores(matrix, method)) < 3e-3


def ring(size):
    return sp.eye_array(size) + sp.eye_array(size, k=1) + sp.eye_array(size, k=1 - size)


def weighted(matrix):
    return matrix.multiply(np.random.default_rng(0).lognormal(size=matrix.shape).round(2) + 0.25).tocsr()


def uniform(shape, density):
    return sp.csr_array(np.random.default_rng(0).random(shape) < density, dtype=float)


LANCZOS_CASES = {
    "more items": (clustered(800, 1200), 70),
    "more users": (clustered(1500, 800), 64),
    "weights": (weighted(clustered(900, 900)), 40),
    "two eigenvectors": (clustered(900, 900, per_user=20), 2),
    "no clusters": (uniform((900, 1000), 0.02), 50),
    "dense, so that all but one eigenvalue is tiny": (uniform((900, 700), 0.7), 30),
    "three large components": (sp.block_diag([clustered(700, 700, 15, seed=seed) for seed in range(3)]), 45),
    "twin large components": (sp.block_diag([clustered(700, 700, 15)] * 2), 41),
    "many small components": (sp.block_diag([clustered(900, 900), *[ring(5)] * 40]), 150),
    "a repeated eigenvalue inside the pass": (with_pendants(clustered(1300, 1300, 25), 150), 200),
    "a repeated eigenvalue across eta": (with_pendants(clustered(1100, 1100, 25), 150), 90),
    "rank below eta": (sp.kron(clustered(24, 24), np.ones((40, 40))), 100),
    "a ring, whose eigenvalues crowd at 1 in pairs": (ring(900), 41),
    "a star": (star(1200), 64),
}


@pytest.mark.parametrize("case", LANCZOS_CASES)
def test_graphs_too_large_for_the_dense_solver_match_too(case):
    matrix, eta = LANCZOS_CASES[case]
    method = ChebyCF(phi=4, eta=eta, alpha=0.3, beta=0.3)
    expected = oracle.scores(matrix.toarray(), method)
    assert oracle.error(scores(matrix, method, tolerance=0), expected) < 5 * FLOAT32_ACCURACY
    assert oracle.error(scores(matrix, method), expected) < 3e-3


def test_a_vastly_repeated_eigenvalue_takes_steps_in_proportion_to_eta():
    graph = Graph.from_matrix(with_pendants(clustered(4000, 3000, 20), 1500).astype(np.float32))
    steps = []
    spectrum = top_spectrum(CpuBackend(1), graph, 128, 1e-3, steps.append)
    assert spectrum.remainder == pytest.approx(0.5, abs=1e-5)
    assert spectrum.values.min() > 0.501
    assert len(steps) < 150


def test_a_looser_tolerance_takes_fewer_hops():
    matrix, method = clustered(1500, 1500, 30), ChebyCF(phi=1.5, eta=64)
    hops = [chebycf.fit(matrix, method, tolerance=t).info()["hops"] for t in (0, 1e-3, 1e-1)]
    assert 14 == hops[0] > hops[1] > hops[2]


def test_any_response_can_be_interpolated():
    matrix = clustered(60, 48).toarray()
    method = ChebyshevFilter.interpolating(lambda x: np.exp(-3 * x) if x < 2 else 0, order=20, eta=5, beta=0.1)
    expected = matrix @ oracle.filter_matrix(matrix, lambda x: np.exp(-3 * x), 5, method.alpha, 0.1)
    assert oracle.error(scores(matrix, method, tolerance=0), expected) < FLOAT32_ACCURACY


def test_a_constant_response_leaves_the_history_and_the_ideal_pass():
    matrix = clustered(60, 48).toarray()
    method = ChebyshevFilter(coefficients=[2], eta=5)
    expected = matrix @ oracle.filter_matrix(matrix, lambda x: 2 + 0 * x, 5, method.alpha, method.beta)
    assert oracle.error(scores(matrix, method), expected) < FLOAT32_ACCURACY


def test_where_components_outnumber_eta_the_largest_get_the_ideal_pass():
    matrix = sp.block_diag([sp.csr_array(np.ones((1, 2))), np.ones((2, 3)), np.ones((1, 1)), np.ones((2, 2))])
    ideal_pass = scores(matrix, ChebyshevFilter(coefficients=[0], eta=2, alpha=1, beta=0))
    expected = sp.block_diag([sp.csr_array((1, 2)), np.ones((2, 3)), np.zeros((1, 1)), np.ones((2, 2))])
    np.testing.assert_allclose(ideal_pass, expected.toarray(), atol=1e-6)
    remarks = chebycf.fit(matrix, ChebyCF(eta=2)).info()["remarks"]
    assert any("4 connected components use up 2 of eta = 2" in remark for remark in remarks)
