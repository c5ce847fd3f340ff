"""Work out how delimited text is laid out: its separator, its header and the rows above it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from chebycf.data.options import FileOptions, option
from chebycf.errors import DataError

HeaderTest = Callable[[Sequence[str]], int]
Rows = list[list[str]]

# In order of preference: a comma is also a decimal mark, and a space is in most titles and times.
_SEPARATORS = ("\t", "::", ";", "|", ",")
_MOST_COLUMNS = 5000
_HEAD_ROWS = 230
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """How to parse one file. Without a header, the columns are named by their positions."""

    separator: str
    n_skipped: int
    names: tuple[str, ...]
    has_header: bool
    rows: Rows = field(compare=False)  # The first ones below the header.


def find_layout(head: str, options: FileOptions, names_roles: HeaderTest, name: str, *, is_list: bool) -> Layout:
    """Lay out a file from its first lines.

    `names_roles` counts the wanted columns that a row names. A file that `is_list` may have one column, so
    a space in its words is no separator, and only a known name is a header.
    """
    given = options.get("separator")
    separators = [{"\\t": "\t", "tab": "\t"}.get(given, given)] if given else [*_SEPARATORS, " "]
    lines = "\n".join(head.split("\n", _HEAD_ROWS)[:_HEAD_ROWS])
    parsed = {separator: _split(lines, separator) for separator in separators}
    if options.get("header") is not False:
        for separator, rows in parsed.items():
            for number, row in enumerate(rows[:_TITLE_ROWS]):
                # A title such as "Customer and product report" splits into names too, but not into a table.
                is_table = separator != " " or _usual_width(rows[number:])[0] == len(row)
                if is_table and names_roles(row) >= 2 and (given or separator != " " or _is_spaced(parsed)):
                    return _layout(name, separator, rows, number + 1, row)
    is_spaced = _is_spaced(parsed) and not (is_list and re.search(r"[^\d\s]", head))
    separator = " " if is_spaced else max(separators[:5], key=lambda s: _usual_width(parsed[s])[1])
    rows = parsed[separator]
    width = _usual_width(rows)[0]
    if width == 1 and not given:
        separator = next((s for s in _SEPARATORS if is_list and max(map(len, parsed[s]), default=0) > 1), ",")
        rows = parsed[separator]
    filled = [number for number, row in enumerate(rows) if sum(map(bool, row)) >= (1 if is_list else min(width, 2))]
    first = next((n for n in filled if not rows[n][0].startswith("#") or names_roles(rows[n])), 0)
    has_header = options.get("header")
    if has_header is None:
        has_header = bool(filled) and (names_roles(rows[first]) > 0 or (not is_list and _stands_out(rows[first:])))
    if has_header and filled:
        return _layout(name, separator, rows, first + 1, rows[first])
    first = next((n for n in range(first) if len(rows[n]) == width and rows[n][0][:1] != "#"), first)
    # A list's line may hold one id where others hold a remark too.
    return _layout(name, separator, rows, first, None, max([1, *map(len, rows[first:])]) if is_list else width)


def _layout(name: str, separator: str, rows: Rows, n_skipped: int, header: list[str] | None, width: int = 0) -> Layout:
    if len(names := header or list(map(str, range(width)))) > _MOST_COLUMNS and (header or not separator.isspace()):
        raise DataError(f"{name} has {len(names):,} columns, and the limit is {_MOST_COLUMNS:,}.")
    return Layout(separator, n_skipped, tuple(names), header is not None, [row for row in rows[n_skipped:] if any(row)])


def squeezed(text: str) -> str:
    """Return lines with one space between their words and none around them."""
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", text))


def is_adjacency(name: str, head: str, layout: Layout) -> bool:
    """Tell lines of a user followed by all of that user's items from a table with no header."""
    lines = [words for line in head.splitlines() if (words := line.split())]
    if layout.has_header or not lines or not (layout.separator.isspace() or len(layout.names) == 1):
        return False
    users, widths = [words[0] for words in lines], {len(words) for words in lines}
    is_each_user_once = len(set(users)) == len(users)
    if re.search(r"[^\d\s]", head) is None:
        if "\t" in head:
            return is_each_user_once and len(widths) > 1 and not re.search(r"(?m)^\t|\t\t|\t$", head)
        return len(widths) > 1 or (is_each_user_once and widths != {1} and not _ends_in_times(lines))
    if layout.separator == " " and is_each_user_once and max(widths) > 2:
        raise DataError(
            f"{name} has no header and could be a table or an adjacency list (a user and then items on "
            f"each line). Pass {option('format', 'csv')} or {option('format', 'adjacency')}."
        )
    return False


def _ends_in_times(lines: Rows) -> bool:
    return len(lines[0]) in (3, 4) and all(len(words[-1]) >= 9 > len(words[1]) for words in lines)


def _split(head: str, separator: str) -> Rows:
    lines = (squeezed(head) if separator == " " else head).split("\n")
    if len(separator) > 1:
        return [[cell.strip() for cell in line.split(separator)] for line in lines]
    try:
        escape = "\\" if re.search(rf'\\"[^\n{re.escape(separator)}]', head) else None
        rows = csv.reader(lines, delimiter=separator, escapechar=escape, skipinitialspace=separator != " ")
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error, ValueError:  # A cell beyond the module's limit, or a separator that it refuses.
        return [line.split(separator) for line in lines]


def _usual_width(rows: Rows) -> tuple[int, float]:
    """Return the commonest number of cells above one and the share of rows that have it, if most split."""
    widths = [len(row) for row in rows if any(row)]
    several = Counter(width for width in widths if width > 1)
    if several.total() * 2 < max(len(widths), 1):
        return 1, 0.0
    width, count = several.most_common(1)[0]
    return width, count / len(widths)


def _is_spaced(parsed: dict[str, Rows]) -> bool:
    """Tell whether spaces, and nothing else, split the rows."""
    return [separator for separator, rows in parsed.items() if _usual_width(rows)[0] > 1] == [" "]


def _stands_out(rows: Rows) -> bool:
    """Tell a header of unknown names: words alone, above a column in which every value has a digit."""
    first, *others = [row for row in rows if any(row)]
    if len(first) > 2 and first == ["", *map(str, range(len(first) - 1))]:  # pandas, with no column names.
        return True
    if any(re.fullmatch(r"[-+\d.,:/ ]*\d", cell) for cell in first):
        return False
    for position, name in enumerate(first):
        values = [row[position] for row in others if len(row) > position and row[position]]
        if values and name and not re.search(r"\d", name) and all(re.search(r"\d", value) for value in values):
            return True
    return False
