"""Scoring histories with the ranker's graphs and networks.

A user's *pool* is their own best candidates, whatever the request. It sets the units of their signals and the scale of
their scores, so that no score depends on n or on a filter. A score is the item's share of a softmax over the pool.
The networks learned on pools alone, so an item outside it is held below the pool's `_SURE` best. A list that stays
among those is exactly the top of all the scores. One that goes deeper takes further candidates from what is eligible.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, SparseRows, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.candidates import best_of
from chebycf.kernels.cpu.ranker.network import forward
from chebycf.kernels.cpu.ranker.pairs import DONE, LANES
from chebycf.progress import Advance
from chebycf.ranker.explaining import explained
from chebycf.ranker.gathering import POOL, USERS_AT_ONCE, Folded, Gatherer
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Explanation, Question
from chebycf.spectral.scorer import alike_together

_SURE = 100
_FURTHER = 512
_ITEMS_AT_ONCE = 512
_PADDING = np.float32(-1e30)
_FURTHEST_LOGIT = np.float32(80)


class _Pools(NamedTuple):
    """Some users' pools. `peaks` is each one's largest logit, and `totals` the sum of exp(logit - peak)."""

    folded: Folded
    items: Indices
    units: Floats
    logits: Floats
    peaks: Floats
    totals: Floats

    def take(self, users: NDArray[np.integer]) -> _Pools:
        return _Pools(self.folded.take(users), *(column[users] for column in self[1:]))

    @property
    def floors(self) -> Floats:
        """The logit that no item outside the pool reaches."""
        return np.partition(self.logits, POOL - _SURE, axis=1)[:, POOL - _SURE, None]

    def shares(self, logits: Floats) -> Floats:
        gaps = np.minimum(np.maximum(logits - self.peaks, -_FURTHEST_LOGIT), _FURTHEST_LOGIT)
        return np.asarray(np.exp(gaps) / self.totals)


class RankerScorer:
    def __init__(self, gatherer: Gatherer, networks: Mapping[Question, Floats]) -> None:
        self._gatherer, self._networks = gatherer, networks

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        lists, asked = Lists.empty(histories.n_users, n), self._gatherer.setting.nearest(question)
        is_filtered = eligible.bars_any(self._gatherer.graphs.n_items)
        # A log without repeats has no network for them, so there a user's own items only join the others.
        adds_own = asked.exclude_seen and not question.exclude_seen

        def rank(some: History, own: Eligibility, found: Lists) -> Lists:
            pools = self._pools(some, asked)
            items, scores = pools.items, pools.shares(pools.logits) * (pools.items >= 0)
            if is_filtered or adds_own or n > _SURE:
                items, scores = self._widened(pools, scores, asked, own, n, adds_own)
            best_of(items, scores, *found)
            advance(len(items))
            return found

        if histories.n_users <= USERS_AT_ONCE:
            return rank(histories, eligible, lists)
        # Users of like taste read the same rows, which then stay in the cache.
        order = alike_together(histories.rows.renumbered(self._gatherer.graphs.neighbourhoods))
        advance(histories.n_users - len(order))

        def rank_run(run: slice) -> None:
            users = order[run]
            found = rank(histories.take(users), eligible.take(users), Lists.empty(len(users), n))
            lists.items[users], lists.scores[users] = found

        backend.workers.for_each_run(len(order), USERS_AT_ONCE, rank_run)
        return lists

    def scores(self, backend: Backend, histories: History, question: Question, items: SparseRows) -> Floats:
        scores, asked = np.empty(len(items.columns), np.float32), self._gatherer.setting.nearest(question)

        def score(run: slice) -> None:
            some = items.part(run)
            owners = np.arange(some.n_rows).repeat(some.lengths)
            keys, places = np.unique(owners << 32 | some.columns, return_inverse=True)
            rows = _padded(np.split(keys & 0xFFFFFFFF, keys.searchsorted(np.arange(1, some.n_rows) << 32)))
            distinct = self._scored(self._pools(histories.part(run), asked), asked, rows)[rows >= 0]
            scores[items.offsets[run.start] : items.offsets[run.stop]] = distinct[places]

        backend.workers.for_each_run(histories.n_users, USERS_AT_ONCE, score)
        return scores

    def explain(
        self, backend: Backend, history: History, question: Question, item: int, kinds: tuple[str, ...] = ()
    ) -> Explanation:
        asked, row = self._gatherer.setting.nearest(question), _padded([np.array([item])])
        pools = self._pools(history, asked)

        def to_scores(logits: Floats) -> Floats:
            return self._to_scores(pools, asked, np.full((1, len(logits)), item, np.int32), logits[None]).ravel()

        networks = self._networks[asked]
        return explained(self._gatherer, networks, history, kinds, pools.folded, pools.units, row, to_scores)

    def _pools(self, histories: History, question: Question) -> _Pools:
        folded = self._gatherer.fold(histories, question)
        items = self._gatherer.candidates(folded.pairs, question)
        inputs, units = self._gatherer.pool_inputs(folded, items)
        logits = np.where(items >= 0, forward(inputs, self._networks[question]), _PADDING)
        peaks = np.maximum.reduce(logits, axis=1, keepdims=True)
        return _Pools(folded, items, units, logits, peaks, np.add.reduce(np.exp(logits - peaks), axis=1, keepdims=True))

    def _widened(
        self, pools: _Pools, scores: Floats, question: Question, eligible: Eligibility, n: int, adds_own: bool
    ) -> tuple[Indices, Floats]:
        """Return the pools and, for the users who need them, further items. What is not eligible scores 0."""
        scores = scores * eligible.allows(pools.items)
        n_sure = np.count_nonzero((scores > 0) & (pools.logits >= pools.floors), axis=1)
        is_short = (n_sure < n) & (pools.items[:, -1] >= 0)
        if not len(users := np.flatnonzero(is_short | adds_own)):
            return pools.items, scores
        rows, offsets, own = [], *pools.folded.pairs[:2]
        for user in users.tolist():
            row = self._further(pools, user, question, eligible, n) if is_short[user] else own[:0]
            if adds_own:
                mine = slice(offsets[user], offsets[user + 1])
                row = np.append(row, own[mine][pools.folded.pairs.weights[mine, DONE] > 0])
            rows.append(row)
        chosen = _padded(rows)
        further, more = (
            np.full((len(scores), chosen.shape[1]), -1, np.int32),
            np.zeros((len(scores), chosen.shape[1]), np.float32),
        )
        further[users] = chosen
        more[users] = self._scored(pools.take(users), question, chosen) * eligible.take(users).allows(chosen)
        return np.hstack([pools.items, further]), np.hstack([scores, more])

    def _further(self, pools: _Pools, user: int, question: Question, eligible: Eligibility, n: int) -> Indices:
        """Return one user's next best candidates among the eligible items."""
        n_items, own = self._gatherer.graphs.n_items, eligible.part(slice(user, user + 1))
        allowed = eligible.candidates if len(eligible.candidates) < n_items else None
        if own.restricted.item():
            listed = np.unique(own.allowed.columns)
            allowed = listed[own.allows(listed[None])[0]]
        denied = frozen(np.append(own.denied.columns, pools.items[user]), np.int32)
        pairs, count = pools.folded.take(np.array([user])).pairs, min(max(2 * n, _FURTHER), n_items)
        [row] = self._gatherer.candidates(
            pairs, question, count, None if allowed is None else frozen(allowed, np.int32), denied
        )
        return row[row >= 0]  # type: ignore[no-any-return]

    def _scored(self, pools: _Pools, question: Question, items: Indices) -> Floats:
        """Score a padded row of distinct items for each user."""
        gatherer, logits = self._gatherer, np.empty(items.shape, np.float32)
        for first in range(0, items.shape[1], _ITEMS_AT_ONCE):
            some = np.ascontiguousarray(items[:, first : first + _ITEMS_AT_ONCE])
            inputs = gatherer.inputs(gatherer.signals(pools.folded.pairs, some), pools.units, pools.folded.habits, some)
            logits[:, first : first + _ITEMS_AT_ONCE] = forward(inputs, self._networks[question])
        return self._to_scores(pools, question, items, logits)

    def _to_scores(self, pools: _Pools, question: Question, items: Indices, logits: Floats) -> Floats:
        offsets, own, weights, _ = pools.folded.pairs
        free = SparseRows.from_mask(pools.items >= 0, pools.items)
        if question.exclude_seen:
            free = free.joined(SparseRows(offsets, own, None).where(weights[:, DONE] > 0))
        floors = pools.floors
        held = np.minimum(floors - np.logaddexp(np.float32(0), floors - logits), floors - np.float32(1e-3))
        is_free = free.contains(np.arange(len(items))[:, None], items)
        is_scored = (items >= 0) & (pools.items[:, :1] >= 0) & (self._gatherer.graphs.counts[items] > 0)
        return pools.shares(np.where(is_free, logits, held)) * is_scored


def _padded(rows: Sequence[NDArray[np.integer]]) -> Indices:
    items = np.full((len(rows), LANES * -(-max(map(len, rows)) // LANES)), -1, np.int32)
    for row, target in zip(rows, items, strict=True):
        target[: len(row)] = row
    return items
