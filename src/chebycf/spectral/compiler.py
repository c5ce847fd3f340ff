"""Making an item table: choosing the rows' width on a sample of users, building them, and measuring the result."""

from functools import cached_property

import numpy as np

from chebycf.kernels.arrays import Eligibility, Indices, ItemRows, Lists, SparseRows, single
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.progress import Reporter
from chebycf.spectral.costs import Costs
from chebycf.spectral.filter import Filter
from chebycf.spectral.rows import GRAM_WIDTH, gram_scorer, narrowed, tabulate
from chebycf.spectral.scorer import GraphScorer
from chebycf.spectral.table import LEAST_WIDE, MEASURED_DEPTH, ItemTable, TableScorer, no_progress

AGREEMENT = 0.99
MOST_WHOLE_ITEMS = 11_585  # 512 MiB of whole rows.

_PILOT_USERS = 256
# Widths are chosen with room to spare, so that another sample finds the agreement too.
_PILOT_AGREEMENT = 0.9925
_PILOT_WIDTH = 4096
_REFERENCE_LENGTH = 64
_TIE = 1e-5
# What `fit` weighs before it takes a table unasked. Costs are in the unit of `Costs`.
_USUAL_WIDTH = 1024
_OVERHEAD = 5e8
_SAVING_WORTH_PRUNING = 60e9
_MOST_UNASKED_BYTES = 4 << 30


def sample_size(graph_filter: Filter) -> int:
    """Return how many users a `Compiler` should be given: fewer where each one's exact list is dear."""
    return _PILOT_USERS + (2048 if len(graph_filter.graph.by_user.columns) < 10_000_000 else 768)


def table_may_pay(graph_filter: Filter, *, may_prune: bool) -> bool:
    """Say whether building a table and listing for every user from it is likely to cost less than the graph."""
    costs, n_items = Costs(graph_filter), graph_filter.graph.n_items
    rows_cost = min(costs.rows_by_hops(), costs.rows_by_gram())
    if n_items > MOST_WHOLE_ITEMS:
        return may_prune and _pruning_pays(costs, rows_cost, _USUAL_WIDTH, n_items)
    exact_cost = rows_cost if _gram_is_exact(graph_filter) else costs.rows_by_hops()
    return _OVERHEAD + exact_cost + costs.lists_by_table(n_items) < costs.lists_by_hops()


def _pruning_pays(costs: Costs, rows_cost: float, width: int, n_items: int) -> bool:
    """Cut rows change a few entries of the lists, which is only worth a large saving."""
    table_cost, graph_cost = rows_cost + costs.lists_by_table(width), costs.lists_by_hops()
    is_modest = ItemRows.bytes_for(n_items, width, n_items) <= _MOST_UNASKED_BYTES
    return is_modest and graph_cost > max(2 * table_cost, table_cost + _SAVING_WORTH_PRUNING)


def _gram_is_exact(graph_filter: Filter) -> bool:
    return all(branch.polynomial.degree() < 2 for branch in graph_filter.branches)


