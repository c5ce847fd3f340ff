"""What a filter needs on Spark, with one shard or several: room for its item tables, and then those tables."""

from dataclasses import replace
from functools import partial

from pyspark import SparkContext

from chebycf.kernels.arrays import ItemRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod
from chebycf.model.fitted import Fitted
from chebycf.progress import Reporter
from chebycf.spark.tables import Draft, table_of
from chebycf.tables.table import LEAST_WIDE
from chebycf.tables.tabulator import is_whole


def check_room(method: FilterMethod, neighbours: int | None, place: str, n_items: int) -> None:
    """Ask for room for the eigenvectors and the narrowest table that the fit could end with."""
    width = n_items if is_whole(neighbours, n_items) else neighbours or LEAST_WIDE
    require_memory(
        ItemRows.bytes_for(n_items, width, n_items) + 4 * n_items * min(getattr(method, "eta", 0), n_items),
        f"On {place}, a catalogue of about {n_items:,} items",
        "Drop the items with few users, lower eta or neighbours, or give it more memory outside Java's heap.",
    )


def check_room_everywhere(context: SparkContext, method: FilterMethod, neighbours: int | None, n_items: int) -> None:
    context.parallelize([n_items], 1).foreach(partial(check_room, method, neighbours, "an executor"))
    check_room(method, neighbours, "the driver", n_items)


def with_tables(draft: Draft, neighbours: int | None, backend: Backend, reporter: Reporter) -> Fitted:
    fitted, recipes = draft
    engine = fitted.engine
    assert isinstance(engine, FilterEngine)
    table = table_of(recipes[0], engine.filter, neighbours, backend, reporter) if recipes else None
    unbiased = replace(engine.filter, bias=None)
    similar = table_of(recipes[1], unbiased, LEAST_WIDE, backend, Reporter(False)) if recipes[1:] else None
    return replace(fitted, engine=replace(engine, table=table, similar=similar))
