"""The calls that a model makes of whatever ranks its items. Items go in and come out as indices."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance
from chebycf.scoring.history import History

type Horizon = Literal["period", "next"]


class Question(NamedTuple):
    """What a list is for. With no `horizon`, the scorer takes the one that suits the users of its log.

    Items with no events are ranked only with `include_cold`, or for a request that has an allow list of its own.
    """

    exclude_seen: bool = True
    horizon: Horizon | None = None
    include_cold: bool = False


class Explanation(NamedTuple):
    """Parts that add up to one score. A part's source is "history", or else a cause under the scored item's index.

    `sources` is None for a scorer that has no other cause than the history, and `reasons` for one that cannot tell
    its signals apart.
    """

    items: Indices
    contributions: Floats
    sources: NDArray[np.object_] | None
    reasons: NDArray[np.object_] | None = None


class Ranking(Protocol):
    """No score depends on n, on the eligibility, on the other histories of a call or on the number of threads."""

    def top(
        self, backend: Backend, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Lists:
        """Return each history's best n of the eligible items that it reaches. An empty history reaches none."""


class Scorer(Ranking, Protocol):
    def scores(self, backend: Backend, histories: History, question: Question, items: SparseRows) -> Floats:
        """Return each history's scores for its own row of items, end to end. An item out of reach scores 0."""

    def explain(
        self, backend: Backend, history: History, question: Question, item: int, kinds: tuple[str, ...] = ()
    ) -> Explanation:
        """Share out one history's score for an item. `kinds` are the names of the log's event types."""
