"""Rows that have not been read yet, whatever their source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import TYPE_CHECKING

import pyarrow as pa

from chebycf.data.plain import BATCH_ROWS, Stream
from chebycf.data.threads import ahead
from chebycf.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


@dataclass(frozen=True)
class Table:
    """Rows that have not been read yet.

    Attributes
    ----------
    label : str
        What messages call the table.
    names : sequence of str
        Its columns, named by position where there is no header.
    is_text : bool
        Whether the values were typed in a text file and so have no types of their own.
    select : callable
        From ``{name: position}`` to a relation of those columns under those names.
    stream : callable or None
        From the same to pieces of those columns that Arrow reads by itself, which is several times as fast.
    notes : tuple of str
        What the report should say of the source.
    """

    label: str
    names: Sequence[str]
    has_header: bool
    is_text: bool
    select: Callable[[Mapping[str, int]], DuckDBPyRelation]
    stream: Stream | None = None
    notes: tuple[str, ...] = ()


Database = Callable[[], "DuckDBPyConnection"]  # It connects when it is first called, as that takes a while.
Attempt = Callable[[Database], Table]


def nested_ids(where: str) -> DataError:
    """Return the error for a column whose values cannot be ids."""
    return DataError(f"{where} holds lists or records. Give each event a row of its own, with plain ids.")


def literal(text: object) -> str:
    """Quote text for SQL, so that it stays a value whatever it holds."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def batches(relation: DuckDBPyRelation, threads: int) -> Iterator[pa.RecordBatch]:
    """Yield the rows of a relation in order. With a second thread, it parses a few batches ahead."""
    reader: Iterator[pa.RecordBatch] = iter(relation.to_arrow_reader(BATCH_ROWS))
    if threads == 1:
        return reader
    return takewhile(lambda batch: batch is not None, ahead(lambda _: next(reader, None), count(), 1))
