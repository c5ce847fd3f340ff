"""Letting items with no events into lists, beside those that another ranking gives."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, SparseRows, as_floats, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.candidates import best_of
from chebycf.progress import Advance
from chebycf.ranker.content.matching import Choice, Matcher, Profiles
from chebycf.ranker.content.odds import Odds, weighed
from chebycf.ranker.gathering import USERS_AT_ONCE, Gatherer
from chebycf.ranker.reasons import ALIKE, with_signs
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Explanation, Question, Ranking, Scorer

_SCORES_AT_ONCE = 1 << 18
_TRUST = np.float32(0.5)  # An alternative with no events counts as one with five users does.


class _WithCold[Inner: Ranking](ABC):
    """A cold item is listed only where the question includes them or the request has an allow list of its own.

    Every eligible one is scored, so a request that lets them in costs their number.
    """

    def __init__(self, inner: Inner, gatherer: Gatherer, profiles: Profiles) -> None:
        self._inner, self._gatherer, self._profiles = inner, gatherer, profiles
        self._is_cold = gatherer.graphs.counts == 0

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        lists, known, is_cold = Lists.empty(histories.n_users, n), eligible, self._is_cold
        if is_cold[histories.items].any():
            known = known.without(histories.rows.where(is_cold[histories.items]))
        if question.include_cold and len(eligible.candidates) < len(is_cold):
            known = known._replace(candidates=frozen(eligible.candidates[~is_cold[eligible.candidates]], np.int32))
        if width := min(n, len(known.candidates)):
            found = self._inner.top(backend, histories, question, known, width, advance)
            lists.items[:, :width], lists.scores[:, :width] = found
        if not (question.include_cold or eligible.restricted.any()):
            return lists
        shared = self._choice(eligible.candidates) if question.include_cold else None

        def merge(run: slice) -> None:
            some, own = histories.part(run), eligible.part(run)
            choice = shared or self._choice(np.unique(own.allowed.columns))
            if question.exclude_seen:
                own = own.without(some.rows.where(self._gatherer.setting.is_done(some)))
            items = np.tile(choice.items, (some.n_users, 1))
            cold = self._scores(some, question, choice)
            if not own.restricted.any():  # Only the denied can be barred, so only so many more need checking.
                best = Lists.empty(some.n_users, n + int(own.denied.lengths.max()))
                best_of(items, cold, *best)
                items, cold = best.items, np.where(best.items >= 0, best.scores, np.float32(0))
            is_open = own.allows(items) & (question.include_cold | own.restricted[:, None])
            scores = np.where(lists.items[run] >= 0, lists.scores[run], np.float32(0))
            scores = np.hstack([scores, cold * is_open])
            best_of(np.hstack([lists.items[run], items]), scores, lists.items[run], lists.scores[run])
            advance(0 if width else some.n_users)

        size = _SCORES_AT_ONCE // (1 + len(shared.items)) if shared else USERS_AT_ONCE
        backend.workers.for_each_run(histories.n_users, min(max(size, 1), USERS_AT_ONCE), merge)
        return lists

    @abstractmethod
    def _scores(self, histories: History, question: Question, choice: Choice) -> Floats: ...

    def _choice(self, items: Indices) -> Choice:
        """Return the cold ones among distinct items."""
        is_all = len(items) == len(self._is_cold)
        return self._every_cold if is_all else self._matcher.choice(items[self._is_cold[items]])

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._profiles, self._gatherer.graphs.bands)

    @cached_property
    def _every_cold(self) -> Choice:
        return self._matcher.choice(np.flatnonzero(self._is_cold).astype(np.int32))


class ColdAlternatives(_WithCold[Ranking]):
    def _scores(self, histories: History, question: Question, choice: Choice) -> Floats:
        return as_floats(_TRUST * self._matcher.cosines(histories.rows, choice).mean(axis=0))


class ColdScorer(_WithCold[Scorer]):
    def __init__(self, inner: Scorer, gatherer: Gatherer, profiles: Profiles, odds: Odds) -> None:
        super().__init__(inner, gatherer, profiles)
        self._odds, self._n_known = odds, int(np.count_nonzero(~self._is_cold))

    def scores(self, backend: Backend, histories: History, question: Question, items: SparseRows) -> Floats:
        scores = self._inner.scores(backend, histories, question, items)

        def score(run: slice) -> None:
            some = items.part(run)
            if len(places := np.flatnonzero(self._is_cold[some.columns])):
                cold, columns = np.unique(some.columns[places], return_inverse=True)
                own = self._scores(histories.part(run), question, self._matcher.choice(cold))
                scores[items.offsets[run.start] + places] = own[some.offsets.searchsorted(places, "right") - 1, columns]

        backend.workers.for_each_run(histories.n_users * question.include_cold, USERS_AT_ONCE, score)
        return scores

    def explain(
        self, backend: Backend, history: History, question: Question, item: int, kinds: tuple[str, ...] = ()
    ) -> Explanation:
        """A cold item's score is shared out by what each item of the history adds to its logit."""
        if not self._is_cold[item]:
            parts = self._inner.explain(backend, history, question, item, kinds)
            assert parts.reasons is not None
            is_cold = self._is_cold[parts.items] & (parts.contributions > 0)
            return parts._replace(reasons=np.where(is_cold, ALIKE, parts.reasons))
        choice = self._matcher.choice(np.array([item], np.int32))
        held = weighed(self._gatherer, history, self._gatherer.setting.nearest(question))
        alone = held._replace(offsets=np.arange(len(held.columns) + 1))
        (products, _), (_, squares) = (self._matcher.products(own, choice) for own in (alone, held))
        gains = self._odds.weights[:2] @ (products[:, :, 0] / np.sqrt(squares.clip(1e-30))).clip(0)
        shares = as_floats(self._scores(history, question, choice).item() * gains / max(gains.sum(), 1e-30))
        sources = np.full(len(shares), "history", object)
        return Explanation(held.columns, shares, sources, with_signs(np.full(len(shares), ALIKE, object), shares))

    def _scores(self, histories: History, question: Question, choice: Choice) -> Floats:
        asked = self._gatherer.setting.nearest(question)
        held = weighed(self._gatherer, histories, asked)
        return self._odds.scores(self._matcher.cosines(held, choice), held.lengths, self._n_known, asked)
