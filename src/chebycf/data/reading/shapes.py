"""Tables that are no logs, as they do not give each event a row: nested records, and tables of users x items."""

import re

from chebycf.data.options import option
from chebycf.data.reading.table import HEAD_COLUMNS, Table
from chebycf.errors import DataError

_WIDEST_USUAL_LOG = 4  # User, item, rating and time.
_SCORE = re.compile(r"(?i)|nan|true|false|10(\.0*)?|\d([.,]\d*(e[-+]\d+)?)?")
_WIDE = (
    "It looks like a table of users x items, and a log has one event a row. Melt it into a user and an item "
    "column, or pass it as a SciPy sparse matrix."
)


def advice_on_shape(table: Table) -> str | None:
    """Say what is wrong with the table's shape, if its first cells show it."""
    if _is_wide(table):
        return _WIDE
    for name, cells in zip(table.names, table.head, strict=False):
        if any(cells) and all(cell[0] + cell[-1] in ("[]", "{}") for cell in cells if cell):
            return f"{name!r} holds lists or records. If the events are inside it, flatten them to one a row."
    return None


def refuse_wide(table: Table) -> None:
    """Refuse a table with no header whose second column, which would pass for the items, is one of very many."""
    if len(table.names) > HEAD_COLUMNS or (len(table.names) > _WIDEST_USUAL_LOG and _is_wide(table)):
        raise DataError(
            f"Cannot read {table.label}, with {len(table.names):,} columns and no header, as a log. {_WIDE} If it is "
            f"a log after all, give {option('user_column')} and {option('item_column')}."
        )


def _is_wide(table: Table) -> bool:
    """The users may be in the first column or, as a frame's index, in the last."""
    are_scores = [2 * sum(bool(_SCORE.fullmatch(cell)) for cell in cells) > len(cells) for cells in table.head[:12]]
    return len(are_scores) > 3 and all(are_scores[1:-1]) and (are_scores[0] or are_scores[-1])
