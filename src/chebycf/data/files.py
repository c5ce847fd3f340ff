"""Find the files that a path, folder or pattern means, and open them as text."""

import glob
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from chebycf.atomic import TEMPORARY_FOLDER, writing_to
from chebycf.data.options import option
from chebycf.errors import DataError

PathLike = str | os.PathLike[str]

_COMPRESSED = (".gz", ".zst", ".bz2")
_TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".inter")
_JSON = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".pq")


def find_files(paths: Sequence[PathLike], scratch: Path) -> list[Path]:
    """Return the files meant, each once. A pipe is copied into `scratch`, because files are read twice."""
    files: list[Path] = []
    for given in paths:
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises on "~notes.csv")
        if not os.fspath(given):
            raise DataError("The name of the file to read is empty.")
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise DataError(f"Cannot read {given}: there is no such file or folder.")
        for match in matches:
            if match.is_dir():
                files += _files_in(match)
            elif match.is_file():
                files.append(match)
            else:
                files.append(scratch_file(scratch, match.name))
                with match.open("rb") as pipe, writing_to(TEMPORARY_FOLDER), files[-1].open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
    return list(dict.fromkeys(file.absolute() for file in files))


def scratch_file(scratch: Path, name: str) -> Path:
    """Return an unused path inside `scratch` that ends in `name`."""
    with writing_to(TEMPORARY_FOLDER):
        return Path(tempfile.mkdtemp(dir=scratch)) / name


def is_named_as_text(file: Path) -> bool:
    return _suffix(file) in _TEXT + _JSON


def format_of(file: Path) -> str:
    """Tell Parquet, JSON Lines and other text apart by the file's name."""
    suffix = _suffix(file)
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".xz", ".7z", ".tar", ".npz", ".feather", ".pkl"):
        raise DataError(f"Cannot read {file.name}: {suffix} files are not read. Save or unpack it as CSV.")
    return "parquet" if suffix in _PARQUET else "jsonl" if suffix in _JSON else "csv"


@contextmanager
def open_text(file: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Open a file, compressed or not, as text whose lines end in a line feed."""
    try:
        with io.TextIOWrapper(pa.input_stream(file), encoding or "utf-8") as text:
            yield text
    except UnicodeError as error:
        raise not_text(file, encoding) from error
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror or error}.") from error


def text_blocks(file: Path, encoding: str | None, size: int = 1 << 22) -> Iterator[str]:
    """Yield a text file as blocks of whole lines, without its byte-order mark."""
    with open_text(file, encoding) as text:
        while block := text.read(size) + text.readline():
            if "\0" in block:
                raise not_text(file, encoding)
            yield block.replace("\ufeff", "")


def plain_copy(file: Path, encoding: str | None, scratch: Path, *, squeeze: bool = False) -> Path:
    """Copy text as uncompressed UTF-8 with one kind of line end and, to `squeeze` it, single spaces."""
    copy = scratch_file(scratch, "copy")
    with writing_to(TEMPORARY_FOLDER), copy.open("w", encoding="utf-8", newline="\n") as written:
        for block in text_blocks(file, encoding):
            written.write(squeezed(block) if squeeze else block)
    return copy


def squeezed(text: str) -> str:
    """Return lines with one space between their words and none around them."""
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", text))


def not_text(file: Path, encoding: str | None) -> DataError:
    """Return the error for bytes that are not text in the encoding given."""
    return DataError(
        f"{file.name} is not {encoding or 'UTF-8'} text. Name its encoding, such as cp1252 or utf-16, "
        f"with {option('encoding')}."
    )


def _suffix(file: Path) -> str:
    return (Path(file.stem) if file.suffix.lower() in _COMPRESSED else file).suffix.lower()


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if _suffix(file) in _TEXT + _JSON + _PARQUET
        and file.is_file()
        and not any(part.lower().startswith((".", "_", "readme")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise DataError(f"The folder {folder} holds no CSV, TSV, JSON Lines or Parquet file.")
    return files
