"""Delimited text, JSON Lines and Parquet as tables. The columns of a table's files may stand in different orders."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from chebycf.data.database import Workspace, literal
from chebycf.data.events import MARKS_KEY
from chebycf.data.reading.columns import key_of, listed_names, usual_columns
from chebycf.data.reading.files import LONGEST_LINE, File
from chebycf.data.reading.layout import Layout
from chebycf.data.reading.table import HEAD_COLUMNS, HEAD_ROWS, Columns, SpreadsheetText, Table
from chebycf.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

COMPRESSIONS = {None: "uncompressed", ".gz": "gzip", ".zst": "zstd"}

_JSON_HEAD_ROWS = 20_000
_CSV_BUFFER = 1 << 22  # An eighth of DuckDB's default, and still twice its longest line.


class Text(NamedTuple):
    """UTF-8 text that DuckDB can open. It `is_regular` if we have written it as standard CSV, without its header."""

    path: Path
    compression: str | None = None
    is_regular: bool = False


class TextTable(SpreadsheetText):
    def __init__(self, label: str, layouts: Mapping[File, Layout], texts: Sequence[Text], space: Workspace) -> None:
        (self._first_file, self._first), *others = layouts.items()
        super().__init__(label, self._first.names, space)
        self.has_header, self._parts = self._first.has_header, list(zip(layouts.items(), texts, strict=True))
        for file, layout in others:  # Without headers, a catalogue beside a log would pass for events.
            n_shared = len(set(map(key_of, self.names)) & set(map(key_of, layout.names)))
            if layout.names != self.names and (n_shared < 2 or not (self.has_header and layout.has_header)):
                first = f"{self._first_file.name} has {_columns(self._first)}"
                raise unlike_files(label, f"{first}, and {file.name} has {_columns(layout)}")

    def select(self, columns: Columns) -> DuckDBPyRelation:
        runs: list[tuple[tuple[Layout, str | None, bool], File, list[Path]]] = []
        for (file, layout), (path, compression, is_regular) in self._parts:
            if not runs or runs[-1][0] != (layout, compression, is_regular):
                runs.append(((layout, compression, is_regular), file, []))
            runs[-1][2].append(path)
        queries = []
        for (layout, compression, is_regular), file, paths in runs:
            chosen = ", ".join(f'c{self._place(file, layout, p)} AS "{name}"' for name, p in columns.items())
            queries.append(f"SELECT {chosen} FROM {_csv_scan(paths, layout, compression, is_regular)}")
        return self.space.database.sql(" UNION ALL ".join(queries))

    @cached_property
    def head(self) -> list[list[str]]:
        columns = zip_longest(self.names[:HEAD_COLUMNS], *self._first.rows[:HEAD_ROWS], fillvalue="")
        return [list(cells) for _, *cells in columns][: min(len(self.names), HEAD_COLUMNS)]

    def is_in_every_file(self, position: int) -> bool:
        key = key_of(self.names[position])
        return all(list(map(key_of, layout.names)).count(key) == 1 for (_, layout), _ in self._parts)

    def _place(self, file: File, layout: Layout, position: int) -> int:
        if layout.names == self.names:
            return position
        keys, name = [key_of(name) for name in layout.names], self.names[position]
        if keys.count(key_of(name)) != 1:
            raise unlike_files(self.label, f"{file.name} lacks the column {name!r} of {self._first_file.name}")
        return keys.index(key_of(name))


class JsonTable(Table):
    """Values are taken as they were typed, and not as DuckDB would guess them. Keys come from the first objects."""

    is_text = True

    def __init__(self, label: str, texts: Sequence[Text], space: Workspace) -> None:
        scans = [
            f"FROM read_json_objects({_list(paths)}, format = 'auto', {_packing(compression)})"
            for compression in COMPRESSIONS
            if (paths := [text.path for text in texts if text.compression == compression])
        ]
        self._scan = f"({' UNION ALL '.join(scans)})"
        objects = f"(FROM (FROM {self._scan} LIMIT {_JSON_HEAD_ROWS}) WHERE json_type(json) = 'OBJECT') AS objects"
        keys = f"SELECT key, bool_or(type IN ('ARRAY', 'OBJECT')) FROM {objects}, json_each(objects.json)"
        self._nesting = dict(space.database.sql(f"{keys} GROUP BY key ORDER BY key").fetchall())
        if not self._nesting:
            raise DataError(f'{label} holds no JSON objects. Write each event as one: {{"user": 1, "item": 2}}.')
        super().__init__(label, list(self._nesting), space)

    def select(self, columns: Columns) -> DuckDBPyRelation:
        pointers = [literal("/" + self.names[p].replace("~", "~0").replace("/", "~1")) for p in columns.values()]
        values = f"json_extract_string(json, [{', '.join(pointers)}])"
        chosen = ", ".join(f'v[{number}] AS "{name}"' for number, name in enumerate(columns, 1))
        return self.space.database.sql(f"SELECT {chosen} FROM (SELECT {values} AS v FROM {self._scan})")

    def is_nested(self, position: int) -> bool:
        return bool(self._nesting[self.names[position]])


class ParquetTable(Table):
    """A folder named ``key=value`` gives its files a column, unless they have that column themselves."""

    def __init__(self, label: str, paths: Sequence[Path], space: Workspace) -> None:
        import pyarrow.parquet as pq

        self._runs: list[tuple[pa.Schema, list[Path]]] = []
        for path in paths:
            schema = pq.read_schema(path)
            if not self._runs or not self._runs[-1][0].equals(schema):
                self._runs.append((schema, []))
            self._runs[-1][1].append(path)
        self._fields: dict[str, list[pa.Field]] = defaultdict(list)
        for field in (field for schema, _ in self._runs for field in schema):
            self._fields[field.name.casefold()].append(field)
        names = [fields[0].name for fields in self._fields.values()]
        folders = defaultdict(set)
        for key, value in {tuple(part.split("=", 1)) for path in paths for part in path.parent.parts if "=" in part}:
            folders[key].add(unquote(value))
        for key, values in sorted(folders.items()):
            is_rival = any(usual_columns([key], role) and usual_columns(names, role) for role in ("user", "item"))
            if key.casefold() not in self._fields and not (is_rival and len(values) == 1):
                names.append(key)
        super().__init__(label, names, space)
        self.marks = json.loads((self._runs[0][0].metadata or {}).get(MARKS_KEY, b"{}"))

    def field(self, position: int) -> pa.Field:
        if self.is_untyped(position):
            return super().field(position)
        field = self._typed(position)[0]
        return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field

    def is_untyped(self, position: int) -> bool:
        """A folder's name is text. So are the values of a column whose type differs between files."""
        kinds = {re.sub(r"^large_|_view$|\d+$|\[.*", "", str(field.type)) for field in self._typed(position)}
        return len(kinds) != 1

    def select(self, columns: Columns) -> DuckDBPyRelation:
        queries = []
        for schema, paths in self._runs:
            chosen = ", ".join(f'{self._value(schema, position)} AS "{name}"' for name, position in columns.items())
            queries.append(f"SELECT {chosen} FROM read_parquet({_list(paths)}, hive_partitioning = false)")
        return self.space.database.sql(" UNION ALL ".join(queries))

    def _typed(self, position: int) -> list[pa.Field]:
        return [field for field in self._fields.get(self.names[position].casefold(), []) if field.type != pa.null()]

    def _value(self, schema: pa.Schema, position: int) -> str:
        name, keys = self.names[position], [name.casefold() for name in schema.names]
        if name.casefold() not in self._fields:
            pattern = literal(rf".*[/\\]{re.escape(name)}=([^/\\]*)[/\\]")
            return f"nullif(url_decode(regexp_extract(filename, {pattern}, 1)), '__HIVE_DEFAULT_PARTITION__')"
        if name.casefold() not in keys:
            return "NULL"
        place = keys.index(name.casefold())
        value, kind = f"#{place + 1}", schema.field(place).type
        if not self.is_untyped(position):
            return value
        if not pa.types.is_floating(kind):
            return f"{value}::VARCHAR"
        return (
            f"CASE WHEN isnan({value}) THEN NULL WHEN abs({value}) >= 2 ^ {53 if kind.bit_width == 64 else 24} "
            f"THEN printf('%e', {value}) ELSE regexp_replace({value}::VARCHAR, '\\.0$', '') END"
        )


