"""Holding out part of a log to choose settings on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.data.events import Events, ReadReport, SplitBy
from chebycf.data.pairs import Pairs
from chebycf.data.splits import held_by_user
from chebycf.evaluation.evaluate import find_truth
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.methods.base import Method
from chebycf.methods.filters import FilterMethod
from chebycf.methods.timeline import clock_of

_FEWEST_USERS = 50
_PERIOD_SHARE = 0.05
# Each period is held out only while the later ones give fewer users than this. Old periods say less about today.
_USERS_WANTED = (3000,) * 5 + (_FEWEST_USERS,) * 5
_USER_SHARE = 0.2
_LEAST_EARNED = 0.25


class Holdout(NamedTuple):
    """What each of `users` should find, as item indices: new pairs of users and items that `train` has."""

    train: Events
    users: Longs
    truth: SparseRows


class HoldoutPlan(NamedTuple):
    """Hold-outs whose users count together. It is `timed` if each comes wholly after its training events."""

    holdouts: list[Holdout]
    description: str
    timed: bool

    @property
    def n_users(self) -> int:
        return sum(len(holdout.users) for holdout in self.holdouts)

    def for_method(self, kind: type[Method], events: Events) -> HoldoutPlan:
        """A filter needs only pairs. For any other method, give them back their repeats and types from the log."""
        if issubclass(kind, FilterMethod):
            return self
        rows = events.rows()

        def whole(train: Events) -> Events:
            is_kept = SparseRows.of(train.matrix.indptr, train.matrix.indices).contains(rows.users, rows.items)
            if self.timed and rows.times is not None and train.times is not None:
                is_kept &= ~(rows.times > np.nanmax(train.times))
            by: SplitBy = "time" if self.timed else "last" if clock_of(events.first_times) else "random"
            return replace(events.with_rows(rows[is_kept]), split_by=by)

        return self._replace(holdouts=[holdout._replace(train=whole(holdout.train)) for holdout in self.holdouts])


def plan_for(events: Events, most_users: int, seed: int) -> HoldoutPlan:
    """Hold out the log's latest pairs; failing that, each user's latest; and without times, some at random."""
    rng = np.random.default_rng(seed)
    if clock_of(events.first_times) is None:
        return HoldoutPlan([_of_each_user(events, "random", most_users, rng)], "a random fifth of their pairs", False)
    holdouts = _latest_periods(events, most_users, rng)
    periods = "the log's last 5%" if len(holdouts) == 1 else f"{len(holdouts)} late periods, each 5% of the log"
    if (plan := HoldoutPlan(holdouts, f"their new pairs in {periods}", True)).n_users >= _FEWEST_USERS:
        return plan
    return HoldoutPlan([_of_each_user(events, "last", most_users, rng)], "the latest fifth of their pairs", False)


def plan_given(train: Events, validation: Events, most_users: int, seed: int) -> HoldoutPlan:
    truth = find_truth(train, validation, exclude_seen=True, reachable_only=True)
    kept = _sample(np.flatnonzero(np.diff(train.matrix.indptr)[truth.users]), most_users, np.random.default_rng(seed))
    holdout = Holdout(train, truth.users[kept], truth.items.take(kept))
    return HoldoutPlan([holdout], "their new pairs in the validation events", clock_of(train.first_times) is not None)


def _latest_periods(events: Events, most_users: int, rng: np.random.Generator) -> list[Holdout]:
    pairs, firsts = events.pairs(), events.first_times
    assert firsts is not None
    shares = 1 - _PERIOD_SHARE * np.arange(1, len(_USERS_WANTED) + 1)
    holdouts: list[Holdout] = []
    end, n_users = np.inf, 0
    cuts = np.unique(np.nanquantile(firsts, shares, method="higher"))[::-1]
    for cut, wanted in zip(cuts, _USERS_WANTED, strict=False):
        is_train = ~(firsts >= cut)
        if n_users >= min(most_users, wanted) or clock_of(firsts[is_train]) is None:
            break
        holdout = _holdout(
            events, _as_of(pairs[is_train], cut), pairs[~is_train & (firsts < end)], most_users - n_users, rng
        )
        holdouts, end, n_users = [*holdouts, holdout], cut, n_users + len(holdout.users)
    return [holdout for holdout in holdouts if len(holdout.users)]


def _as_of(pairs: Pairs, cut: float) -> Pairs:
    """Hide which pairs recur after the cut. Each stands at its first time, and keeps the weight that it had earned."""
    amounts, firsts = pairs.amounts, pairs.earliest
    if amounts is not None and pairs.times is not None and firsts is not None:
        recurs, amounts = pairs.times >= cut, amounts.copy()
        amounts[recurs] *= np.maximum((cut - firsts[recurs]) / (pairs.times - firsts)[recurs], _LEAST_EARNED)
    return Pairs(pairs.users, pairs.items, amounts, firsts)


def _of_each_user(events: Events, by: str, most_users: int, rng: np.random.Generator) -> Holdout:
    """Only the sampled users give up pairs, so the graph stays close to the one that the model is refitted on."""
    pairs, is_held = events.pairs(), held_by_user(events, by, None, _USER_SHARE, int(rng.integers(2**32)))
    is_held &= _marks(_sample(np.unique(pairs.users[is_held]), most_users, rng), len(events.users))[pairs.users]
    return _holdout(events, pairs[~is_held], pairs[is_held], most_users, rng)


def _holdout(events: Events, train: Pairs, held: Pairs, most_users: int, rng: np.random.Generator) -> Holdout:
    n_users, n_items = events.matrix.shape
    held = held[_marks(train.users, n_users)[held.users] & _marks(train.items, n_items)[held.items]]
    users, sizes = np.unique(held.users, return_counts=True)
    truth, kept = (
        SparseRows.of(np.append(0, sizes.cumsum()), held.items),
        _sample(np.arange(len(users)), most_users, rng),
    )
    known = Events.from_pairs(events.users, events.items, train, ReadReport(len(train)), events.rules)
    return Holdout(known, users[kept].astype(np.int64), truth.take(kept))


def _sample(values: NDArray[np.integer], most: int, rng: np.random.Generator) -> NDArray[np.integer]:
    return values if len(values) <= most else np.sort(rng.choice(values, most, replace=False))


def _marks(indices: NDArray[np.integer], size: int) -> NDArray[np.bool_]:
    marks = np.zeros(size, np.bool_)
    marks[indices] = True
    return marks