class Compiler:
    """Builds one filter's table.

    `sample` holds the weighted histories of random users, in slots. The first of them choose the width, and the
    rest measure the result.
    """

    def __init__(self, backend: Backend, graph_filter: Filter, sample: SparseRows, reporter: Reporter) -> None:
        self._backend, self._filter, self._reporter = backend, graph_filter, reporter
        self._n_items, self._costs = graph_filter.graph.n_items, Costs(graph_filter)
        self._exact = GraphScorer(graph_filter)
        self._pilot = sample.part(slice(0, _PILOT_USERS))
        self._check = sample.part(slice(_PILOT_USERS, sample.n_rows)) if sample.n_rows > 2 * _PILOT_USERS else sample

    def table(self, neighbours: int | None) -> ItemTable:
        if (neighbours or 0) >= self._n_items or (neighbours is None and self._n_items <= MOST_WHOLE_ITEMS):
            return self._built(self._exact_source(), self._n_items, neighbours)
        self._require_room(self._n_items, neighbours or LEAST_WIDE)
        if found := self._gram_source():
            return self._built(found[0], neighbours, neighbours) if neighbours else self._widened(*found)
        if neighbours:
            return self._built(self._exact, neighbours, neighbours)
        return self._widened(self._exact, self._needed_width(self._exact, self._n_items) or self._n_items)

    def table_if_cheaper(self) -> ItemTable | None:
        """Return the table, unless the width that it turns out to need makes it the dearer form after all."""
        costs = self._costs
        if self._n_items <= MOST_WHOLE_ITEMS:
            return self.table(None)
        self._require_room(self._n_items, _USUAL_WIDTH)
        found, rows_cost = self._gram_source(), costs.rows_by_gram()
        if not found and _pruning_pays(costs, rows_cost := costs.rows_by_hops(), _USUAL_WIDTH, self._n_items):
            width = self._needed_width(self._exact, _PILOT_WIDTH)
            found = (self._exact, width) if width else None
        return self._widened(*found) if found and _pruning_pays(costs, rows_cost, found[1], self._n_items) else None

    def _exact_source(self) -> GraphScorer:
        if _gram_is_exact(self._filter) and self._costs.rows_by_gram() < self._costs.rows_by_hops():
            return gram_scorer(self._backend, self._filter, no_progress)
        return self._exact

    def _gram_source(self) -> tuple[GraphScorer, int] | None:
        """Return the scorer through the Gram matrix and the width that it needs, where it is cheaper and close."""
        if self._costs.rows_by_gram() >= self._costs.rows_by_hops():
            return None
        n_pruned = sum(branch.polynomial.degree() > 1 for branch in self._filter.branches)
        self._require_room(n_pruned * self._n_items, GRAM_WIDTH)
        with self._reporter.stage("Building the Gram matrix", n_pruned * self._n_items) as advance:
            scorer = gram_scorer(self._backend, self._filter, advance)
        width = self._needed_width(scorer, self._n_items if _gram_is_exact(self._filter) else _PILOT_WIDTH)
        return (scorer, width) if width else None

    def _widened(self, scorer: GraphScorer, width: int) -> ItemTable:
        """Build at this width, and again at greater ones while the check falls short."""
        while (table := self._built(scorer, width, None)).agreement < AGREEMENT and not table.rows.is_whole:
            del table
            width = self._or_whole(width * 3 // 2)
            if width > _PILOT_WIDTH or width == self._n_items:
                scorer = self._exact_source()
        return table

    def _built(self, scorer: GraphScorer, width: int, neighbours: int | None) -> ItemTable:
        rows = self._rows(scorer, np.arange(self._n_items, dtype=np.int32), width, "Building the item table")
        with self._reporter.stage("Checking the item table"):
            lists = self._top(TableScorer(self._filter, rows), self._check, MEASURED_DEPTH)
            agreement = _agreement(lists, self._check_reference)
        self._reporter.remark(
            f"The item table keeps {'whole rows' if rows.is_whole else f'{rows.width:,} entries an item'}, and "
            f"{agreement:.2%} of the top-{MEASURED_DEPTH} entries of {self._check.n_rows:,} sampled users."
        )
        return ItemTable(rows, agreement, self._check.n_rows, neighbours)

    def _rows(self, scorer: GraphScorer, slots: Indices, width: int, stage: str) -> ItemRows:
        self._require_room(len(slots), width)
        n_items = self._n_items
        with self._reporter.stage(stage, len(slots)) as advance:
            room = (
                ItemRows.zeros(len(slots), width, n_items) if width < n_items else ItemRows.whole(len(slots), n_items)
            )
            return tabulate(self._backend, scorer, slots, room, advance)

    def _require_room(self, n_rows: int, width: int) -> None:
        require_memory(
            ItemRows.bytes_for(n_rows, width, self._n_items),
            f"An item table of {n_rows:,} rows with {min(width, self._n_items):,} entries each",
            "Compile with fewer neighbours, or keep the model on the graph.",
        )

    def _needed_width(self, scorer: GraphScorer, most: int) -> int | None:
        """Return the least width at which the pilot's users keep their lists, from only their own items' rows."""
        backend, pilot, graph = self._backend, self._pilot, self._filter.graph
        slots, rows_of = np.unique(pilot.columns, return_inverse=True)
        signals = SparseRows.of(pilot.offsets, rows_of, pilot.values)
        bias = None if self._filter.bias is None else single(self._filter.bias)
        unseen = Eligibility.anything(self._n_items, pilot.n_rows).without(pilot)
        reference = self._top(self._exact, pilot, _REFERENCE_LENGTH)
        width, widest = LEAST_WIDE, _PILOT_WIDTH
        while width <= most and self._or_whole(width) < self._n_items:
            wide = self._rows(scorer, slots, widest, "Choosing the item table's width")
            while width <= widest and self._or_whole(width) < self._n_items:
                rows = narrowed(backend, wide, width, self._n_items)
                lists = backend.top_from_rows(rows, bias, signals, unseen, graph.item_indices, MEASURED_DEPTH)
                if _agreement(lists, reference) >= _PILOT_AGREEMENT:
                    return width
                width += 1 << (width.bit_length() - 3)
            del wide
            widest *= 4
        return None

    def _or_whole(self, width: int) -> int:
        """Whole rows need no columns, so they are hardly larger than rows of half their width, and quicker."""
        return width if 2 * width < self._n_items else self._n_items

    @cached_property
    def _check_reference(self) -> Lists:
        return self._top(self._exact, self._check, _REFERENCE_LENGTH)

    def _top(self, scorer: GraphScorer | TableScorer, histories: SparseRows, n: int) -> Lists:
        unseen = Eligibility.anything(self._n_items, histories.n_rows).without(histories)
        return scorer.top(self._backend, histories, unseen, n, no_progress, biased=True)


def _agreement(lists: Lists, reference: Lists) -> float:
    """Return the share of the reference's top places that the lists fill with its items, or with their equals."""
    bars = reference.scores[:, MEASURED_DEPTH - 1, None]
    is_good = (reference.items >= 0) & (reference.scores >= bars - _TIE * np.abs(bars))
    kept = np.count_nonzero((lists.items[:, :, None] == reference.items[:, None, :]) & is_good[:, None, :])
    places = np.count_nonzero(reference.items[:, :MEASURED_DEPTH] >= 0)
    return float(kept / places) if places else 1.0
