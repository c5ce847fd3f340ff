"""Any file or frame as a table that DuckDB can query."""

from __future__ import annotations

import csv
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from chebycf.atomic import scratch_folder
from chebycf.data.columns import key_of, listed_names
from chebycf.data.files import PathLike, find_files, format_of, plain_copy
from chebycf.data.frames import frame_columns
from chebycf.data.layout import HeaderTest, Layout, find_layout, head_of, is_adjacency, regular_copy
from chebycf.data.options import FileOptions, option, thread_count
from chebycf.data.plain import BATCH_ROWS, NotPlainError, Piece, Stream, frame_pieces, text_pieces
from chebycf.data.threads import ahead
from chebycf.errors import DataError, EmptySourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

T = TypeVar("T")

_FILES_NAMED = 3
_JSON_HEAD_ROWS = 20_000
_CSV_BUFFER = 1 << 22  # An eighth of DuckDB's default, and still twice its longest line.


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


def as_paths(source: object) -> list[PathLike] | None:
    """Return the paths that `source` is, or None if it is something else."""
    paths: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    return paths if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def literal(text: object) -> str:
    """Quote text for SQL, so that it stays a value whatever it holds."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def batches(relation: DuckDBPyRelation, threads: int) -> Iterator[pa.RecordBatch]:
    """Yield the rows of a relation in order. With a second thread, it parses a few batches ahead."""
    reader: Iterator[pa.RecordBatch] = iter(relation.to_arrow_reader(BATCH_ROWS))
    if threads == 1:
        return reader
    return takewhile(lambda batch: batch is not None, ahead(lambda _: next(reader, None), count(), 1))


def read_table(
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
            files = _Files(label, find_files(paths, scratch), options, lay_out, scratch)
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


def _query(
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


class _Files:
    """Files of one format that are read as one table. Their columns may stand in different orders."""

    def __init__(
        self, label: str, paths: list[Path], options: FileOptions, lay_out: Callable[[str], Layout], scratch: Path
    ) -> None:
        self.label, self.options, self.scratch = label, options, scratch
        self.encoding = options.get("encoding")
        self.layouts: dict[Path, Layout] = {}
        formats: dict[Path, str] = {}
        for path in paths:
            format = options.get("format") or format_of(path)
            head = "" if format == "parquet" else head_of(path, self.encoding)
            if format == "parquet" or head.strip() not in ("", "[]"):
                is_json = not options.get("format") and re.match(r'\s*(\[\s*)?\{\s*"', head)
                formats[path] = "jsonl" if is_json else format
            if formats.get(path) == "csv":
                self.layouts[path] = lay_out(head)
        if not formats:
            raise EmptySourceError(f"{label} is empty.")
        self.paths, self.format = list(formats), next(iter(formats.values()))
        for path, format in formats.items():
            if format != self.format:
                raise self._mixed(f"{self.paths[0].name} is {self.format}, and {path.name} is {format}")

    def refuse_unlike(self) -> None:
        """Refuse, say, a catalogue beside a log. Without headers, its rows would pass for events."""
        if not self.layouts:
            return
        (first_path, first), *others = self.layouts.items()
        for path, layout in others:
            n_shared = len(set(map(key_of, first.names)) & set(map(key_of, layout.names)))
            if layout.names != first.names and (n_shared < 2 or not (first.has_header and layout.has_header)):
                raise self._mixed(f"{first_path.name} has {_columns(first)}, and {path.name} has {_columns(layout)}")

    def _mixed(self, difference: str) -> DataError:
        return DataError(
            f"The files of {self.label} are not parts of one table: {difference}. Name the file to read, or a "
            "pattern such as folder/orders-*.csv."
        )

    def are_adjacency_lists(self) -> bool:
        hints = [self.options.get(name) for name in ("format", "separator", "header")]
        if any(hint is not None for hint in hints) or self.format != "csv":
            return self.format == "adjacency"
        layouts = self.layouts.items()
        return not any(layout.has_header for _, layout in layouts) and any(
            is_adjacency(path, head_of(path, self.encoding), layout) for path, layout in layouts
        )

    def attempts(self) -> Iterator[Attempt]:
        """Yield the fast way to parse the files, then ways that forgive more."""
        if self.format == "parquet":
            yield self._parquet_table
            return
        parse = self._json_table if self.format == "jsonl" else self._csv_table
        is_spaced = any(layout.separator == " " for layout in self.layouts.values())
        if self.format == "csv" and not (self.encoding or is_spaced):
            yield partial(self._csv_table, self.paths, is_plain=True)
        if not (self.encoding or is_spaced or any(path.suffix == ".bz2" for path in self.paths)):
            yield partial(parse, self.paths)
        copies = [plain_copy(path, self.encoding, self.scratch, squeeze=is_spaced) for path in self.paths]
        yield partial(parse, copies)
        if self.format != "jsonl":
            # DuckDB can pad short rows, but then it drops every row after an unclosed quote without a word.
            laid_out = zip(copies, self.layouts.values(), strict=True)
            yield partial(parse, [regular_copy(copy, layout, self.scratch) for copy, layout in laid_out])

    def _parquet_table(self, database: Database) -> Table:
        scan = f"read_parquet({_list(self.paths)}, union_by_name = true)"
        names = database().sql(f"FROM {scan}").columns
        return Table(self.label, names, True, False, lambda columns: database().sql(_select(scan, columns)))

    def _json_table(self, paths: list[Path], database: Database) -> Table:
        # Values are taken as typed, not as DuckDB would guess them. Keys come from the first objects.
        scan = f"read_json_objects({_list(paths)}, format = 'auto', hive_partitioning = false)"
        head = f"(FROM {scan} LIMIT {_JSON_HEAD_ROWS})"
        keys = database().sql(f"SELECT DISTINCT unnest(json_keys(json)) FROM {head} ORDER BY ALL")
        if not (names := [name for (name,) in keys.fetchall()]):
            raise DataError(f'{self.label} holds no JSON objects. Write each event as one: {{"user": 1, "item": 2}}.')

        def select(columns: Mapping[str, int]) -> DuckDBPyRelation:
            pointers = [literal("/" + names[p].replace("~", "~0").replace("/", "~1")) for p in columns.values()]
            for name, pointer in zip(columns, pointers, strict=True):
                nested = f"FROM {head} WHERE json_type(json, {pointer}) IN ('ARRAY', 'OBJECT') LIMIT 1"
                if name in ("user", "item") and database().sql(nested).fetchall():
                    raise nested_ids(f"The key {names[columns[name]]!r} of {self.label}")
            values = f"json_extract_string(json, [{', '.join(pointers)}])"
            chosen = ", ".join(f'v[{number}] AS "{name}"' for number, name in enumerate(columns, 1))
            return database().sql(f"SELECT {chosen} FROM (SELECT {values} AS v FROM {scan})")

        return Table(self.label, names, True, True, select)

    def _csv_table(self, paths: list[Path], database: Database, *, is_plain: bool = False) -> Table:
        groups: dict[Layout, list[Path]] = defaultdict(list)
        for path, layout in zip(paths, self.layouts.values(), strict=True):
            groups[layout].append(path)
        first_path, first = next(iter(self.layouts.items()))

        def position_in(layout: Layout, position: int) -> int:
            if layout.names == first.names:
                return position
            keys, name = [key_of(name) for name in layout.names], first.names[position]
            if keys.count(key_of(name)) != 1:
                other = next(path for path in self.layouts if self.layouts[path] == layout)
                raise self._mixed(f"{other.name} lacks the column {name!r} of {first_path.name}")
            return keys.index(key_of(name))

        def select(columns: Mapping[str, int]) -> DuckDBPyRelation:
            queries = []
            for layout, files in groups.items():
                quote = literal('"' if len(layout.separator) == 1 else "")
                types = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(layout.names)))
                scan = (
                    f"read_csv({_list(files)}, auto_detect = false, header = false, columns = {{{types}}}, "
                    f"skip = {layout.n_skipped}, delim = {literal(layout.separator)}, quote = {quote}, "
                    f"escape = {quote}, hive_partitioning = false, buffer_size = {_CSV_BUFFER})"
                )
                queries.append(_select(scan, {name: position_in(layout, p) for name, p in columns.items()}))
            return database().sql(" UNION ALL ".join(queries))

        def stream(columns: Mapping[str, int]) -> Iterator[Piece]:
            for layout, files in groups.items():
                positions = {name: position_in(layout, position) for name, position in columns.items()}
                for file in files:
                    yield from text_pieces(file, layout, positions)

        return Table(self.label, first.names, first.has_header, True, select, stream if is_plain else None)


def _columns(layout: Layout) -> str:
    return f"the columns {listed_names(layout.names)}" if layout.has_header else f"{len(layout.names)} unnamed columns"


def _list(paths: Sequence[Path]) -> str:
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def _select(scan: str, columns: Mapping[str, int]) -> str:
    return "SELECT " + ", ".join(f'#{p + 1} AS "{name}"' for name, p in columns.items()) + f" FROM {scan}"
