"""Making an item table on one machine: whether one pays, and whether its rows come by hops or from the Gram matrix."""

from functools import partial

from chebycf.kernels.arrays import ItemRows, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import Reporter
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm
from chebycf.tables.costs import Costs
from chebycf.tables.rows import GRAM_WIDTH, gram_form, tabulate
from chebycf.tables.table import ItemTable
from chebycf.tables.tabulator import (
    PILOT_USERS,
    PILOT_WIDTH,
    Route,
    RowSource,
    Sample,
    Tabulator,
    is_whole,
    require_room,
)

# What `fit` weighs before it takes a table unasked. Costs are in the unit of `Costs`.
_USUAL_WIDTH = 1024
_OVERHEAD = 5e8
_SAVING_WORTH_PRUNING = 15e9
_MOST_UNASKED_BYTES = 4 << 30


def sample_size(graph_filter: Filter) -> int:
    """Return how many users a `TableBuilder` should be given: fewer where each one's exact list is dear."""
    return PILOT_USERS + (2048 if graph_filter.graph.n_edges < 10_000_000 else 768)


def table_may_pay(graph_filter: Filter, *, may_prune: bool) -> bool:
    """Say whether building a table and listing for every user from it is likely to cost less than the graph."""
    costs, n_items = Costs(graph_filter), graph_filter.graph.n_items
    rows_cost = min(costs.rows_by_hops(), costs.rows_by_gram())
    if not is_whole(None, n_items):
        return may_prune and _pruning_pays(costs, rows_cost, _USUAL_WIDTH, n_items)
    exact_cost = rows_cost if gram_is_exact(graph_filter) else costs.rows_by_hops()
    return _OVERHEAD + exact_cost + costs.lists_by_table(n_items) < costs.lists_by_hops()


def _pruning_pays(costs: Costs, rows_cost: float, width: int, n_items: int) -> bool:
    """Cut rows change a few entries of the lists, which is only worth a large saving."""
    table_cost, graph_cost = rows_cost + costs.lists_by_table(width), costs.lists_by_hops()
    is_modest = ItemRows.bytes_for(n_items, width, n_items) <= _MOST_UNASKED_BYTES
    return is_modest and graph_cost > max(2 * table_cost, table_cost + _SAVING_WORTH_PRUNING)


def gram_is_exact(graph_filter: Filter) -> bool:
    return all(branch.polynomial.degree() < 2 for branch in graph_filter.branches)


class TableBuilder:
    """Builds one filter's table. `histories` are those of random users, weighted and in slots."""

    def __init__(self, backend: Backend, graph_filter: Filter, histories: SparseRows, reporter: Reporter) -> None:
        self._backend, self._filter, self._reporter = backend, graph_filter, reporter
        self._n_items, self._costs = graph_filter.graph.n_items, Costs(graph_filter)
        form = GraphForm(graph_filter)
        self._by_hops: RowSource = partial(tabulate, backend, form)
        with reporter.stage("Ranking a sample of users"):
            sample = Sample.scored(backend, form, histories, self._n_items)
        self._tabulator = Tabulator(backend, graph_filter, sample, reporter)

    def table(self, neighbours: int | None) -> ItemTable:
        return self._tabulator.table([route for route, _ in self._routes()], neighbours)

    def table_if_cheaper(self) -> ItemTable | None:
        """Return the table, unless the width that it turns out to need makes it the dearer form after all."""
        n_items, routes = self._n_items, self._routes()
        if is_whole(None, n_items):
            return self.table(None)
        require_room(n_items, _USUAL_WIDTH, n_items)
        for route, cost in routes:
            pays = partial(_pruning_pays, self._costs, cost, n_items=n_items)
            if pays(_USUAL_WIDTH) and (width := self._tabulator.needed_width(source := route.prepare(), PILOT_WIDTH)):
                exact = next(route for route, _ in routes if route.is_exact)
                return self._tabulator.widened(source, width, exact) if pays(width) else None
        return None

    def _routes(self) -> list[tuple[Route, float]]:
        """Return the ways to the rows with their costs. The Gram matrix counts only where it is cheaper."""
        by_hops = Route(lambda: self._by_hops, True), self._costs.rows_by_hops()
        by_gram = Route(self._gram_source, gram_is_exact(self._filter)), self._costs.rows_by_gram()
        return [by_gram, by_hops] if by_gram[1] < by_hops[1] else [by_hops]

    def _gram_source(self) -> RowSource:
        n_pruned = sum(branch.polynomial.degree() > 1 for branch in self._filter.branches)
        require_room(n_pruned * self._n_items, GRAM_WIDTH, self._n_items)
        with self._reporter.stage("Building the Gram matrix", n_pruned * self._n_items) as advance:
            return partial(tabulate, self._backend, gram_form(self._backend, self._filter, advance))
