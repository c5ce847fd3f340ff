"""Making an item table on one machine: whether one pays, and whether its rows come by hops or from the Gram matrix."""

from functools import partial

from chebycf.kernels.arrays import ItemRows, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import Reporter, no_progress
from chebycf.spectral.costs import Costs
from chebycf.spectral.filter import Filter
from chebycf.spectral.rows import GRAM_WIDTH, gram_scorer, tabulate
from chebycf.spectral.scorer import GraphScorer
from chebycf.spectral.table import LEAST_WIDE, ItemTable
from chebycf.spectral.tabulator import PILOT_USERS, PILOT_WIDTH, RowSource, Sample, Tabulator, require_room

MOST_WHOLE_ITEMS = 11_585  # 512 MiB of whole rows.

# What `fit` weighs before it takes a table unasked. Costs are in the unit of `Costs`.
_USUAL_WIDTH = 1024
_OVERHEAD = 5e8
_SAVING_WORTH_PRUNING = 15e9
_MOST_UNASKED_BYTES = 4 << 30


def sample_size(graph_filter: Filter) -> int:
    """Return how many users a `Compiler` should be given: fewer where each one's exact list is dear."""
    return PILOT_USERS + (2048 if graph_filter.graph.n_edges < 10_000_000 else 768)


def table_may_pay(graph_filter: Filter, *, may_prune: bool) -> bool:
    """Say whether building a table and listing for every user from it is likely to cost less than the graph."""
    costs, n_items = Costs(graph_filter), graph_filter.graph.n_items
    rows_cost = min(costs.rows_by_hops(), costs.rows_by_gram())
    if n_items > MOST_WHOLE_ITEMS:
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


def is_whole(neighbours: int | None, n_items: int) -> bool:
    """Say whether a table has whole rows from the start."""
    return n_items <= (MOST_WHOLE_ITEMS if neighbours is None else neighbours)


class Compiler:
    """Builds one filter's table. `histories` are those of random users, weighted and in slots."""

    def __init__(self, backend: Backend, graph_filter: Filter, histories: SparseRows, reporter: Reporter) -> None:
        self._backend, self._filter, self._reporter = backend, graph_filter, reporter
        self._n_items, self._costs = graph_filter.graph.n_items, Costs(graph_filter)
        scorer = GraphScorer(graph_filter)
        self._by_hops: RowSource = partial(tabulate, backend, scorer)
        with reporter.stage("Ranking a sample of users"):
            sample = Sample.scored(backend, scorer, histories, self._n_items)
        self._tabulator = Tabulator(backend, graph_filter, sample, reporter)

    def table(self, neighbours: int | None) -> ItemTable:
        tabulator, n_items = self._tabulator, self._n_items
        if is_whole(neighbours, n_items):
            return tabulator.built(self._exact_source(), n_items, neighbours)
        require_room(n_items, neighbours or LEAST_WIDE, n_items)
        source, width = self._gram_source() or (self._by_hops, None)
        if neighbours:
            return tabulator.built(source, neighbours, neighbours)
        width = width or tabulator.needed_width(source, n_items) or n_items
        return tabulator.widened(source, width, self._exact_source)

    def table_if_cheaper(self) -> ItemTable | None:
        """Return the table, unless the width that it turns out to need makes it the dearer form after all."""
        costs, n_items = self._costs, self._n_items
        if is_whole(None, n_items):
            return self.table(None)
        require_room(n_items, _USUAL_WIDTH, n_items)
        found, rows_cost = self._gram_source(), costs.rows_by_gram()
        if not found and _pruning_pays(costs, rows_cost := costs.rows_by_hops(), _USUAL_WIDTH, n_items):
            width = self._tabulator.needed_width(self._by_hops, PILOT_WIDTH)
            found = (self._by_hops, width) if width else None
        if not (found and _pruning_pays(costs, rows_cost, found[1], n_items)):
            return None
        return self._tabulator.widened(*found, self._exact_source)

    def _exact_source(self) -> RowSource:
        if gram_is_exact(self._filter) and self._costs.rows_by_gram() < self._costs.rows_by_hops():
            return partial(tabulate, self._backend, gram_scorer(self._backend, self._filter, no_progress))
        return self._by_hops

    def _gram_source(self) -> tuple[RowSource, int] | None:
        """Return the rows through the Gram matrix and the width that they need, where that is cheaper and close."""
        if self._costs.rows_by_gram() >= self._costs.rows_by_hops():
            return None
        n_pruned = sum(branch.polynomial.degree() > 1 for branch in self._filter.branches)
        require_room(n_pruned * self._n_items, GRAM_WIDTH, self._n_items)
        with self._reporter.stage("Building the Gram matrix", n_pruned * self._n_items) as advance:
            source = partial(tabulate, self._backend, gram_scorer(self._backend, self._filter, advance))
        width = self._tabulator.needed_width(source, self._n_items if gram_is_exact(self._filter) else PILOT_WIDTH)
        return (source, width) if width else None
