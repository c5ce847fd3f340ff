"""The catalogue: what is known about items besides their events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.data.arrays import nest_arrays, nested_arrays, text_from_arrays, text_to_arrays
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Column, FileOptions, check_options
from chebycf.data.reading import Source
from chebycf.data.reading.columns import header_test, item_columns, named_columns, only_column, usual_columns
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table
from chebycf.errors import DataError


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
        columns = _catalogue_columns(table, item_column, title_column)
        table.refuse_nested(columns["item"])
        relation = table.select(columns).select("item, trim(title::VARCHAR) AS title").filter("title <> ''")
        counts = relation.aggregate("item, title, count(*) AS n", "item, title").order("n DESC, title").to_arrow_table()
        ids, titles = table.with_ids(counts, {"item": columns["item"]}).select(["item", "title"]).columns
        if not len(ids):
            raise DataError(f"There are no titles in {table.label}.")
        items, indices = Vocabulary.encode(ids.combine_chunks())
        titles = titles.cast(pa.large_string()).combine_chunks()
        return Catalogue(items, titles.take(np.unique(indices, return_index=True)[1]))

    return read_table(rows, options, header_test({"item": item_column, "id": None, "title": title_column}), read)


def _catalogue_columns(table: Table, item: Column | None, title: Column | None) -> dict[str, int]:
    names = table.names
    items = [] if item is None else named_columns(names, item)
    titles = usual_columns(names, "title", items) if title is None else named_columns(names, title)
    if item is None:
        items = item_columns(names, titles) if table.has_header else [0]
    if title is None and not titles:  # Beside product_id, a column called product holds the title.
        others = [position for position in range(len(names)) if position not in items]
        titles = usual_columns(names, "item", items) if table.has_header else others[:1]
    return {
        "item": only_column(items, names, "item", table.label, item),
        "title": only_column(titles, names, "title", table.label, title),
    }
