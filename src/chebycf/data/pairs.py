"""User-item pairs as flat arrays, and the rule for repeats: weights add up, and the first and last times stay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.threads import in_threads
from chebycf.kernels.memory import require_memory

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

AMOUNTS_PER_WEIGHT = 1e6
TOO_MANY_ROWS = "Read a shorter period or a sample of the users, or pass --no-times (times=False)."
_AMOUNT_BITS = 36
_MOST_GROUPS = 2047
_BLOCK_ROWS = 1 << 16


def to_amounts(weights: NDArray[Any]) -> Floats:
    """Return weights as millionths, rounded so that float64 has bits to spare when it adds them.

    Sums are then exact, so they do not depend on the order of the rows, and 0.1 + 0.2 - 0.3 is zero.
    """
    fractions, exponents = np.frexp(np.multiply(weights, AMOUNTS_PER_WEIGHT, dtype=np.float64))
    amounts: Floats = np.ldexp(np.rint(fractions * 2.0**_AMOUNT_BITS), exponents - _AMOUNT_BITS)
    return amounts


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows of a log with numbers in place of ids.

    Attributes
    ----------
    users, items : numpy.ndarray of int32
    amounts : numpy.ndarray or None
        Weights as `to_amounts` gives them. None where the log has no weights.
    times : numpy.ndarray or None
        Seconds since 1970, NaN where unknown. None where the log has no times.
    first_times : numpy.ndarray or None
        Where a row stands for several, the earliest of their times; `times` is the latest. None where none does.
    """

    users: Codes
    items: Codes
    amounts: Floats | None = None
    times: Floats | None = None
    first_times: Floats | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Pairs:
        values = (None if column is None else column[rows] for column in (self.amounts, self.times, self.first_times))
        return Pairs(self.users[rows], self.items[rows], *values)

    @property
    def earliest(self) -> Floats | None:
        """The first time of each row, whether or not it is kept apart."""
        return self.times if self.first_times is None else self.first_times

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        """Put parts end to end. Beside a part that has them, missing weights are 1 and times unknown."""

        def join(columns: list[Floats | None], missing: float) -> Floats | None:
            if all(column is None for column in columns):
                return None
            lengths = zip(columns, map(len, parts), strict=True)
            return np.concatenate([np.full(n, missing) if column is None else column for column, n in lengths])

        any_folded = any(part.first_times is not None for part in parts)
        return cls(
            np.concatenate([part.users for part in parts]),
            np.concatenate([part.items for part in parts]),
            join([part.amounts for part in parts], AMOUNTS_PER_WEIGHT),
            join([part.times for part in parts], np.nan),
            join([part.earliest for part in parts], np.nan) if any_folded else None,
        )

    def renumbered(self, users: Codes, items: Codes) -> Pairs:
        """Return the same rows with user `u` called `users[u]` and item `i` called `items[i]`."""
        users, items = users.astype(np.int32), items.astype(np.int32)
        return replace(self, users=users[self.users], items=items[self.items])

    def is_positive(self) -> NDArray[np.bool_]:
        """Tell which rows have a weight above zero."""
        return np.ones(len(self), dtype=bool) if self.amounts is None else self.amounts > 0

    @property
    def columns(self) -> list[NDArray[Any]]:
        """The arrays that these rows have."""
        return [column for column in vars(self).values() if column is not None]

    def distinct(self, threads: int = 1) -> Pairs:
        """Return each pair once, sorted by user and then item."""
        rows = replace(self, first_times=self.earliest)
        require_memory(rows.nbytes, f"Sorting {len(self):,} rows", TOO_MANY_ROWS)
        grouped, groups = _grouped_by_user(rows, threads)
        sizes = list(in_threads(lambda group: _fold(grouped[group]), groups, threads))
        ends = np.cumsum(sizes).tolist()
        for column in grouped.columns if ends[-1] < len(self) else ():
            for group, size, end in zip(groups, sizes, ends, strict=True):
                column[end - size : end] = column[group][:size]
            column.resize(ends[-1], refcheck=False)
        is_folded = ends[-1] < len(self) or self.first_times is not None
        return grouped if is_folded else replace(grouped, first_times=None)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns)


def _grouped_by_user(rows: Pairs, threads: int) -> tuple[Pairs, list[slice]]:
    """Copy the rows into groups, each for a range of users and about small enough to be sorted in the cache."""
    group_bits = min(len(rows) // _BLOCK_ROWS, _MOST_GROUPS).bit_length()
    shift = max(int(rows.users.max(initial=0)).bit_length() - group_bits, 0)
    blocks = blocks_of(len(rows))
    counts = np.array([np.bincount(rows.users[block] >> shift, minlength=1 << group_bits) for block in blocks])
    ends = counts.ravel("F").cumsum().reshape(counts.shape, order="F")
    grouped = Pairs(
        np.empty(len(rows), np.int32),
        np.empty(len(rows), np.int32),
        *(None if column is None else np.empty(len(rows)) for column in (rows.amounts, rows.times, rows.first_times)),
    )

    def copy(number: int) -> None:
        block, own = rows[blocks[number]], counts[number]
        order = (block.users >> shift).astype(np.uint16).argsort(kind="stable")
        places = np.repeat(ends[number] - own.cumsum(), own) + np.arange(len(block))
        for source, target in zip(block.columns, grouped.columns, strict=True):
            target[places] = source.take(order)

    list(in_threads(copy, range(len(blocks)), threads))
    return grouped, [slice(*bounds) for bounds in pairwise([0, *ends[-1].tolist()])]


def _fold(rows: Pairs) -> int:
    """Sort the rows where they are, with the distinct pairs at the front, and return the number of those."""
    if not len(rows):
        return 0
    # NumPy sorts 16 bits by radix. Its sort of wider keys is six times as slow on some processors as on others.
    keys = rows.items, rows.users - rows.users.min()
    order = np.lexsort(
        [(key >> low).astype(np.uint16) for key in keys for low in (0, 16) if not low or key.max() >> 16]
    )
    users, items = rows.users.take(order), rows.items.take(order)
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (users[1:] != users[:-1]) | (items[1:] != items[:-1])
    repeats = np.flatnonzero(~is_first)
    firsts, size, targets = order[is_first], len(rows) - len(repeats), repeats - np.arange(1, len(repeats) + 1)
    rows.users[:size], rows.items[:size] = users[is_first], items[is_first]
    for column, rule in ((rows.amounts, np.add), (rows.times, np.fmax), (rows.first_times, np.fmin)):
        if column is not None:
            folded = column.take(firsts)
            rule.at(folded, targets, column.take(order[repeats]))
            column[:size] = folded
    return size


def blocks_of(n_rows: int) -> list[slice]:
    """Cut rows into blocks, at least one, whose temporaries stay in the cache and need no fresh memory."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, max(n_rows, 1), _BLOCK_ROWS)]
