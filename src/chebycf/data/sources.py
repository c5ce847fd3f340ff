"""Opening any file or frame as a table, and trying ever more forgiving ways to read it."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from chebycf.atomic import scratch_folder
from chebycf.data.file_tables import Files
from chebycf.data.files import PathLike, find_files
from chebycf.data.frames import frame_columns
from chebycf.data.layout import HeaderTest, find_layout
from chebycf.data.options import FileOptions, option, thread_count
from chebycf.data.plain import NotPlainError, Stream, frame_pieces
from chebycf.data.table import Attempt, Database, Table
from chebycf.errors import DataError, EmptySourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


_FILES_NAMED = 3


def as_paths(source: object) -> list[PathLike] | None:
    """Return the paths that `source` is, or None if it is something else."""
    paths: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    return paths if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def read_table[T](
    source: object,
    options: FileOptions,
    names_roles: HeaderTest,
    read: Callable[[Table], T],
    read_adjacency: Callable[[list[Path], tuple[str, ...]], T] | None = None,
    *,
    is_list: bool = False,
) -> T:
    """Open files or a frame and return what `read` makes of the table.

    `read` may be called again if the file turns out to need a slower, more forgiving parse. Adjacency
    lists are no table: they go to `read_adjacency`.
    """
    try:
        with scratch_folder() as scratch:
            if (paths := as_paths(source)) is None:
                return _query(_frame_attempts(source), read, options, scratch)
            label = Path(paths[0]).name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
            lay_out = partial(find_layout, options=options, names_roles=names_roles, is_list=is_list)
            files = Files(label, find_files(paths, scratch), options, lay_out, scratch)
            notes = () if [path.name for path in files.paths] == [label] else (_files_read(files.paths),)
            if read_adjacency is not None and files.are_adjacency_lists():
                return read_adjacency(files.paths, notes)
            files.refuse_unlike()
            return _query(files.attempts(), lambda table: read(replace(table, notes=notes)), options, scratch, label)
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or source}: {error.strerror or error}.") from error


def _files_read(paths: list[Path]) -> str:
    more = f" and {len(paths) - _FILES_NAMED:,} more" if len(paths) > _FILES_NAMED else ""
    return f"read {', '.join(path.name for path in paths[:_FILES_NAMED])}{more}"


def _query[T](
    attempts: Iterable[Attempt],
    read: Callable[[Table], T],
    options: FileOptions,
    scratch: Path,
    label: str = "the table",
) -> T:
    with ExitStack() as stack:
        database = cache(lambda: stack.enter_context(_connect(thread_count(options), scratch)))
        try:
            for attempt in attempts:
                try:
                    return read(attempt(database))
                except NotPlainError:
                    continue
                except _failures() as error:
                    failure: Exception = error
        except _failures() as error:
            failure = error
    raise DataError(f"Cannot read {label}: {_explain(str(failure))}") from failure


def _failures() -> tuple[type[Exception], ...]:
    import duckdb

    return duckdb.Error, pa.ArrowException, csv.Error, OSError, UnicodeError


def _connect(threads: int, scratch: Path) -> DuckDBPyConnection:
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "arrow_large_buffer_size": True,
        "python_enable_replacements": False,
        "temp_directory": str(scratch / "spill"),
        "threads": max(threads - 1, 1),  # The other is busy with the ids of the rows that DuckDB has parsed.
    }
    database = duckdb.connect(config=settings)
    for setting in ("enable_progress_bar = false", "TimeZone = 'UTC'"):
        database.execute(f"SET {setting}").fetchall()
    return database


def _explain(message: str) -> str:
    """Turn DuckDB's many lines, which advise its own options, into one."""
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if line and (widths := re.search(r"Columns: (\d+) Found: (\d+)", message)):
        return (
            f"line {line[1]} has more than the {widths[1]} fields of the other rows. Put quotes around "
            f"values that hold the separator, or name another separator with {option('separator')}."
        )
    if record := re.search(r"Malformed JSON.* (?:record/value|line) (\d+)", message):
        return f"it is not valid JSON near record {record[1]}. Each line must hold one object."
    first = message.strip().partition("\n")[0]
    return re.sub(r'^[\w ]*Error: | in file "[^"]*"| Try .*', "", first).rstrip(". ") + "."


def _frame_attempts(frame: object) -> list[Attempt]:
    names, has_header, column_at = frame_columns(frame)
    column_at = cache(column_at)
    if not names:
        raise EmptySourceError("The table is empty.")

    def chosen(columns: Mapping[str, int]) -> pa.Table:
        return pa.table({name: column_at(position) for name, position in columns.items()})

    def table(stream: Stream | None, database: Database) -> Table:
        return Table(
            "the table", names, has_header, False, lambda columns: database().from_arrow(chosen(columns)), stream
        )

    return [partial(table, lambda columns: frame_pieces(chosen(columns))), partial(table, None)]
