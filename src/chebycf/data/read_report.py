"""What reading made of a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_REASONS_SHOWN = 6


@dataclass(frozen=True)
class ReadReport:
    """What reading made of a log. `str()` gives it as one line.

    Attributes
    ----------
    n_rows : int
        Rows read, whether kept or dropped.
    columns : mapping
        The column chosen for each role, such as ``{"user": "CustomerID"}``.
    dropped : mapping
        The number of rows dropped for each reason.
    notes : tuple of str
        Anything else that reading decided.
    n_users, n_items, n_pairs, n_cancelled : int
        What the kept rows came to. A cancelled pair is one whose weights add up to zero or less.
    targets : tuple of str
        The event types to predict, if the log has types.
    header : tuple of str
        The names of all the columns, by which a later log is checked.
    """

    n_rows: int
    columns: Mapping[str, str] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    n_users: int = 0
    n_items: int = 0
    n_pairs: int = 0
    n_cancelled: int = 0
    targets: tuple[str, ...] = ()
    header: tuple[str, ...] = ()

    @property
    def n_kept(self) -> int:
        """The number of rows that were not dropped."""
        return self.n_rows - sum(self.dropped.values())

    def __str__(self) -> str:
        parts = [
            f"Kept {self.n_kept:,} of {counted(self.n_rows, 'row')}: {counted(self.n_users, 'user')}, "
            f"{counted(self.n_items, 'item')}, {counted(self.n_pairs, 'pair')}"
        ]
        if self.columns:
            parts.append("columns " + ", ".join(f"{role}={name}" for role, name in self.columns.items()))
        if self.targets:
            parts.append("target " + ", ".join(map(repr, self.targets)))
        if self.dropped:
            reasons = sorted(self.dropped.items(), key=lambda entry: (-entry[1], entry[0]))
            if rest := sum(count for _, count in reasons[_REASONS_SHOWN:]):
                reasons[_REASONS_SHOWN:] = [("for other reasons", rest)]
            parts.append("dropped " + ", ".join(f"{count:,} {reason}" for reason, count in reasons))
        if self.n_cancelled:
            parts.append(f"left out {counted(self.n_cancelled, 'pair')} of net weight zero or less")
        return "; ".join([*parts, *self.notes]) + "."


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
