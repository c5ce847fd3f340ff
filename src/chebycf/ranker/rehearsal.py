"""Hiding events as the real request will, to see what the signals make of them."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Longs, SparseRows
from chebycf.ranker.log import Log, Shard, starts_of_moments
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon

type Marks = NDArray[np.bool_]

# What all the exercises of the first question may cost, counted in items whose tables are read. A user's very last
# items are rarely among the candidates, so most such exercises end early and teach nothing.
BUDGETS = {"time": 1_000_000, "random": 1_000_000, "last": 2_500_000}

_COST_OF_A_LIST = 30
_EVENTS_REHEARSED = 2_000_000
_MOST_TURNS = 6
_SHORTEST_PERIOD, _ALL_PERIODS = 0.05, 0.1
_RANDOM_SHARE = 0.15
_EVENTS_PER_HIDDEN = 20
_HIDDEN_AT_THE_END = 2, 8
# Some histories are cut to a few items without times, as a fresh basket is.
_LONGEST_BASKET = 5
_BASKET_SHARE = {"period": 0.05, "next": 0.15}


class Exercises(NamedTuple):
    """Histories with the items that followed. `users` tells whose each is, and `is_whole` that none was cut short."""

    histories: History
    answers: SparseRows
    users: Longs
    is_whole: bool


class _Runs(NamedTuple):
    """Some runs of events."""

    events: History
    starts: Longs
    ends: Longs

    def histories(self, chosen: Longs) -> History:
        starts, lengths = self.starts[chosen], (self.ends - self.starts)[chosen]
        offsets = np.append(0, lengths.cumsum())
        return self.events.of_events(offsets, (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1]))


@dataclass(frozen=True)
class Rehearsal:
    """The `turn`-th way of hiding events. `share` is that of the events in a period, or else of the users."""

    setting: Setting
    turn: int
    share: float
    seed: int

    @classmethod
    def all_for(cls, log: Log, setting: Setting, seed: int) -> list[Self]:
        """A large log gives enough exercises at once, and a small one can afford to be cut again."""
        n_events, n_users = log.size
        exercises = BUDGETS[setting.holdout] / (_COST_OF_A_LIST + min(n_events / n_users, setting.depth))
        most = max(min(_EVENTS_REHEARSED // n_events, _MOST_TURNS), 1)
        if setting.holdout == "time":
            at_once = log.total(partial(cls(setting, 0, _ALL_PERIODS, seed).count, setting.questions[0].horizon))
            turns = min(max(round(exercises / max(at_once, 1)), 1), most)
            share = max(_ALL_PERIODS / turns, _SHORTEST_PERIOD)
        elif setting.holdout == "last":
            # The graphs learn what ends a history only from the users whose ends they see.
            turns, share = most, min(exercises / _HIDDEN_AT_THE_END[0] / n_users / most, 1 / max(most, 2))
        else:
            turns = min(max(round(exercises / n_users), 1), most)
            share = min(exercises / n_users / turns, 1)
        return [cls(setting, turn, share, seed) for turn in range(turns)]

    @property
    def now(self) -> float:
        if (clock := self.setting.clock) is None:
            return 0
        return clock.after(1 - self.share * (self.turn + 1)) if self.setting.holdout == "time" else clock.now

    def known(self, shard: Shard) -> History:
        """Return what the graphs may see."""
        return shard.history.where(self._marks(shard.history)[0])

    def count(self, horizon: Horizon | None, shard: Shard) -> int:
        """Count the exercises that there are to take, more or less."""
        is_known, is_hidden = self._marks(shard.history)
        known, hidden = (shard.history.rows.where(marks).lengths for marks in (is_known, is_hidden))
        return int(np.sum((known > 0) & (hidden > 0)) if horizon == "period" else hidden.sum() // 2)

    def hidden_counts(self, shard: Shard) -> Doubles:
        """Count each item's new users among the hidden events."""
        return shard.by_items(shard.history.items[self._marks(shard.history)[1] & shard.is_first])

    def exercises(self, horizon: Horizon, budget: float, shard: Shard) -> list[Exercises]:
        """Return as many random exercises as the budget pays for."""
        history, rng = shard.history, np.random.default_rng([self.seed, self.turn, 1])
        is_known, is_hidden = self._marks(history)
        is_answer = is_hidden & self.setting.is_done(history)
        made = (
            _for_period(history, is_known, is_answer, rng)
            if horizon == "period"
            else _for_next(history, is_answer, rng)
        )
        asked, answered, users = made
        lengths, is_cut = asked.ends - asked.starts, rng.random(len(users)) < _BASKET_SHARE[horizon]
        costs = _COST_OF_A_LIST + np.where(is_cut, 0, np.minimum(lengths, self.setting.depth))
        kept = np.arange(costs.cumsum().searchsorted(budget))
        ends = asked.ends if self.setting.ordered else asked.ends - rng.integers(lengths)
        starts = np.maximum(asked.starts, ends - 1 - rng.integers(_LONGEST_BASKET, size=len(users)))
        baskets = _Runs(History(*asked.events[:2], ordered=True), starts, ends)

        def some(runs: _Runs, chosen: Longs) -> Exercises:
            answers = answered.histories(chosen).rows
            owners = users[chosen] + shard.first_user
            return Exercises(runs.histories(chosen), answers.where(answers.columns >= 0), owners, runs is asked)

        return [some(asked, kept[~is_cut[kept]]), some(baskets, kept[is_cut[kept]])]

    def _marks(self, history: History) -> tuple[Marks, Marks]:
        """Mark the events that the graphs may see, and those that are to be foreseen."""
        setting = self.setting
        if setting.holdout == "time" and setting.clock is not None and history.times is not None:
            is_later = history.times >= self.now
            return ~is_later, is_later & (history.times < setting.clock.after(1 - self.share * self.turn))
        lots, lengths = np.random.default_rng(self.seed).random(history.n_users), history.lengths
        is_hidden = ((lots + self.turn * self.share) % 1 < self.share).repeat(lengths)
        if setting.holdout == "last":
            depths = np.minimum((lengths // _EVENTS_PER_HIDDEN).clip(*_HIDDEN_AT_THE_END), lengths - 1)
            is_hidden &= np.arange(len(history.items)) >= (history.offsets[1:] - depths).repeat(lengths)
        else:
            draws = np.random.default_rng([self.seed, self.turn]).random(len(history.items), np.float32)
            is_hidden &= (draws < _RANDOM_SHARE) & setting.is_done(history)
        return ~is_hidden, is_hidden


def _for_period(
    history: History, is_known: Marks, is_answer: Marks, rng: np.random.Generator
) -> tuple[_Runs, _Runs, Longs]:
    """Each user's known events are to foretell all their hidden ones."""
    known, answers = history.where(is_known), History.of_rows(history.rows.where(is_answer))
    users = rng.permutation(np.flatnonzero((known.lengths > 0) & (answers.lengths > 0)))
    asked, answered = (_Runs(part, part.offsets[users], part.offsets[users + 1]) for part in (known, answers))
    return asked, answered, users


def _for_next(history: History, is_answer: Marks, rng: np.random.Generator) -> tuple[_Runs, _Runs, Longs]:
    """All that came before a hidden event is to foretell it, and the rest of its moment. An item of -1 is no answer."""
    events = np.flatnonzero(is_answer)
    users = history.offsets.searchsorted(events, side="right") - 1
    events, users = events[events > history.offsets[users]], users[events > history.offsets[users]]
    firsts = np.append(np.flatnonzero(starts_of_moments(history)), len(history.items))
    following = firsts.searchsorted(events, side="right")
    starts, ends = firsts[following - 1], firsts[following]
    # A basket's start counts as much as all its rest. A busy user gets more turns, but not in proportion.
    appeal = np.where(events == starts, 1, 1 / (ends - starts)) / np.sqrt(np.bincount(users)[users])
    order = np.argsort(rng.exponential(size=len(events)) / appeal)
    events, users, answers = (
        events[order],
        users[order],
        History(history.offsets, np.where(is_answer, history.items, -1)),
    )
    return _Runs(history, history.offsets[users], events), _Runs(answers, events, ends[order]), users
