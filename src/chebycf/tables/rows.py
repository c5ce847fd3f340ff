"""A filter's responses to single items, as rows: by hops over the graph, or through an explicit Gram matrix."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from chebycf.kernels.arrays import BLOCK, Doubles, Indices, ItemRows, LowRank, Panel, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.form import GraphForm, PreparedBranch
from chebycf.spectral.graph import Graph

GRAM_WIDTH = 512


def room_for(n_rows: int, width: int, n_items: int) -> ItemRows:
    """Return rows of zeros, which are whole if the width is that of the catalogue."""
    return ItemRows.zeros(n_rows, width, n_items) if width < n_items else ItemRows.whole(n_rows, n_items)


def put_rows(room: ItemRows, places: Indices, rows: ItemRows) -> None:
    for whole, part in zip(room, rows, strict=True):
        whole[places] = part


def tabulate(backend: Backend, form: GraphForm, slots: Indices, rows: ItemRows, advance: Advance) -> ItemRows:
    """Fill rows of zeros with the entries of largest magnitude in the response to each of these slots."""

    def finish(backend: Backend, run: slice, panel: Panel, term: LowRank) -> None:
        backend.add_low_rank(term, panel)
        backend.keep_largest(backend.transposed(panel), rows, run)
        advance(run.stop - run.start)

    form.for_each_panel(backend, SparseRows.one_each(slots), False, finish)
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


class Expansion(NamedTuple):
    """A branch whose polynomial is `constant + slope * G`, plus the square and higher `powers` of a pruned matrix."""

    branch: Branch
    residual: ItemRows | None = None
    powers: tuple[float, ...] = ()


class ExpandedBranch(PreparedBranch):
    """A row of G costs only the edges of its own item's users, so all of G costs the sum of their squared degrees."""

    def __init__(self, graph: Graph, expansion: Expansion) -> None:
        branch = self.branch = expansion.branch
        super().__init__(graph, branch)
        self._constant, slope = branch.polynomial(0), branch.polynomial(1) - branch.polynomial(0)
        self._slopes = as_floats(slope * branch.item_scale)
        self._residual, self._powers = expansion.residual, as_floats(np.array(expansion.powers))

    def polynomial(self, backend: Backend, signals: SparseRows, items: Panel, users: Panel) -> None:
        lines = backend.zeros(*items.shape[::-1])
        if self.has_polynomial:
            self._add_two_hops(backend, signals.scaled(self._entry[signals.columns]), lines)
            lines *= backend.put(self._slopes)
        if self._residual is not None:
            backend.add_powers(self._residual, self._powers, signals.scaled(self._pre[signals.columns]), lines)
        lines *= backend.put(self._post)
        items[:] = backend.transposed(lines)
        backend.add_signals(signals, self._through, self._constant, items)

    def _add_two_hops(self, backend: Backend, signals: SparseRows, lines: Panel) -> None:
        backend.add_two_hops(self._graph.by_item, self._graph.by_user, self._user_weights, signals, lines)


def expanded_form(graph: Graph, branches: Sequence[ExpandedBranch]) -> GraphForm:
    return GraphForm(Filter(graph, tuple(own.branch for own in branches)), branches)


def gram_form(backend: Backend, graph_filter: Filter, advance: Advance) -> GraphForm:
    """Return a form that never passes over all the edges. It is exact for branches of degree 1, and else close."""
    graph = graph_filter.graph

    def pruned(rest: Branch) -> ItemRows:
        form = expanded_form(graph, [ExpandedBranch(graph, Expansion(rest))])
        room = ItemRows.zeros(graph.n_items, min(GRAM_WIDTH, graph.n_items), graph.n_items)
        return tabulate(backend, form, np.arange(graph.n_items, dtype=np.int32), room, advance)

    branches = (with_basis(branch, graph_filter.branches) for branch in graph_filter.branches)
    return expanded_form(graph, [ExpandedBranch(graph, expand(backend, graph, own, pruned)) for own in branches])


def with_basis(branch: Branch, others: tuple[Branch, ...]) -> Branch:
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


def expand(backend: Backend, graph: Graph, branch: Branch, pruned: Callable[[Branch], ItemRows]) -> Expansion:
    """Expand the polynomial p about the centre c of the spectrum that the branch's eigenvectors V leave.

    With E = G - c - V (Λ - c) Vᵀ, p(G) is p(c) + p'(c) (G - c) + a low-rank term + Σ a_k E^k from k = 2. E is small
    on a log with many users an item, so its powers can come from its largest entries alone, which `pruned` finds.
    """
    if branch.polynomial.degree() < 2:
        return Expansion(branch)
    eigenvalues = _eigenvalues(backend, graph, branch)
    centre = float(np.mean(graph.sum_over_users(branch.user_weights, power=2) * branch.item_scale**2))
    shift, ones = Chebyshev.identity(domain=[0, 1]) - centre, np.ones(graph.n_items)
    residual = pruned(replace(branch, pre=ones, post=ones, polynomial=shift, weights=centre - eigenvalues))
    taylor = branch.polynomial.convert(domain=[centre - 1, centre + 1], kind=Polynomial).coef
    tangent = taylor[0] + taylor[1] * shift
    weights = branch.weights + branch.polynomial(eigenvalues) - tangent(eigenvalues)
    return Expansion(replace(branch, polynomial=tangent, weights=weights), residual, tuple(taylor[2:]))


def _eigenvalues(backend: Backend, graph: Graph, branch: Branch) -> Doubles:
    """Return the Rayleigh quotient of each vector of the basis, laid out as the weights are."""
    gram = graph.item_gram(backend, np.abs(branch.user_weights), branch.item_scale)
    quotients, product = np.zeros(branch.weights.shape), backend.empty(graph.n_items, BLOCK)
    for number, block in enumerate(branch.basis):
        vectors = backend.put(block.copy())
        gram.apply(vectors, product)
        quotients[number] = backend.inner_products(vectors[None], product).diagonal()
    return quotients
