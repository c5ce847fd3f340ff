"""Hiding events as the real request will, to see what the signals make of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.ranker.gathering import MOST_COUNTED
from chebycf.ranker.log import Shard, starts_of_moments
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon

type Marks = NDArray[np.bool_]

_PERIOD = 0.1
_RANDOM_SHARE = 0.15
_LONGEST_BASKET = 5
_BASKET_SHARE = {"period": 0.05, "next": 0.2}


class Exercises(NamedTuple):
    """Histories with the items that followed. `users` tells whose each is, and `is_whole` that it was not cut short."""

    histories: History
    answers: SparseRows
    users: Longs
    is_whole: bool


@dataclass(frozen=True)
class Rehearsal:
    """The `turn`-th way of hiding events. Unless it cuts the log at one time, it takes only a `share` of the users."""

    setting: Setting
    turn: int
    share: float
    seed: int

    @property
    def now(self) -> float:
        if (clock := self.setting.clock) is None:
            return 0
        return clock.after(1 - _PERIOD * (self.turn + 1)) if self.setting.holdout == "time" else clock.now

    def known(self, shard: Shard) -> History:
        """Return what the graphs may see."""
        return shard.history.where(self._marks(shard.history)[0])

    def hidden_counts(self, shard: Shard) -> NDArray[np.float64]:
        """Count each item's new users among the hidden events."""
        return shard.by_items(shard.history.items[self._marks(shard.history)[1] & shard.is_first])

    def exercises(self, horizon: Horizon, most: int, budget: float, shard: Shard) -> list[Exercises]:
        """Return up to `most` exercises, whose counted items add up to no more than the budget."""
        history, rng = shard.history, np.random.default_rng([self.seed, self.turn, 1])
        is_known, is_hidden = self._marks(history)
        make = _for_period if horizon == "period" else _for_next
        sources, rows, answers, users = make(history, is_known, is_hidden & self.setting.is_done(history), rng)
        (starts, ends), users = rows, users + shard.first_user
        is_cut = rng.random(len(users)) < _BASKET_SHARE[horizon]
        costs = np.where(is_cut, 1, np.minimum(ends - starts, MOST_COUNTED))
        kept = np.arange(min(most, costs.cumsum().searchsorted(budget)))
        whole, cut = kept[~is_cut[kept]], kept[is_cut[kept]]
        found = [Exercises(_runs(sources, starts[whole], ends[whole]), answers(whole), users[whole], True)]
        if not self.setting.ordered:
            ends[cut] -= rng.integers(ends[cut] - starts[cut])
        baskets = _runs(
            sources, np.maximum(starts[cut], ends[cut] - 1 - rng.integers(_LONGEST_BASKET, size=len(cut))), ends[cut]
        )
        return [*found, Exercises(History(*baskets[:2], ordered=True), answers(cut), users[cut], False)]

    def _marks(self, history: History) -> tuple[Marks, Marks]:
        """Mark the events that the graphs may see, and those that are to be foreseen."""
        setting, rng = self.setting, np.random.default_rng([self.seed, self.turn])
        if setting.holdout == "time":
            assert setting.clock is not None
            assert history.times is not None
            is_later = history.times >= self.now
            return ~is_later, is_later & (history.times < setting.clock.after(1 - _PERIOD * self.turn))
        lots = np.random.default_rng(self.seed).random(history.n_users)
        is_hidden = ((lots + self.turn * self.share) % 1 < self.share).repeat(history.lengths)
        if setting.holdout == "last":
            depths = np.minimum((history.lengths // 20).clip(2, 8), history.lengths - 1)
            is_hidden &= np.arange(len(history.items)) >= (history.offsets[1:] - depths).repeat(history.lengths)
        else:
            is_hidden &= (rng.random(len(history.items)) < _RANDOM_SHARE) & setting.is_done(history)
        return ~is_hidden, is_hidden


def _for_period(history: History, is_known: Marks, is_answer: Marks, rng: np.random.Generator):
    """Each user's known events are to foretell all their hidden ones."""
    known, answers = history.where(is_known), history.rows.where(is_answer)
    users = rng.permutation(np.flatnonzero((known.lengths > 0) & (answers.lengths > 0)))
    return known, (known.offsets[users], known.offsets[users + 1]), lambda some: answers.take(users[some]), users


def _for_next(history: History, is_known: Marks, is_answer: Marks, rng: np.random.Generator):
    """All that came before a hidden event is to foretell it, and the rest of its moment."""
    owners, starts = history.owners, starts_of_moments(history)
    events = np.flatnonzero(is_answer & (np.arange(len(owners)) > history.offsets[owners]))
    # A busy user gets more turns, but not as many more as they have events. A basket's start counts as all its rest.
    firsts = np.append(np.flatnonzero(starts), len(starts))
    moments = starts.cumsum()[events]
    sizes = firsts[moments] - firsts[moments - 1]
    appeal = np.where(starts[events], 1, 1 / sizes) / np.sqrt(np.bincount(owners[events])[owners[events]])
    order = np.argsort(rng.exponential(size=len(events)) / appeal)
    events, ends = events[order], firsts[moments][order]

    def answers(some: Longs) -> SparseRows:
        rest = _runs(History(history.offsets, np.where(is_answer, history.items, -1)), events[some], ends[some])
        return rest.rows.where(rest.items >= 0)

    users = owners[events].astype(np.int64)
    return history, (history.offsets[users], events.copy()), answers, users


def _runs(history: History, starts: Longs, ends: Longs) -> History:
    """Return a history for each run of events."""
    offsets = np.append(0, (ends - starts).cumsum())
    return history.of_events(offsets, (starts - offsets[:-1]).repeat(ends - starts) + np.arange(offsets[-1]))
