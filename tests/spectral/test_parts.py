from dataclasses import replace

import numpy as np
import oracle
import pytest
import scipy.sparse as sp
from graphs import clustered
from numpy.polynomial import Chebyshev

import chebycf
from chebycf.kernels.arrays import Eligibility, Lists, SparseRows
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.spectral.agreement import agreement
from chebycf.spectral.chebyshev import in_eigenvalues, interpolate, newton_form, shorten
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.form import GraphForm
from chebycf.spectral.graph import Graph, degree_power
from chebycf.spectral.responses import plateau
from chebycf.spectral.spectrum import top_spectrum
from chebycf.spectral.tolerance import cheapest_filter

BACKEND = CpuBackend(1)


def ignore(steps):
    pass


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ("extrema", [0.5, -0.4927, 0, -0.0323, 0, 0.0211, 0, -0.0011, 0]),
        ("roots", [0.5, -0.4578, 0, -0.0504, 0, 0.0109, 0, -0.0034, 0]),
    ],
)
def test_the_two_samplings_give_their_known_coefficients(sampling, expected):
    assert interpolate(plateau(1.5), 8, sampling) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("order", [1, 8, 101, 1000])
def test_the_newton_form_is_stable_in_float32(order):
    polynomial = in_eigenvalues(interpolate(plateau(3), order, "roots"))
    gain, first, nodes, coefficients = newton_form(polynomial)
    eigenvalues = np.linspace(0, 1, 257, dtype=np.float32)
    values = np.full_like(eigenvalues, first)
    for node, coefficient in zip(nodes, coefficients, strict=True):
        values = np.float32(gain) * (eigenvalues - np.float32(node)) * values + np.float32(coefficient)
    np.testing.assert_allclose(values, polynomial(eigenvalues.astype(float)), atol=3e-6)


@pytest.mark.parametrize("phi", [1, 1.5, 15])
def test_a_shortened_polynomial_is_right_on_its_interval(phi):
    polynomial = in_eigenvalues(interpolate(plateau(phi), 8, "extrema"))
    short, eigenvalues = shorten(polynomial, 0.2, 1e-3), np.linspace(0, 0.2, 99)
    assert short.degree() <= 5
    np.testing.assert_allclose(short(eigenvalues), polynomial(eigenvalues), atol=2e-3 * np.ptp(polynomial(eigenvalues)))


@pytest.fixture(scope="module")
def matrix():
    return clustered(200, 180).astype(np.float32)


def branch(graph, polynomial, eta, boost, beta):
    spectrum = top_spectrum(BACKEND, graph, eta, 0, ignore)
    pre, post = degree_power(graph.item_degrees, -beta), degree_power(graph.item_degrees, beta)
    return Branch.deflated(graph, spectrum, polynomial, boost=boost, pre=pre, post=post, tolerance=0)


def test_branches_add_up(matrix):
    graph, dense = Graph.from_matrix(matrix), matrix.toarray().astype(float)
    parts = [([0.5, -0.5], 40, 0.3, 0.5), ([0, 0, 1], 0, 0, 0), ([0], 70, 1, -0.2)]
    form = GraphForm(
        Filter(graph, tuple(branch(graph, in_eigenvalues(np.array(c, float)), *rest) for c, *rest in parts))
    )
    expected = dense @ sum(oracle.filter_matrix(dense, Chebyshev(c), *rest) for c, *rest in parts)
    histories = SparseRows.of(matrix.indptr, graph.item_slots[matrix.indices])
    scores = form.scores(BACKEND, histories, biased=False)
    assert oracle.error(scores, expected) < 2e-5
    nothing = SparseRows.empty(200)
    everything = Eligibility(np.arange(180, dtype=np.int32), nothing, nothing, np.zeros(200, bool))
    lists = form.top(BACKEND, histories, everything, 5, ignore, biased=False)
    np.testing.assert_array_equal(lists.items, np.argsort(-scores, axis=1, kind="stable")[:, :5])


def test_a_cheaper_filter_that_changes_the_lists_is_passed_over():
    graph = Graph.from_matrix(clustered(1000, 900))
    exact = branch(graph, Chebyshev([1, 1, 0.3, 1e-9], domain=[0, 1]), 0, 0, 0)

    def build(tolerance):
        degree = 3 if tolerance == 0 else 1 if tolerance > 5e-4 else 2
        return Filter(graph, (replace(exact, polynomial=exact.polynomial.cutdeg(degree)),))

    assert cheapest_filter(BACKEND, build, 1e-3).hops == 4
    assert cheapest_filter(BACKEND, build, 1).hops == 2


def test_the_layout_keeps_components_together_from_the_largest():
    dense = sp.block_diag([sp.csr_array(np.ones((1, 2))), np.zeros((1, 1)), np.ones((2, 3))]).toarray()
    graph = Graph.from_matrix(sp.csr_array(dense))
    assert graph.item_indices.tolist() == [3, 4, 5, 0, 1, 2]
    assert [graph.component(number) for number in range(graph.n_components)] == [
        (slice(0, 2), slice(0, 3)),
        (slice(2, 3), slice(3, 5)),
    ]


def test_a_spectrum_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("chebycf.kernels.memory.free_bytes", lambda: 1e8)
    with pytest.raises(chebycf.NotEnoughMemoryError, match=r"eigenvectors.*Lower eta"):
        chebycf.fit(clustered(4000, 4002), chebycf.ChebyCF(eta=2000))


def test_agreement_forgives_ties_and_counts_only_the_places_that_exist():
    exact = Lists(np.array([[4, 5, 6, 7], [1, -1, -1, -1]]), np.array([[3, 2, 2, 1], [1, *[-np.inf] * 3]]))

    def share(*items, cutoffs=(2,)):
        return agreement(Lists(np.array(items), np.zeros((2, 2))), exact, cutoffs)

    assert share([4, 6], [1, -1]) == 1
    assert share([4, 7], [1, -1]) == share([4, 5], [9, -1]) == 2 / 3
    assert share([5, 4], [1, -1], cutoffs=(1, 2)) == 4 / 5
