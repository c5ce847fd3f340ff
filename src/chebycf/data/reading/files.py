"""Finding the files that a source names, and unpacking their text."""

import bz2
import csv
import glob
import gzip
import io
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from chebycf.atomic import TEMPORARY_FOLDER, writing_to
from chebycf.data.database import Workspace
from chebycf.data.options import option
from chebycf.errors import DataError

PathLike = str | os.PathLike[str]

LONGEST_LINE = 2_000_000

_LONGEST_OBJECT = 1 << 25  # DuckDB stops at half of this, but only after the whole file has been checked.
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".zst": zstd.open, ".bz2": bz2.open, ".xz": lzma.open}
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".inter"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_NOT_READ = ".7z", ".rar", ".tar", ".tgz", ".npz", ".feather", ".pkl", ".orc", ".avro"
_LAKES = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
_DAMAGE = OSError, EOFError, zlib.error, zstd.ZstdError, lzma.LZMAError, zipfile.BadZipFile, RuntimeError


@dataclass(frozen=True)
class File:
    """A file as its user knows it, by `name`, and the `path` of its bytes, or of the zip that has them as `member`."""

    name: str
    path: Path
    member: str | None = None
    is_sheet: bool = False

    @property
    def compression(self) -> str | None:
        suffix = PurePath(self.name).suffix.lower()
        return suffix if suffix in _OPENERS and not self.is_sheet else None

    @property
    def format(self) -> str | None:
        """The format that the name tells. Parts of a Parquet table often have no suffix, but they start alike."""
        if self.is_sheet or (suffix := _suffix(self.name)) in _FORMATS:
            return "csv" if self.is_sheet else _FORMATS[suffix]
        with self._open() as stream:
            return "parquet" if stream.read(4) == b"PAR1" else None

    def blocks(self, encoding: str | None, size: int = 1 << 17, longest: int | None = LONGEST_LINE) -> Iterator[str]:
        """Yield the text with line feeds and no byte-order mark: in whole lines, unless they have no `longest`.

        JSON has none, as one array may fill a single line.
        """
        in_object = 0
        try:
            with self._open() as stream:
                unpacked = _OPENERS[self.compression](stream) if self.compression else stream
                with io.TextIOWrapper(unpacked, "utf-8" if self.is_sheet else encoding or "utf-8") as text:
                    while block := text.read(size) + (rest := text.readline(longest or 0)):
                        if "\0" in block:
                            raise UnicodeError
                        if len(rest) == longest:
                            raise self._long_line(longest)
                        in_object = 0 if longest or "}" in block else in_object + len(block)
                        if in_object > _LONGEST_OBJECT:
                            raise DataError(f"{self.name} has a JSON object of more than 16 MB, which is the limit.")
                        yield block.replace("\ufeff", "")
        except UnicodeError as error:
            raise DataError(
                f"{self.name} is not {encoding or 'UTF-8'} text. Name its encoding, such as cp1252 or utf-16, "
                f"with {option('encoding')}."
            ) from error
        except _DAMAGE as error:
            raise DataError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    def check_end(self, longest: int | None) -> None:
        """DuckDB takes a zstd file that was cut short for a whole one, and passes over a last line that is too long."""
        if self.compression:
            deque(self.blocks(None, longest=longest), maxlen=0)
        elif longest and self.path.stat().st_size > longest:
            with self._open() as stream:
                stream.seek(-longest, os.SEEK_END)
                if not re.search(rb"[\r\n]", stream.read()[:-2]):
                    raise self._long_line(longest)

    def unpacked(self, space: Workspace) -> Path:
        """Return a path that holds this file alone."""
        if self.member is None:
            return self.path
        with self._open() as stream:
            return _copied(stream, space)

    def _long_line(self, longest: int) -> DataError:
        return DataError(
            f"{self.name} has a line of more than {longest:,} characters, which is the limit. Check that it is the "
            "right file, and that each row ends in a line break."
        )

    def _open(self) -> IO[bytes]:
        if self.member is None:
            return self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:
            return archive.open(self.member)


def is_named_as_text(path: Path) -> bool:
    return _FORMATS.get(_suffix(path.name)) in ("csv", "jsonl")


