"""Gather the rows of a log."""

import numpy as np

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import Indices, Vocabulary
from chebycf.data.options import Rules
from chebycf.kernels.memory import require_memory


class RowStore:
    """Rows with coded ids."""

    def __init__(self) -> None:
        self._parts: list[EventRows] = []

    def add(self, rows: EventRows) -> None:
        self._parts.append(rows)
        n_rows = sum(map(len, self._parts))
        require_memory(
            48 * n_rows, f"Sorting the first {n_rows:,} rows", "Read a shorter period or a sample of the users."
        )

    def finish(
        self,
        users: tuple[Vocabulary, Indices],
        items: tuple[Vocabulary, Indices],
        report: ReadReport,
        rules: Rules,
        kinds: tuple[str, ...] = (),
    ) -> Events:
        """Return everything added, given each vocabulary and the index in it of each code."""
        rows = EventRows.joined(self._parts or [EventRows(np.empty(0, np.int32), np.empty(0, np.int32))])
        rows = rows.renumbered(users=users[1], items=items[1])
        if kinds:
            rows = rows.renumbered(kinds=np.searchsorted(sorted(kinds), kinds))
        return Events.from_rows(users[0], items[0], rows, report, rules, sorted(kinds))
