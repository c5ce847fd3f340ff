"""The item table, and scoring histories by adding up its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chebycf.kernels.arrays import Eligibility, Floats, ItemRows, Lists, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance, no_progress
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm

MEASURED_DEPTH = 20
LEAST_WIDE = 512

_ENTRIES_PER_PLACE = 8
WIDE_DEPTH = 128  # Room for lists of 100, which would else all pay for the graph.
_LINES_AT_ONCE = 256
_LEAST_SCORE = np.finfo(np.float32).smallest_subnormal


@dataclass(frozen=True, eq=False)
class ItemTable:
    """Row j holds the largest entries of the branches' response to slot j alone.

    `agreement` is the share of the graph's top-20 entries that it gave to `sampled_users` users. `neighbours` is
    the width that was asked for, if one was.
    """

    rows: ItemRows
    agreement: float
    sampled_users: int
    neighbours: int | None

    def facts(self, *, has_graph: bool) -> dict[str, int | float]:
        return {
            "neighbours": self.rows.width,
            "depth": depth_of(self.rows) if has_graph else len(self.rows.lengths),
            "agreement": self.agreement,
            "sampled_users": self.sampled_users,
        }


def depth_of(rows: ItemRows) -> int:
    """Return how many of a history's best unseen items take their scores from the rows."""
    least = WIDE_DEPTH if rows.width >= LEAST_WIDE else MEASURED_DEPTH
    return rows.width if rows.is_whole else max(least, rows.width // _ENTRIES_PER_PLACE)


class TableForm:
    """The `Form` that scores a history as the sum of its items' rows.

    Where a row was cut, such a sum only holds for the history's best items, down to a depth that grows with the
    rows' width. Every other item has the graph's score. So a score never depends on the request, and only a request
    that goes deeper pays for the graph. Without the graph's edges, the sums serve at any depth.
    """

    def __init__(self, graph_filter: Filter, rows: ItemRows) -> None:
        self._filter, self._graph, self._rows = graph_filter, graph_filter.graph, rows
        self._bias = None if graph_filter.bias is None else as_floats(graph_filter.bias)
        self._sums_hold, self._depth = rows.is_whole or not self._graph.n_edges, depth_of(rows)

    def scores(self, backend: Backend, histories: SparseRows, *, biased: bool) -> Floats:
        scores = self._sums(backend, histories, biased)
        floors = self._floors(backend, histories, biased)
        cut = np.flatnonzero(floors > -np.inf)
        for first in range(0, len(cut), _LINES_AT_ONCE):
            some = cut[first : first + _LINES_AT_ONCE]
            exact = self._exact.scores(backend, histories.take(some), biased=biased)
            scores[some] = np.where(scores[some] >= floors[some, None], scores[some], exact)
        scores[histories.lengths == 0] = 0
        return scores

    def top(
        self, backend: Backend, histories: SparseRows, eligible: Eligibility, n: int, advance: Advance, *, biased: bool
    ) -> Lists:
        if self._sums_hold:
            return self._top_sums(backend, histories, eligible, n, advance, biased)
        if self._stays_within_depth(histories, eligible, n):
            lists = self._top_sums(backend, histories, eligible, n, advance, biased)
            if not lists.scores.size or lists.scores.item(lists.scores.argmin()) > 0:
                return lists
            doubtful, advance = np.flatnonzero(lists.scores[:, -1] <= 0), no_progress
        else:
            lists = self._top_sums(backend, histories, eligible, n, no_progress, biased)
            doubtful = np.arange(histories.n_rows)
        floors = self._floors(backend, histories.take(doubtful), biased)
        is_deep = lists.scores[doubtful, -1] < floors
        deep = doubtful[is_deep]
        advance(len(doubtful) - len(deep))
        if len(deep):
            # A list that goes deeper already has every eligible item whose sum holds. The graph ranks the others.
            holds = lists.scores[deep] >= floors[is_deep, None]
            others = eligible.take(deep).without(SparseRows.from_mask(holds, self._graph.item_slots[lists.items[deep]]))
            rest = self._exact.top(backend, histories.take(deep), others, n, advance, biased=biased)
            held = Lists(np.where(holds, lists.items[deep], -1), np.where(holds, lists.scores[deep], -np.inf))
            lists.items[deep], lists.scores[deep] = _merged(held, rest)
        return lists

    def contributions(self, backend: Backend, history: SparseRows, target: int) -> Floats:
        total = self._sums(backend, history, biased=True)[0, self._graph.item_indices[target]]
        if total < self._floors(backend, history, biased=True)[0]:
            return self._exact.contributions(backend, history, target)
        _, slots, weights = history.with_values()
        return self._rows.entries(slots, target) * weights

    @cached_property
    def _exact(self) -> GraphForm:
        return GraphForm(self._filter)

    def _sums(self, backend: Backend, histories: SparseRows, biased: bool) -> Floats:
        """Return histories x items, by index."""
        sums = np.empty((histories.n_rows, self._graph.n_items), np.float32)

        def add(run: slice) -> None:
            sums[run] = self._bias if biased and self._bias is not None else 0
            lines = backend.put(sums[run])
            backend.add_rows(self._rows, histories.part(run), lines)
            sums[run] = backend.fetch(lines).take(self._graph.item_slots, axis=1)

        backend.for_each_run(len(sums), _LINES_AT_ONCE // 8, add)
        return sums

    def _top_sums(
        self, backend: Backend, histories: SparseRows, eligible: Eligibility, n: int, advance: Advance, biased: bool
    ) -> Lists:
        bias, indices = self._bias if biased else None, self._graph.item_indices
        if (count := histories.n_rows) <= backend.requests_per_task:
            advance(count)
            return backend.top_from_rows(self._rows, bias, histories, eligible, indices, n)
        lists = Lists.empty(count, n)

        def rank(run: slice) -> None:
            some = histories.part(run), eligible.part(run)
            lists.items[run], lists.scores[run] = self._top_sums(backend, *some, n, advance, biased)

        backend.for_each_run(count, backend.requests_per_task, rank)
        return lists

    def _floors(self, backend: Backend, histories: SparseRows, biased: bool) -> Floats:
        """Return the lowest sum that holds for each history: that of its last unseen item within the depth.

        It is minus infinity where none of the history's rows was cut.
        """
        floors = np.full(histories.n_rows, -np.inf, np.float32)
        if not self._sums_hold:
            is_cut = self._rows.lengths[histories.columns] == self._rows.width
            cut = np.flatnonzero(SparseRows.of(histories.offsets, histories.columns, is_cut).sums())
            some = histories.take(cut)
            unseen = Eligibility.unseen(self._graph.n_items, some)
            lists = self._top_sums(backend, some, unseen, self._depth, no_progress, biased)
            floors[cut] = np.maximum(lists.scores[:, -1], _LEAST_SCORE)
        return floors

    def _stays_within_depth(self, histories: SparseRows, eligible: Eligibility, n: int) -> bool:
        """Say whether so few unseen items are barred that a full list of positive sums must end within the depth."""
        candidates, denied, _, restricted = eligible
        n_barred = len(self._rows.lengths) - len(candidates) + _most_unseen(denied, histories)
        return n + n_barred <= self._depth and not np.count_nonzero(restricted)


def _merged(some: Lists, others: Lists) -> Lists:
    items, scores = np.hstack([some.items, others.items]), np.hstack([some.scores, others.scores])
    order = np.lexsort((items, -scores))[:, : some.items.shape[1]]
    return Lists(np.take_along_axis(items, order, axis=1), np.take_along_axis(scores, order, axis=1))


def _most_unseen(denied: SparseRows, histories: SparseRows) -> int:
    """Return a bound on the number of items that any request is denied beyond its own history."""
    barred, seen = denied.columns, histories.columns
    if barred is seen or not len(barred):
        return 0
    if np.array_equal(denied.offsets[:-1], histories.offsets[:-1]) and np.array_equal(barred[: len(seen)], seen):
        return len(barred) - len(seen)
    return int(denied.lengths.max())
