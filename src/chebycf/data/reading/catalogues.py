"""Reading a catalogue."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.catalogue import AVAILABLE, Catalogue, kind_of, taken
from chebycf.data.ids import Vocabulary, is_blank, plain_ids
from chebycf.data.options import Column, FileOptions, check_options
from chebycf.data.read_report import counted
from chebycf.data.reading import Source
from chebycf.data.reading.attributes import Typing, joined_labels, trimmed, with_vectors_joined
from chebycf.data.reading.columns import header_test, item_columns, key_of, named_columns, only_column, usual_columns
from chebycf.data.reading.descriptions import category_columns, most_frequent
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table
from chebycf.errors import DataError
from chebycf.kernels.arrays import Longs


def read_catalogue(
    source: Source | Catalogue | Mapping[Any, str],
    *,
    item_column: Column | None = None,
    title_column: Column | None = None,
    decimal: str | None = None,
    **options: Unpack[FileOptions],
) -> Catalogue:
    """Read the titles and attributes of items.

    Parameters
    ----------
    source : path, table, mapping or Catalogue
        A file or table as `read_events` takes them, or a mapping or Series from id to title. Every column besides
        the id and the title is an attribute: a category, `a|b` tags, text, a number, yes or no, or a vector.
        The log itself will do: an item gets its most frequent title and categories.
    item_column, title_column : str or int, optional
        A name or a position from 0. Left out, they are recognised by their usual names, or are the first
        two columns where there is no header. There need be no titles.
    decimal : {".", ","}, optional
        The decimal mark of numbers. Needed only when no value in a column settles it.
    **options
        `format`, `encoding`, `separator`, `header` and `threads`, as for `read_events`.
    """
    if isinstance(source, Catalogue):
        return source
    check_options({"item_column": item_column, "decimal": decimal, **options})
    rows: Any = source
    is_series = hasattr(rows, "items") and getattr(rows, "ndim", None) == 1
    if is_series or (isinstance(rows, Mapping) and all(np.ndim(title) == 0 for title in rows.values())):
        rows = list(rows.items())

    def read(table: Table) -> Catalogue:
        return _read(table, _named_columns(table, item_column, title_column), Typing(table.space, decimal))

    return read_table(rows, options, header_test({"item": item_column, "id": None, "title": title_column}), read)


def _read(table: Table, named: dict[str, int], typing: Typing) -> Catalogue:
    table.refuse_nested(named["item"])
    used = list(named.values())
    # A log's other columns are about its users and events, and no trace of those belongs here.
    is_log = table.has_header and bool(usual_columns(table.names, "user", used))
    rest = [p for p in range(len(table.names)) if p not in used and not _numbers_rows(table.names[p])]
    columns = named | {f"c{position}": position for position in rest}
    rows = table.read({"item": named["item"]} if is_log else columns)
    has_id = ~is_blank(plain_ids(rows["item"]))
    if not has_id.any():
        raise DataError(f"There are no items in {table.label}.")

    def cells(name: str) -> pa.Array:
        column = rows[name].cast(_without_views(rows[name].type)).combine_chunks()
        return column if has_id.all() else column.filter(has_id)

    items, owners = Vocabulary.encode(table.ids(cells("item"), named["item"]))
    if is_log:
        is_log = len(owners) > len(items)  # Otherwise its users may be sellers or authors.
        rest = category_columns(table, used) if is_log else rest
        rows = table.read(named | {f"c{position}": position for position in rest})
    merger, attributes = _Merger(items, owners, typing.notes), {}
    titles = pa.nulls(len(items), pa.large_string())
    if "title" in named:
        titles = merger.commonest(trimmed(cells("title")))
    for position in rest:
        name, where, column = table.names[position], table.where(position), cells(f"c{position}")
        if key_of(name) in (AVAILABLE, f"is{AVAILABLE}"):
            attributes[AVAILABLE] = merger.agreed(typing.availability(column, where), where)
        elif is_log:
            attributes[name] = typing.of_text(merger.commonest(trimmed(column)), where)
        elif (values := typing.attribute(column, where)) is not None:
            attributes[name if name not in attributes else f"{name}.{position}"] = merger.merged(values, where)
    return Catalogue(items, titles, with_vectors_joined(attributes), tuple(typing.notes))


class _Merger:
    """Puts rows in the order of their ids, and makes one of those that share an id."""

    def __init__(self, items: Vocabulary, owners: Longs, notes: list[str]) -> None:
        self._items, self._owners, self._notes = items, owners, notes
        self._order = np.argsort(owners) if len(owners) == len(items) else None

    def commonest(self, column: pa.Array) -> pa.Array:
        if self._order is not None:
            return column.take(self._order)
        return most_frequent(column, self._owners, len(self._items), None)["value"].combine_chunks()

    def merged(self, column: pa.Array, where: str) -> pa.Array:
        """An item keeps all its labels, as its rows may be its variants or its tags."""
        if self._order is not None:
            return column.take(self._order)
        if kind_of(column) == "labels":
            return joined_labels(column, self._owners, len(self._items))
        if kind_of(column) == "vector":
            rows, given = np.full(len(self._items), len(column)), np.flatnonzero(column.is_valid())
            np.minimum.at(rows, self._owners[given], given)
            return taken(column, np.where(rows < len(column), rows, -1))
        values = self.commonest(column)
        if len(torn := self._torn(column, values)):
            self._notes.append(
                f"{where} differs between the rows of {counted(len(torn), 'repeated id')}. Each gets its most frequent "
                "value, or else its least."
            )
        return values

    def agreed(self, column: pa.Array, where: str) -> pa.Array:
        values = self.commonest(column)
        if len(torn := self._torn(column, values)):
            raise DataError(f"{where} says both yes and no for the id {self._items.ids[torn[0]]}. Give it one row.")
        return values

    def _torn(self, column: pa.Array, chosen: pa.Array) -> Longs:
        differs = pc.not_equal(column, chosen.take(self._owners)).fill_null(False)
        return np.unique(self._owners[differs.to_numpy(zero_copy_only=False)])


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars hands its text over as views, which few of Arrow's functions take."""
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _numbers_rows(name: str) -> bool:
    """Tell the column in which pandas saves its index."""
    return name.strip() in ("", "Unnamed: 0", "__index_level_0__")


def _named_columns(table: Table, item: Column | None, title: Column | None) -> dict[str, int]:
    names = table.names
    items = [] if item is None else named_columns(names, item)
    titles = usual_columns(names, "title", items) if title is None else named_columns(names, title)
    if item is None:
        items = item_columns(names, titles) if table.has_header else [0]
    if title is None and not titles:  # Beside product_id, a column called product holds the title.
        others = [position for position in range(len(names)) if position not in items]
        titles = usual_columns(names, "item", items) if table.has_header else others[:1]
        titles = [position for position in titles if not table.is_nested(position)]
    columns = {"item": only_column(items, names, "item", table.label, item)}
    if titles or title is not None:
        columns["title"] = only_column(titles, names, "title", table.label, title)
    return columns
