"""The array layouts that the back ends and their callers agree on.

A *panel* is a float32 array of nodes x lanes: several signals side by side, so that one edge is one vector
addition. *Blocks* hold many columns as a stack of panels, of shape (blocks, nodes, BLOCK), padded with zeros.
*Lines* are a panel turned round, with one signal a row.
"""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Longs = NDArray[np.int64]
Columns = NDArray[np.uint16 | np.int32]
# An array in a device's memory. Callers only index it and do arithmetic, as NumPy and PyTorch both allow.
type Panel = Any

BLOCK = 32


def count_blocks(columns: int) -> int:
    return -(-columns // BLOCK)


def frozen(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Return a read-only, contiguous view or copy, so that fitted and memory-mapped arrays share kernels."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def as_floats(array: ArrayLike) -> Floats:
    """Return an array frozen as float32, as the kernels take it."""
    return frozen(array, np.float32)


def tail_lengths(squares: NDArray[Any]) -> Floats:
    """Given vectors' squared lengths in each block, return their lengths from each block on."""
    lengths: Floats = np.sqrt(squares[::-1].cumsum(axis=0)[::-1]).astype(np.float32, order="C")
    return lengths


@lru_cache(1024)
def _one_row_offsets(length: int) -> Longs:
    return frozen([0, length], np.int64)


class SparseRows(NamedTuple):
    """Compressed sparse rows. `values` is None where every entry is 1."""

    offsets: Longs
    columns: Indices
    values: Floats | None

    @classmethod
    def of(cls, offsets: NDArray[Any], columns: NDArray[Any], values: NDArray[Any] | None = None) -> Self:
        weights = None if values is None else frozen(values, np.float32)
        return cls(frozen(offsets, np.int64), frozen(columns, np.int32), weights)

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls.of(np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def row(cls, columns: ArrayLike, values: NDArray[Any] | None = None) -> Self:
        indices = frozen(columns, np.int32)
        return cls(_one_row_offsets(len(indices)), indices, None if values is None else frozen(values, np.float32))

    @classmethod
    def one_each(cls, columns: NDArray[np.integer]) -> Self:
        """Return a row for each of these columns, which holds it alone."""
        return cls.of(np.arange(len(columns) + 1), columns)

    @classmethod
    def from_mask(cls, mask: NDArray[np.bool_], columns: NDArray[np.integer]) -> Self:
        """Return the marked entries of each row of an array of columns."""
        return cls.of(np.append(0, mask.sum(axis=1).cumsum()), columns[mask])

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    def part(self, rows: slice, first_column: int = 0) -> Self:
        """Return a run of rows, with columns counted from `first_column`."""
        offsets = self.offsets[rows.start : rows.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        columns = self.columns[entries] - first_column if first_column else self.columns[entries]
        return self.of(offsets - offsets[0], columns, None if self.values is None else self.values[entries])

    def take(self, rows: NDArray[np.integer]) -> Self:
        """Return the given rows, where -1 stands for an empty one."""
        offsets, entries = self.locate(rows)
        return self.of(offsets, self.columns[entries], None if self.values is None else self.values[entries])

    def locate(self, rows: NDArray[np.integer]) -> tuple[Longs, Longs]:
        """Return the offsets of `take(rows)`, and where each of its entries stands here."""
        starts = self.offsets[rows]
        lengths = np.where(rows < 0, 0, self.offsets[rows + 1] - starts)
        offsets = np.concatenate([[0], lengths.cumsum()])
        return offsets, np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])

    def contains(self, rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Say which (row, column) pairs are entries. A row or a column of -1 never is."""
        entries = np.sort(np.repeat(np.arange(self.n_rows, dtype=np.int64) << 32, self.lengths) | self.columns)
        keys = rows.astype(np.int64) << 32 | columns
        found: NDArray[np.bool_] = (np.append(entries, -1)[entries.searchsorted(keys)] == keys) & (keys >= 0)
        return found

    def where(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the same rows with only some of their entries."""
        values = None if self.values is None else self.values[is_kept]
        return self.of(np.append(0, is_kept.cumsum())[self.offsets], self.columns[is_kept], values)

    def joined(self, other: Self) -> Self:
        """Return each row's columns followed by those of the other's row, without values."""
        if not len(other.columns):
            return self if self.values is None else type(self)(self.offsets, self.columns, None)
        if len(self.offsets) == 2:
            return self.row(np.concatenate([self.columns, other.columns]))
        columns = np.insert(self.columns, np.repeat(self.offsets[1:], other.lengths), other.columns)
        return self.of(self.offsets + other.offsets, columns)

    def renumbered(self, numbers: Indices) -> Self:
        return type(self)(self.offsets, frozen(numbers.take(self.columns), np.int32), self.values)

    def scaled(self, factors: NDArray[Any]) -> Self:
        """Multiply each entry by its own factor."""
        return self.of(self.offsets, self.columns, factors if self.values is None else self.values * factors)

    def sums(self) -> Doubles:
        lengths = self.lengths
        sums = lengths.astype(np.float64)
        if self.values is not None:
            filled = lengths > 0
            sums[filled] = np.add.reduceat(self.values, self.offsets[:-1][filled], dtype=np.float64)
        return sums

    def with_values(self) -> tuple[Longs, Indices, Floats]:
        """Return the three arrays, with the ones written out."""
        values = frozen(np.ones(len(self.columns)), np.float32) if self.values is None else self.values
        return self.offsets, self.columns, values

    def to_scipy(self, n_columns: int) -> sp.csr_array:
        return sp.csr_array(self.with_values()[::-1], shape=(self.n_rows, n_columns))


class ItemRows(NamedTuple):
    """Sparse rows of at most one width. A row's first `lengths[row]` columns rise, and the rest of it is zeros.

    *Whole* rows have a value for every item, so `columns` has a width of 0.
    """

    lengths: Indices
    columns: Columns
    values: Floats

    @classmethod
    def zeros(cls, n_rows: int, width: int, n_items: int) -> Self:
        columns: Columns = np.zeros((n_rows, width), cls.column_type(n_items))
        return cls(np.zeros(n_rows, np.int32), columns, np.zeros((n_rows, width), np.float32))

    @classmethod
    def whole(cls, n_rows: int, n_items: int) -> Self:
        columns: Columns = np.zeros((n_rows, 0), cls.column_type(n_items))
        return cls(np.full(n_rows, n_items, np.int32), columns, np.zeros((n_rows, n_items), np.float32))

    @staticmethod
    def column_type(n_items: int) -> type[np.uint16 | np.int32]:
        return np.uint16 if n_items <= 1 << 16 else np.int32

    @classmethod
    def bytes_for(cls, n_rows: int, width: int, n_items: int) -> int:
        """Count the bytes of rows of this width, which are whole if it is that of the catalogue."""
        cut = width * (4 + np.dtype(cls.column_type(n_items)).itemsize)
        return n_rows * (4 * n_items if width >= n_items else cut)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_whole(self) -> bool:
        return not self.columns.shape[1]

    def entries(self, rows: Indices, column: int) -> Floats:
        """Return some rows' values in one column."""
        if self.is_whole:
            return self.values[:, column][rows]
        key = self.columns.dtype.type(column)
        places = np.array([self.columns[row, : self.lengths[row]].searchsorted(key) for row in rows], np.intp)
        places = places.clip(max=self.width - 1)
        return np.where(self.columns[rows, places] == column, self.values[rows, places], np.float32(0))

    def frozen(self) -> Self:
        return type(self)(*(frozen(array, array.dtype) for array in self))


class LowRank(NamedTuple):
    """A low-rank term of a panel's scores that is not yet multiplied out.

    It adds `scale[i] * sum(basis[b, i] @ loadings[b] for b in blocks)` to row i. `tails[b, i]` is at least
    `abs(scale[i])` times the length of row i of the basis from block b on.
    """

    basis: Floats
    loadings: Panel
    scale: Floats
    tails: Floats


class Eligibility(NamedTuple):
    """The items that each request may be given.

    An item must be among the `candidates` and not in the request's row of `denied`. Where `restricted` is set
    for the request, it must also be in its row of `allowed`.
    """

    candidates: Indices
    denied: SparseRows
    allowed: SparseRows
    restricted: NDArray[np.bool_]

    @classmethod
    def anything(cls, n_items: int, n_requests: int) -> Self:
        nothing = SparseRows.empty(n_requests)
        return cls(np.arange(n_items, dtype=np.int32), nothing, nothing, np.zeros(n_requests, np.bool_))

    @classmethod
    def unseen(cls, n_items: int, histories: SparseRows) -> Eligibility:
        """Leave each request every item but those of its history."""
        return cls.anything(n_items, histories.n_rows).without(histories)

    def bars_any(self, n_items: int) -> bool:
        return len(self.candidates) < n_items or len(self.denied.columns) > 0 or bool(self.restricted.any())

    def allows(self, items: NDArray[np.integer], requests: NDArray[np.integer] | None = None) -> NDArray[np.bool_]:
        """Say which items are eligible for their `requests`, or else for that of their row. -1 never is."""
        requests = np.arange(len(items))[:, None] if requests is None else requests
        is_eligible: NDArray[np.bool_] = self.candidates.take(self.candidates.searchsorted(items), mode="clip") == items
        if len(self.denied.columns):
            is_eligible &= ~self.denied.contains(requests, items)
        if self.restricted.any():
            is_eligible &= ~self.restricted[requests] | self.allowed.contains(requests, items)
        return is_eligible

    def without(self, rows: SparseRows) -> Eligibility:
        """Deny each request its row of items too."""
        return Eligibility(self.candidates, rows.joined(self.denied), self.allowed, self.restricted)

    def part(self, run: slice) -> Eligibility:
        return Eligibility(self.candidates, self.denied.part(run), self.allowed.part(run), self.restricted[run])

    def take(self, requests: NDArray[np.integer]) -> Eligibility:
        denied, allowed = self.denied.take(requests), self.allowed.take(requests)
        return Eligibility(self.candidates, denied, allowed, self.restricted[requests])


class Lists(NamedTuple):
    """Ranked items, requests x n, best first. A short list ends in -1 with a score of minus infinity."""

    items: Indices
    scores: Floats

    @classmethod
    def empty(cls, requests: int, n: int) -> Self:
        return cls(np.full((requests, n), -1, np.int32), np.full((requests, n), -np.inf, np.float32))
