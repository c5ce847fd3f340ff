"""Write tables as CSV, TSV, Parquet or JSON Lines, one batch at a time."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from chebycf.atomic import check_writable, replacing, replacing_all, writing_to
from chebycf.data.arrays import text_to_arrays
from chebycf.errors import OutputError

FORMATS = ("csv", "tsv", "parquet", "jsonl")

_ROWS_AT_ONCE = 1 << 16
_FORMULA = r"^[\s\pZ]*[-=+@]|^[\t\r]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def check_output(path: str | os.PathLike[str]) -> str:
    """Return the format that `path` asks for, or raise `OutputError` if no table can be written there."""
    check_writable(path)
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise OutputError(f"Cannot write {path}: its name must end in one of .{', .'.join(FORMATS)}.")
    return format


def write_tables(batches: Iterable[pa.Table], path: str | os.PathLike[str]) -> int:
    """Write tables to one file, which appears only when it is complete.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe. Numbers never change.

    Parameters
    ----------
    batches : iterable of pyarrow.Table
        At least one table, all with the same columns. Only one is held at a time.
    path : path
        Its suffix, .csv, .tsv, .parquet or .jsonl, chooses the format.

    Returns
    -------
    int
        The number of rows written.
    """
    format = check_output(path)
    with replacing(path) as scratch, scratch.open("wb") as stream:
        return write_stream(batches, stream, format)


def write_exactly(tables: Mapping[Path, pa.Table]) -> None:
    """Write files that have to read back with the same ids. None appears until all are complete."""
    with replacing_all(tables) as scratches:
        for (path, table), scratch in zip(tables.items(), scratches, strict=True):
            format = check_output(path)
            texts = [column for column in table.columns if pa.types.is_large_string(column.type)]
            for text in map(pc.unique, texts if format in ("csv", "tsv") else []):
                if len(formulas := text.filter(_is_formula(text))):
                    raise OutputError(
                        f"Cannot write {path}: a spreadsheet would run the id {formulas[0].as_py()!r} as a "
                        "formula, and escaping it would change it. Write .parquet or .jsonl instead."
                    )
            with writing_to(path), scratch.open("wb") as stream:
                write_stream([table], stream, format)


def write_stream(batches: Iterable[pa.Table], stream: IO[bytes], format: str) -> int:
    """Write tables to an open binary stream in one of `FORMATS`, as `write_tables` does. It stays open."""
    if format not in FORMATS:
        raise OutputError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    later = iter(batches)
    first = next(later)
    tables, n_rows = chain([first], later), 0
    if format == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetWriter(stream, first.schema) as writer:
            for table in tables:
                writer.write_table(table.cast(first.schema))
                n_rows += len(table)
        return n_rows
    separator = "\t" if format == "tsv" else ","
    if format != "jsonl":
        names = _cells(pa.array(first.column_names), separator)
        stream.write(f"{separator.join(names.to_pylist())}\n".encode())
    for table in tables:
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = table.slice(start, _ROWS_AT_ONCE)
            pieces = _json_pieces(part) if format == "jsonl" else _delimited_pieces(part, separator)
            stream.write(text_to_arrays(_joined(*pieces))["utf8"].data)
        n_rows += len(table)
    return n_rows


def _delimited_pieces(table: pa.Table, separator: str) -> list[pa.Array | str]:
    cells = [_cells(column.combine_chunks(), separator) for column in table.columns]
    return [*[piece for column in cells for piece in (column, separator)][:-1], "\n"]


def _json_pieces(table: pa.Table) -> list[pa.Array | str]:
    pieces: list[pa.Array | str] = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        pieces += [f"{',' if pieces else '{'}{json.dumps(name)}:", _json_values(column.combine_chunks())]
    return [*pieces, "}\n"]


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(*(pc.match_substring_regex(text, pattern) for pattern in (_FORMULA, _NUMBER)))


def _cells(column: pa.Array, separator: str) -> pa.Array:
    def quoted(text: pa.Array) -> pa.Array:
        text = pc.if_else(_is_formula(text), _joined("'", text), text)
        # Spreadsheets also split on separators other than the file's own.
        needs_quotes = pc.match_substring_regex(text, f'["\r\n\t;{separator}]')
        return pc.if_else(needs_quotes, _joined('"', pc.replace_substring(text, '"', '""'), '"'), text)

    return _rendered(column, quoted).fill_null("")


def _json_values(column: pa.Array) -> pa.Array:
    def quoted(text: pa.Array) -> pa.Array:
        is_special = pc.match_substring_regex(text, r'["\\\x00-\x1f]').fill_null(False)
        special = [json.dumps(value, ensure_ascii=False) for value in text.filter(is_special).to_pylist()]
        return pc.replace_with_mask(_joined('"', text, '"'), is_special, pa.array(special, pa.large_string()))

    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
    return _rendered(column, quoted).fill_null("null")


def _rendered(column: pa.Array, quoted: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return numbers with all their digits, and anything else as `quoted` writes its text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    text = column.cast(pa.large_string())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.bool_():
        return text
    if pa.types.is_timestamp(column.type):
        text = pc.replace_substring(text, ".000000", "")
    encoded = pc.dictionary_encode(text)  # Ids and titles repeat, so each is examined once.
    return quoted(encoded.dictionary).take(encoded.indices)


def _joined(*pieces: pa.Array | str) -> pa.Array:
    parts = [pa.scalar(piece, pa.large_string()) if isinstance(piece, str) else piece for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*parts)
