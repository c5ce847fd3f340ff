"""Gather the rows of a log in bounded memory."""

from typing import NamedTuple

import numpy as np

from chebycf.data.events import ReadReport
from chebycf.data.ids import Indices, Vocabulary
from chebycf.data.options import Rules
from chebycf.data.pairs import TOO_MANY_ROWS, Pairs, blocks_of
from chebycf.data.threads import in_threads
from chebycf.kernels.memory import require_memory

_ROWS_BEFORE_FOLDING = 1 << 24


class Log(NamedTuple):
    """Rows whose numbers are indices of two vocabularies: the arguments of `Events.from_pairs`."""

    users: Vocabulary
    items: Vocabulary
    rows: Pairs
    report: ReadReport
    rules: Rules


class RowStore:
    """Rows with coded ids. Unless `keep_repeats`, memory follows the distinct pairs and not the rows."""

    def __init__(self, *, keep_repeats: bool, threads: int = 1) -> None:
        self._keep_repeats, self._threads = keep_repeats, threads
        self._room = Pairs(np.empty(0, np.int32), np.empty(0, np.int32))
        self._count = 0

    def add(self, rows: Pairs) -> None:
        """Keep more rows. Either every call has amounts or none has, and likewise times."""
        if self._count + len(rows) > len(self._room):
            kept = self._room[: self._count]
            if not self._keep_repeats:
                kept = kept.distinct(self._threads)
            # Room that is never written takes no memory. Doubling it keeps the total work linear.
            size = max(_ROWS_BEFORE_FOLDING, 2 * len(kept) + len(rows))
            columns = rows.amounts, rows.times, kept.first_times
            values = (None if column is None else np.empty(size) for column in columns)
            self._room, self._count = Pairs(np.empty(size, np.int32), np.empty(size, np.int32), *values), 0
            self._write(kept)
        self._write(rows)
        # The rows will be copied to be sorted. If that is already out of reach, reading on would only lose time.
        require_memory(self._room[: self._count].nbytes, f"Sorting the first {self._count:,} rows", TOO_MANY_ROWS)

    def finish(
        self, users: tuple[Vocabulary, Indices], items: tuple[Vocabulary, Indices], report: ReadReport, rules: Rules
    ) -> Log:
        """Return everything added, given each vocabulary and the index in it of each code."""
        rows = self._room[: self._count]
        renumberings = [(rows.users, users[1].astype(np.int32)), (rows.items, items[1].astype(np.int32))]

        def renumber(block: slice) -> None:
            for codes, indices in renumberings:
                codes[block] = indices.take(codes[block])

        list(in_threads(renumber, blocks_of(len(rows)), self._threads))
        return Log(users[0], items[0], rows, report, rules)

    def _write(self, rows: Pairs) -> None:
        columns = vars(rows) | {"first_times": None if self._room.first_times is None else rows.earliest}
        for name, column in columns.items():
            if column is not None and len(column):
                getattr(self._room, name)[self._count : self._count + len(rows)] = column
        self._count += len(rows)
