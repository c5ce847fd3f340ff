"""Full lists within a selection and caps, from a ranking that knows of neither.

A list is first sifted from a somewhat deeper one, which costs nothing that grows with the catalogue. Only one that
comes out short is ranked again, among the items that it may still take.
"""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from chebycf.kernels.arrays import Eligibility, Indices, Longs, SparseRows
from chebycf.model.listing import Rank, Ranked
from chebycf.model.stock import Caps, Mask, Selection
from chebycf.progress import Advance, no_progress
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

_DEPTHS_FOR_CAPS = 4, 10  # In lengths of the list.


@dataclass(frozen=True)
class Sieve:
    """`rows` are the items' rows in the catalogue. With a `selection`, the candidates given are every item."""

    rank: Rank
    rows: Longs
    selection: Selection | None
    caps: Caps | None

    def __call__(
        self, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Ranked:
        count = histories.n_users
        found = Ranked(np.full((count, n), -1, np.int32), np.zeros((count, n), np.float32), np.zeros(count, np.int64))
        short = np.arange(count)
        for candidates, depth in self._attempts(eligible, n):
            some, own = (histories, eligible) if len(short) == count else (histories.take(short), eligible.take(short))
            deep = self.rank(some, question, own._replace(candidates=candidates), depth, advance)
            lengths = _copy_first(deep, self._is_kept(deep), found, short)
            short, advance = short[(lengths < n) & (np.add.reduce(deep.items >= 0, axis=1) == depth)], no_progress
            if not len(short):
                return found
        for request in short[:, None]:
            own = eligible.take(request)._replace(candidates=candidates)
            self._complete(histories.take(request), question, own, found, request)
        return found

    def _attempts(self, eligible: Eligibility, n: int) -> list[tuple[Indices, int]]:
        """Return the candidates and the depth of each ranking to try in turn."""
        depths = [n] if self.caps is None else [n * factor for factor in _DEPTHS_FOR_CAPS]
        if self.selection is None:
            return [(eligible.candidates, depth) for depth in depths]
        likely_enough = ceil((depths[0] + 2 * sqrt(n)) / self.selection.share)
        return [(eligible.candidates, likely_enough), (self.selection.candidates, depths[-1])]

    def _is_kept(self, ranked: Ranked) -> Mask:
        is_kept, rows = ranked.items >= 0, self.rows[ranked.items]
        if self.selection is not None:
            is_kept &= self.selection.rows[rows]
        if self.caps is not None:
            self.caps.apply(rows, is_kept)
        return is_kept

    def _complete(
        self, history: History, question: Question, eligible: Eligibility, found: Ranked, request: Longs
    ) -> None:
        """Lengthen one list with items whose values are below their caps, until it is full or there are none."""
        assert self.caps is not None
        n, [at] = found.items.shape[1], request
        while (length := np.count_nonzero(found.items[at] >= 0)) < n:
            listed = found.items[at, :length]
            is_open = self.caps.open_rows(self.rows[listed])[self.rows[eligible.candidates]]
            eligible = eligible._replace(candidates=eligible.candidates[is_open])
            depth = n * _DEPTHS_FOR_CAPS[0]
            more = self.rank(history, question, eligible.without(SparseRows.row(listed)), depth, no_progress)
            items, scores = np.append(listed, more.items), np.append(found.scores[at, :length], more.scores)
            is_filled = np.append(
                np.arange(length) >= found.n_filtered[at], np.arange(more.items.size) >= more.n_filtered
            )
            is_kept = self._is_kept(Ranked(items[None], scores[None], more.n_filtered))[0]
            order = np.flatnonzero(is_kept)[:n]
            order = order[np.lexsort((-scores[order], is_filled[order]))]
            found.items[at, : len(order)], found.scores[at, : len(order)] = items[order], scores[order]
            found.n_filtered[at] = np.count_nonzero(~is_filled[order])
            if np.count_nonzero(more.items >= 0) < depth:
                return


def _copy_first(deep: Ranked, is_kept: Mask, found: Ranked, requests: Longs) -> Longs:
    """Make the first kept items of each deep list the list of its request, and return their numbers."""
    places = is_kept.cumsum(axis=1) - 1
    lists, depths = (is_kept & (places < found.items.shape[1])).nonzero()
    cells = requests[lists], places[lists, depths]
    found.items[requests], found.scores[requests] = -1, 0
    found.items[cells], found.scores[cells] = deep.items[lists, depths], deep.scores[lists, depths]
    found.n_filtered[requests] = np.bincount(lists[depths < deep.n_filtered[lists]], minlength=len(requests))
    return np.bincount(lists, minlength=len(requests))
