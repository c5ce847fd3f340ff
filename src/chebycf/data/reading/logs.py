"""Read a table of events: drop the rows that do not count, check the others and number their ids."""

import zlib
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.event_rows import NO_BASKET, EventRows
from chebycf.data.events import SPLITS, Events, ReadReport, retyped
from chebycf.data.ids import Vocabulary, is_blank, plain_ids, spell
from chebycf.data.kinds import MOST_KINDS, kind_named
from chebycf.data.reading.descriptions import Descriptions
from chebycf.data.reading.gathering import THINNED, Gathering, chunks_of, coded
from chebycf.data.reading.plan import Plan
from chebycf.data.reading.table import HEAD_COLUMNS
from chebycf.errors import DataError
from chebycf.kernels.arrays import Doubles, Indices
from chebycf.scoring.history import UNKNOWN_KIND

type Marks = NDArray[np.bool_]

_MEASURES = {"weight", "rating"}
_LARGEST_WEIGHT = float(np.finfo(np.float32).max)


def read_log(plan: Plan) -> Events:
    table, reader = plan.table, _Reader(plan)
    for chunk in chunks_of(table.batches(plan.positions | reader.descriptions.positions, plan.sql)):
        reader.add(chunk)
        del chunk  # The next one would be read beside it.
    for role, (count, first) in reader.bad_rows.items():
        raise plan.bad_values(role, count, first)
    typed = (partial(table.ids, position=plan.positions[role]) for role in ("user", "item"))
    users, items, rows = reader.gathering.finish(*typed)
    if len(reader.kinds) > MOST_KINDS:
        plan.pass_over_kinds()
    kinds = sorted(reader.kinds) if "event" in plan.positions else []
    report = ReadReport(
        reader.n_rows,
        {role: table.names[position] for role, position in plan.positions.items()},
        dict(+reader.dropped),
        (*plan.notes, *[THINNED] * reader.gathering.is_thinned),
        header=tuple(table.names[:HEAD_COLUMNS]) if table.has_header else (),
    )
    split_by = table.marks.get("split_by") if table.marks.get("split_by") in SPLITS else None
    rows = retyped(rows, list(reader.kinds)[:MOST_KINDS], kinds)
    catalogue = reader.descriptions.catalogue(items, plan.positions["item"], plan.rules.decimal)
    rules = plan.rules if catalogue is None else replace(plan.rules, titles=True)
    return Events.from_rows(users, items, rows, report, rules, kinds, split_by, catalogue)


