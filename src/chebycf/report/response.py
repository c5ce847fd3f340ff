"""A filter's response to each frequency, and how many of the graph's frequencies lie where.

A frequency is 1 - 2λ for an eigenvalue λ of the item graph, as a share of its largest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh

from chebycf.kernels.arrays import Doubles, Floats
from chebycf.methods.chebycf import Equation13
from chebycf.methods.filters import FilterMethod
from chebycf.model.model import Model
from chebycf.spectral.chebyshev import in_eigenvalues
from chebycf.spectral.density import Density
from chebycf.spectral.filter import Branch
from chebycf.spectral.form import PreparedBranch
from chebycf.spectral.gram import Gram, Side
from chebycf.spectral.graph import Graph

_BINS = 50
_POINTS = 400
_LANCZOS_STEPS = 96
_LARGEST_EXACT = 2000


class Line(NamedTuple):
    """Its last `n_known` points are frequencies whose eigenvectors the filter holds."""

    label: str
    frequencies: Doubles
    weights: Doubles
    n_known: int = 0


class Response(NamedTuple):
    """`counts` are the frequencies between each two `edges`."""

    edges: Doubles
    counts: Doubles
    is_estimate: bool
    branches: list[Line]
    series: Line | None


def response_of(model: Model) -> Response:
    """A model without a filter has only its graph's spectrum."""
    method = model.method
    if isinstance(method, FilterMethod):
        graph, branches = model.filter.graph, model.filter.branches
    else:
        graph, branches = Graph.from_matrix(model.events.matrix), ()
    shown = _ItemGraph(graph, branches[0] if branches else Branch.of(graph))
    lines = []
    for branch in (_for_a_typical_user(model, branch) for branch in branches):
        # A branch without hops has no graph of its own.
        has_own_graph = branch.polynomial.degree() > 0 and not shown.serves(branch)
        if branch.rank or branch.polynomial.coef.any():
            label = _description(branch) + ", on a reweighted graph" * has_own_graph
            operator = _ItemGraph(graph, branch) if has_own_graph else shown
            lines.append(_line(label if len(branches) > 1 else "response", graph, branch, operator))
    series = None
    if isinstance(method, Equation13) and method.alpha and model.rank:
        points = np.linspace(0, 1, _POINTS)
        series = Line("Chebyshev series alone", 1 - 2 * points, in_eigenvalues(method.series())(points))
    edges, is_estimate = np.linspace(-1, 1, _BINS + 1), min(shown.edges.shape) > _LARGEST_EXACT
    counts = shown.estimated_counts(model, edges) if is_estimate else shown.exact_counts(edges)
    return Response(edges, counts, is_estimate, lines, series)


class _ItemGraph:
    """The operator G of a branch."""

    def __init__(self, graph: Graph, branch: Branch) -> None:
        self._graph, self._user_weights, self._item_scale = graph, branch.user_weights, branch.item_scale
        self.edges = sp.csr_array(graph.by_user.to_scipy(graph.n_items) @ sp.diags_array(branch.item_scale))
        self.largest = self._largest()

    def serves(self, branch: Branch) -> bool:
        return np.allclose(self._user_weights, branch.user_weights) and np.allclose(self._item_scale, branch.item_scale)

    def eigenvalues(self, basis: Floats) -> Doubles:
        """Return the eigenvalue of each vector of a basis of eigenvectors."""
        return np.array([self._user_weights @ (self.edges @ block) ** 2 for block in basis], np.float64).ravel()

    def exact_counts(self, edges: Doubles) -> Doubles:
        matrix = sp.diags_array(self._user_scale()) @ self.edges
        values = np.linalg.eigvalsh((matrix @ matrix.T if np.less(*matrix.shape) else matrix.T @ matrix).toarray())
        # Rounding keeps equal eigenvalues in one bin.
        return np.histogram((1 - 2 * values).round(9).clip(-1, 1), edges)[0].astype(np.float64)

    def estimated_counts(self, model: Model, edges: Doubles) -> Doubles:
        sides = Side(self._graph.by_user, self._user_scale()), Side(self._graph.by_item, self._item_scale)
        with model.machine.backend() as backend:
            gram = Gram(backend, *sorted(sides, key=lambda side: side.edges.n_rows))
            density = Density(gram, np.random.default_rng(0), steps=_LANCZOS_STEPS)
        above = [0, *(density.count_above((1 - edge) / 2) for edge in edges[1:-1]), gram.size]
        return np.diff(np.maximum.accumulate(np.ceil(above).clip(max=gram.size)))

    def _user_scale(self) -> Doubles:
        scale: Doubles = np.sqrt(np.abs(self._user_weights / self.largest))
        return scale

    def _largest(self) -> float:
        """Return the eigenvalue of the largest magnitude. Learned user weights can make it negative."""
        size = self._graph.n_items

        def product(vector: Doubles) -> Doubles:
            return np.asarray(self.edges.T @ (self._user_weights * (self.edges @ vector)))

        start = np.sqrt(self._graph.item_degrees)
        if size == 1 or not product(start).any():
            return float(product(np.ones(size))[0]) or 1.0
        operator = LinearOperator((size, size), product, dtype=np.float64)
        return float(eigsh(operator, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0])


def _for_a_typical_user(model: Model, branch: Branch) -> Branch:
    """Return what a branch that adapts to each history is for the user of median activity."""
    if branch.adaptation is None:
        return branch
    graph = model.filter.graph
    activity = graph.by_user.lengths[: graph.user_bounds[-1]]
    history = graph.by_user.take(activity.argsort(kind="stable")[[len(activity) // 2]])
    with model.machine.backend() as backend:
        loadings = PreparedBranch(graph, branch).loadings(backend, history, 1)
        [gain], factors = branch.adaptation.factors(backend, graph, history, loadings)
    weights = branch.weights * factors[..., 0]
    return replace(branch, polynomial=branch.polynomial * gain, weights=weights, adaptation=None)


def _line(label: str, graph: Graph, branch: Branch, operator: _ItemGraph) -> Line:
    """Among the known eigenvalues a shortened polynomial alone means nothing, so the line goes from one to the next."""
    through, is_used = branch.pre * branch.post, branch.weights.ravel() != 0
    scale, eigenvectors = np.average(through, weights=graph.item_degrees), branch.basis
    weights = scale * branch.weights
    if branch.input_basis is not None:
        # One of the two bases is the eigenvectors, of length 1. A term's weight is its own eigenvalue.
        bases = branch.basis, branch.input_basis
        eigenvectors = min(bases, key=lambda basis: np.abs(np.einsum("bik,bik->bk", basis, basis) - 1).sum())
        weights = branch.weights * np.einsum("bik,i,bik->bk", branch.basis, through, branch.input_basis)
    eigenvalues = operator.eigenvalues(eigenvectors)[is_used]
    order, lowest_known = eigenvalues.argsort(), eigenvalues.min() if len(eigenvalues) else operator.largest
    points = np.append(np.linspace(0, lowest_known, _POINTS), eigenvalues[order])
    heights = scale * branch.polynomial(points) + np.append(np.zeros(_POINTS), weights.ravel()[is_used][order])
    return Line(label, 1 - 2 * points / operator.largest, heights, len(eigenvalues))


def _description(branch: Branch) -> str:
    degree = branch.polynomial.degree()
    parts = [f"polynomial of degree {degree}"] * bool(degree) + [f"{branch.rank:,} eigenvectors"] * bool(branch.rank)
    return " and ".join(parts) or "constant"
