"""The users to tell about an item."""

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, SparseRows, as_floats, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.items import best_holders
from chebycf.progress import Advance, no_progress
from chebycf.ranker.items.alternatives import SURE
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question, Ranking

_HALF_LIFE = 0.25  # As a share of the events, so that no stray date matters.
_SAMPLED_TIMES = 1 << 12
_REPEAT_EXPONENT = 0.5
_PRIOR = 0.3
_OWN = 1.0
_TARGETS_AT_ONCE = 32


class Audience:
    """Ranks users by how much they hold of the items like a target, on one scale for all of them.

    The hundred nearest items share a weight of 1, by their similarity squared, and the target has as much again. A user
    holds more of an item for each event with it, and less as those age. A small term for how much they hold in all
    ranks the users who hold none of those items. A request reads only those items' holders.
    """

    def __init__(self, similarity: Ranking, users: History, seen: SparseRows, n_items: int) -> None:
        """`seen` has the items that each of the `users` counts as having."""
        self._similarity, self._every_item = similarity, np.arange(n_items, dtype=np.int32)
        holders = _by_item(users.rows.scaled(_recency(users)), n_items)
        self._holders = SparseRows.of(holders.indptr, holders.indices, holders.data**_REPEAT_EXPONENT)
        self._owners = self._holders
        if len(seen.columns) < len(users.items):
            owners = _by_item(seen, n_items)
            self._owners = SparseRows.of(owners.indptr, owners.indices)
        held = np.bincount(self._holders.columns, self._holders.values, users.n_users)
        self._priors = as_floats(_PRIOR * held / n_items)
        self._by_prior = frozen(np.argsort(-self._priors, kind="stable"), np.int32)

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        count, nobody = histories.n_users, SparseRows.empty(histories.n_users)
        anything = Eligibility(self._every_item, nobody, nobody, np.zeros(count, np.bool_))
        width = min(SURE, len(self._every_item))
        near = self._similarity.top(backend, histories, Question(), anything, width, no_progress)
        lists, (offsets, holders, values) = Lists.empty(count, n), self._holders.with_values()
        index = offsets, holders, values, self._priors, self._by_prior

        def rank(run: slice) -> None:
            sums = np.zeros(len(self._priors), np.float32)
            for number in range(run.start, run.stop):
                target, own = histories.items.item(number), eligible.part(slice(number, number + 1))
                if question.exclude_seen:
                    own = own.without(self._owners.part(slice(target, target + 1)))
                is_limited = own.restricted.item() or len(own.candidates) < len(sums)
                items, strengths = _sources(target, near.items[number], near.scores[number])
                operands = items, strengths, *index, own.denied.columns, is_limited, _allowed(own), sums
                best_holders(*operands, lists.items[number], lists.scores[number])
            advance(run.stop - run.start)

        backend.workers.for_each_run(count, _TARGETS_AT_ONCE, rank)
        return lists


def _recency(users: History) -> Floats:
    """Return each event's weight. One of no known time counts as in the middle."""
    if users.times is None:
        return np.ones(len(users.items), np.float32)
    sample = users.times[:: 1 + len(users.times) // _SAMPLED_TIMES]
    steps = np.sort(sample[np.isfinite(sample)])
    later = (len(steps) - steps.searchsorted(users.times, "right")).astype(np.float32) / max(len(steps), 1)
    return np.exp2(np.where(np.isnan(users.times), np.float32(0.5), later) / -_HALF_LIFE)


def _by_item(rows: SparseRows, n_items: int) -> sp.csr_array:
    """Return items x users, with the values of a pair's events added up."""
    matrix = rows.to_scipy(n_items).tocsc().T
    matrix.sum_duplicates()
    return matrix


def _sources(target: int, items: Indices, similarities: Floats) -> tuple[Indices, Floats]:
    """Return the target and the items near it, with their weights."""
    is_near = similarities > 0
    squares = np.square(similarities[is_near], dtype=np.float64)
    return np.append(np.int32(target), items[is_near]), np.append(_OWN, squares / squares.sum()).astype(np.float32)


def _allowed(eligible: Eligibility) -> Indices:
    """Return the distinct users that one request's lists allow."""
    if not eligible.restricted.item():
        return frozen(eligible.candidates, np.int32)
    listed = np.unique(eligible.allowed.columns)
    return frozen(listed[eligible.allows(listed[None])[0]], np.int32)
