"""Passing histories through a filter on the graph, a panel at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from chebycf.kernels.arrays import Eligibility, Floats, Lists, LowRank, Panel, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance
from chebycf.spectral.chebyshev import newton_form
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph
from chebycf.spectral.outputs import Factors, Outputs


class PreparedBranch:
    """A branch with its scales folded as the kernels take them.

    Panels are carried multiplied by the item scale. Each hop is then a plain sum over edges and one scale a row,
    so a binary graph's edges need no values.
    """

    def __init__(self, graph: Graph, branch: Branch) -> None:
        self._graph = graph
        self.has_polynomial = bool(branch.polynomial.coef.any())
        self._recurrence = newton_form(branch.polynomial)
        self._user_weights = as_floats(branch.user_weights)
        self._item_squares = as_floats(branch.item_scale**2)
        self._entry = as_floats(branch.pre * branch.item_scale)
        self._exit = as_floats(branch.post / branch.item_scale)
        self._through = as_floats(branch.pre * branch.post)
        self._pre, self._post = as_floats(branch.pre), as_floats(branch.post)
        self._adaptation = branch.adaptation
        basis, weights = branch.basis, as_floats(branch.weights)
        input_basis = basis if branch.input_basis is None else branch.input_basis
        if not (branch.rank or branch.adaptation):
            basis, weights, input_basis = basis[:0], weights[:0], input_basis[:0]
        self.factors = Factors(basis, self._post, weights, input_basis, self._pre)

    def polynomial(self, backend: Backend, signals: SparseRows, items: Panel, users: Panel) -> None:
        """Leave the polynomial's share of the scores in `items`. `users` is scratch."""
        graph, (gain, first, nodes, coefficients) = self._graph, self._recurrence
        if len(nodes) == 0:
            items[:] = 0
            backend.add_signals(signals, self._through, first, items)
        for step, (node, coefficient) in enumerate(zip(nodes, coefficients, strict=True)):
            last = step == len(nodes) - 1
            if step == 0:
                # So far the panel is the sparse signal itself, times `first`.
                backend.hop_from_signals(graph.by_item, signals, self._entry, users, self._user_weights)
                factor, keep, added = gain * first, 0.0, coefficient - gain * node * first
            else:
                backend.hop(graph.by_user, items, users, self._user_weights)
                factor, keep, added = gain, -gain * node, coefficient
            finish = self._exit if last else None
            backend.hop(graph.by_item, users, items, self._item_squares, gain=factor, keep=keep, finish=finish)
            backend.add_signals(signals, self._through if last else self._entry, added, items)

    def loadings(self, backend: Backend, signals: SparseRows, lanes: int) -> Panel:
        """Return the low-rank term's factors on the output basis, before any adaptation."""
        return backend.project(signals, self._pre, self.factors.input_basis, self.factors.weights, lanes)

    def inputs(self, backend: Backend, signals: SparseRows, lanes: int) -> tuple[SparseRows, Panel]:
        """Return the polynomial's input and the loadings, both adapted to each history."""
        loadings = self.loadings(backend, signals, lanes)
        if self._adaptation is None:
            return signals, loadings
        gains, factors = self._adaptation.factors(backend, self._graph, signals, loadings)
        loadings *= backend.put(factors)
        return signals.scaled(np.repeat(gains * self.has_polynomial, signals.lengths)), loadings

    def contributions(self, backend: Backend, transposed: PreparedBranch, history: SparseRows, target: int) -> Floats:
        """Return what a unit of each item of one history adds to a slot, given the branch's transpose."""
        signal, slots = SparseRows.of(np.arange(2), np.array([target])), history.columns.copy()
        loadings = transposed.loadings(backend, signal, 1)
        if self._adaptation is not None:
            gains, factors = self._adaptation.factors(backend, self._graph, history, self.loadings(backend, history, 1))
            loadings *= backend.put(factors)
            signal = signal.scaled(gains * self.has_polynomial)
        items, users = backend.empty(self._graph.n_items, 1), backend.empty(self._graph.by_user.n_rows, 1)
        transposed.polynomial(backend, signal, items, users)
        basis, scale = transposed.factors[:2]
        backend.add_low_rank(LowRank(basis, loadings, scale, as_floats(np.empty((0, 0)))), items, slots)
        return backend.fetch(items[backend.put(slots), 0])


