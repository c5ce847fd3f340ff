"""The users to tell about an item."""

import numpy as np

from chebycf.kernels.arrays import Eligibility, Lists, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.candidates import best_of
from chebycf.progress import Advance, no_progress
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question, Ranking

_NEIGHBOURS = 128


class Audience:
    """Ranks the `users` for an item, by the items like it that they hold. `seen` has each one's own items."""

    def __init__(self, similarity: Ranking, users: History, seen: SparseRows, n_items: int) -> None:
        self._similarity, self._n_items = similarity, n_items
        self._holders, self._owners = (rows.to_scipy(n_items).T.tocsr() for rows in (users.pairs()[0], seen))

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        anything, width = Eligibility.anything(self._n_items, histories.n_users), min(_NEIGHBOURS, self._n_items)
        near = self._similarity.top(backend, histories, Question(), anything, width, no_progress)
        lists = Lists.empty(histories.n_users, n)
        for number, (target, items, weights) in enumerate(zip(histories.items, *near, strict=True)):
            run, scores = slice(number, number + 1), weights[items >= 0] @ self._holders[items[items >= 0]]
            if question.exclude_seen:
                scores[self._owners[[target]].indices] = 0
            users = np.arange(len(scores), dtype=np.int32)[None]
            best_of(users, scores * eligible.part(run).allows(users), lists.items[run], lists.scores[run])
            advance(1)
        return lists
