"""From histories to finished lists: eligibility, the filter's best items, and then the popular fallback."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, Longs, SparseRows, frozen
from chebycf.kernels.cpu.fallback import fill_lists
from chebycf.model.machine import Machine
from chebycf.progress import Advance
from chebycf.spectral.filter import Filter
from chebycf.spectral.scorer import GraphScorer
from chebycf.spectral.table import ItemTable, TableScorer


class Ranked(NamedTuple):
    """Lists of item indices, requests x n, that end in -1 where short. The first `n_filtered` are the filter's."""

    items: Indices
    scores: Floats
    n_filtered: Longs


class Ranker:
    """Takes and returns item indices. Slots go no further up than this.

    `anything` is the eligibility of one request without restrictions.
    """

    def __init__(self, graph_filter: Filter, machine: Machine, table: ItemTable | None = None) -> None:
        self._scorer = GraphScorer(graph_filter) if table is None else TableScorer(graph_filter, table.rows)
        self._graph = graph_filter.graph
        self._machine = machine
        self._personalised = graph_filter.weighting.personalised
        self.anything = Eligibility.anything(self._graph.n_items, 1)
        self._fallback = graph_filter.fallback

    def scores(self, histories: SparseRows, *, personal_only: bool) -> Floats:
        if not (personal_only or self._personalised):
            histories = SparseRows.empty(histories.n_rows)
        with self._machine.backend() as backend:
            signals = histories.renumbered(self._graph.item_slots)
            return self._scorer.scores(backend, signals, biased=not personal_only)

    def contributions(self, history: SparseRows, item: int) -> Floats:
        """Return what each item of one weighted history adds to an item's score."""
        slots = self._graph.item_slots
        with self._machine.backend() as backend:
            return self._scorer.contributions(backend, history.renumbered(slots), int(slots[item]))

    def rank(
        self,
        histories: SparseRows,
        eligible: Eligibility,
        n: int,
        *,
        exclude_seen: bool,
        personal_only: bool,
        advance: Advance,
    ) -> Ranked:
        """Rank for weighted histories. With `personal_only` there is neither a bias nor a fallback."""
        signals = histories.renumbered(self._graph.item_slots)
        if eligible is not self.anything:
            eligible = self._in_slots(eligible)
        if exclude_seen:
            eligible = eligible.without(signals)
        n = max(min(n, len(eligible.candidates)), 1)
        is_filtered, biased = personal_only or self._personalised, not personal_only
        with self._machine.backend() as backend:
            if not is_filtered or not len(signals.columns):
                lists = Lists.empty(signals.n_rows, n)
                advance(signals.n_rows)
            elif len(signals.offsets) == 2:
                lists = self._scorer.top(backend, signals, eligible, n, advance, biased=biased)
                if lists.items.item(-1) >= 0:
                    return Ranked(*lists, np.array([n]))
            else:
                lists, order = Lists.empty(signals.n_rows, n), alike_together(signals)
                advance(signals.n_rows - len(order))
                some = signals.take(order), eligible.take(order)
                lists.items[order], lists.scores[order] = self._scorer.top(backend, *some, n, advance, biased=biased)
        unfilled, graph = lists.items < 0, self._graph
        if not personal_only and np.count_nonzero(unfilled):
            fill_lists(lists.items, self._by_popularity, eligible, graph.item_indices, graph.item_slots)
        lists.scores[unfilled] = 0
        return Ranked(*lists, n - unfilled.sum(axis=1))

    @cached_property
    def _by_popularity(self) -> Indices:
        priority = self._graph.item_counts if self._fallback is None else self._fallback.astype(np.float32)
        return frozen(np.lexsort((self._graph.item_indices, -priority)), np.int32)

    def _in_slots(self, eligible: Eligibility) -> Eligibility:
        slots = self._graph.item_slots
        everything = len(eligible.candidates) == len(slots)
        candidates = self.anything.candidates if everything else np.sort(slots[eligible.candidates])
        denied, allowed = eligible.denied.renumbered(slots), eligible.allowed.renumbered(slots)
        return Eligibility(candidates, denied, allowed, eligible.restricted)


def alike_together(signals: SparseRows) -> NDArray[np.intp]:
    """Order the histories that are not empty by median slot, so that a panel's lanes want the same items."""
    lengths = signals.lengths
    filled = np.flatnonzero(lengths)
    keys = np.repeat(np.arange(len(lengths), dtype=np.int64) << 32, lengths) | signals.columns
    medians = np.sort(keys)[signals.offsets[filled] + lengths[filled] // 2] & 0xFFFFFFFF
    return filled[np.argsort(medians, kind="stable")]
