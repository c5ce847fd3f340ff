"""Reading a plain log with Arrow alone: one with no quotes, odd rows or unusual spellings.

Whatever is not plain raises `NotPlainError`. DuckDB then reads the log from its start, and names any fault in it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.layout import Layout

Piece = Callable[[], pa.RecordBatch]  # Some rows, which any thread may parse.
Stream = Callable[[Mapping[str, int]], Iterator[Piece]]
Cast = Callable[[pa.Array], pa.Array]

BATCH_ROWS = 1 << 17

_FIRST_PIECE_BYTES = 1 << 17  # It is also parsed for a sample of the times.
_PIECE_BYTES = 1 << 22
_STAND_IN = b"\x1f"  # For a separator of several bytes.


class NotPlainError(Exception):
    """The log needs more than Arrow's strict parsers."""


@contextmanager
def strictly() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise NotPlainError from error


def frame_pieces(table: pa.Table) -> Iterator[Piece]:
    for start in range(0, len(table), BATCH_ROWS):
        yield partial(_as_batch, table.slice(start, BATCH_ROWS))


def text_pieces(file: Path, layout: Layout, columns: Mapping[str, int]) -> Iterator[Piece]:
    """Cut a file at line ends. Without quotes, those are the ends of rows."""
    with pa.input_stream(file) as stream:
        rest, n_skipped, size = b"", layout.n_skipped, _FIRST_PIECE_BYTES
        while block := stream.read(size):
            is_last, end = len(block) < size, block.rfind(b"\n") + 1
            if not (end or is_last):
                raise NotPlainError
            lines = memoryview(block)[: len(block) if is_last else end]
            yield partial(_parse, (rest, lines), layout, n_skipped, columns)
            rest, n_skipped, size = block[len(lines) :], 0, min(8 * size, _PIECE_BYTES)
        if rest:
            yield partial(_parse, (rest,), layout, 0, columns)


def as_ids(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type):
        return column.cast(pa.int64())
    if not is_text(column):
        raise NotPlainError
    return column.cast(pa.large_string())


def as_numbers(column: pa.Array) -> pa.Array:
    if not (is_text(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise NotPlainError
    return column.cast(pa.float64(), safe=False)


def as_seconds(column: pa.Array, zone: str | None = None) -> pa.Array:
    """Return dates, times or their ISO spellings as seconds since 1970. Spellings have a `zone` all or none."""
    microseconds = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _parse(
    parts: tuple[bytes | memoryview, ...], layout: Layout, n_skipped: int, columns: Mapping[str, int]
) -> pa.RecordBatch:
    from pyarrow import csv

    text, separator = b"".join(parts), layout.separator.encode()
    if b'"' in text or _STAND_IN in text:
        raise NotPlainError
    if len(separator) > 1:
        text, separator = text.replace(separator, _STAND_IN), _STAND_IN
    names, wanted = list(map(str, range(len(layout.names)))), [str(position) for position in columns.values()]
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, skip_rows=n_skipped, column_names=names),
        csv.ParseOptions(delimiter=separator.decode(), quote_char=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.large_string()),
            include_columns=wanted,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return _as_batch(table.rename_columns(list(columns)))


def _as_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    return pa.record_batch(columns, table.column_names)
