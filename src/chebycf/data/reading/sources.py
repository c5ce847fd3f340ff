"""Opening any file or frame as a table."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from chebycf.data.database import Workspace, workspace
from chebycf.data.options import FileOptions, thread_count
from chebycf.data.reading.file_tables import COMPRESSIONS, JsonTable, ParquetTable, Text, TextTable, unlike_files
from chebycf.data.reading.files import LONGEST_LINE, File, PathLike, find_files
from chebycf.data.reading.frames import FrameTable
from chebycf.data.reading.layout import HeaderTest, Layout, find_layout, is_adjacency, squeezed
from chebycf.data.reading.repairs import regular_copy, saved
from chebycf.data.reading.table import Table
from chebycf.errors import DataError, EmptySourceError

_FILES_NAMED = 3
_HEAD_CHARACTERS = 1 << 16


def as_paths(source: object) -> list[PathLike] | None:
    """Return the paths that `source` is, or None if it is something else."""
    paths: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    return paths if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def read_table[T](
    source: object,
    options: FileOptions,
    names_roles: HeaderTest,
    read: Callable[[Table], T],
    read_adjacency: Callable[[list[File], tuple[str, ...]], T] | None = None,
    *,
    is_list: bool = False,
) -> T:
    """Open files or a frame and return what `read` makes of the table.

    `read` is called again if the text has to be repaired first. Adjacency lists are no table: they go to
    `read_adjacency`.
    """
    try:
        with workspace(thread_count(options)) as space:
            if (paths := as_paths(source)) is None:
                return _first_that_reads((FrameTable(frame, space) for frame in [source]), read, "the table")
            label = Path(paths[0]).name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
            format, heads = _heads(find_files(paths, space), options, label)
            layouts = {}
            for file, head in heads.items() if format == "csv" else ():
                own: FileOptions = {**options, "separator": ","} if file.is_sheet else options
                layouts[file] = find_layout(head, own, names_roles, file.name, is_list=is_list)
            # A workbook may hold notes and totals beside the log.
            named = {file: own for file, own in layouts.items() if own.has_header and names_roles(own.names) > 1}
            layouts = {file: own for file, own in layouts.items() if file in named or not (file.is_sheet and named)}
            files = list(layouts or heads)
            notes = () if [file.name for file in files] == [label] else (_files_read(files),)
            may_be_lists = all(options.get(name) is None for name in ("format", "separator", "header"))
            may_be_lists &= not any(layout.has_header for layout in layouts.values())
            if read_adjacency is not None and (
                format == "adjacency"
                or (may_be_lists and any(is_adjacency(file.name, heads[file], own) for file, own in layouts.items()))
            ):
                return read_adjacency(files, notes)

            def read_noted(table: Table) -> T:
                table.notes = notes
                return read(table)

            tables = _tables(label, format, files, layouts, options.get("encoding"), space)
            return _first_that_reads(tables, read_noted, label)
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or source}: {error.strerror or error}.") from error


def _heads(files: list[File], options: FileOptions, label: str) -> tuple[str, dict[File, str]]:
    """Return the files' format, and the start of each that is not empty."""
    heads, formats = {}, {}
    for file in files:
        format, head = options.get("format") or file.format or "csv", ""
        if format != "parquet":
            head = next(file.blocks(options.get("encoding"), _HEAD_CHARACTERS, None), "")
            if head.strip() in ("", "[]") and len(head) < _HEAD_CHARACTERS:
                continue
            format = "jsonl" if not options.get("format") and re.match(r'\s*(\[\s*)?\{\s*"', head) else format
        if format == "csv":
            head = next(file.blocks(options.get("encoding"), _HEAD_CHARACTERS))
        heads[file], formats[format] = head, file.name
    if not formats:
        raise EmptySourceError(f"{label} is empty.")
    if len(formats) > 1:
        raise unlike_files(label, ", and ".join(f"{name} is {format}" for format, name in formats.items()))
    return next(iter(formats)), heads


def _tables(
    label: str, format: str, files: list[File], layouts: dict[File, Layout], encoding: str | None, space: Workspace
) -> Iterator[Table]:
    """Yield the files as they are, and then as copies that are ever more repaired."""
    if format == "parquet":
        yield ParquetTable(label, [file.unpacked(space) for file in files], space)
        return
    if format == "adjacency":
        raise DataError(f"{label} must be a table, and not adjacency lists.")

    def table(texts: list[Text]) -> Table:
        return TextTable(label, layouts, texts, space) if layouts else JsonTable(label, texts, space)

    is_spaced = any(layout.separator == " " for layout in layouts.values())
    longest = LONGEST_LINE if layouts else None
    if not (encoding or is_spaced or any(file.member or file.compression not in COMPRESSIONS for file in files)):
        for file in files:
            file.check_end(longest)
        with suppress(*_failures()):
            yield table([Text(file.path, file.compression) for file in files])
    blocks = (file.blocks(encoding, longest=longest) for file in files)
    copies = [saved(map(squeezed, own) if is_spaced else own, space) for own in blocks]
    yield table(list(map(Text, copies)))
    if layouts:
        parts = zip(copies, layouts.items(), strict=True)
        yield table([Text(regular_copy(path, own, file.name, space), is_regular=True) for path, (file, own) in parts])


def _first_that_reads[T](tables: Iterable[Table], read: Callable[[Table], T], label: str) -> T:
    try:
        for table in tables:
            try:
                return read(table)
            except _failures() as error:
                failure: Exception = error
    except _failures() as error:
        failure = error
    raise DataError(f"Cannot read {label}: {_explain(str(failure))}") from failure


def _failures() -> tuple[type[Exception], ...]:
    import duckdb

    return duckdb.Error, pa.ArrowException, OSError, UnicodeError


def _explain(message: str) -> str:
    """Turn DuckDB's many lines, which advise its own options, into one."""
    if record := re.search(r"Malformed JSON.* (?:record/value|line) (\d+)", message):
        return f"it is not valid JSON near record {record[1]}. Each line must hold one object."
    if re.search(r"(?i)maximum.(line|object).size", message):
        return f"a row is too long. The limit is {LONGEST_LINE:,} bytes, or 16 MB for a JSON object."
    first = message.strip().partition("\n")[0]
    return re.sub(r'^[\w ]*Error: | in file "[^"]*"| Try .*', "", first).rstrip(". ") + "."


def _files_read(files: list[File]) -> str:
    more = f" and {len(files) - _FILES_NAMED:,} more" if len(files) > _FILES_NAMED else ""
    return f"read {', '.join(file.name for file in files[:_FILES_NAMED])}{more}"
