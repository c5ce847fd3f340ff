"""The simple recommenders that a model has to beat. Each learns from the events of the type to predict."""

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from chebycf.comparison.compare import lists_of
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.data.sorting import sort_order
from chebycf.evaluation.cases import only_targets
from chebycf.kernels.arrays import Indices, SparseRows
from chebycf.methods.base import Method
from chebycf.methods.learned import TREND_HALF_LIVES
from chebycf.methods.popular import Popular, Trending
from chebycf.methods.timeline import clock_of
from chebycf.model.fit import fit
from chebycf.model.machine import Machine
from chebycf.tuning.trials import ndcg_of, validation_plan

POPULAR, TRENDING, OWN, ALS = "most popular", "trending", "own most bought", "ALS"

_USERS_TO_CHOOSE_ON = 10_000
_LARGE_LOG = 500_000
_USERS_PER_BATCH = 1000


def shared_methods(train: Events, n: int, machine: Machine) -> dict[str, Method]:
    """Return the methods that give everyone one list. Only the training events have a say in the half-life."""
    done = only_targets(train)
    if clock_of(done.first_times) is None:
        return {POPULAR: Popular()}
    options = [Trending(trend_half_life=life) for life in TREND_HALF_LIVES]
    plan = validation_plan(done, Trending(), _USERS_TO_CHOOSE_ON)
    trials = ndcg_of(machine, plan, options, n) if plan.holdouts else {}
    return {TRENDING: max(trials, key=lambda option: trials[option].mean, default=Trending()), POPULAR: Popular()}


def shared_lists(
    method: Method, train: Events, users: Vocabulary, n: int, machine: Machine, *, exclude_seen: bool = True
) -> RankedLists:
    model = fit(only_targets(train), method, table=False, progress=False, **vars(machine))
    return lists_of(model, users, n, exclude_seen=exclude_seen)


def own_most_bought(train: Events, users: Vocabulary, n: int) -> RankedLists:
    """List each user's own items by their number of events, and then from the latest."""
    rows = only_targets(train).histories.take(train.users.indices_of(users))
    keys = rows.owners.astype(np.int64) << 32 | rows.items
    pairs, from_last, counts = np.unique(keys[::-1], return_index=True, return_counts=True)
    owners, items = pairs >> 32, pairs & 0xFFFFFFFF
    offsets = np.append(0, np.bincount(owners, minlength=len(users)).cumsum())
    lists = RankedLists(users, train.items, SparseRows.of(offsets, items[sort_order(owners, -counts, from_last)]))
    return RankedLists.of(users, train.items, lists.top(users, train.items, n))


def als(train: Events, users: Vocabulary, n: int, threads: int, *, exclude_seen: bool) -> RankedLists:
    """Fit implicit's ALS to the pairs of every type. A user whom the log lacks gets no list."""
    from implicit.cpu.als import AlternatingLeastSquares

    def ones(events: Events) -> csr_matrix[np.float32]:
        pairs = events.matrix.sign()
        return csr_matrix((pairs.data, pairs.indices.astype(np.int32), pairs.indptr.astype(np.int32)), pairs.shape)

    factors, alpha = (256, 20) if train.matrix.nnz > _LARGE_LOG else (64, 7)
    indices, done = train.users.indices_of(users), ones(only_targets(train))
    known, width = np.flatnonzero(indices >= 0), min(n, len(train.items))
    lists: Indices = np.full((len(users), width), -1, np.int32)
    with threadpool_limits(1, "blas"):  # It runs threads of its own.
        model = AlternatingLeastSquares(factors, regularization=30, alpha=alpha, num_threads=threads, random_state=0)
        model.fit(ones(train), show_progress=False)
        for first in range(0, len(known), _USERS_PER_BATCH):
            some = known[first : first + _USERS_PER_BATCH]
            items, scores = model.recommend(indices[some], done[indices[some]], width, exclude_seen)
            lists[some] = np.where(scores > np.finfo(np.float32).min, items, -1)
    return RankedLists.of(users, train.items, lists)


def filled(lists: RankedLists, spare: RankedLists, n: int) -> RankedLists:
    """Make short lists up to n from the `spare` ones, which are for the same users."""
    both = np.hstack([own.top(lists.users, lists.items, n) for own in (lists, spare)])
    order = both.argsort(axis=1, kind="stable")
    is_repeat = np.diff(np.take_along_axis(both, order, axis=1), axis=1, prepend=-1) == 0
    np.put_along_axis(both, order, np.where(is_repeat, -1, np.take_along_axis(both, order, axis=1)), axis=1)
    return RankedLists.of(lists.users, lists.items, np.where((both >= 0).cumsum(axis=1) <= n, both, -1))
