"""SciPy sparse matrices of users x items."""

from typing import Any

import numpy as np

from chebycf.data.events import Events, ReadReport, counted
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Rules
from chebycf.data.pairs import Pairs, to_amounts
from chebycf.errors import DataError
from chebycf.kernels.memory import require_memory

_BYTES_PER_ENTRY = 48
_BYTES_PER_ID = 16


def read_matrix(matrix: Any) -> Events:
    """Read a matrix whose ids are its row and column numbers and whose values are weights."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or max(matrix.shape) >= 2**31:
        raise DataError(
            "A matrix of users x items must have two dimensions, each below 2**31, and real values. This one "
            f"has shape {matrix.shape} and type {matrix.dtype}."
        )
    n_bytes = _BYTES_PER_ENTRY * matrix.nnz + _BYTES_PER_ID * sum(matrix.shape)
    require_memory(
        n_bytes, f"Reading a matrix of shape {matrix.shape}", "Drop its empty rows and columns, or sample it."
    )
    entries = matrix.tocoo()
    is_bad = ~np.isfinite(entries.data)
    if is_bad.any():
        first = is_bad.argmax()
        raise DataError(
            f"The matrix holds {counted(int(is_bad.sum()), 'weight')} of NaN or infinity, the first in row "
            f"{entries.row[first]}, column {entries.col[first]}."
        )
    rows = Pairs(entries.row.astype(np.int32), entries.col.astype(np.int32), to_amounts(entries.data))
    rows = rows[entries.data != 0].distinct()
    if np.all(rows.amounts == to_amounts(np.ones(1))):
        rows = Pairs(rows.users, rows.items)
    n_zeros = int(np.sum(entries.data == 0))
    report = ReadReport(len(entries.data), dropped={"with a stored zero": n_zeros} if n_zeros else {})
    users, items = (Vocabulary(np.arange(size)) for size in matrix.shape)
    return Events.from_pairs(users, items, rows, report, Rules())
