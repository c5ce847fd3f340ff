"""Each item's few nearest neighbours, as sums over paths through a log."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs, as_floats, frozen
from chebycf.kernels.cpu.ranker.neighbours import LEVEL_BITS, TOP_LEVEL, Entries, best_sums
from chebycf.kernels.threads import Workers

_FEWEST_ROWS_PER_TASK = 256
_MOST_TASKS = 64


class Paths(NamedTuple):
    """Ways from items to items, each through a stop such as a user.

    Item i leads to the stops `via[offsets[i] : offsets[i + 1]]`, each with its strength. Stop s leads on to the items
    `columns[starts[s] : ends[s]]`. Their `values` stand beside them or, `by_step`, count from each stop's start.
    """

    offsets: Longs | Indices
    via: Indices
    strengths: Floats
    starts: Longs | Indices
    ends: Longs | Indices
    columns: Indices
    values: Floats
    by_step: bool = False

    @classmethod
    def product(cls, left: sp.csr_array, right: sp.csr_array) -> Self:
        """Return the paths that add up to `left @ right`."""
        return cls(left.indptr, left.indices, left.data, right.indptr[:-1], right.indptr[1:], right.indices, right.data)


class Neighbours(NamedTuple):
    """Sparse rows of positive values, at four bytes an entry. `kernels/cpu/ranker/neighbours.py` has the packing."""

    offsets: Longs
    scales: Floats
    entries: Entries

    @classmethod
    def of(cls, workers: Workers, paths: Paths, width: int | Indices, merits: Floats, lifts: Floats) -> Self:
        """Keep the `width` other items of largest sum times merit in each row, and store that times their lift."""
        kinds = np.int64, np.int32, np.float32, np.int64, np.int64, np.int32, np.float32
        arrays = [frozen(array, kind) for array, kind in zip(paths, kinds, strict=False)]
        operands: list[Any] = [*arrays, paths.by_step, as_floats(merits), as_floats(lifts)]
        n_rows = len(paths.offsets) - 1
        widths = frozen(np.broadcast_to(np.minimum(width, len(merits)), n_rows), np.int32)
        lengths, scales, room = np.empty(n_rows, np.int32), np.empty(n_rows, np.float32), _offsets(widths)
        entries, size = np.empty(room[-1], np.uint32), max(_FEWEST_ROWS_PER_TASK, -(-n_rows // _MOST_TASKS))

        def build(run: slice) -> None:
            rows = [run.start, widths, lengths[run], scales[run], entries[room[run.start] :]]
            best_sums(*operands + rows)

        workers.for_each_run(n_rows, size, build)
        # The gaps between the runs are closed in place, as fresh memory costs more than a row's sums.
        offsets = _offsets(lengths)
        for first in range(0, n_rows, size):
            start, end = offsets[first], offsets[min(first + size, n_rows)]
            entries[start:end] = entries[room[first] :][: end - start]
        return cls(offsets, as_floats(scales), frozen(entries[: offsets[-1]], np.uint32))

    @classmethod
    def stacked(cls, tables: Sequence[Neighbours], workers: Workers | None = None) -> Self:
        """Return the rows of several tables, one after another."""
        bounds = _offsets(np.array([len(table.entries) for table in tables]))
        entries = np.empty(bounds[-1], np.uint32)

        def copy(run: slice) -> None:
            entries[bounds[run.start] : bounds[run.stop]] = tables[run.start].entries

        (workers or Workers(1)).for_each_run(len(tables), 1, copy)
        offsets = _offsets(np.concatenate([np.diff(table.offsets) for table in tables]))
        return cls(offsets, as_floats(np.concatenate([table.scales for table in tables])), frozen(entries, np.uint32))

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls(_offsets(np.zeros(n_rows, np.int32)), as_floats(np.zeros(n_rows)), frozen([], np.uint32))

    def unstacked(self, count: int) -> list[Neighbours]:
        """Undo `stacked` for so many tables of one size."""
        size = len(self.scales) // count
        return [self.part(slice(first, first + size)) for first in range(0, len(self.scales), size)]

    def resized(self, n_kept: int, n_rows: int) -> Neighbours:
        """Return the first rows, and then empty ones."""
        (offsets, scales, entries), added = self.part(slice(0, n_kept)), (0, n_rows - n_kept)
        return Neighbours(frozen(np.pad(offsets, added, "edge"), np.int64), as_floats(np.pad(scales, added)), entries)

    def among(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the table with only the marked items as neighbours."""
        if is_kept.all():
            return self
        stays = is_kept[self.entries >> LEVEL_BITS]
        offsets = frozen(self.offsets - np.flatnonzero(~stays).searchsorted(self.offsets), np.int64)
        return self._replace(offsets=offsets, entries=frozen(self.entries[stays], np.uint32))

    def with_rows(self, is_new: NDArray[np.bool_], other: Neighbours) -> Self:
        """Take the marked rows from a table that has no others."""
        own = np.diff(self.offsets)
        lengths = np.where(is_new, np.diff(other.offsets), own)
        entries, is_new_entry = np.empty(lengths.sum(), np.uint32), is_new.repeat(lengths)
        entries[is_new_entry], entries[~is_new_entry] = other.entries, self.entries[~is_new.repeat(own)]
        scales = as_floats(np.where(is_new, other.scales, self.scales))
        return type(self)(_offsets(lengths), scales, frozen(entries, np.uint32))

    def part(self, rows: slice) -> Self:
        offsets = self.offsets[rows.start : rows.stop + 1]
        return type(self)(offsets - offsets[0], self.scales[rows], self.entries[offsets[0] : offsets[-1]])

    def normalised(self) -> Self:
        """Return the table scaled so that a row's largest value is 1 on average."""
        total = self.scales.sum(dtype=np.float64) * TOP_LEVEL**2
        return self._replace(scales=as_floats(self.scales * (np.count_nonzero(self.scales) / total if total else 1)))

    def to_scipy(self, n_items: int) -> sp.csr_array:
        values = np.square(self.entries.astype(np.uint8), dtype=np.float32)
        values *= self.scales.repeat(np.diff(self.offsets))
        # SciPy widens the columns to the type of the offsets.
        offsets = self.offsets.astype(np.int32 if len(values) < 2**31 else np.int64)
        return sp.csr_array(
            (values, (self.entries >> LEVEL_BITS).view(np.int32), offsets), shape=(len(self.scales), n_items)
        )


def _offsets(lengths: Indices) -> Longs:
    return frozen(np.append(0, lengths.cumsum(dtype=np.int64)), np.int64)