def find_files(paths: Sequence[PathLike], space: Workspace) -> list[File]:
    """Return the files meant, each once. A pipe is copied, because files are read twice."""
    files: list[File] = []
    for given in (os.fspath(own) for own in paths):
        if not given:
            raise DataError("The name of the file to read is empty.")
        path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 (Path.expanduser raises on "~notes.csv")
        if re.match(r"(?i)[a-z][a-z0-9+]+:/", given) and not path.exists():
            raise DataError(
                f"Cannot read a URL ({given.partition(':')[0]}://...). Copy the data to this machine and give its "
                "path, or read it with pandas or Polars and pass the frame."
            )
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise DataError(f"Cannot read {given}: there is no such file or folder.")
        found = [file for match in matches for file in _files_at(match, space)]
        if not path.is_file():
            _refuse_lakes(found)
        files += found
    return [part for file in dict.fromkeys(files) for part in _parts_of(file, space)]


def _files_at(path: Path, space: Workspace) -> list[File]:
    if path.is_dir():
        inside = {File(own.name, own): own.relative_to(path) for own in sorted(path.rglob("*")) if own.is_file()}
        return _tables_among(inside, f"The folder {path}")
    if path.is_file():
        return [File(path.name, path)]
    with path.open("rb") as pipe:
        return [File(path.name, _copied(pipe, space))]


def _tables_among(places: dict[File, Any], where: str) -> list[File]:
    hidden = ".", "_", "readme"
    shown = [file for file, place in places.items() if not any(p.lower().startswith(hidden) for p in place.parts)]
    # A zip or a workbook beside plain files is most likely a copy of them.
    files = [file for file in shown if file.format] or [f for f in shown if _suffix(f.name) in (".zip", *_WORKBOOKS)]
    if not files:
        raise DataError(f"{where} holds no CSV, TSV, JSON Lines, Parquet or Excel file.")
    return files


def _refuse_lakes(files: list[File]) -> None:
    for folder in {folder for file in files if file.format == "parquet" for folder in file.path.parents}:
        for lake, sign in _LAKES.items():
            if any(folder.glob(sign)):
                raise DataError(
                    f"{folder} is a {lake} table, whose folder also holds deleted rows. Read it with a library for "
                    f"{lake}, such as Polars or Spark, and pass the frame or export it as Parquet."
                )


def _parts_of(file: File, space: Workspace) -> list[File]:
    suffix = _suffix(file.name)
    if suffix in _NOT_READ or (suffix == ".zip" and file.member):
        raise DataError(f"Cannot read {file.name}: this {suffix} file is not read. Save or unpack it as CSV.")
    try:
        if suffix != ".zip":
            return _sheets(file, space) if suffix in _WORKBOOKS else [file]
        with zipfile.ZipFile(file.path) as archive:
            members = sorted(info.filename for info in archive.infolist() if not info.is_dir())
        inside = {File(PurePath(member).name, file.path, member): PurePath(member) for member in members}
        return [part for own in _tables_among(inside, file.name) for part in _parts_of(own, space)]
    except _DAMAGE as error:
        raise DataError(f"Cannot read {file.name}: {error}.") from error


def _sheets(file: File, space: Workspace) -> list[File]:
    """Save each visible sheet as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = []
    try:
        with (
            file.unpacked(space).open("rb") as stream,
            CalamineWorkbook.from_filelike(stream) as book,
        ):
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            for name in names:
                path, sheet = space.scratch_file(), book.get_sheet_by_name(name, load_merged_cells=False)
                with writing_to(TEMPORARY_FOLDER), path.open("w", encoding="utf-8", newline="") as copy:
                    rows = sheet.iter_rows() if sheet.height else ()
                    csv.writer(copy, lineterminator="\n").writerows(map(_cell, row) for row in rows)
                sheets.append(File(file.name + f" (sheet {name})" * (len(names) > 1), path, is_sheet=True))
    except CalamineError as error:
        raise DataError(f"Cannot read {file.name} as a workbook: {error}. If it is text, name it .csv.") from error
    return sheets


def _cell(value: object) -> object:
    if isinstance(value, float | int) and value % 1 == 0:
        return int(value) if abs(value) < 1e15 else f"{value:.14E}"  # A spreadsheet keeps 15 digits.
    return value


def _copied(stream: IO[bytes], space: Workspace) -> Path:
    with writing_to(TEMPORARY_FOLDER), (path := space.scratch_file()).open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _suffix(name: str) -> str:
    path = PurePath(name.lower())
    return (PurePath(path.stem) if path.suffix in _OPENERS else path).suffix