class GraphForm:
    """The `Form` that scores histories by hops over the graph."""

    def __init__(self, graph_filter: Filter, branches: Sequence[PreparedBranch] | None = None) -> None:
        self._filter, self._graph = graph_filter, graph_filter.graph
        self._branches = branches or [PreparedBranch(self._graph, branch) for branch in graph_filter.branches]
        self._bias = None if graph_filter.bias is None else as_floats(graph_filter.bias[:, None])
        self._outputs = Outputs([branch.factors for branch in self._branches], self._graph.n_items)

    def scores(self, backend: Backend, histories: SparseRows, *, biased: bool) -> Floats:
        scores = np.empty((histories.n_rows, self._graph.n_items), np.float32)

        def finish(backend: Backend, run: slice, panel: Panel, term: LowRank) -> None:
            backend.add_low_rank(term, panel)
            scores[run] = backend.fetch(panel[backend.put(self._graph.item_slots), : run.stop - run.start].T)

        self.for_each_panel(backend, histories, biased, finish)
        scores[histories.lengths == 0] = 0
        return scores

    def top(
        self, backend: Backend, histories: SparseRows, eligible: Eligibility, n: int, advance: Advance, *, biased: bool
    ) -> Lists:
        lists, numbering = Lists.empty(histories.n_rows, n), (self._graph.item_indices, self._graph.item_slots)

        def finish(backend: Backend, run: slice, panel: Panel, term: LowRank) -> None:
            lists.items[run], lists.scores[run] = backend.select(panel, term, eligible.part(run), *numbering, n)
            advance(run.stop - run.start)

        self.for_each_panel(backend, histories, biased, finish)
        return lists

    def contributions(self, backend: Backend, history: SparseRows, target: int) -> Floats:
        entries = np.zeros(len(history.columns), np.float32)
        for branch, transposed in zip(self._branches, self._transposes, strict=True):
            entries += branch.contributions(backend, transposed, history, target)
        return entries * history.with_values()[2]

    @cached_property
    def _transposes(self) -> list[PreparedBranch]:
        return [PreparedBranch(self._graph, branch.transposed()) for branch in self._filter.branches]

    def for_each_panel(
        self,
        backend: Backend,
        histories: SparseRows,
        biased: bool,
        finish: Callable[[Backend, slice, Panel, LowRank], None],
    ) -> None:
        """Hand `finish` each panel's scores, all but the branches' low-rank term, which it may not need whole."""

        def start(backend: Backend, lanes: int) -> Callable[[slice], None]:
            users = backend.empty(self._graph.by_user.n_rows, lanes)
            total = backend.empty(self._graph.n_items, lanes)
            further = backend.empty(self._graph.n_items if len(self._branches) > 1 else 0, lanes)

            def score(run: slice) -> None:
                nonlocal total
                some = histories.part(run)
                inputs = [branch.inputs(backend, some, lanes) for branch in self._branches]
                if not self._branches:
                    total[:] = 0
                for number, (branch, (signals, _)) in enumerate(zip(self._branches, inputs, strict=True)):
                    if not number:
                        branch.polynomial(backend, signals, total, users)
                    elif branch.has_polynomial:
                        branch.polynomial(backend, signals, further, users)
                        total += further
                term = self._outputs.term(backend, [loadings for _, loadings in inputs], lanes)
                if biased and self._bias is not None:
                    total += backend.put(self._bias)
                finish(backend, run, total, term)

            return score

        backend.for_each_panel(histories.n_rows, self._graph.n_nodes, start)
