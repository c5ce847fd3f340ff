"""A filter's responses to single items, as rows: by hops over the graph, or through an explicit Gram matrix."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from chebycf.kernels.arrays import BLOCK, Doubles, Indices, ItemRows, LowRank, Panel, SparseRows, single
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph
from chebycf.spectral.scorer import GraphScorer, PreparedBranch

GRAM_WIDTH = 512


def tabulate(backend: Backend, scorer: GraphScorer, slots: Indices, rows: ItemRows, advance: Advance) -> ItemRows:
    """Fill rows of zeros with the entries of largest magnitude in the response to each of these slots."""

    def finish(backend: Backend, run: slice, panel: Panel, term: LowRank) -> None:
        backend.add_low_rank(term, panel)
        backend.keep_largest(backend.transposed(panel), rows, run)
        advance(run.stop - run.start)

    scorer.for_each_panel(backend, SparseRows.of(np.arange(len(slots) + 1), slots), False, finish)
    return rows.frozen()


def narrowed(backend: Backend, rows: ItemRows, width: int, n_items: int) -> ItemRows:
    """Return what `tabulate` would have at a lower width."""
    narrow = ItemRows.zeros(len(rows.lengths), width, n_items)

    def cut(run: slice) -> None:
        backend.keep_largest(backend.put(rows.values[run].copy()), narrow, run)
        if not rows.is_whole:
            narrow.columns[run] = np.take_along_axis(rows.columns[run], narrow.columns[run], axis=1)
            narrow.columns[run] *= np.arange(width) < narrow.lengths[run, None]

    backend.for_each_run(len(rows.lengths), 4 * BLOCK, cut)
    return narrow.frozen()


def gram_scorer(backend: Backend, graph_filter: Filter, advance: Advance) -> GraphScorer:
    """Return a scorer that never passes over all the edges. It is exact for branches of degree 1, and else close."""
    graph, branches = graph_filter.graph, graph_filter.branches
    expanded = [_expanded(backend, graph, _with_basis(branch, branches), advance) for branch in branches]
    return GraphScorer(replace(graph_filter, branches=tuple(b.branch for b in expanded)), expanded)


def _with_basis(branch: Branch, others: tuple[Branch, ...]) -> Branch:
    """Lend a branch of a higher degree the eigenvectors that another has of the same G, at no weight."""
    if branch.polynomial.degree() > 1 and not len(branch.basis):
        for other in others:
            is_alike = np.array_equal(other.user_weights, branch.user_weights)
            if (
                len(other.basis)
                and other.input_basis is None
                and is_alike
                and np.array_equal(other.item_scale, branch.item_scale)
            ):
                return replace(branch, basis=other.basis, weights=np.zeros_like(other.weights))
    return branch


class _ExpandedBranch(PreparedBranch):
    """A branch whose polynomial is `constant + slope * G`, plus the square and higher `powers` of a pruned matrix.

    A row of G costs only the edges of its own item's users, so all of G costs the sum of their squared degrees.
    """

    def __init__(self, graph: Graph, branch: Branch, residual: ItemRows | None = None, *powers: float) -> None:
        super().__init__(graph, branch)
        self.branch = branch
        self._constant, slope = branch.polynomial(0), branch.polynomial(1) - branch.polynomial(0)
        self._slopes = single(slope * branch.item_scale)
        self._residual, self._powers = residual, single(np.array(powers))

    def polynomial(self, backend: Backend, signals: SparseRows, items: Panel, users: Panel) -> None:
        graph, lines = self._graph, backend.zeros(*items.shape[::-1])
        if self.has_polynomial:
            entering = signals.scaled(self._entry[signals.columns])
            backend.add_two_hops(graph.by_item, graph.by_user, self._user_weights, entering, lines)
            lines *= backend.put(self._slopes)
        if self._residual is not None:
            backend.add_powers(self._residual, self._powers, signals.scaled(self._pre[signals.columns]), lines)
        lines *= backend.put(self._post)
        items[:] = backend.transposed(lines)
        backend.add_signals(signals, self._through, self._constant, items)


def _expanded(backend: Backend, graph: Graph, branch: Branch, advance: Advance) -> _ExpandedBranch:
    """Expand the polynomial p about the centre c of the spectrum that the branch's eigenvectors V leave.

    With E = G - c - V (Λ - c) Vᵀ, p(G) is p(c) + p'(c) (G - c) + a low-rank term + Σ a_k E^k from k = 2. E is small
    on a log with many users an item, so its powers can come from its largest entries alone.
    """
    if branch.polynomial.degree() < 2:
        return _ExpandedBranch(graph, branch)
    eigenvalues, centre = _eigenvalues(backend, graph, branch), _mean_diagonal(graph, branch)
    shift, ones = Chebyshev.identity(domain=[0, 1]) - centre, np.ones(graph.n_items)
    rest = replace(branch, pre=ones, post=ones, polynomial=shift, weights=centre - eigenvalues)
    rest_scorer = GraphScorer(Filter(graph, (rest,)), [_ExpandedBranch(graph, rest)])
    room = ItemRows.zeros(graph.n_items, min(GRAM_WIDTH, graph.n_items), graph.n_items)
    residual = tabulate(backend, rest_scorer, np.arange(graph.n_items, dtype=np.int32), room, advance)
    taylor = branch.polynomial.convert(domain=[centre - 1, centre + 1], kind=Polynomial).coef
    tangent = taylor[0] + taylor[1] * shift
    weights = branch.weights + branch.polynomial(eigenvalues) - tangent(eigenvalues)
    return _ExpandedBranch(graph, replace(branch, polynomial=tangent, weights=weights), residual, *taylor[2:])


def _eigenvalues(backend: Backend, graph: Graph, branch: Branch) -> Doubles:
    """Return the Rayleigh quotient of each vector of the basis, laid out as the weights are."""
    users, scale = backend.empty(graph.by_user.n_rows, BLOCK), single(branch.item_scale)[:, None]
    quotients, user_scale = np.zeros(branch.weights.shape), single(np.sqrt(np.abs(branch.user_weights)))
    for number, block in enumerate(branch.basis):
        backend.hop(graph.by_user, backend.put(block * scale), users, user_scale)
        quotients[number] = backend.inner_products(users[None], users).diagonal()
    return quotients


def _mean_diagonal(graph: Graph, branch: Branch) -> float:
    edges = graph.by_item.to_scipy(graph.by_user.n_rows)
    squares = edges if graph.by_item.values is None else edges.power(2)
    return float(np.mean(squares @ single(branch.user_weights) * branch.item_scale**2))
