"""A log after reading: its ids, each user's events in order, and the matrix of users x items that they add up to."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.data.catalogue import Catalogue
from chebycf.data.event_arrays import checked_columns, released_pairs
from chebycf.data.event_rows import NO_BASKET, EventRows
from chebycf.data.ids import Vocabulary
from chebycf.data.kinds import MOST_KINDS, target_places
from chebycf.data.options import Rules, check_options
from chebycf.data.pairs import Pairs, to_amounts, to_weights
from chebycf.data.read_report import ReadReport, counted
from chebycf.data.sorting import starts_of_runs
from chebycf.errors import DataError, EmptySourceError
from chebycf.kernels.arrays import Doubles, Longs, frozen
from chebycf.scoring.history import UNKNOWN_KIND, History

__all__ = ["ALREADY_KNOWN", "MARKS_KEY", "SPLITS", "Events", "ReadReport", "SplitBy", "counted", "retyped"]

type SplitBy = Literal["time", "last", "random"]

SPLITS = "time", "last", "random"
MARKS_KEY = b"chebycf"
ALREADY_KNOWN = "that the log had already"


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """The events of a log. `read_events` makes them.

    Attributes
    ----------
    users, items : Vocabulary
        The ids of the rows and of the columns of `matrix`.
    report : ReadReport
        The columns chosen and the rows kept and dropped.
    rules : Rules
        The options by which `read_events_like` reads a later log.
    kinds : tuple of str
        The event types, in lower case and sorted. Empty where the log has none.
    split_by : {"time", "last", "random"} or None
        For the train part of a split, how the test part was held out.
    catalogue : Catalogue or None
        What the log's own title and category columns say of its items.
    """

    users: Vocabulary
    items: Vocabulary
    report: ReadReport
    rules: Rules
    kinds: tuple[str, ...]
    split_by: SplitBy | None
    # The columns of `rows` but the users. Returns stay, as a later log may bring their purchases.
    _offsets: Longs
    _columns: Mapping[str, NDArray[Any]]
    catalogue: Catalogue | None = None

    @classmethod
    def from_rows(
        cls,
        users: Vocabulary,
        items: Vocabulary,
        rows: EventRows,
        report: ReadReport,
        rules: Rules,
        kinds: Sequence[str] = (),
        split_by: SplitBy | None = None,
        catalogue: Catalogue | None = None,
    ) -> Events:
        """Gather rows whose numbers are places in `users`, `items` and `kinds`."""
        order = rows.order(ordered=rules.ordered)
        offsets = frozen(np.append(0, np.bincount(rows.users, minlength=len(users)).cumsum()), np.int64)
        columns = rows.columns | {"items": rows.items.astype(np.int32, copy=False)}
        if rows.weights is not None and np.array_equal(narrow := rows.weights.astype(np.float32), rows.weights):
            columns["weights"] = narrow
        columns = {name: frozen(own.take(order), own.dtype) for name, own in columns.items() if name != "users"}
        events = cls(users, items, report, rules, tuple(kinds), split_by, offsets, columns, catalogue)
        matrix, n_cancelled = events._sums
        sizes = {"n_users": len(users), "n_items": len(items), "n_pairs": matrix.nnz, "n_cancelled": n_cancelled}
        targets = tuple(kinds[place] for place in events.targets)
        vars(events)["report"] = replace(report, targets=targets, **sizes)  # type: ignore[arg-type]
        return events

    @classmethod
    def from_pairs(cls, users: Vocabulary, items: Vocabulary, pairs: Pairs, report: ReadReport, rules: Rules) -> Events:
        """Make events of pairs, in any order and with repeats."""
        return cls.from_rows(users, items, EventRows.of_pairs(pairs), report, rules)

    @property
    def matrix(self) -> csr_array[np.float32]:
        """The float32 weight of each pair whose weight is positive, as users x items with sorted indices.

        It is all ones where the log has no weights.
        """
        return self._sums[0]

    @property
    def times(self) -> Doubles | None:
        """The latest time of each pair in the order of ``matrix.data``, or None where the log has no times.

        They are seconds since 1970 in UTC, and NaN where unknown.
        """
        return self._pair_times[0]

    @property
    def first_times(self) -> Doubles | None:
        """The earliest time of each pair, as `times` is the latest."""
        return self._pair_times[1]

    @property
    def is_weighted(self) -> bool:
        """Whether the log has weights. Without them a pair counts once however often it occurs."""
        return "weights" in self._columns

    @property
    def targets(self) -> tuple[int, ...]:
        """The places in `kinds` of the types to predict. Empty where every event is one."""
        return target_places(self.kinds, self.rules.target)

    @cached_property
    def histories(self) -> History:
        """Every user's events, oldest first, without returns and the pairs that they cancelled.

        A return is netted off its pair's events in proportion to their weights.
        """
        history = History(self._offsets, **self._columns, ordered=bool(self.rules.ordered))
        if history.weights is not None:
            is_counted, weights = self._netted()
            history = history._replace(weights=frozen(weights, np.float32)).where(is_counted)
        if history.baskets is not None and (is_loose := history.baskets == NO_BASKET).any():
            moments = starts_of_runs(np.arange(len(is_loose)) if history.times is None else history.times)
            by_moment = -moments.searchsorted(np.arange(len(is_loose)), "right")
            history = history._replace(baskets=frozen(np.where(is_loose, by_moment, history.baskets), np.int32))
        return history

    def __repr__(self) -> str:
        return f"<Events: {len(self.users):,} users, {len(self.items):,} items, {self.matrix.nnz:,} pairs>"

    def required(self) -> Events:
        """Return these events, or raise `EmptySourceError` if they hold no pair."""
        if not self.matrix.nnz:
            raise EmptySourceError(f"There are no events to use. {self.report}")
        return self

    def rows(self) -> EventRows:
        """Return every event, returns too: by user, and oldest first."""
        return EventRows(np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self._offsets)), **self._columns)

    def pairs(self) -> Pairs:
        """Return the pairs in the order of ``matrix.data``."""
        pairs = self.rows().pairs()
        return pairs[pairs.is_positive()] if self.is_weighted else pairs

    def with_rows(self, rows: EventRows, *, keep_ids: bool = True) -> Events:
        """Return a part of the log. Unless `keep_ids`, it has only the ids and types that `rows` mention."""
        part = replace(self, report=ReadReport(len(rows)))
        if keep_ids:
            return part._of(rows)
        return part._narrowed(rows, _marks(rows.users, len(self.users)), _marks(rows.items, len(self.items)))

    def without(self, users: Iterable[object] = (), items: Iterable[object] = ()) -> Events:
        """Return the events as if these ids had never been in the log. Unknown ids are passed over."""
        rows, kept = self.rows(), []
        for vocabulary, ids in ((self.users, users), (self.items, items)):
            found = vocabulary.indices([ids] if isinstance(ids, str | int) else ids)
            kept.append(~_marks(found[found >= 0], len(vocabulary)))
        left = rows[kept[0][rows.users] & kept[1][rows.items]]
        # An id that only the erased events brought into the log goes with them.
        for is_kept, before, after in zip(kept, (rows.users, rows.items), (left.users, left.items), strict=True):
            is_kept &= _marks(after, len(is_kept)) | ~_marks(before, len(is_kept))
        report = replace(self.report, n_rows=self.report.n_rows - len(rows) + len(left))
        return replace(self, report=report)._narrowed(left, *kept)

    def over(self, items: Vocabulary, kinds: Sequence[str] | None = None) -> Events:
        """Return the events numbered by a model's items and types. Those of other items go, and their users stay.

        Any other type becomes `UNKNOWN_KIND`. None leaves the types as they are.
        """
        rows = self.rows().renumbered(items=items.indices_of(self.items))
        rows = rows[rows.items >= 0]
        kinds = self.kinds if kinds is None else tuple(kinds)
        return replace(self, items=items, kinds=kinds, catalogue=None)._of(retyped(rows, self.kinds, kinds))

    def merged(self, newer: Events) -> Events:
        """Return the events of both logs, as if their rows had been read together.

        A newer event that this log has already, at the same time, counts once. The report has those as dropped,
        under `ALREADY_KNOWN`.
        """
        users, old_users, new_users = self.users.union(newer.users)
        items, old_items, new_items = self.items.union(newer.items)
        old = self.rows().renumbered(users=old_users, items=old_items)
        new = newer.rows().renumbered(users=new_users, items=new_items)
        kinds = sorted({*self.kinds, *newer.kinds}) if self.kinds else []
        if len(kinds) > MOST_KINDS:
            raise DataError(f"The logs have {len(kinds)} event types between them, and the limit is {MOST_KINDS}.")
        old, new = (retyped(rows, log.kinds, kinds) for rows, log in ((old, self), (new, newer)))
        is_known = (new if newer.kinds else replace(new, kinds=None)).are_among(old)
        dropped = Counter(self.report.dropped) + Counter(newer.report.dropped)
        dropped += Counter({ALREADY_KNOWN: int(is_known.sum())})
        report = replace(self.report, n_rows=self.report.n_rows + newer.report.n_rows, dropped=dict(dropped))
        catalogue = self.catalogue.filled_from(newer.catalogue) if self.catalogue else newer.catalogue
        both = replace(self, users=users, items=items, report=report, kinds=tuple(kinds), catalogue=catalogue)
        return both._of(EventRows.joined([old, new[~is_known]]))

    def to_table(self, *, first_times: bool = False, whole: bool = False) -> pa.Table:
        """Return one row a pair: `user_id`, `item_id`, and `weight` and `timestamp` where the log has them.

        `read_events` reads the table back, given ``weight_column="weight"`` if it has weights.

        Parameters
        ----------
        first_times : bool, default False
            Give a pair that began before its latest time one more row, of weight zero, for when it did.
        whole : bool, default False
            Give each event of `histories` a row, with its `event_type` and `basket_id` where the log has them.
        """
        if whole and self.is_weighted:
            is_counted, weights = self._netted()
            rows = replace(self.rows(), weights=weights)[is_counted]
        elif whole:
            rows = self.rows()
        else:
            rows = EventRows.of_pairs(self.pairs() if first_times else replace(self.pairs(), first_times=None))
        columns = {"user_id": self.users.take(rows.users), "item_id": self.items.take(rows.items)}
        if rows.weights is not None:
            columns["weight"] = pa.array(rows.weights.astype(np.float64))
        if rows.times is not None:
            microseconds = pa.array(np.rint(rows.times * 1e6), from_pandas=True)
            columns["timestamp"] = microseconds.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
        if rows.kinds is not None:
            columns["event_type"] = pa.array(self.kinds, pa.large_string()).take(
                pa.array(rows.kinds, mask=rows.kinds == UNKNOWN_KIND)
            )
        if rows.baskets is not None:
            columns["basket_id"] = pa.array(rows.baskets, mask=rows.baskets == NO_BASKET)
        marks = {MARKS_KEY: json.dumps({"split_by": self.split_by, "ordered": self.rules.ordered})}
        return pa.table(columns, metadata=marks if whole else None)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return plain numeric arrays from which, with `metadata`, `from_arrays` rebuilds the events."""
        ids = nest_arrays("users", self.users.to_arrays()) | nest_arrays("items", self.items.to_arrays())
        described = nest_arrays("catalogue", self.catalogue.to_arrays()) if self.catalogue else {}
        return ids | described | nest_arrays("rows", {"offsets": self._offsets, **self._columns})

    def metadata(self) -> dict[str, Any]:
        """Return all but the arrays, in types that JSON holds."""
        report = json.loads(json.dumps(asdict(self.report)))
        return {"report": report, "rules": asdict(self.rules), "kinds": list(self.kinds), "split_by": self.split_by}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, Any]) -> Events:
        """Undo `to_arrays` and `metadata`, sharing their memory. What does not fit raises `ValueError`."""
        try:
            report = ReadReport(**metadata["report"])
            report = replace(
                report, notes=tuple(report.notes), targets=tuple(report.targets), header=tuple(report.header)
            )
            str(report)  # It is only ever shown or added to, and this tries both.
            check_options(metadata["rules"])
            rules = Rules.of(metadata["rules"])
            kinds, split_by = tuple(map(str, metadata.get("kinds", ()))), metadata.get("split_by")
            if split_by not in (None, *SPLITS):
                raise TypeError(f"{split_by!r} is no split")
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the description of the events is damaged: {error}") from error
        users = Vocabulary.from_arrays(nested_arrays("users", arrays))
        items = Vocabulary.from_arrays(nested_arrays("items", arrays))
        if "indptr" in arrays:
            pairs = map(EventRows.of_pairs, released_pairs(arrays, len(users), len(items)))
            return replace(cls.from_rows(users, items, EventRows.joined(list(pairs)), report, rules), report=report)
        offsets, columns = checked_columns(nested_arrays("rows", arrays), len(users), len(items), len(kinds))
        catalogue = Catalogue.from_arrays(own) if (own := nested_arrays("catalogue", arrays)) else None
        return cls(users, items, report, rules, kinds, split_by, offsets, columns, catalogue)

    @cached_property
    def _sums(self) -> tuple[csr_array[np.float32], int]:
        """The matrix, and the number of pairs that it leaves out."""
        items, weights = self._columns["items"], self._columns.get("weights")
        values = np.ones(len(items), np.bool_) if weights is None else to_amounts(weights)
        starts = self._offsets.astype(np.int32 if len(items) < 2**31 else np.int64)
        matrix: Any = csr_array((values, items.copy(), starts), shape=(len(self.users), len(self.items)))
        matrix.sum_duplicates()
        n_pairs = matrix.nnz
        if weights is None:
            matrix.data = np.ones(n_pairs, np.float32)
        else:
            matrix.data = to_weights(matrix.data).clip(min=0)
            if not np.isfinite(matrix.data).all():
                raise DataError("The weights of a pair add up to more than 3.4e38. Scale the weights down.")
            matrix.eliminate_zeros()
        for array in (matrix.data, matrix.indices, matrix.indptr):
            array.flags.writeable = False
        return matrix, n_pairs - matrix.nnz

    @cached_property
    def _pair_times(self) -> tuple[Doubles | None, Doubles | None]:
        if "times" not in self._columns:
            return None, None
        pairs = self.pairs()
        assert pairs.times is not None
        assert pairs.earliest is not None
        return frozen(pairs.times, np.float64), frozen(pairs.earliest, np.float64)

    def _netted(self) -> tuple[NDArray[np.bool_], NDArray[np.floating]]:
        """Mark the events that count, and give each what returns leave of its weight."""
        weights = self._columns["weights"]
        if not (self._sums[1] or (weights < 0).any()):
            return np.ones(len(weights), np.bool_), weights
        numbers, amounts = self.rows().pair_numbers()[0], to_amounts(weights)
        net, gross = np.bincount(numbers, amounts), np.bincount(numbers, amounts.clip(min=0))
        shares = np.divide(net, gross, out=np.zeros(len(net)), where=to_weights(net) > 0)[numbers]
        return (weights >= 0) & (shares > 0), weights * shares

    def _of(self, rows: EventRows) -> Events:
        described = self.report, self.rules, self.kinds, self.split_by, self.catalogue
        return self.from_rows(self.users, self.items, rows, *described)

    def _narrowed(self, rows: EventRows, has_user: NDArray[np.bool_], has_item: NDArray[np.bool_]) -> Events:
        users = Vocabulary(self.users.take(np.flatnonzero(has_user)))
        items = Vocabulary(self.items.take(np.flatnonzero(has_item)))
        kinds = [] if rows.kinds is None else list(compress(self.kinds, _marks(rows.kinds, UNKNOWN_KIND + 1)))
        rows = retyped(rows.renumbered(users=has_user.cumsum() - 1, items=has_item.cumsum() - 1), self.kinds, kinds)
        catalogue = self.catalogue.without(self.items.take(np.flatnonzero(~has_item))) if self.catalogue else None
        return replace(self, users=users, items=items, kinds=tuple(kinds), catalogue=catalogue)._of(rows)


def retyped(rows: EventRows, own: Sequence[str], kinds: Sequence[str]) -> EventRows:
    """Number the types by `kinds` in place of their `own`."""
    if not kinds or rows.kinds is None:
        return replace(rows, kinds=np.full(len(rows), UNKNOWN_KIND, np.uint8) if kinds else None)
    places = np.full(UNKNOWN_KIND + 1, UNKNOWN_KIND)
    places[: len(own)] = [kinds.index(kind) if kind in kinds else UNKNOWN_KIND for kind in own]
    return rows.renumbered(kinds=places)


def _marks(places: NDArray[np.integer], size: int) -> NDArray[np.bool_]:
    marks = np.zeros(size, np.bool_)
    marks[places] = True
    return marks
