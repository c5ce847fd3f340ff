"""The items that are like an item.

A score is the mean of two items' cosines among the users' eigenvectors and among the baskets', and less for a listed
item with few users. The best are found by a short search through the tables, whatever the request, so no score depends
on n or on a filter. The search may miss an item, so every other is held below its `SURE` best.
"""

import numpy as np

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, as_floats, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.candidates import best_of
from chebycf.kernels.cpu.ranker.items import search
from chebycf.progress import Advance
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.items.baskets import Baskets, no_bands
from chebycf.ranker.items.vectors import column_weights
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

SURE = 100
_ROOM = 2048  # The most items that a search scores.
_STEPS = 3
_PRIOR_USERS = 5
_TARGETS_AT_ONCE = 32
_NO_ITEMS = frozen([], np.int32)


class Alternatives:
    def __init__(self, graphs: Graphs, baskets: Baskets | None) -> None:
        self._n_items = n_items = graphs.n_items
        rows, entries = frozen(np.zeros(n_items + 1), np.int64), frozen([], np.uint32)
        if baskets is not None:
            rows, _, entries = baskets.complements.table
        by_user, by_basket = graphs.bands, no_bands(n_items) if baskets is None else baskets.bands
        views = by_user.basis, column_weights(by_user, graphs), by_basket.basis, column_weights(by_basket, graphs)
        trust = as_floats(graphs.counts / (graphs.counts + _PRIOR_USERS))
        self._operands = graphs.tables.offsets, graphs.tables.entries, rows, entries, *views, trust

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        lists = Lists.empty(histories.n_users, n)

        def rank(run: slice) -> None:
            targets, some = histories.items[run], eligible.part(run)
            sure = Lists.empty(len(targets), SURE)
            best_of(*self._searched(targets, _NO_ITEMS), *sure)
            is_allowed = some.allows(sure.items)
            best_of(sure.items, np.where(is_allowed, sure.scores, np.float32(0)), lists.items[run], lists.scores[run])
            for place in np.flatnonzero((is_allowed.sum(axis=1) < n) & (sure.items[:, 0] >= 0)).tolist():
                one, own = slice(place, place + 1), slice(run.start + place, run.start + place + 1)
                items, scores = self._searched(targets[one], self._narrow_choice(some.part(one)))
                floor = sure.scores[place, sure.items[place] >= 0].min()
                scores = np.where(np.isin(items, sure.items[place]), scores, _held_below(floor, scores))
                best_of(items, scores * some.part(one).allows(items), lists.items[own], lists.scores[own])
            advance(len(targets))

        backend.workers.for_each_run(histories.n_users, _TARGETS_AT_ONCE, rank)
        return lists

    def _searched(self, targets: Indices, further: Indices) -> tuple[Indices, Floats]:
        """Return what the search meets for each target, and those of the further items that a table links to it."""
        shape = len(targets), min(_ROOM + len(further), self._n_items)
        items, scores = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        marks = np.zeros(self._n_items, np.uint8)
        search(frozen(targets, np.int32), *self._operands, _STEPS, _ROOM, further, marks, items, scores)
        return items, scores

    def _narrow_choice(self, eligible: Eligibility) -> Indices:
        """Return one request's allowed items, unless they are most of a large catalogue."""
        if eligible.restricted.item():
            return eligible.allowed.columns
        is_narrow = len(eligible.candidates) <= max(_ROOM, self._n_items // 2)
        return frozen(eligible.candidates, np.int32) if is_narrow else _NO_ITEMS


def _held_below(floor: np.float32, scores: Floats) -> Floats:
    """Keep the scores' order, and leave nearly alone those that are well below the floor."""
    fourth_powers = np.square(np.square(scores / floor, dtype=np.float64))
    return as_floats(0.999 * scores / np.sqrt(np.sqrt(1 + fourth_powers)))
