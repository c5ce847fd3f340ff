"""What a catalogue says of a model's items: which are available, which a `where` selects, and which share a cap."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.catalogue import AVAILABLE, Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Indices, Longs, SparseRows, frozen
from chebycf.kernels.cpu.caps import keep_within_caps
from chebycf.model.conditions import CapsByColumn, Conditions, Span

type Mask = NDArray[np.bool_]

_SELECTIONS_KEPT = 64
_CAPS_KEPT = 8


class Selection(NamedTuple):
    """Some items, as rising indices and as a mask of the catalogue's rows. Its last entry is for an item with no row.

    `share` is their part of the log's pairs.
    """

    candidates: Indices
    rows: Mask
    share: float


class Caps(NamedTuple):
    """The capped values of each row of the catalogue, and how many items of a list may have each value."""

    values: SparseRows
    most: Indices

    def apply(self, rows: Longs, is_kept: Mask) -> None:
        """Unmark, in lists of the catalogue's rows, those that would pass a cap."""
        keep_within_caps(frozen(rows, np.int64), *self.values[:2], self.most, is_kept)

    def open_rows(self, listed: Longs) -> Mask:
        """Say which rows may still join a list of these, as `Selection.rows` does."""
        counts = np.bincount(self.values.take(listed).columns, minlength=len(self.most))
        return ~_rows_with(self.values, counts >= self.most)


class Stock:
    """`selection`, `caps` and `longest` pass over the catalogue, so their latest results are kept."""

    def __init__(self, catalogue: Catalogue, items: Vocabulary, counts: Longs) -> None:
        self.catalogue, self._items, self._counts = catalogue, items, counts
        self.selection = lru_cache(_SELECTIONS_KEPT)(self._selection)
        self.caps = lru_cache(_CAPS_KEPT)(self._caps)
        self.longest = lru_cache(_SELECTIONS_KEPT)(self._longest)

    @cached_property
    def rows(self) -> Longs:
        """Each item's row in the catalogue, or -1."""
        return self.catalogue.items.indices_of(self._items)

    @cached_property
    def available(self) -> Selection | None:
        """The items that may be listed, or None if all may. One that the catalogue says nothing of is available."""
        column = self.catalogue.attributes.get(AVAILABLE)
        if column is None or not column.false_count:
            return None
        return self._of_rows(np.append(column.fill_null(True).to_numpy(zero_copy_only=False), True))

    def _selection(self, conditions: Conditions) -> Selection:
        rows = np.ones(len(self.catalogue) + 1, np.bool_) if self.available is None else self.available.rows
        for name, wanted in conditions:
            values, coded = self.catalogue.coded(name)
            if isinstance(wanted, Span):
                is_wanted = pc.and_(pc.greater_equal(values, wanted.least), pc.less_equal(values, wanted.most))
            else:
                is_wanted = pc.is_in(values, pa.array(list(wanted), values.type))
            rows = rows & _rows_with(coded, is_wanted.to_numpy(zero_copy_only=False))
        return self._of_rows(rows)

    def _caps(self, caps: CapsByColumn) -> Caps:
        joined, most = SparseRows.empty(len(self.catalogue)), np.empty(0, np.int32)
        for name, cap in caps:
            values, coded = self.catalogue.coded(name)
            joined = SparseRows.of(coded.offsets, coded.columns + len(most)).joined(joined)
            most = np.append(most, np.full(len(values), cap, np.int32))
        return Caps(joined, frozen(most, np.int32))

    def _longest(self, caps: CapsByColumn, conditions: Conditions) -> int:
        """Return a length that no list within both can pass. One that reaches it needs no search for more."""
        rows, lengths = self.rows[self.selection(conditions).candidates], []
        for name, cap in caps:
            own = self.catalogue.coded(name).rows.take(rows)
            lengths.append(int(np.bincount(own.columns).clip(max=cap).sum() + np.count_nonzero(own.lengths == 0)))
        return min(lengths)

    def _of_rows(self, rows: Mask) -> Selection:
        candidates = np.flatnonzero(rows[self.rows]).astype(np.int32)
        return Selection(candidates, rows, int(self._counts[candidates].sum()) / max(int(self._counts.sum()), 1))


def _rows_with(coded: SparseRows, is_wanted: Mask) -> Mask:
    """Say which rows have a wanted value, and then False for an item with no row."""
    totals = np.append(0, is_wanted[coded.columns].cumsum())[coded.offsets]
    return np.append(totals[1:] > totals[:-1], False)
