"""Write tables as CSV, TSV, Parquet or JSON Lines, one batch at a time."""

import os
import shutil
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from chebycf.atomic import TEMPORARY_FOLDER, check_writable, replacing_all, writing_to
from chebycf.data.database import Workspace, literal, workspace
from chebycf.data.formulas import escaped
from chebycf.errors import OutputError

FORMATS = ("csv", "tsv", "parquet", "jsonl")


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
    return write_files({Path(path): batches})


def write_files(files: Mapping[Path, Iterable[pa.Table]]) -> int:
    """Write several files as `write_tables` does. None appears until all are complete."""
    formats, n_rows = list(map(check_output, files)), 0
    with replacing_all(files) as scratches:
        for (path, batches), format, scratch in zip(files.items(), formats, scratches, strict=True):
            with writing_to(path), scratch.open("wb") as stream:
                n_rows += write_stream(batches, stream, format)
    return n_rows


def write_stream(batches: Iterable[pa.Table], stream: IO[bytes], format: str) -> int:
    """Write tables to an open binary stream in one of `FORMATS`, as `write_tables` does. It stays open."""
    if format not in FORMATS:
        raise OutputError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    later = iter(batches)
    first = next(later)
    tables, n_rows = chain([first], later), 0
    if format == "parquet":  # DuckDB cannot add a batch to a Parquet file.
        import pyarrow.parquet as pq

        with pq.ParquetWriter(stream, first.schema) as writer:
            for table in tables:
                writer.write_table(table.cast(first.schema))
                n_rows += len(table)
        return n_rows
    with workspace(threads=1) as space:
        path = space.scratch_file()
        for number, table in enumerate(chain([first.slice(0, 0)], tables)):  # The header stands alone.
            _write_text(space, table, path, format, header=number == 0)
            with path.open("rb") as text:
                shutil.copyfileobj(text, stream)
            n_rows += len(table)
    return n_rows


def _write_text(space: Workspace, table: pa.Table, path: Path, format: str, *, header: bool) -> None:
    import duckdb

    values, quoted = [], []
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        name = value = '"' + name.replace('"', '""') + '"'
        if format == "jsonl" and pa.types.is_floating(column.type):
            value = f"CASE WHEN isfinite({name}) THEN {name}::VARCHAR::DOUBLE END"
        elif format != "jsonl" and column.type in (pa.string(), pa.large_string()):
            text = column.combine_chunks().dictionary_encode()  # Ids and titles repeat, so each is examined once.
            table = table.set_column(place, table.field(place), escaped(text.dictionary).take(text.indices))
            # Spreadsheets also split on separators other than the file's own.
            quoted += [name] * bool(pc.match_substring_regex(text.dictionary, "[;\t]").true_count)
        values.append(f"{value} AS {name}")
    options = f"FORMAT csv, HEADER {header}, DELIMITER {literal('\t' if format == 'tsv' else ',')}"
    options = "FORMAT json" if format == "jsonl" else options + f", FORCE_QUOTE ({', '.join(quoted)})" * bool(quoted)
    try:
        rows = space.database.register("batch", table)
        rows.execute(f"COPY (SELECT {', '.join(values)} FROM batch) TO {literal(path)} ({options})")
    except duckdb.IOException as error:
        reason = str(error).rpartition(": ")[2].partition('"')[0]
        raise OutputError(f"Cannot write {TEMPORARY_FOLDER}: {reason}.") from error
