"""The titles and categories that a log's own rows give its items."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.catalogue import Catalogue, taken
from chebycf.data.ids import Vocabulary, plain_ids
from chebycf.data.reading.attributes import Typing, trimmed
from chebycf.data.reading.columns import key_of, usual_columns
from chebycf.data.reading.table import Table, is_text
from chebycf.kernels.arrays import Indices

_STEADY = 0.75  # A column that changes within an item more often is about the event or the user.
_VAGUE_TITLES = "name", "label"


def category_columns(table: Table, taken: Sequence[int]) -> list[int]:
    names = enumerate(table.names)
    return [p for p, name in names if p not in taken and usual_columns([name], "category") and not table.is_nested(p)]


def most_frequent(values: pa.Array, owners: NDArray[np.integer], n_items: int, counts: pa.Array | None) -> pa.Table:
    """Return each item's most frequent `value` and its count `n`, or nulls. Ties go to the least value."""
    rows = pa.table({"item": owners, "value": values, "n": np.ones(len(owners), int) if counts is None else counts})
    rows = _added_up(rows.filter(values.is_valid())).sort_by([("n", "descending"), ("value", "ascending")])
    items, firsts = np.unique(rows["item"].to_numpy(), return_index=True)
    places = np.full(n_items, -1)
    places[items] = firsts
    return taken(rows, places)


class Descriptions:
    """Counts each item's values in a log's describing columns, while the log is read for its events."""

    def __init__(self, table: Table, taken: Sequence[int]) -> None:
        self._table, self._counts = table, dict[str, pa.Table]()
        titles = [position for position in usual_columns(table.names, "title", taken) if not table.is_nested(position)]
        self.positions = {f"about{position}": position for position in category_columns(table, taken)}
        self.positions |= {"title": titles[0]} if titles else {}
        self.positions = {name: place for name, place in self.positions.items() if table.is_in_every_file(place)}

    def add(self, chunk: pa.Table, items: pa.Array, codes: Indices, is_kept: NDArray[np.bool_]) -> None:
        """`codes` are the places of the rows' ids among the distinct `items`."""
        for name in self.positions:
            values = chunk[name].cast(pa.large_string()) if is_text(chunk[name].type) else chunk[name]
            rows = pa.table({"item": codes, "value": values, "n": is_kept})
            rows = _added_up(rows).filter(pc.field("n") > 0)
            columns = {
                "item": plain_ids(items).cast(pa.large_string()).take(rows["item"]),
                "value": trimmed(rows["value"].combine_chunks()),
            }
            rows = pa.table({**columns, "n": rows["n"].cast(pa.int64())}).drop_null()
            self._counts[name] = _added_up(pa.concat_tables([self._counts.get(name, rows[:0]), rows]))

    def catalogue(self, items: Vocabulary, item_position: int, decimal: str | None) -> Catalogue | None:
        columns = {}
        for name, rows in self._counts.items():
            owners = items.indices(self._table.ids(rows["item"].combine_chunks(), item_position))
            values, counts = (rows[part].filter(owners >= 0).combine_chunks() for part in ("value", "n"))
            best = most_frequent(values, owners[owners >= 0], len(items), counts).combine_chunks()
            n_items = len(items) - best["value"].null_count
            n_repeats, n_alike = ((pc.sum(own).as_py() or 0) - n_items for own in (counts, best["n"]))
            is_vague = key_of(self._table.names[self.positions[name]]) in _VAGUE_TITLES
            if n_items and n_alike >= _STEADY * n_repeats and (n_repeats or not is_vague):
                columns[name] = best["value"].combine_chunks()
        if not columns:
            return None
        titles, typing = (
            columns.pop("title", pa.nulls(len(items), pa.large_string())),
            Typing(self._table.space, decimal),
        )
        names = {name: self._table.names[self.positions[name]] for name in columns}
        return Catalogue(items, titles, {names[name]: typing.of_text(own, name) for name, own in columns.items()})


def _added_up(rows: pa.Table) -> pa.Table:
    return rows.group_by(["item", "value"], use_threads=False).aggregate([("n", "sum")]).rename_columns({"n_sum": "n"})
