"""Item tables whose rows are worked out on the executors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark import RDD

from chebycf.kernels.arrays import Indices, ItemRows
from chebycf.kernels.backend import Backend
from chebycf.model.fitted import Fitted
from chebycf.progress import Advance, Reporter
from chebycf.spark.jobs import take_each
from chebycf.spectral.compiler import is_whole
from chebycf.spectral.filter import Filter
from chebycf.spectral.rows import put_rows
from chebycf.spectral.table import ItemTable
from chebycf.spectral.tabulator import AGREEMENT, PILOT_WIDTH, RowSource, Sample, Tabulator

_BYTES_PER_TASK = 64 << 20


class Plan(NamedTuple):
    """How to build one table. Each of the `sources` is dearer than the one before, and closer to the filter."""

    sample: Sample
    sources: Sequence[Callable[[], RowSource]]
    ends_exact: bool


class Draft(NamedTuple):
    """A detached model without tables, with a plan for each that it needs: its own, and that of its similar items."""

    fitted: Fitted
    plans: list[Plan]


def table_of(plan: Plan, frame: Filter, neighbours: int | None, backend: Backend, reporter: Reporter) -> ItemTable:
    """Build from the first source that keeps the sample's lists. `frame` is the filter without its graph."""
    tabulator, n_items = Tabulator(backend, frame, plan.sample, reporter), frame.graph.n_items
    for prepare in plan.sources:
        source, is_last = prepare(), prepare is plan.sources[-1]
        is_exact = is_last and plan.ends_exact
        if is_whole(neighbours, n_items):
            table = tabulator.built(source, n_items, neighbours)
            if is_last or table.agreement >= AGREEMENT:
                break
            del table
        elif neighbours:
            if is_last or tabulator.needed_width(source, PILOT_WIDTH):
                return tabulator.built(source, neighbours, neighbours)
        elif (width := tabulator.needed_width(source, n_items if is_exact else PILOT_WIDTH)) or is_last:
            width = width or (n_items if is_exact else PILOT_WIDTH)
            table = tabulator.widened(source, width, prepare if is_exact else None)
            break
    if table.agreement < AGREEMENT:
        reporter.remark("The items have too few users for a closer table from shards. shards=1 gives one.")
    return table


def task_count(room: ItemRows, cores: int) -> int:
    """Return a number of tasks that keeps every core busy and every result small."""
    return cores * (1 + (room.columns.nbytes + room.values.nbytes) // (cores * _BYTES_PER_TASK))


def filled(room: ItemRows, parts: RDD[tuple[Indices, ItemRows]], advance: Advance) -> ItemRows:
    """Put each part's rows in their places."""

    def take(part: tuple[Indices, ItemRows]) -> None:
        put_rows(room, *part)
        advance(len(part[0]))

    take_each(parts, take)
    return room.frozen()
