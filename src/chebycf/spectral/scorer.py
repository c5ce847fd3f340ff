"""A filter as a `Scorer`. Slots go no further up than this."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Floats, Lists, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Explanation, Question
from chebycf.spectral.filter import Filter

_SCORES_AT_ONCE = 1 << 24
_FEWEST_LINES_AT_ONCE = 64
_SOURCES = np.array(["history", "trending"], object)


class Form(Protocol):
    """How a filter is worked out: on the graph or from a table. It takes weighted histories and slots."""

    def top(
        self, backend: Backend, histories: SparseRows, eligible: Eligibility, n: int, advance: Advance, *, biased: bool
    ) -> Lists:
        """Return each history's best n of the eligible items that it reaches, as indices. No history may be empty."""

    def scores(self, backend: Backend, histories: SparseRows, *, biased: bool) -> Floats:
        """Return every item's score, as histories x item indices. Only if `biased` do they hold the filter's bias."""

    def contributions(self, backend: Backend, history: SparseRows, target: int) -> Floats:
        """Return what each item of one history adds to the score of a slot."""


class FilterScorer:
    """Counts each item of a history once, at its latest time. Order, event types and the horizon change nothing."""

    def __init__(self, graph_filter: Filter, form: Form) -> None:
        self._form, self._weighting, self._bias = form, graph_filter.weighting, graph_filter.bias
        self._slots = graph_filter.graph.item_slots
        self._every_slot = np.arange(len(self._slots), dtype=np.int32)

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        signals, eligible, biased = self._signals(histories), self._in_slots(eligible), self._bias is not None
        if question.exclude_seen:
            eligible = eligible.without(signals)
        if signals.n_rows == 1 and len(signals.columns):
            return self._form.top(backend, signals, eligible, n, advance, biased=biased)
        lists, order = Lists.empty(signals.n_rows, n), alike_together(signals)
        advance(signals.n_rows - len(order))
        if len(order):
            some = signals.take(order), eligible.take(order)
            lists.items[order], lists.scores[order] = self._form.top(backend, *some, n, advance, biased=biased)
        return lists

    def scores(self, backend: Backend, histories: History, question: Question, items: SparseRows) -> Floats:
        signals, scores = self._signals(histories), np.empty(len(items.columns), np.float32)
        size = max(_SCORES_AT_ONCE // len(self._slots), _FEWEST_LINES_AT_ONCE)
        for first in range(0, signals.n_rows, size):
            lines = self._form.scores(backend, signals.part(slice(first, first + size)), biased=self._bias is not None)
            for line, start, end in zip(lines, items.offsets[first:], items.offsets[first + 1 :], strict=False):
                line.take(items.columns[start:end], out=scores[start:end], mode="clip")
        return scores

    def explain(
        self, backend: Backend, history: History, question: Question, item: int, kinds: tuple[str, ...] = ()
    ) -> Explanation:
        weighted, slot = self._weighting.apply(history), int(self._slots[item])
        items, parts = weighted.columns, self._form.contributions(backend, weighted.renumbered(self._slots), slot)
        if self._bias is None:
            return Explanation(items, parts, None)
        shared = min(len(items), 1)  # An empty history gets the fallback, which has no score.
        return Explanation(
            np.append(items, np.full(shared, item, np.int32)),
            np.append(parts, np.full(shared, self._bias[slot], np.float32)),
            _SOURCES.repeat([len(items), shared]),
        )

    def _signals(self, histories: History) -> SparseRows:
        return self._weighting.apply(histories).renumbered(self._slots)

    def _in_slots(self, eligible: Eligibility) -> Eligibility:
        candidates, denied, allowed, restricted = eligible
        candidates = self._every_slot if len(candidates) == len(self._slots) else np.sort(self._slots[candidates])
        denied, allowed = (rows.renumbered(self._slots) if len(rows.columns) else rows for rows in (denied, allowed))
        return Eligibility(candidates, denied, allowed, restricted)


def alike_together(signals: SparseRows) -> NDArray[np.intp]:
    """Order the histories that are not empty by median slot, so that a panel's lanes want the same items."""
    lengths = signals.lengths
    filled = np.flatnonzero(lengths)
    keys = np.repeat(np.arange(len(lengths), dtype=np.int64) << 32, lengths) | signals.columns
    medians = np.sort(keys)[signals.offsets[filled] + lengths[filled] // 2] & 0xFFFFFFFF
    return filled.take(np.argsort(medians, kind="stable"))
