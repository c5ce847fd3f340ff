"""An item table as arrays and a description, and back, with every index that the kernels trust checked."""

from typing import Any

import numpy as np

from chebycf.checks import number, whole_number
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.kernels.arrays import ItemRows
from chebycf.spectral.storage import Arrays, checked
from chebycf.tables.table import ItemTable

_ENTRIES_AT_ONCE = 1 << 18


def table_to_arrays(name: str, table: ItemTable) -> tuple[dict[str, Any], Arrays]:
    description = {key: value for key, value in vars(table).items() if key != "rows"}
    return description | {"width": table.rows.width}, nest_arrays(name, table.rows._asdict())


def table_from_arrays(name: str, description: dict[str, Any], arrays: Arrays, n_items: int) -> ItemTable:
    arrays = nested_arrays(name, arrays)
    width = whole_number("its table's width", description["width"], 1, n_items)
    rows = ItemRows(
        checked(arrays, "lengths", np.int32, n_items),
        checked(arrays, "columns", ItemRows.column_type(n_items), n_items, width if width < n_items else 0),
        checked(arrays, "values", np.float32, n_items, width),
    )
    if not 0 <= rows.lengths.min() <= rows.lengths.max() <= width or not (rows.is_whole or _columns_hold(rows)):
        raise ValueError("an entry of its item table is out of range")
    asked = description["neighbours"]
    return ItemTable(
        rows,
        agreement=number("its table's agreement", description["agreement"], 0, 1),
        sampled_users=whole_number("its table's sample", description["sampled_users"], 0),
        neighbours=None if asked is None else whole_number("its table's neighbours", asked, 1),
    )


def _columns_hold(rows: ItemRows) -> bool:
    """Say whether every row's columns are items, and rise."""
    n_items, step = len(rows.lengths), max(_ENTRIES_AT_ONCE // rows.width, 1)
    places = np.arange(1, rows.width, dtype=np.int32)
    for first in range(0, n_items, step):
        columns, lengths = rows.columns[first : first + step], rows.lengths[first : first + step, None]
        falls = (columns[:, 1:] <= columns[:, :-1]) & (places < lengths)
        if not 0 <= columns.min() <= columns.max() < n_items or falls.any():
            return False
    return True
