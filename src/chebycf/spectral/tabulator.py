"""An item table from any source of rows: choosing their width on a sample of users, and measuring the result."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from chebycf.kernels.arrays import Eligibility, Indices, ItemRows, Lists, SparseRows, single
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.progress import Advance, Reporter
from chebycf.spectral.filter import Filter
from chebycf.spectral.rows import narrowed, room_for
from chebycf.spectral.scorer import GraphScorer
from chebycf.spectral.table import LEAST_WIDE, MEASURED_DEPTH, ItemTable, TableScorer, no_progress

# Fills rows of zeros with the largest entries of the filter's response to each of some slots, as `tabulate` does.
RowSource = Callable[[Indices, ItemRows, Advance], ItemRows]

AGREEMENT = 0.99
PILOT_USERS = 256
PILOT_WIDTH = 4096

# Widths are chosen with room to spare, so that another sample finds the agreement too.
_PILOT_AGREEMENT = 0.9925
_REFERENCE_LENGTH = 64
_TIE = 1e-5


class Sample(NamedTuple):
    """The weighted histories of random users, in slots, and their lists from the whole graph."""

    histories: SparseRows
    lists: Lists

    @classmethod
    def scored(cls, backend: Backend, scorer: GraphScorer, histories: SparseRows, n_items: int) -> Self:
        unseen = _unseen(histories, n_items)
        return cls(histories, scorer.top(backend, histories, unseen, _REFERENCE_LENGTH, no_progress, biased=True))

    def part(self, run: slice) -> Self:
        return type(self)(self.histories.part(run), Lists(*(column[run] for column in self.lists)))


class Tabulator:
    """Builds tables of one filter. The first users of the `sample` choose the width, and the rest measure it."""

    def __init__(self, backend: Backend, graph_filter: Filter, sample: Sample, reporter: Reporter) -> None:
        self._backend, self._filter, self._reporter = backend, graph_filter, reporter
        self._n_items, n_users = graph_filter.graph.n_items, sample.histories.n_rows
        self._pilot = sample.part(slice(0, PILOT_USERS))
        self._check = sample.part(slice(PILOT_USERS, n_users)) if n_users > 2 * PILOT_USERS else sample

    def built(self, source: RowSource, width: int, neighbours: int | None) -> ItemTable:
        rows = self._rows(source, np.arange(self._n_items, dtype=np.int32), width, "Building the item table")
        histories, reference = self._check
        with self._reporter.stage("Checking the item table"):
            request = histories, _unseen(histories, self._n_items), MEASURED_DEPTH, no_progress
            agreement = _agreement(TableScorer(self._filter, rows).top(self._backend, *request, biased=True), reference)
        self._reporter.remark(
            f"The item table keeps {'whole rows' if rows.is_whole else f'{rows.width:,} entries an item'}, and "
            f"{agreement:.2%} of the top-{MEASURED_DEPTH} entries of {histories.n_rows:,} sampled users."
        )
        return ItemTable(rows, agreement, histories.n_rows, neighbours)

    def widened(self, source: RowSource, width: int, exact_source: Callable[[], RowSource] | None) -> ItemTable:
        """Build at this width, and at greater ones while the check falls short. The widest need an exact source."""
        while (table := self.built(source, width, None)).agreement < AGREEMENT and not table.rows.is_whole:
            width = self._or_whole(width * 3 // 2)
            if width > PILOT_WIDTH or width == self._n_items:
                if exact_source is None:
                    break
                source = exact_source()
            del table
        return table

    def needed_width(self, source: RowSource, most: int) -> int | None:
        """Return the least width at which the pilot's users keep their lists, from only their own items' rows."""
        backend, (pilot, reference), graph = self._backend, self._pilot, self._filter.graph
        slots, rows_of = np.unique(pilot.columns, return_inverse=True)
        signals, unseen = SparseRows.of(pilot.offsets, rows_of, pilot.values), _unseen(pilot, self._n_items)
        bias = None if self._filter.bias is None else single(self._filter.bias)
        width, widest = LEAST_WIDE, PILOT_WIDTH
        while width <= most and self._or_whole(width) < self._n_items:
            wide = self._rows(source, slots, widest, "Choosing the item table's width")
            while width <= widest and self._or_whole(width) < self._n_items:
                rows = narrowed(backend, wide, width, self._n_items)
                lists = backend.top_from_rows(rows, bias, signals, unseen, graph.item_indices, MEASURED_DEPTH)
                if _agreement(lists, reference) >= _PILOT_AGREEMENT:
                    return width
                width += 1 << (width.bit_length() - 3)
            del wide
            widest *= 4
        return None

    def _rows(self, source: RowSource, slots: Indices, width: int, stage: str) -> ItemRows:
        n_items = self._n_items
        require_room(len(slots), width, n_items)
        with self._reporter.stage(stage, len(slots)) as advance:
            return source(slots, room_for(len(slots), width, n_items), advance)

    def _or_whole(self, width: int) -> int:
        """Whole rows need no columns, so they are hardly larger than rows of half their width, and quicker."""
        return width if 2 * width < self._n_items else self._n_items


def require_room(n_rows: int, width: int, n_items: int) -> None:
    require_memory(
        ItemRows.bytes_for(n_rows, width, n_items),
        f"An item table of {n_rows:,} rows with {min(width, n_items):,} entries each",
        "Ask for fewer neighbours, or keep the model on the graph.",
    )


def _unseen(histories: SparseRows, n_items: int) -> Eligibility:
    return Eligibility.anything(n_items, histories.n_rows).without(histories)


def _agreement(lists: Lists, reference: Lists) -> float:
    """Return the share of the reference's top places that the lists fill with its items, or with their equals."""
    bars = reference.scores[:, MEASURED_DEPTH - 1, None]
    is_good = (reference.items >= 0) & (reference.scores >= bars - _TIE * np.abs(bars))
    kept = np.count_nonzero((lists.items[:, :, None] == reference.items[:, None, :]) & is_good[:, None, :])
    places = np.count_nonzero(reference.items[:, :MEASURED_DEPTH] >= 0)
    return float(kept / places) if places else 1.0