def unlike_files(label: str, difference: str) -> DataError:
    return DataError(
        f"The files of {label} are not parts of one table: {difference}. Name the file to read, or a pattern such "
        "as folder/orders-*.csv."
    )


def _csv_scan(paths: list[Path], layout: Layout, compression: str | None, is_regular: bool) -> str:
    separator, n_skipped = (",", 0) if is_regular else (layout.separator, layout.n_skipped)
    quote, cells = literal('"' if len(separator) == 1 else ""), [f"c{place}" for place in range(len(layout.names))]
    scan = (
        f"read_csv({_list(paths)}, auto_detect = false, header = false, columns = {dict.fromkeys(cells, 'VARCHAR')}, "
        f"skip = {n_skipped}, delim = {literal(separator)}, quote = {quote}, escape = {quote}, "
        f"{_packing(compression)}, buffer_size = {_CSV_BUFFER}, max_line_size = {LONGEST_LINE})"
    )
    if is_regular:
        return scan
    # Two stray quotes pass for a value of many lines. Only a look at the whole file tells, which the next try takes.
    doubts = (f"WHEN contains({cell}, chr(10)) THEN contains({cell}, {literal(separator)})" for cell in cells)
    return f"{scan} WHERE CASE WHEN (CASE {' '.join(doubts)} END) THEN error('rows in a value') ELSE true END"


def _columns(layout: Layout) -> str:
    return f"the columns {listed_names(layout.names)}" if layout.has_header else f"{len(layout.names)} unnamed columns"


def _list(paths: Sequence[Path]) -> str:
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def _packing(compression: str | None) -> str:
    return f"compression = '{COMPRESSIONS[compression]}', hive_partitioning = false"
