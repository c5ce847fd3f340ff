"""Ordering rows by several columns, and finding the runs of equal rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Longs

type Key = NDArray[Any] | None


def sort_order(*keys: Key) -> Longs:
    """Return the stable order by the first key, then the second and so on. NaN comes first, and None is skipped.

    This is `numpy.lexsort` at a fraction of its cost. NumPy sorts plain words far faster than it finds their order,
    so each word holds the keys' leading bits above the row's own number, and only rows that tie are sorted again.
    """
    columns = [key for key in keys if key is not None]
    n_rows = len(columns[0])
    if n_rows < 2:
        return np.arange(n_rows)
    n_low = n_rows.bit_length()
    words, room = np.arange(n_rows, dtype=np.uint64), 64 - n_low
    while columns and room:
        key = _unsigned(columns.pop(0))
        room -= int(key.max()).bit_length()
        if room < 0:
            columns.insert(0, key & ((1 << -room) - 1))
            key >>= -room
            room = 0
        key <<= n_low + room
        words |= key
    words.sort()
    is_tied = (words[1:] ^ words[:-1]) >> n_low == 0 if columns else np.zeros(0, np.bool_)
    order = np.bitwise_and(words, (1 << n_low) - 1, out=words).view(np.int64)
    if is_tied.any():
        follows = np.append(False, is_tied)
        places = np.flatnonzero(follows | np.append(is_tied, False))
        rows = order[places]
        order[places] = rows[sort_order((~follows[places]).cumsum(), *(key[rows] for key in columns))]
    return order


def starts_of_runs(*keys: Key) -> Longs:
    """Return the places at which a row differs from the one before it."""
    first, *others = (key for key in keys if key is not None)
    is_start = np.ones(len(first), np.bool_)
    is_start[1:] = first[1:] != first[:-1]
    for key in others:
        is_start[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_start)


def _unsigned(key: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a new array of the same order, in as few bits as a shift allows."""
    if key.dtype.kind != "f":
        return (key - np.int64(key.min()) if key.dtype.kind == "i" and key.min() < 0 else key).astype(np.uint64)
    bits = np.fmax(key, -np.inf, dtype=np.float64).view(np.int64)
    if bits.min() < 0:
        bits = np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
    bits -= bits.min()
    any_set = int(np.bitwise_or.reduce(bits))
    words: NDArray[np.uint64] = bits.view(np.uint64)
    words >>= max((any_set & -any_set).bit_length() - 1, 0)
    return words
