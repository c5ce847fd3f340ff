"""Ordering rows by several columns, and finding the runs of equal rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Longs

type Key = NDArray[Any] | None


def sort_order(*keys: Key) -> Longs:
    """Return the stable order by the first key, then the second and so on. NaN comes first, and None is skipped.

    This is `numpy.lexsort` at a fraction of its cost: NumPy sorts plain words far faster than it finds their order,
    so each word holds some bits of the keys above the row's own number.
    """
    columns = [key for key in keys if key is not None]
    n_rows = len(columns[0])
    n_low = used = n_rows.bit_length()
    words = np.arange(n_rows, dtype=np.uint64)
    order: Longs | None = None

    def sorted_so_far() -> Longs:
        words.sort()
        places = np.bitwise_and(words, np.uint64((1 << n_low) - 1), out=words).view(np.int64)
        return places if order is None else order.take(places)

    for key in map(_unsigned, reversed(columns) if n_rows else ()):
        while n_bits := int(key.max()).bit_length():
            if used == 64:
                order, words, used = sorted_so_far(), np.arange(n_rows, dtype=np.uint64), n_low
            words |= (key if order is None else key.take(order)) << np.uint64(used)
            n_taken = min(n_bits, 64 - used)
            key >>= np.uint64(n_taken)
            used += n_taken
    return sorted_so_far()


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
        return key.astype(np.uint64)
    bits = np.fmax(key, -np.inf, dtype=np.float64).view(np.int64)
    if bits.min() < 0:
        bits = np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
    bits -= bits.min()
    any_set = int(np.bitwise_or.reduce(bits))
    return bits.view(np.uint64) >> np.uint64(max((any_set & -any_set).bit_length() - 1, 0))
