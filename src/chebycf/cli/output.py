"""Results on standard output or in a file, and remarks on standard error."""

import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from chebycf import progress
from chebycf.cli.options import refuse_to_overwrite
from chebycf.errors import SettingError
from chebycf.progress import printable

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write a .csv, .tsv, .parquet or .jsonl file.")]
Format = Annotated[
    str | None,
    typer.Option(help="For standard output: table, csv, tsv or jsonl. [default: table on a terminal, else csv]"),
]

_FORMATS = ("table", "csv", "tsv", "jsonl")
_MOST_ROWS_SHOWN = 1000


def say(text: str, *, quiet: bool) -> None:
    if not quiet:
        progress.say(text)


def say_written(output: Path, started: float, *, quiet: bool) -> None:
    say(f"Wrote {output} in {perf_counter() - started:.1f} s.", quiet=quiet)


def as_table(frame: pd.DataFrame) -> pa.Table:
    import pyarrow as pa

    return pa.Table.from_pandas(frame, preserve_index=False)


def check_destination(output: Path | None, format: str | None, *inputs: Path | None) -> None:
    """Refuse a destination before any work is done for it."""
    from chebycf.data.writing import check_output

    if format not in (None, *_FORMATS):
        raise SettingError(f"--format must be one of {', '.join(_FORMATS)}, not {format!r}.")
    if output is not None:
        if format not in (None, check_output(output)):
            raise SettingError(f"--format {format} does not match the name {output}, which decides the format.")
        refuse_to_overwrite(output, *inputs)


def deliver(batches: Iterable[pa.Table], output: Path | None, format: str | None, *, quiet: bool) -> None:
    from chebycf.data.writing import write_stream, write_tables

    if output is not None:
        say(f"Wrote {write_tables(batches, output):,} rows to {output}.", quiet=quiet)
    elif format == "table" or (format is None and sys.stdout.isatty()):
        _show_first_rows(batches)
    elif sys.stdout.isatty():
        _write_to_terminal(batches, format or "csv")
    else:
        write_stream(batches, sys.stdout.buffer, format or "csv")
        sys.stdout.flush()


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Cells are plain text: neither markup nor control characters take effect."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in chain([header] if header else [], rows)]
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else printable(value)


def _show_first_rows(batches: Iterable[pa.Table]) -> None:
    table = next(iter(batches))
    shown = table.slice(0, _MOST_ROWS_SHOWN)
    show(table.column_names, zip(*shown.to_pydict().values(), strict=True))
    if len(table) > len(shown):
        say(f"These are the first {len(shown):,} rows. Write all of them with -o FILE.", quiet=False)


def _write_to_terminal(batches: Iterable[pa.Table], format: str) -> None:
    from io import BytesIO

    from chebycf.data.writing import write_stream

    text = BytesIO()
    write_stream(batches, text, format)
    for line in text.getvalue().decode().split("\n")[:-1]:
        print("\t".join(map(printable, line.split("\t"))))
