"""Files of one format as a table, by the quickest parser that can read them."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chebycf.data.columns import key_of, listed_names
from chebycf.data.files import format_of, plain_copy
from chebycf.data.layout import Layout, head_of, is_adjacency, regular_copy
from chebycf.data.options import FileOptions
from chebycf.data.plain import Piece, text_pieces
from chebycf.data.table import Attempt, Database, Table, literal, nested_ids
from chebycf.errors import DataError, EmptySourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_JSON_HEAD_ROWS = 20_000
_CSV_BUFFER = 1 << 22  # An eighth of DuckDB's default, and still twice its longest line.


class Files:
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