class _Reader:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.n_rows, self.gathering = plan, 0, Gathering(ordered=plan.rules.ordered)
        self.dropped: Counter[str] = Counter()
        self.bad_rows: dict[str, tuple[int, int]] = {}
        self.kinds: dict[str, int] = {}
        is_first = plan.earlier.user_column is None
        is_wanted = plan.table.has_header and (is_first if plan.rules.titles is None else plan.rules.titles)
        self.descriptions = Descriptions(
            plan.table, list(plan.positions.values() if is_wanted else range(len(plan.table.names)))
        )

    def add(self, chunk: pa.Table) -> None:
        plan, rules = self.plan, self.plan.rules
        roles = [role for role in ("user", "item", "event", "basket") if role in plan.positions]
        labels = dict(zip(roles, coded([chunk[role] for role in roles], plan.table.space.threads), strict=True))
        numbers = {role: _numbers(chunk[role]) for role in plan.positions if role in _MEASURES}
        if plan.times:
            numbers["time"] = plan.times.seconds(chunk["time"])
        is_kept = np.ones(len(chunk), np.bool_)
        self._drop_by_ids(labels, is_kept)
        if "event" in labels:
            names, codes = (
                [kind_named(spell(name) or "") for name in labels["event"][0].to_pylist()],
                labels["event"][1],
            )
            if rules.event_weights:
                numbers["weight"] = self._event_weights(names, codes, is_kept) * numbers.get("weight", 1.0)
        if "rating" in numbers and rules.min_rating is not None:
            self._drop(np.isnan(numbers["rating"]), "with no rating", is_kept)
            self._drop(numbers["rating"] < rules.min_rating, f"rated below {rules.min_rating:g}", is_kept)
        for role, values in numbers.items():
            is_bad = is_kept & (np.isinf(values) if role == "time" else ~(np.abs(values) <= _LARGEST_WEIGHT))
            if is_bad.any():
                count, first = self.bad_rows.get(role, (0, self.n_rows + int(is_bad.argmax())))
                self.bad_rows[role] = count + int(is_bad.sum()), first
        self.n_rows += len(chunk)
        if self.bad_rows:
            return
        self.descriptions.add(chunk, labels["item"][0], labels["item"][1], is_kept)
        rows = EventRows(labels["user"][1], labels["item"][1], numbers.get("time"), numbers.get("weight"))
        if "event" in labels:
            rows = replace(rows, kinds=self._kind_numbers(names, codes[is_kept]).take(codes))
        if "basket" in labels:
            rows = replace(rows, baskets=_basket_numbers(labels["basket"][0]).take(labels["basket"][1]))
        users, items = labels["user"][0], labels["item"][0]
        if not is_kept.all():  # An id of dropped rows alone is not in the log.
            rows = rows[is_kept]
            has_user, has_item = (
                np.bincount(rows.users, None, len(users)) > 0,
                np.bincount(rows.items, None, len(items)) > 0,
            )
            rows = rows.renumbered(users=has_user.cumsum() - 1, items=has_item.cumsum() - 1)
            users, items = users.filter(has_user), items.filter(has_item)
        if len(rows):
            self.gathering.add(rows, users, items)

    def _drop(self, is_dropped: Marks, reason: str, is_kept: Marks) -> None:
        """Count each row under its first reason."""
        self.dropped[reason] += int(np.count_nonzero(is_dropped & is_kept))
        is_kept &= ~is_dropped

    def _drop_by_ids(self, labels: dict[str, tuple[pa.Array, Indices]], is_kept: Marks) -> None:
        plan, table = self.plan, self.plan.table
        ids = {role: plain_ids(labels[role][0]) for role in ("user", "item")}

        def rows_of(role: str, marks: Any) -> Marks:
            marks = np.asarray(marks)
            return marks.take(labels[role][1]) if marks.any() else np.zeros(len(is_kept), np.bool_)

        no_user, no_item = (rows_of(role, is_blank(own)) for role, own in ids.items())
        self._drop(no_user & no_item, "with no user or item", is_kept)
        self._drop(no_user, "with no user", is_kept)
        self._drop(no_item, "with no item", is_kept)
        if table.is_text and table.has_header:
            names = (pc.equal(own, table.names[plan.positions[role]]).fill_null(False) for role, own in ids.items())
            self._drop(np.logical_and(*map(rows_of, ids, names, strict=True)), "repeating the header", is_kept)
        if plan.rules.guest is not None:
            is_guest = Vocabulary(pa.array([plan.rules.guest])).indices(ids["user"]) == 0
            self._drop(rows_of("user", is_guest), "of guests", is_kept)

    def _event_weights(self, names: list[str], codes: Indices, is_kept: Marks) -> Doubles:
        known = {kind_named(name): weight for name, weight in (self.plan.rules.event_weights or {}).items()}
        weights = np.array([known.get(name, np.nan) for name in names])[codes]
        counts = np.bincount(codes[is_kept & np.isnan(weights)])
        for place in np.flatnonzero(counts):
            self.dropped[f"of event type '{names[place][:40]}'"] += int(counts[place])
        is_kept &= ~np.isnan(weights)
        return weights

    def _kind_numbers(self, names: list[str], kept_codes: Indices) -> NDArray[np.uint8]:
        numbers = np.full(len(names), UNKNOWN_KIND, np.uint8)
        for place in np.flatnonzero(np.bincount(kept_codes)):
            if names[place] and len(self.kinds) <= MOST_KINDS:
                numbers[place] = self.kinds.setdefault(names[place], len(self.kinds))
        if len(self.kinds) > MOST_KINDS and self.plan.needs_kinds:
            where = self.plan.table.where(self.plan.positions["event"])
            raise DataError(f"{where} holds more than {MOST_KINDS} event types, which is the limit.")
        return numbers


def _numbers(column: pa.ChunkedArray) -> Doubles:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _basket_numbers(ids: pa.Array) -> Indices:
    """A basket's number follows from its id alone, so that a later log can add to it."""
    text = pc.utf8_trim_whitespace(plain_ids(ids).cast(pa.large_string())).fill_null("")
    digits = pc.struct_field(pc.extract_regex(text, r"^(?P<digits>\d{1,18})(?:\.0)?$"), "digits")
    numbers = np.array(digits.cast(pa.int64()).fill_null(0))
    others = np.flatnonzero(digits.is_null())
    numbers[others] = [zlib.crc32(name) for name in text.take(others).cast(pa.large_binary()).to_pylist()]
    return np.where(is_blank(text), NO_BASKET, numbers % 2**31).astype(np.int32)
