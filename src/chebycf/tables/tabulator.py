"""An item table from any source of rows: choosing their width on a sample of users, and measuring the result."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from chebycf.kernels.arrays import Eligibility, Indices, ItemRows, Lists, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.progress import Advance, Reporter, no_progress
from chebycf.spectral.agreement import EXACT_LENGTH, agreement
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm
from chebycf.tables.rows import narrowed, put_rows, room_for
from chebycf.tables.table import LEAST_WIDE, MEASURED_DEPTH, ItemTable, TableForm

# Fills rows of zeros with the largest entries of the filter's response to each of some slots, as `tabulate` does.
RowSource = Callable[[Indices, ItemRows, Advance], ItemRows]

MOST_WHOLE_ITEMS = 11_585  # 512 MiB of whole rows.
AGREEMENT = 0.99
PILOT_USERS = 256
PILOT_WIDTH = 4096

# Widths are chosen with room to spare, so that another sample finds the agreement too.
_PILOT_AGREEMENT = 0.9925
_ROWS_AT_ONCE = 128


class Route(NamedTuple):
    """One way to a filter's rows. Preparing it may be dear, and its rows are either exact or only close."""

    prepare: Callable[[], RowSource]
    is_exact: bool


def is_whole(neighbours: int | None, n_items: int) -> bool:
    """Say whether a table has whole rows from the start."""
    return n_items <= (MOST_WHOLE_ITEMS if neighbours is None else neighbours)


class Sample(NamedTuple):
    """The weighted histories of random users, in slots, and their lists from the whole graph."""

    histories: SparseRows
    lists: Lists

    @classmethod
    def scored(cls, backend: Backend, form: GraphForm, histories: SparseRows, n_items: int) -> Self:
        unseen = Eligibility.unseen(n_items, histories)
        return cls(histories, form.top(backend, histories, unseen, EXACT_LENGTH, no_progress, biased=True))

    def part(self, run: slice) -> Self:
        return type(self)(self.histories.part(run), Lists(self.lists.items[run], self.lists.scores[run]))


