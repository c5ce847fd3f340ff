"""Small tables about items: their titles, and lists of them to allow or deny."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.data.arrays import nest_arrays, nested_arrays, text_from_arrays, text_to_arrays
from chebycf.data.columns import header_test, key_of, listed_names, named_columns, only_column, usual_columns
from chebycf.data.events import counted
from chebycf.data.ids import Vocabulary, is_blank, plain_ids, typed_ids
from chebycf.data.options import Column, FileOptions, check_options
from chebycf.data.reading import Source
from chebycf.data.sources import read_table
from chebycf.data.table import Table
from chebycf.errors import DataError, EmptySourceError

# A list's first line is a header only if it could hardly be an id, as "book" or "song" could.
_LIST_HEADER = re.compile(r"(items?|products?|sku|asin|isbn|.*(id|no|nr|number|code))")


@dataclass(frozen=True, eq=False)
class Catalogue:
    """One title for each of some items. `read_catalogue` makes it.

    Attributes
    ----------
    items : Vocabulary
    titles : pyarrow.Array
        In the order of `items`.
    """

    items: Vocabulary
    titles: pa.Array

    def __len__(self) -> int:
        return len(self.items)

    def titles_for(self, items: Vocabulary) -> pa.Array:
        """Return the title of each id of `items`, null where the catalogue has none."""
        found = self.items.indices_of(items)
        return self.titles.take(pa.array(found, mask=found < 0))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return plain numeric arrays that `from_arrays` reads back."""
        return nest_arrays("items", self.items.to_arrays()) | nest_arrays("titles", text_to_arrays(self.titles))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Catalogue:
        """Rebuild a catalogue without copying. Arrays that do not make one raise `ValueError`."""
        items = Vocabulary.from_arrays(nested_arrays("items", arrays))
        titles = text_from_arrays(nested_arrays("titles", arrays))
        if len(items) != len(titles):
            raise ValueError("the titles do not match their items")
        return cls(items, titles)


def read_catalogue(
    source: Source | Catalogue | Mapping[Any, str],
    *,
    item_column: Column | None = None,
    title_column: Column | None = None,
    **options: Unpack[FileOptions],
) -> Catalogue:
    """Read the titles of items.

    Parameters
    ----------
    source : path, table, mapping or Catalogue
        A file or table as `read_events` takes them, or a mapping or Series from id to title. The log itself
        will do if it has titles: an item with several gets its most frequent one.
    item_column, title_column : str or int, optional
        A name or a position from 0. Left out, they are recognised by their usual names, or are the first
        two columns where there is no header.
    **options
        `format`, `encoding`, `separator`, `header` and `threads`, as for `read_events`.
    """
    if isinstance(source, Catalogue):
        return source
    check_options({"item_column": item_column, **options})
    rows: Any = source
    is_series = hasattr(rows, "items") and getattr(rows, "ndim", None) == 1
    if is_series or (isinstance(rows, Mapping) and all(np.ndim(title) == 0 for title in rows.values())):
        rows = list(rows.items())

    def read(table: Table) -> Catalogue:
        relation = table.select(_catalogue_columns(table, item_column, title_column))
        counts = relation.select("item, trim(title::VARCHAR) AS title").filter("title <> ''")
        counts = counts.aggregate("item, title, count(*) AS n", "item, title").order("n DESC, title")
        ids, titles = _filled(table, counts.to_arrow_table(), ["item"]).select(["item", "title"]).columns
        if not len(ids):
            raise DataError(f"There are no titles in {table.label}.")
        items, indices = Vocabulary.encode(ids.combine_chunks())
        titles = titles.cast(pa.large_string()).combine_chunks()
        return Catalogue(items, titles.take(np.unique(indices, return_index=True)[1]))

    return read_table(rows, options, header_test({"item": item_column, "id": None, "title": title_column}), read)


def read_id_list(path: Source, *, encoding: str | None = None) -> list[Any] | dict[Any, list[Any]]:
    """Read a file or a table of items to allow or deny.

    Returns
    -------
    list or dict
        The ids of a file with one item a line, or with an item column and no user column. For a table of
        users and items, each user's items. An empty file gives an empty list.
    """
    check_options({"encoding": encoding})
    names_roles = header_test({"user": None, "item": None, "id": None})

    def read(table: Table) -> list[Any] | dict[Any, list[Any]]:
        columns = list_columns(table.names, table.label, has_header=table.has_header)
        listed = _filled(table, table.select(columns).to_arrow_table(), ["item"])
        if len(rows := _filled(table, listed, [name for name in columns if name != "item"])) < len(listed):
            raise DataError(
                f"{table.label} has {counted(len(listed) - len(rows), 'item')} with no user. Name the user, or put "
                "items that hold for everyone in a file of one item a line."
            )
        if "user" not in columns:
            return list(rows["item"].to_pylist())
        lists = rows.group_by("user", use_threads=False).aggregate([("item", "list")])
        return dict(zip(lists["user"].to_pylist(), lists["item_list"].to_pylist(), strict=True))

    def names_list(cells: Any) -> int:
        n_roles = names_roles(cells)
        return n_roles if n_roles > 1 or any(_LIST_HEADER.fullmatch(key_of(cell)) for cell in cells) else 0

    try:
        return read_table(path, {"encoding": encoding}, names_list, read, is_list=True)
    except EmptySourceError:
        return []


def _catalogue_columns(table: Table, item: Column | None, title: Column | None) -> dict[str, int]:
    names = table.names
    items = [] if item is None else named_columns(names, item)
    titles = usual_columns(names, "title", items) if title is None else named_columns(names, title)
    if item is None:
        items = _item_columns(names, titles) if table.has_header else [0]
    if title is None and not titles:  # Beside product_id, a column called product holds the title.
        others = [position for position in range(len(names)) if position not in items]
        titles = usual_columns(names, "item", items) if table.has_header else others[:1]
    return {
        "item": only_column(items, names, "item", table.label, item),
        "title": only_column(titles, names, "title", table.label, title),
    }


def _item_columns(names: Sequence[str], taken: list[int]) -> list[int]:
    return usual_columns(names, "item", taken) or usual_columns(names, "id", taken)


def list_columns(names: Sequence[str], label: str, *, has_header: bool = True) -> dict[str, int]:
    """Return the positions of an allow or deny list's `item` column, and of its `user` column if it has one."""
    users = usual_columns(names, "user") if has_header else [0][: len(names) - 1]
    items = [len(names) - 1] if len(names) == 1 or not has_header else []
    items = items or _item_columns(names, usual_columns(names, "title")) or _item_columns(names, [])
    if len(items) != 1 or len(users) > 1 or users == items or (not has_header and len(names) > 2):
        raise DataError(
            f"{label} must hold one item id a line, or a user_id and an item_id column. "
            f"Its columns are {listed_names(names)}."
        )
    return {"user": users[0], "item": items[0]} if users else {"item": items[0]}


def _filled(table: Table, rows: pa.Table, id_columns: list[str]) -> pa.Table:
    """Return the rows that have all their ids, with those in their final types."""
    for name in id_columns:
        rows = rows.filter(~is_blank(plain_ids(rows[name]).cast(pa.large_string())))
    for name in id_columns:
        ids = plain_ids(rows[name])
        rows = rows.drop_columns(name).append_column(name, typed_ids(ids) if table.is_text else ids)
    return rows
