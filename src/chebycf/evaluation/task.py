"""What lists should find, and where anyone's lists find it."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from chebycf.checks import whole_number
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Doubles, Longs, SparseRows
from chebycf.scoring.metrics import accuracy

_LARGEST_CUTOFF = 2**31 - 1


class Hits(NamedTuple):
    """Which places of each user's list hold a hit, and how many items there were to find."""

    places: NDArray[np.bool_]
    sizes: Longs

    def metrics(self, cutoffs: Iterable[int]) -> dict[str, Doubles]:
        """Return each user's figures, under names such as "ndcg@20"."""
        return {f"{name}@{n}": own for n in cutoffs for name, own in accuracy(self.places, self.sizes, n).items()}


class Task(NamedTuple):
    """Each of `users` should find a row of `truth`, which holds places in `items` and is never empty."""

    users: Vocabulary
    items: Vocabulary
    truth: SparseRows

    @classmethod
    def of(cls, test: Events) -> Self:
        return cls.of_matrix(test.users, test.items, test.matrix)

    @classmethod
    def of_matrix(cls, users: Vocabulary, items: Vocabulary, pairs: csr_array[np.float32]) -> Self:
        """The users with no pairs are left out."""
        asked = np.flatnonzero(np.diff(pairs.indptr))
        return cls(Vocabulary(users.take(asked)), items, SparseRows.of(pairs.indptr, pairs.indices).take(asked))

    def hits(self, lists: RankedLists, n: int) -> Hits:
        """A user with no list has no hits."""
        top = lists.top(self.users, self.items, n)
        return Hits(self.truth.contains(np.arange(len(top))[:, None], top), self.truth.lengths)

    def n_unlisted(self, lists: RankedLists) -> int:
        """Count the users who have no list."""
        return int(np.sum(lists.rows.take(lists.users.indices_of(self.users)).lengths == 0))

    def check(self, lists: RankedLists, label: str) -> None:
        """Refuse lists that would score nothing because they are about other ids."""
        for role, own, listed in (("user", self.users, lists.users), ("item", self.items, lists.items)):
            if len(own) and not np.any(listed.indices_of(own) >= 0):
                raise DataError(
                    f"No {role} of the test set is in {label}. The test set has {role}s such as "
                    f"{own.ids[:1].tolist()[0]!r}, and the lists {listed.ids[:1].tolist()[0]!r}. Name them alike."
                )


def checked_cutoffs(n: int | Iterable[int]) -> list[int]:
    cutoffs = sorted({whole_number("n", c, 1, _LARGEST_CUTOFF) for c in (n if isinstance(n, Iterable) else [n])})
    if not cutoffs:
        raise SettingError("n must hold at least one cut-off.")
    return cutoffs
