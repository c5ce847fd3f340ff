"""Item tables whose rows are worked out on the executors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark import RDD

from chebycf.kernels.arrays import Indices, ItemRows
from chebycf.kernels.backend import Backend
from chebycf.model.fitted import Fitted
from chebycf.progress import Advance, Reporter
from chebycf.spark.jobs import take_each
from chebycf.spectral.filter import Filter
from chebycf.tables.rows import put_rows
from chebycf.tables.table import ItemTable
from chebycf.tables.tabulator import AGREEMENT, Route, RowSource, Sample, Tabulator


class TableRecipe(NamedTuple):
    """How to build one table. Each of the `sources` is dearer than the one before, and closer to the filter."""

    sample: Sample
    sources: Sequence[Callable[[], RowSource]]
    ends_exact: bool


class Draft(NamedTuple):
    """A detached model without tables, and a recipe for each that it needs: its own, and one of similar items."""

    fitted: Fitted
    recipes: list[TableRecipe]


def table_of(
    recipe: TableRecipe, frame: Filter, neighbours: int | None, backend: Backend, reporter: Reporter
) -> ItemTable:
    """Build from the first source that keeps the sample's lists. `frame` is the filter without its graph."""
    routes = [Route(prepare, recipe.ends_exact and prepare is recipe.sources[-1]) for prepare in recipe.sources]
    table = Tabulator(backend, frame, recipe.sample, reporter).table(routes, neighbours)
    if table.agreement < AGREEMENT:
        reporter.remark("The items have too few users for a closer table from shards. shards=1 gives one.")
    return table


def bytes_of(room: ItemRows) -> int:
    return room.columns.nbytes + room.values.nbytes


def filled(room: ItemRows, parts: RDD[tuple[Indices, ItemRows]], advance: Advance) -> ItemRows:
    """Put each part's rows in their places."""

    def take(part: tuple[Indices, ItemRows]) -> None:
        put_rows(room, *part)
        advance(len(part[0]))

    take_each(parts, take)
    return room.frozen()