class Tabulator:
    """Builds tables of one filter. The first users of the `sample` choose the width, and the rest measure it."""

    def __init__(self, backend: Backend, graph_filter: Filter, sample: Sample, reporter: Reporter) -> None:
        self._backend, self._filter, self._reporter = backend, graph_filter, reporter
        self._n_items, n_users = graph_filter.graph.n_items, sample.histories.n_rows
        self._pilot = sample.part(slice(0, PILOT_USERS))
        self._check = sample.part(slice(PILOT_USERS, n_users)) if n_users > 2 * PILOT_USERS else sample
        self._head_start: tuple[RowSource, Indices, ItemRows] | None = None

    def table(self, routes: Sequence[Route], neighbours: int | None) -> ItemTable:
        """Build by the first route that keeps the sample's lists. Each is dearer than the one before, and closer."""
        n_items, exact = self._n_items, next((route for route in routes if route.is_exact), None)
        if is_whole(neighbours, n_items):
            for route in [] if exact else routes[:-1]:
                if (table := self._built(route.prepare(), n_items, neighbours)).agreement >= AGREEMENT:
                    return table
                del table
            return self._built((exact or routes[-1]).prepare(), n_items, neighbours)
        require_room(n_items, neighbours or LEAST_WIDE, n_items)
        for route in routes:
            source, most = route.prepare(), n_items if route.is_exact else PILOT_WIDTH
            is_last = route is (exact or routes[-1])
            if (width := neighbours if is_last and neighbours else self.needed_width(source, most)) or is_last:
                break
        if neighbours:
            return self._built(source, neighbours, neighbours)
        return self.widened(source, width or most, exact)

    def _built(self, source: RowSource, width: int, neighbours: int | None) -> ItemTable:
        with self._reporter.stage("Building the item table", self._n_items) as advance:
            rows = self._all_rows(source, width, advance)
        histories, reference = self._check
        with self._reporter.stage("Checking the item table"):
            request = histories, Eligibility.unseen(self._n_items, histories), MEASURED_DEPTH, no_progress
            lists = TableForm(self._filter, rows).top(self._backend, *request, biased=True)
            kept = agreement(lists, reference, [MEASURED_DEPTH])
        self._reporter.remark(
            f"The item table keeps {'whole rows' if rows.is_whole else f'{rows.width:,} entries an item'}, and "
            f"{kept:.2%} of the top-{MEASURED_DEPTH} entries of {histories.n_rows:,} sampled users."
        )
        return ItemTable(rows, kept, histories.n_rows, neighbours)

    def widened(self, source: RowSource, width: int, exact: Route | None) -> ItemTable:
        """Build at this width, and at greater ones while the check falls short. The widest need an exact source."""
        while (table := self._built(source, width, None)).agreement < AGREEMENT and not table.rows.is_whole:
            width = self._or_whole(width * 3 // 2)
            if width > PILOT_WIDTH or width == self._n_items:
                if exact is None:
                    break
                source = exact.prepare()
            del table
        return table

    def needed_width(self, source: RowSource, most: int) -> int | None:
        """Return the least width at which the pilot's users keep their lists, from only their own items' rows."""
        backend, (pilot, reference), graph = self._backend, self._pilot, self._filter.graph
        slots, rows_of = np.unique(pilot.columns, return_inverse=True)
        signals, unseen = SparseRows.of(pilot.offsets, rows_of, pilot.values), Eligibility.unseen(self._n_items, pilot)
        bias = None if self._filter.bias is None else as_floats(self._filter.bias)

        def keeps_lists(wide: ItemRows, width: int) -> bool:
            rows = narrowed(backend, wide, width, self._n_items)
            lists = backend.top_from_rows(rows, bias, signals, unseen, graph.item_indices, MEASURED_DEPTH)
            if is_enough := agreement(lists, reference, [MEASURED_DEPTH]) >= _PILOT_AGREEMENT:
                self._head_start = source, slots, rows
            return is_enough

        widths, widest = list(self._cut_widths(most)), PILOT_WIDTH // 2
        while tried := [width for width in widths if width <= widest]:
            room = self._room(len(slots), tried[-1])
            with self._reporter.stage("Choosing the item table's width", len(slots)) as advance:
                place = bisect_left(tried, True, key=partial(keeps_lists, source(slots, room, advance)))
            if place < len(tried):
                return tried[place]
            del room
            widths, widest = widths[len(tried) :], 4 * widest
        return None

    def _cut_widths(self, most: int) -> Iterator[int]:
        width = LEAST_WIDE
        while width <= most and self._or_whole(width) < self._n_items:
            yield width
            width += 1 << (width.bit_length() - 3)

    def _all_rows(self, source: RowSource, width: int, advance: Advance) -> ItemRows:
        """Return every slot's row. Those that chose this width are not worked out again."""
        room, slots = self._room(self._n_items, width), np.arange(self._n_items, dtype=np.int32)
        head_start, self._head_start = self._head_start, None
        if head_start is None or head_start[0] is not source or head_start[2].width != width:
            return source(slots, room, advance)
        _, known, known_rows = head_start
        advance(len(known))
        others = np.delete(slots, known)
        source(others, ItemRows._make(array[: len(others)] for array in room), advance)
        # From the end, so that no row is overwritten before it has moved down to its place.
        for first in reversed(range(0, len(others), _ROWS_AT_ONCE)):
            run = slice(first, min(first + _ROWS_AT_ONCE, len(others)))
            put_rows(room, others[run], ItemRows._make(array[run].copy() for array in room))
        put_rows(room, known, known_rows)
        return room.frozen()

    def _room(self, n_rows: int, width: int) -> ItemRows:
        require_room(n_rows, width, self._n_items)
        return room_for(n_rows, width, self._n_items)

    def _or_whole(self, width: int) -> int:
        """Whole rows need no columns, so they are hardly larger than rows of half their width, and quicker."""
        return width if 2 * width < self._n_items else self._n_items


def require_room(n_rows: int, width: int, n_items: int) -> None:
    require_memory(
        ItemRows.bytes_for(n_rows, width, n_items),
        f"An item table of {n_rows:,} rows with {min(width, n_items):,} entries each",
        "Ask for fewer neighbours, or keep the model on the graph.",
    )
