"""Anyone's ranked lists."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Indices, SparseRows
from chebycf.kernels.memory import require_memory

_BYTES_PER_PLACE = 40  # While its metrics are worked out.


@dataclass(frozen=True, repr=False)
class RankedLists:
    """A row of distinct places in `items`, best first, for each of `users`. `read_lists` makes them."""

    users: Vocabulary
    items: Vocabulary
    rows: SparseRows

    @classmethod
    def of(cls, users: Vocabulary, items: Vocabulary, lists: Indices) -> Self:
        """Take an array of users x n, whose short rows end in -1."""
        return cls(users, items, SparseRows.from_mask(lists >= 0, lists))

    def __repr__(self) -> str:
        return f"<RankedLists: {len(self.users):,} users, {len(self.rows.columns):,} rows>"

    def top(self, users: Vocabulary, items: Vocabulary, n: int) -> Indices:
        """Return these users' first n entries as places in `items`. Another item, or no item, is -1."""
        rows = self.rows.take(self.users.indices_of(users))
        width = min(n, int(rows.lengths.max(initial=1)))
        job = f"Scoring {width:,} places for {len(users):,} users"
        require_memory(_BYTES_PER_PLACE * len(users) * width, job, "Choose a lower cut-off.")
        is_filled = np.arange(width) < rows.lengths[:, None]
        lists = np.full(is_filled.shape, -1, np.int32)
        entries = (rows.offsets[:-1, None] + np.arange(width))[is_filled]
        lists[is_filled] = items.indices_of(self.items)[rows.columns[entries]]
        return lists
