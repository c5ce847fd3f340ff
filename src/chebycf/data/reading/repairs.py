"""Copies of text that DuckDB cannot take as it is."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any

from chebycf.atomic import TEMPORARY_FOLDER, writing_to
from chebycf.data.database import Workspace
from chebycf.data.options import option
from chebycf.data.reading.files import LONGEST_LINE
from chebycf.data.reading.layout import Layout
from chebycf.errors import DataError

_QUOTED = re.compile(r'\s*"((?:[^"]|""|\\")*)"\s*')


class _StrayQuoteError(csv.Error):
    """No other style of quoting should be tried, as it could only swallow rows."""


def saved(blocks: Iterable[str], space: Workspace) -> Path:
    """Return a scratch file of this text."""
    with writing_to(TEMPORARY_FOLDER), (path := space.scratch_file()).open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(blocks)
    return path


def regular_copy(path: Path, layout: Layout, name: str, space: Workspace) -> Path:
    """Copy the rows below the header as standard CSV, from the first style of quoting that fits all of them.

    DuckDB can pad short rows itself, but it then drops every row after an unclosed quote without a word.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    styles: list[Any] = [partial(_one_row_a_line, pads=len(layout.separator) > 1)]
    if len(layout.separator) == 1:
        styles += [_quoted_rows, partial(_quoted_rows, escapechar="\\")]
    if layout.separator in "\t|":  # With these, writers often quote nothing and a quote is just text.
        styles.append(partial(_one_row_a_line, pads=True))
    copy, faults = space.scratch_file(), []
    for style in styles:
        with (
            writing_to(TEMPORARY_FOLDER),
            path.open(encoding="utf-8") as lines,
            copy.open("w", encoding="utf-8", newline="") as written,
        ):
            try:
                csv.writer(written, lineterminator="\n").writerows(style(lines, layout))
                return copy
            except csv.Error as error:
                faults.append(error)
                if isinstance(error, _StrayQuoteError):
                    break
    raise DataError(f"Cannot read {name}: {faults[:2][-1]}.")


def _one_row_a_line(lines: IO[str], layout: Layout, *, pads: bool) -> Iterator[list[str]]:
    """Where each line is a whole row by itself, a quote that is left open is only text."""
    open_in_word = None
    for number, line in enumerate(lines, 1):
        if number > layout.n_skipped and line.strip():
            cells = line.removesuffix("\n").split(layout.separator)
            if len(cells) != len(layout.names) and not pads:
                raise csv.Error
            if '"' in line and len(layout.separator) == 1:
                cells = [re.sub(r'["\\]"', '"', m[1]) if (m := _QUOTED.fullmatch(cell)) else cell for cell in cells]
                if layout.separator in ",;" and any(re.fullmatch(r'"[^"\s]*', cell) for cell in cells):
                    open_in_word = open_in_word or number
            yield _filled(cells, layout, number)
    if open_in_word:  # In a title it does no harm, but this may be an id.
        raise _StrayQuoteError(_unclosed(open_in_word))


def _quoted_rows(lines: IO[str], layout: Layout, escapechar: str | None = None) -> Iterator[list[str]]:
    separator, start = layout.separator, 1
    rows = csv.reader(lines, delimiter=separator, escapechar=escapechar, strict=True, skipinitialspace=True)
    for number in count():
        try:
            if (cells := next(rows, None)) is None:
                return
        except csv.Error as error:
            raise csv.Error(_unclosed(start)) from error
        has_swallowed = rows.line_num > start and any(c.count(separator) >= len(layout.names) - 1 > 0 for c in cells)
        if has_swallowed and separator == "\t":
            raise csv.Error(_unclosed(start))
        if number >= layout.n_skipped and any(cells):
            yield _filled(cells, layout, start)
        start = rows.line_num + 1


def _unclosed(line: int) -> str:
    return f"a quote on line {line} is not closed where its field ends"


def _filled(cells: list[str], layout: Layout, line: int) -> list[str]:
    width = len(layout.names)
    if any(map(str.strip, cells[width:])):
        raise csv.Error(
            f"line {line} has more than the {width} fields of the other rows. Put quotes around values that hold "
            f"the separator, or name another separator with {option('separator')}"
        )
    return cells[:width] + [""] * (width - len(cells))
