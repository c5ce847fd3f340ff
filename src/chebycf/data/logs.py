"""Read a table of events: drop the rows that do not count, check the others and number their ids."""

import zlib
from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.data.coder import IdCoder
from chebycf.data.event_rows import NO_BASKET, EventRows
from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import Vocabulary, is_blank, typed_ids
from chebycf.data.kinds import MOST_KINDS, kind_named
from chebycf.data.options import Rules
from chebycf.data.plan import Plan
from chebycf.data.rows import RowStore
from chebycf.data.table import Table
from chebycf.errors import DataError

_LARGEST_WEIGHT = float(np.finfo(np.float32).max)


def read_log(table: Table, asked: Rules, earlier: Rules, *, threads: int) -> Events:
    """Read by the rules `asked` for, and by the `earlier` ones as far as they fit this table."""
    plan = Plan(table, asked, earlier)
    store = RowStore()
    kinds: dict[str, int] = {}
    coders = {"user": IdCoder(), "item": IdCoder()}
    dropped: Counter[str] = Counter()
    bad_rows: dict[str, tuple[int, int]] = {}
    n_rows = 0
    for batch in plan.batches(threads):
        rows = np.arange(n_rows, n_rows + len(batch))
        n_rows += len(batch)
        if (is_kept := _kept_rows(batch, dropped)) is not None:
            batch, rows = batch.filter(is_kept), rows[is_kept]
        values = {
            role: batch[role].to_numpy(zero_copy_only=False)
            for role in ("weight", "rating", "time")
            if role in batch.column_names
        }
        if plan.times:
            values["time"] = plan.times.seconds(values["time"])
        for role, numbers in values.items():
            is_bad = np.isinf(numbers) if role == "time" else ~(np.abs(numbers) <= _LARGEST_WEIGHT)
            if is_bad.any():
                count, first = bad_rows.get(role, (0, int(rows[is_bad.argmax()])))
                bad_rows[role] = count + int(is_bad.sum()), first
        if not bad_rows:
            types = baskets = None
            if "event" in batch.column_names:
                coded = batch["event"].fill_null("").dictionary_encode()
                places = [kinds.setdefault(kind_named(name), len(kinds)) for name in coded.dictionary.to_pylist()]
                if len(kinds) > MOST_KINDS:
                    raise DataError(f"{table.label} has more than {MOST_KINDS} event types.")
                types = np.array(places, np.uint8)[coded.indices.to_numpy()]
            if "basket" in batch.column_names:
                coded = batch["basket"].cast(pa.large_string()).fill_null("").dictionary_encode()
                numbers = np.array(list(map(_basket_number, coded.dictionary.to_pylist())), np.int32)
                baskets = numbers[coded.indices.to_numpy()]
            users, items = (coder.codes(batch[role]) for role, coder in coders.items())
            store.add(EventRows(users, items, values.get("time"), values.get("weight"), types, baskets))
    for role, (count, first) in bad_rows.items():
        raise plan.bad_values(role, count, first)
    columns = {role: table.names[position] for role, position in plan.positions.items()}
    ids = [typed_ids(coder.values) if role in plan.untyped_ids else coder.values for role, coder in coders.items()]
    all_users, all_items = map(Vocabulary.encode, ids)
    report = ReadReport(n_rows, columns, dict(dropped), tuple(plan.notes))
    return store.finish(all_users, all_items, report, plan.rules, tuple(kinds))


def _basket_number(text: str) -> int:
    if not (text := kind_named(text)):
        return NO_BASKET
    return (int(text) if text.isdecimal() else zlib.crc32(text.encode())) % 2**31


def _kept_rows(batch: pa.RecordBatch, dropped: Counter[str]) -> NDArray[np.bool_] | None:
    """Count each row that is dropped under its first reason. Return the others, or None if that is all."""
    no_user, no_item = is_blank(batch["user"]), is_blank(batch["item"])
    is_kept = ~(no_user | no_item)
    reasons = batch["reason"] if "reason" in batch.column_names else pa.nulls(len(batch), pa.string())
    if is_kept.all() and reasons.null_count == len(batch):
        return None
    blanks = {"with no user": no_user & ~no_item, "with no item": no_item & ~no_user}
    blanks["with no user or item"] = no_user & no_item
    dropped += Counter({reason: int(rows.sum()) for reason, rows in blanks.items()})
    for entry in reasons.filter(is_kept).drop_null().value_counts().to_pylist():
        dropped[entry["values"]] += entry["counts"]
    return np.asarray(is_kept & reasons.is_null().to_numpy(zero_copy_only=False))
