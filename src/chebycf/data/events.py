"""A log after reading: one sparse matrix of users x items, with ids, times and a report."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from chebycf.data.arrays import nest_arrays, nested_arrays, stored_array
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Rules, check_options
from chebycf.data.pairs import AMOUNTS_PER_WEIGHT, Floats, Pairs
from chebycf.errors import DataError, EmptySourceError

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
    """

    n_rows: int
    columns: Mapping[str, str] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    n_users: int = 0
    n_items: int = 0
    n_pairs: int = 0
    n_cancelled: int = 0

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
        if self.dropped:
            reasons = sorted(self.dropped.items(), key=lambda entry: (-entry[1], entry[0]))
            if rest := sum(count for _, count in reasons[_REASONS_SHOWN:]):
                reasons[_REASONS_SHOWN:] = [("for other reasons", rest)]
            parts.append("dropped " + ", ".join(f"{count:,} {reason}" for reason, count in reasons))
        if self.n_cancelled:
            parts.append(f"left out {counted(self.n_cancelled, 'pair')} of net weight zero or less")
        return "; ".join([*parts, *self.notes]) + "."


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """The distinct user-item pairs of a log. `read_events` makes them.

    Attributes
    ----------
    users, items : Vocabulary
        The ids of the rows and of the columns of `matrix`.
    matrix : scipy.sparse.csr_array of shape (n_users, n_items)
        The float32 weight of each pair whose weight is positive, with sorted indices. All ones where the
        log has no weights.
    times : numpy.ndarray of shape (n_pairs,) or None
        The latest time of each pair in the order of ``matrix.data``, as seconds since 1970 in UTC, NaN
        where it is unknown. None where the log has no times.
    report : ReadReport
        The columns chosen and the rows kept and dropped.
    rules : Rules
        The options by which `read_events_like` reads a later log.
    """

    users: Vocabulary
    items: Vocabulary
    matrix: csr_array[np.float32]
    times: Floats | None
    report: ReadReport
    rules: Rules
    # A later log nets against the unrounded sums, and against returns that still wait for their purchase.
    _amounts: Floats | None
    _cancelled: Pairs
    _first_times: Floats | None

    @classmethod
    def from_pairs(
        cls, users: Vocabulary, items: Vocabulary, rows: Pairs, report: ReadReport, rules: Rules, threads: int = 1
    ) -> Events:
        """Gather rows, in any order and with repeats, whose numbers are indices of `users` and `items`."""
        pairs = rows.distinct(threads)
        if pairs.amounts is None:
            weights, cancelled = np.ones(len(pairs), dtype=np.float32), pairs[np.arange(0)]
        else:
            with np.errstate(over="ignore"):
                weights = (pairs.amounts / AMOUNTS_PER_WEIGHT).astype(np.float32)
            if not np.isfinite(weights).all():
                raise DataError("The weights of a pair add up to more than 3.4e38. Scale the weights down.")
            is_positive = weights > 0
            cancelled = pairs[~is_positive]
            if len(cancelled):
                pairs, weights = pairs[is_positive], weights[is_positive]
        starts = pairs.users.searchsorted(np.arange(len(users) + 1, dtype=np.int32))
        starts = starts.astype(np.int32 if len(pairs) < 2**31 else np.int64)
        matrix = _frozen_matrix(weights, pairs.items, starts, (len(users), len(items)))
        for times in (pairs.times, pairs.first_times):
            if times is not None:
                times.flags.writeable = False
        report = replace(report, n_users=len(users), n_items=len(items), n_pairs=len(pairs), n_cancelled=len(cancelled))
        return cls(users, items, matrix, pairs.times, report, rules, pairs.amounts, cancelled, pairs.first_times)

    @property
    def is_weighted(self) -> bool:
        """Whether the log has weights. Without them a pair counts once however often it occurs."""
        return self._amounts is not None

    @property
    def first_times(self) -> Floats | None:
        """The earliest time of each pair, as `times` is the latest."""
        return self.times if self._first_times is None else self._first_times

    def __repr__(self) -> str:
        return f"<Events: {len(self.users):,} users, {len(self.items):,} items, {self.matrix.nnz:,} pairs>"

    def required(self) -> Events:
        """Return these events, or raise `EmptySourceError` if they hold no pair."""
        if not self.matrix.nnz:
            raise EmptySourceError(f"There are no events to use. {self.report}")
        return self

    def pairs(self, *, cancelled: bool = False) -> Pairs:
        """Return the pairs in the order of ``matrix.data``, followed on request by the cancelled ones."""
        users = np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self.matrix.indptr))
        pairs = Pairs(users, self.matrix.indices, self._amounts, self.times, self._first_times)
        return Pairs.joined([pairs, self._cancelled]) if cancelled and len(self._cancelled) else pairs

    def merged(self, newer: Events) -> Events:
        """Return the events of both logs, as if their rows had been read together."""
        users, old_users, new_users = self.users.union(newer.users)
        items, old_items, new_items = self.items.union(newer.items)
        old = self.pairs(cancelled=True).renumbered(old_users, old_items)
        new = newer.pairs(cancelled=True).renumbered(new_users, new_items)
        report = replace(
            self.report,
            n_rows=self.report.n_rows + newer.report.n_rows,
            dropped=dict(Counter(self.report.dropped) + Counter(newer.report.dropped)),
        )
        return self.from_pairs(users, items, Pairs.joined([old, new]), report, self.rules)

    def to_table(self, *, first_times: bool = False) -> pa.Table:
        """Return one row a pair: `user_id`, `item_id`, and `weight` and `timestamp` where the log has them.

        `read_events` reads the table back, given ``weight_column="weight"`` if it has weights. With
        `first_times`, a pair that began before its latest time has one more row, of weight zero, for when it did.
        """
        pairs = self.pairs()
        if first_times and pairs.first_times is not None and pairs.times is not None:
            began = pairs[pairs.first_times < pairs.times]
            weightless = None if began.amounts is None else np.zeros(len(began))
            pairs = Pairs.joined([Pairs(began.users, began.items, weightless, began.first_times), pairs])
        columns = {"user_id": self.users.take(pairs.users), "item_id": self.items.take(pairs.items)}
        if pairs.amounts is not None:
            columns["weight"] = pa.array(pairs.amounts / AMOUNTS_PER_WEIGHT)
        if pairs.times is not None:
            microseconds = pa.array(np.rint(pairs.times * 1e6), from_pandas=True)
            columns["timestamp"] = microseconds.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
        return pa.table(columns)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return plain numeric arrays from which, with `metadata`, `from_arrays` rebuilds the events."""
        arrays: dict[str, NDArray[Any] | None] = {
            **nest_arrays("users", self.users.to_arrays()),
            **nest_arrays("items", self.items.to_arrays()),
            **nest_arrays("cancelled", vars(self._cancelled) if len(self._cancelled) else {}),
            "indptr": self.matrix.indptr,
            "indices": self.matrix.indices,
            "amounts": self._amounts,
            "times": self.times,
            "first_times": self._first_times,
        }
        return {name: array for name, array in arrays.items() if array is not None}

    def metadata(self) -> dict[str, Any]:
        """Return the report and the rules in types that JSON holds."""
        report = asdict(self.report) | {"notes": list(self.report.notes)}
        return {"report": report, "rules": asdict(self.rules)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, Any]) -> Events:
        """Undo `to_arrays` and `metadata`, sharing their memory. What does not fit raises `ValueError`."""
        try:
            report = ReadReport(**{**metadata["report"], "notes": tuple(metadata["report"]["notes"])})
            str(report)  # It is only ever shown or added to, and this tries both.
            rules = Rules(**metadata["rules"])
            check_options(vars(rules))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the description of the events is damaged: {error}") from error
        users = Vocabulary.from_arrays(nested_arrays("users", arrays))
        items = Vocabulary.from_arrays(nested_arrays("items", arrays))
        starts, indices = (stored_array(arrays, name, np.int32, np.int64) for name in ("indptr", "indices"))
        amounts, times, first_times = _stored_values(arrays, len(indices))
        weights = np.ones(len(indices), np.float32)
        if amounts is not None:
            with np.errstate(over="ignore"):
                weights = (amounts / AMOUNTS_PER_WEIGHT).astype(np.float32)
        if len(starts) != len(users) + 1 or starts[-1] != len(indices) or np.any(starts[1:] < starts[:-1]):
            raise ValueError("the rows of the events do not match their pairs")
        _check_indices(indices, len(items))
        matrix = _frozen_matrix(weights, indices, starts, (len(users), len(items)))
        if not matrix.has_canonical_format or not np.all((weights > 0) & np.isfinite(weights)):
            raise ValueError("the pairs of the events are not sorted, distinct and of positive weight")
        cancelled = Pairs(np.empty(0, np.int32), np.empty(0, np.int32))
        if part := nested_arrays("cancelled", arrays):
            rows, columns = (stored_array(part, name, np.int32, np.int64) for name in ("users", "items"))
            cancelled = Pairs(rows, columns, *_stored_values(part, len(rows)))
            if len(rows) != len(columns) or cancelled.amounts is None:
                raise ValueError("the cancelled pairs are incomplete")
            _check_indices(rows, len(users))
            _check_indices(columns, len(items))
        return cls(users, items, matrix, times, report, rules, amounts, cancelled, first_times)


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _frozen_matrix(
    weights: NDArray[np.float32], indices: NDArray[Any], starts: NDArray[Any], shape: tuple[int, int]
) -> csr_array[np.float32]:
    matrix = csr_array((weights, indices, starts), shape=shape)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def _stored_values(arrays: Mapping[str, NDArray[Any]], n_pairs: int) -> list[Floats | None]:
    names = "amounts", "times", "first_times"
    values = [stored_array(arrays, name, np.float64) if name in arrays else None for name in names]
    if any(array is not None and len(array) != n_pairs for array in values):
        raise ValueError("the weights or times of the events do not match their pairs")
    return values


def _check_indices(indices: NDArray[Any], limit: int) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        raise ValueError("a pair of the events is out of range")
