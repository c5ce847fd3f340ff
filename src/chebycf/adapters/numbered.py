"""Checks on requests that name users and items by row and column number, as implicit's do."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chebycf.errors import DataError, SettingError, UnknownIdError
from chebycf.kernels.arrays import Indices, Longs, SparseRows

_MOST_NUMBERS = 2**31 - 1
_LARGEST_WEIGHT = 1e30


class OutOfRangeError(UnknownIdError, IndexError):
    """A row or column number is outside the matrix. implicit's users expect an `IndexError` for it."""


def numbers(name: str, given: ArrayLike, limit: int = _MOST_NUMBERS) -> Longs:
    """Return one number or a flat list of them as an array, each from 0 and below the limit."""
    if isinstance(given, int | np.integer) and not isinstance(given, bool) and 0 <= given < limit:
        return np.array([given], np.int64)
    array = np.asarray(list(given) if isinstance(given, set | frozenset) else given)
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        raise SettingError(f"{name} takes whole numbers, one or a flat list, not {array.dtype} of shape {array.shape}.")
    if len(outside := array[(array < 0) | (array >= limit)]):
        raise OutOfRangeError(f"{name} holds {outside[0]}, and the numbers run from 0 to {limit - 1:,}.")
    return array.astype(np.int64).reshape(-1)


def candidates(kind: str, limit: int, allowed: ArrayLike | None, denied: ArrayLike | None) -> Indices | None:
    """Return the users or items that may be listed, or None for all. A denied one need not be in the matrix."""
    if allowed is None and denied is None:
        return None
    wanted = np.full(limit, allowed is None)
    if allowed is not None:
        wanted[numbers(kind, allowed, limit)] = True
    if denied is not None:
        barred = numbers(f"filter_{kind}", denied)
        wanted[barred[barred < limit]] = False
    return np.flatnonzero(wanted).astype(np.int32)


def sparse_matrix(name: str, matrix: Any, n_rows: int | None = None) -> Any:
    """Return a sparse matrix of any format as CSR, with each entry once. The caller's own is left as it is."""
    is_sparse: bool = sp.issparse(matrix)
    if not is_sparse:
        raise SettingError(f"{name} must be a SciPy sparse matrix, not {type(matrix).__name__}.")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"{name} must hold real numbers, not {matrix.dtype}.")
    matrix = (matrix if matrix.ndim == 2 else matrix.reshape(1, -1)).tocsr()
    if n_rows is not None and matrix.shape[0] != n_rows:
        raise SettingError(f"{name} must have one row for each id, so {n_rows:,}, not {matrix.shape[0]:,}.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def entries(matrix: Any) -> SparseRows:
    """Return the entries of a CSR matrix, whatever their values."""
    return SparseRows.of(matrix.indptr, matrix.indices, matrix.data)


def liked(name: str, rows: SparseRows) -> SparseRows:
    """Return the entries of positive weight. To implicit, the others are dislikes."""
    offsets, columns, weights = rows.with_values()
    if not weights.max(initial=0) <= _LARGEST_WEIGHT:
        raise DataError(f"{name} holds a weight of {weights.max()}. Each must be a number up to {_LARGEST_WEIGHT}.")
    if weights.min(initial=1) > 0:
        return rows
    kept = weights > 0
    return SparseRows.of(np.append(0, kept.cumsum())[offsets], columns[kept], weights[kept])
