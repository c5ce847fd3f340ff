"""What kind of log the ranker has met. It decides which signals there are, and which questions it learns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.ranker.clock import Clock
from chebycf.ranker.log import Log, Shard
from chebycf.scoring.history import UNKNOWN_KIND, History
from chebycf.scoring.scorer import Horizon, Question

type Holdout = Literal["time", "last", "random"]

MOST_OTHER_KINDS = 4
_FEWEST_REPEATS = 0.01  # As a share of the pairs.
_FEWEST_RETURNING = 0.05  # As a share of the users.
_DAY = 86_400


@dataclass(frozen=True)
class Setting:
    """`kinds` are the event types besides the `targets` that have signals of their own, from the commonest.

    `typical_weight` is None for a log without weights. `repeats` says whether users come back to their items, and
    `returning` whether they come back on other days. `described` says that the catalogue's attributes are of use.
    """

    clock: Clock | None
    ordered: bool
    holdout: Holdout
    targets: tuple[int, ...]
    kinds: tuple[int, ...]
    typical_weight: float | None
    repeats: bool
    returning: bool
    described: bool = False

    @classmethod
    def of(cls, log: Log, clock: Clock | None, targets: tuple[int, ...], holdout: Holdout | None) -> Self:
        """Look at a log whose times the clock has cleaned."""
        counts = log.total(lambda shard: _counts(shard, targets))
        events, users, pairs, repeats, returning, ordered, weighted, log_weights = counts[:8].tolist()
        kinds = [kind for kind in np.argsort(-counts[8:], kind="stable").tolist() if counts[8 + kind]]
        others = [kind for kind in kinds if kind not in (*targets, UNKNOWN_KIND)]
        has_order = clock is not None or bool(ordered)
        if holdout is None or (holdout == "time" and clock is None) or (holdout == "last" and not has_order):
            holdout = "time" if clock else "last" if has_order else "random"
        return cls(
            clock,
            has_order,
            holdout,
            targets if others else (),
            tuple(others[:MOST_OTHER_KINDS]) if len(kinds) > 1 else (),
            float(np.exp(log_weights / events)) if weighted else None,
            repeats > _FEWEST_REPEATS * pairs,
            returning > _FEWEST_RETURNING * users,
        )

    @cached_property
    def questions(self) -> list[Question]:
        """The questions that have a network each. The first is the one that a plain request asks."""
        horizons: list[Horizon] = ["period"]
        if self.ordered and self.holdout != "random":
            horizons = ["period", "next"] if self.returning and self.holdout == "time" else ["next", "period"]
        return [Question(unseen, horizon) for horizon in horizons for unseen in (True, False)[: 1 + self.repeats]]

    @property
    def candidate_trend(self) -> str:
        """The trait whose top items are candidates for everyone."""
        return "trend64" if self.holdout == "time" else "users"

    @property
    def depth(self) -> int:
        """For how many items of a history a table is read. Where the future is foreseen, the old ones say little."""
        return 128 if self.holdout == "time" else 512

    def is_like(self, other: Setting) -> bool:
        """Say whether networks that were learned for the other log serve this one."""

        def kind(own: Setting) -> tuple[object, ...]:
            return own.clock is None, own.typical_weight is None, own.ordered, own.holdout, own.targets, own.kinds

        return kind(self) == kind(other) and self.described == other.described

    def nearest(self, question: Question) -> Question:
        """Return the one of `questions` whose network answers this one."""
        questions = self.questions
        horizon = question.horizon if Question(True, question.horizon) in questions else questions[0].horizon
        return Question(question.exclude_seen or not self.repeats, horizon)

    def is_done(self, history: History) -> NDArray[np.bool_]:
        return _is_done(history, self.targets)


def _is_done(history: History, targets: tuple[int, ...]) -> NDArray[np.bool_]:
    """Mark the events of the kind that is foreseen. One of no known type is taken for such."""
    if history.kinds is None or not targets:
        return np.ones(len(history.items), np.bool_)
    marks = np.zeros(UNKNOWN_KIND + 1, np.bool_)
    marks[[*targets, UNKNOWN_KIND]] = True
    return marks[history.kinds]


def _counts(shard: Shard, targets: tuple[int, ...]) -> NDArray[np.float64]:
    history, done = shard.history, shard
    if not (is_done := _is_done(history, targets)).all():
        done = Shard(history.where(is_done), shard.n_items)
    returning = 0
    if history.times is not None and len(history.items):
        firsts = history.offsets[:-1][history.lengths > 0]
        lasted = np.fmax.reduceat(history.times, firsts) - np.fmin.reduceat(history.times, firsts)
        returning = int(np.sum(lasted >= _DAY))
    figures = (
        len(history.items),
        np.count_nonzero(history.lengths),
        len(done.pairs.items),
        np.count_nonzero(~done.is_first),
        returning,
        history.ordered,
        history.weights is not None,
        0 if history.weights is None else np.log(history.weights.clip(1e-30), dtype=np.float64).sum(),
    )
    kinds = np.bincount(np.empty(0, np.uint8) if history.kinds is None else history.kinds, minlength=UNKNOWN_KIND + 1)
    return np.append(np.array(figures, np.float64), kinds)
