"""The chance that an item with no events is chosen, learned by hiding some items' events in a rehearsal."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from chebycf.kernels.arrays import Doubles, Floats, Longs, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.pairs import PRESENCE, PRIORITY
from chebycf.kernels.threads import serial_blas
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.content.matching import Matcher, Profiles
from chebycf.ranker.content.placing import NEAREST, predicted
from chebycf.ranker.gathering import Gatherer
from chebycf.ranker.lessons import Lessons
from chebycf.ranker.rehearsal import Exercises
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

# The weights of `_inputs`. More likeness never counts against an item.
_PRIOR = np.array([1.0, 3.0, 0.5, 0.0, -2.0])
_BOUNDS = [(0.1, None), (0.0, None), (0.0, None), (None, None), (None, None)]
N_WEIGHTS = len(_PRIOR)
_PULL = 0.3
_FAINT = np.float32(0.02)
_HIDDEN_SHARE = 0.2
_EXERCISES = 4096
_MISSES = 128
_USERS_AT_ONCE = 64
_USUAL_REACH = 0.4


class Odds(NamedTuple):
    """Turns cosines into scores on the scale of the known items'.

    Those are shares of a pool, so a chance is divided by each question's *reach*: the share of answers in the pools.
    """

    weights: Floats
    reaches: dict[Question, float]

    @classmethod
    def usual(cls, questions: Sequence[Question]) -> Odds:
        return cls(as_floats(_PRIOR), dict.fromkeys(questions, _USUAL_REACH))

    def scores(self, cosines: Floats, lengths: Longs, n_known: int, question: Question) -> Floats:
        logits = sum(weight * own for weight, own in zip(self.weights, _inputs(cosines, lengths), strict=True))
        return as_floats(expit(logits - np.log(n_known)) / self.reaches[question] * (cosines > 0).any(axis=0))


def weighed(gatherer: Gatherer, histories: History, question: Question) -> SparseRows:
    """Return each history's distinct items, the recent ones weighing more."""
    offsets, items, weights, _ = gatherer.fold(histories, question).pairs
    return SparseRows.of(offsets, items, weights[:, PRIORITY if gatherer.setting.ordered else PRESENCE])


class Drill:
    """Collects how hidden items fit the histories that went on to choose them, and those that did not."""

    def __init__(self, likeness: Likeness, backend: Backend, seed: int) -> None:
        self._likeness, self._backend, self._rng = likeness, backend, np.random.default_rng(seed)
        self._profiles, self._n_drilled, self._n_known = Profiles.of(likeness, backend), 0, 1
        self._cases: list[Floats] = []
        self._reached: dict[Question, float] = {}
        self._n_asked: Counter[Question] = Counter()

    def take(self, gatherer: Gatherer, question: Question, exercises: Exercises, lessons: Sequence[Lessons]) -> None:
        hits = (np.sum((own.goals > 0).sum(axis=1) / exercises.answers.lengths[own.exercises]) for own in lessons)
        self._reached[question] = self._reached.get(question, 0) + float(sum(hits))
        self._n_asked[question] += len(exercises.users)
        count = min(len(exercises.users), _EXERCISES - self._n_drilled)
        if count and exercises.is_whole and question == gatherer.setting.questions[0]:
            self._n_drilled += count
            self._drill(gatherer, question, exercises.histories.part(slice(0, count)), exercises.answers)

    def odds(self) -> Odds:
        *inputs, goals, weights = np.hstack([np.empty((N_WEIGHTS + 2, 0)), *self._cases])
        matrix = np.array(inputs)

        def loss(guess: Doubles) -> tuple[float, Doubles]:
            logits, moved = guess @ matrix - np.log(self._n_known), guess - _PRIOR
            value = weights @ np.logaddexp(0, logits) - goals @ logits + _PULL / 2 * moved @ moved
            return float(value), matrix @ (weights * expit(logits) - goals) + _PULL * moved

        with serial_blas():
            found = minimize(loss, _PRIOR, jac=True, bounds=_BOUNDS, options={"ftol": 1e-6}).x
        reaches = {own: (hits + _USUAL_REACH) / (self._n_asked[own] + 1) for own, hits in self._reached.items()}
        return Odds(as_floats(found), reaches)

    def _drill(self, gatherer: Gatherer, question: Question, histories: History, answers: SparseRows) -> None:
        graphs, answers = gatherer.graphs, answers.part(slice(0, histories.n_users))
        is_hidden = self._rng.random(graphs.n_items) < _HIDDEN_SHARE
        hidden, self._n_known = np.flatnonzero(is_hidden), max(int(np.count_nonzero(graphs.counts)), 1)
        firsts = range(0, histories.n_users, _USERS_AT_ONCE)
        misses = [self._rng.choice(hidden, min(_MISSES, len(hidden)), replace=False) for _ in firsts]
        if not len(met := np.unique(np.hstack([*misses, answers.columns[is_hidden[answers.columns]]]))):
            return
        near = self._likeness.nearest(self._backend.workers, met, graphs.counts * ~is_hidden, NEAREST)
        matcher = Matcher(self._profiles, predicted(graphs.bands, near, met, self._backend))
        for first, sample in zip(firsts, misses, strict=True):
            run = slice(first, first + _USERS_AT_ONCE)
            held, later = weighed(gatherer, histories.part(run), question), answers.part(run)
            items, users = np.union1d(sample, later.columns[is_hidden[later.columns]]), np.arange(held.n_rows)[:, None]
            is_new, is_hit = ~held.contains(users, items[None]), later.contains(users, items[None])
            # The sample stands for all the hidden items that a user passed over.
            weights = is_new * np.where(is_hit, 1, np.isin(items, sample) * len(hidden) / len(sample))
            inputs = _inputs(matcher.cosines(held, matcher.choice(items)), held.lengths)
            columns = np.broadcast_arrays(*inputs, is_hit / later.lengths.clip(1)[:, None], weights)
            self._cases.append(as_floats([own[weights > 0] for own in columns]))


def _inputs(cosines: Floats, lengths: Longs) -> list[Floats]:
    attributes, taste = cosines
    length = np.log(lengths.clip(1), dtype=np.float32)[:, None]
    return [attributes, taste, np.log1p(attributes.clip(0) / _FAINT), length, np.ones((1, 1), np.float32)]
