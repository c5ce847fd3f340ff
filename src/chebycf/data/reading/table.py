"""Rows that have not been read yet, whatever their source."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from chebycf.data.database import Workspace
from chebycf.data.formulas import unescaped
from chebycf.data.ids import is_blank, plain_ids, refuse_rounded, spell, typed_ids
from chebycf.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

type Columns = Mapping[str, int]

BATCH_ROWS = 1 << 18
HEAD_ROWS = 200
HEAD_COLUMNS = 100


class Table(ABC):
    """Rows that have not been read yet. Columns are chosen as ``{name to give it: position}``.

    Attributes
    ----------
    label : str
        What messages call the table.
    names : sequence of str
        Its columns, named by position where there is no header.
    is_text : bool
        Whether the values were typed in a text file and so have no types of their own.
    notes : tuple of str
        What the report should say of the source.
    marks : mapping
        What `chebycf split` noted in the file.
    """

    has_header = True
    is_text = False
    notes: tuple[str, ...] = ()
    marks: Mapping[str, Any] = {}

    def __init__(self, label: str, names: Sequence[str], space: Workspace) -> None:
        self.label, self.names, self.space = label, names, space

    @abstractmethod
    def select(self, columns: Columns) -> DuckDBPyRelation:
        """Return a query for these columns."""

    def field(self, position: int) -> pa.Field:
        """Return a column's type."""
        return pa.field(self.names[position], pa.string())

    def batches(self, columns: Columns, sql: Mapping[str, str]) -> Iterator[pa.RecordBatch]:
        """Yield these columns in order. Those named in `sql` are first worked out by it."""
        values = ", ".join(f'{sql.get(name, f'"{name}"')} AS "{name}"' for name in columns)
        yield from self.select(columns).select(values).to_arrow_reader(BATCH_ROWS)

    def read(self, columns: Columns) -> pa.Table:
        """Return these columns whole."""
        return self.select(columns).to_arrow_table()

    def first_values(self, position: int) -> list[str]:
        """Return the first values of a column that are not null."""
        rows = self.select({"value": position}).filter("value IS NOT NULL").limit(HEAD_ROWS)
        return cells_of(rows.to_arrow_table()[0])

    @cached_property
    def head(self) -> list[list[str]]:
        """The first cells of the first columns, with an empty text for a blank."""
        columns = {f"c{position}": position for position in range(min(len(self.names), HEAD_COLUMNS))}
        return list(map(cells_of, self.select(columns).limit(HEAD_ROWS).to_arrow_table().columns))

    def is_nested(self, position: int) -> bool:
        return bool(pa.types.is_nested(self.field(position).type))

    def is_in_every_file(self, position: int) -> bool:
        """Tell whether the column can be read from all parts of the table."""
        return True

    def is_untyped(self, position: int) -> bool:
        """Tell whether the column's text may stand for numbers."""
        return self.is_text

    def ids(self, values: pa.Array, position: int) -> pa.Array:
        """Return a column's ids, none of them blank, in their final type and spelling."""
        ids = typed_ids(values) if self.is_untyped(position) else values
        refuse_rounded(ids, self.where(position))
        return plain_ids(ids)

    def with_ids(self, rows: pa.Table, columns: Columns) -> pa.Table:
        """Return those of some rows that have an id in each of `columns`, with the ids as `ids` gives them."""
        for name in columns:
            rows = rows.filter(~is_blank(plain_ids(rows[name])))
        for name, position in columns.items():
            rows = rows.drop_columns(name).append_column(name, self.ids(rows[name].combine_chunks(), position))
        return rows

    def where(self, position: int) -> str:
        return f"Column {self.names[position]!r} of {self.label}"

    def refuse_nested(self, position: int) -> None:
        if self.is_nested(position):
            raise DataError(
                f"{self.where(position)} holds lists or records. Give each event a row of its own, with plain ids."
            )


class SpreadsheetText(Table):
    """A table whose writer may have put an apostrophe before text that looks like a formula."""

    is_text = True

    def ids(self, values: pa.Array, position: int) -> pa.Array:
        ids = super().ids(values, position)
        return ids if pa.types.is_integer(ids.type) else unescaped(ids)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def cells_of(column: pa.Array | pa.ChunkedArray) -> list[str]:
    return [(spell(value) or "").strip() for value in column.to_pylist()]
