"""What is bought with an item."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Eligibility, Floats, Indices, Lists, as_floats
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.candidates import best_of
from chebycf.kernels.cpu.ranker.items import excesses
from chebycf.progress import Advance
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question
from chebycf.tables.neighbours import Neighbours

WIDTH = 128
_PRIOR_EXPECTED = 8.0  # Keeps a basket or two from outweighing many.
_TARGETS_AT_ONCE = 256
# A staple is held back until it is in about this share of the sampled targets' lists.
_MOST_LISTS = 0.035
_LENGTH = 10
_SAMPLED_TARGETS = 4096
_FEWEST_BASKETS = 20
_FEWEST_TARGETS = 1000  # Among fewer, an ordinary item is in that share of the lists.
_ROUNDS = 8


class Complements(NamedTuple):
    """A score is the baskets that two items share beyond those expected by chance, in standard deviations.

    `table` has the shared baskets, and the product of two items' `reaches` is the number expected. The score is then
    multiplied by the listed item's merit, which is 1 for all but staples.
    """

    table: Neighbours
    reaches: Floats
    merits: Floats

    @classmethod
    def of(cls, table: Neighbours, counts: Doubles, company: Doubles) -> Self:
        """`counts` are each item's baskets, and `company` the other items in those."""
        own = cls(table, as_floats(company / np.sqrt(company.sum())), as_floats(np.ones(len(counts))))
        targets = np.flatnonzero(counts >= _FEWEST_BASKETS)
        if len(targets) < _FEWEST_TARGETS:
            return own
        items, scores = own._rows(np.random.default_rng(0).permutation(targets)[:_SAMPLED_TARGETS])
        merits, lists = own.merits, Lists.empty(len(items), _LENGTH)
        for _ in range(_ROUNDS):
            best_of(items, scores * merits[items], *lists)
            shares = np.bincount(lists.items[lists.items >= 0], minlength=len(counts)) / len(items)
            merits = as_floats(merits / np.sqrt(np.maximum(shares / _MOST_LISTS, 1)))
        return own._replace(merits=merits)

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        lists = Lists.empty(histories.n_users, n)

        def rank(run: slice) -> None:
            items, scores = self._rows(histories.items[run])
            best_of(items, scores * eligible.part(run).allows(items), lists.items[run], lists.scores[run])
            advance(len(items))

        backend.workers.for_each_run(histories.n_users, _TARGETS_AT_ONCE, rank)
        return lists

    def _rows(self, targets: NDArray[np.integer]) -> tuple[Indices, Floats]:
        items, scores = Lists.empty(len(targets), WIDTH)
        excesses(targets.astype(np.int32), *self.table, self.reaches, self.merits, _PRIOR_EXPECTED, items, scores)
        return items, np.maximum(scores, 0)
