"""Fitting a model to a Spark frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from chebycf.checks import number, whole_number
from chebycf.data.catalogue import read_catalogue
from chebycf.data.events import Events
from chebycf.data.options import Rules
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import ItemRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.methods.base import Method
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod
from chebycf.methods.ranker import Ranker
from chebycf.model.fit import check_method
from chebycf.model.fitted import Fitted, check_catalogue
from chebycf.model.machine import Machine
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.spark.failures import plain_errors
from chebycf.spark.gathered import draft_gathered, fit_gathered
from chebycf.spark.jobs import Holdings, context_of, warming
from chebycf.spark.reading import Reading, read_shards
from chebycf.spark.sharded import ShardedLog
from chebycf.spark.tables import Draft, table_of
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE
from chebycf.tables.table import LEAST_WIDE
from chebycf.tables.tabulator import is_whole

RoomCheck = Callable[[str, int], None]

# With fewer events than this an item, the graph is no larger than the item table, and powers of a pruned Gram
# matrix would stray.
_GATHERED_ROWS_PER_ITEM = 100
_ROWS_PER_SHARD = 1 << 23
_FEWEST_SHARDED_ROWS = 1 << 21
_MOST_SHARDS = 1 << 16


def fit(
    frame: DataFrame,
    method: Method | None = None,
    *,
    catalogue: Any = None,
    tolerance: float = DEFAULT_TOLERANCE,
    neighbours: int | None = None,
    shards: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> Model:
    """Fit a model to a log that lives in Spark.

    Parameters
    ----------
    frame : pyspark.sql.DataFrame
        The events. Further keywords, such as `user_column`, are those of `read_events`.
    method : ChebyCF or another method, optional
        Left out, one is chosen on a sample of the users and fitted on all of them.
    catalogue, tolerance, seed, progress
        As for `chebycf.fit`. The catalogue may also be a Spark frame.
    neighbours : int, optional
        The entries to keep for each item, as for `Model.compile`.
    shards : int, optional
        Into how many parts to cut the users. With 1, each executor gets a copy of the graph. Left out, it follows
        from the numbers of events and items, and so is the same on any cluster.

    Returns
    -------
    Model
        It has an item table, and no users. `recommend_for` and `chebycf.spark.recommend` bring it histories.
    """
    context = context_of(frame)
    check_method(method, options)
    method = method or Ranker()
    if isinstance(method, FilterMethod) and method.needs_users:
        raise SettingError(
            f"{type(method).__name__} with these settings needs every user's edges in one place, which a model from "
            "Spark never has. Fit it with chebycf.fit, or choose another method."
        )
    tolerance, seed = number("tolerance", tolerance, 0, 1), whole_number("seed", seed, 0)
    neighbours = None if neighbours is None else whole_number("neighbours", neighbours, 1)
    shards = None if shards is None else whole_number("shards", shards, 1, _MOST_SHARDS)
    machine, reporter = Machine.choose("cpu", None), Reporter(progress)
    check_room = partial(_check_room, neighbours, getattr(method, "eta", 0))
    with plain_errors(), Holdings(context) as holdings, machine.backend() as backend:
        reading, rows = Reading.of(frame, options, Rules())
        holdings.enter_context(warming(context))
        if catalogue is not None:
            catalogue = read_catalogue(catalogue.toArrow() if isinstance(catalogue, DataFrame) else catalogue)
        with reporter.stage("Counting"):
            if not (n_rows := rows.count()):
                raise DataError("There are no events to use: the frame has no rows.")
            gathered_rows = _rows_to_gather(rows, n_rows, check_room)
        count = shards or (1 if n_rows <= gathered_rows else max(1 << (n_rows // _ROWS_PER_SHARD).bit_length(), 2))
        if not isinstance(method, FilterMethod):
            fitted = fit_gathered(read_shards(rows, reading, 1), method, tolerance, seed, reporter)
        elif count == 1:
            log = read_shards(rows, reading, 1).map(partial(_checked, check_room))
            draft = draft_gathered(log, method, tolerance, holdings, reporter)
            fitted = _with_tables(draft, neighbours, backend, reporter)
        else:
            sharded = ShardedLog.of(read_shards(rows, reading.for_parts(rows), count), holdings, reporter)
            reading.check_times(sharded.contents.report)
            fitted = _with_tables(sharded.draft(method, tolerance, backend, reporter), neighbours, backend, reporter)
    check_catalogue(catalogue, fitted.items, reporter)
    return Model(replace(fitted, catalogue=catalogue), machine)


def _rows_to_gather(rows: DataFrame, n_rows: int, check_room: RoomCheck) -> int:
    """Return how many rows one executor may be given. A large log's catalogue is checked before anything moves."""
    if n_rows <= _FEWEST_SHARDED_ROWS:
        return _FEWEST_SHARDED_ROWS
    [(n_items,)] = rows.agg(sql.approx_count_distinct("item")).collect()
    rows.sparkSession.sparkContext.parallelize([n_items], 1).foreach(partial(check_room, "an executor"))
    check_room("the driver", n_items)
    return max(_GATHERED_ROWS_PER_ITEM * int(n_items), _FEWEST_SHARDED_ROWS)


def _check_room(neighbours: int | None, eta: int, place: str, n_items: int) -> None:
    """Ask for room for the eigenvectors and the narrowest table that the fit could end with."""
    width = n_items if is_whole(neighbours, n_items) else neighbours or LEAST_WIDE
    require_memory(
        ItemRows.bytes_for(n_items, width, n_items) + 4 * n_items * min(eta, n_items),
        f"On {place}, a catalogue of about {n_items:,} items",
        "Drop the items with few users, lower eta or neighbours, or give it more memory outside Java's heap.",
    )


def _checked(check_room: RoomCheck, events: Events) -> Events:
    check_room("an executor", len(events.items))
    return events


def _with_tables(draft: Draft, neighbours: int | None, backend: Backend, reporter: Reporter) -> Fitted:
    fitted, recipes = draft
    engine = fitted.engine
    assert isinstance(engine, FilterEngine)
    table = table_of(recipes[0], engine.filter, neighbours, backend, reporter) if recipes else None
    unbiased = replace(engine.filter, bias=None)
    similar = table_of(recipes[1], unbiased, LEAST_WIDE, backend, Reporter(False)) if recipes[1:] else None
    return replace(fitted, engine=replace(engine, table=table, similar=similar))
