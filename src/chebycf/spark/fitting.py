"""Fitting a model to a Spark frame."""

from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from chebycf.checks import number, whole_number
from chebycf.data.options import Rules
from chebycf.data.reading.catalogues import read_catalogue
from chebycf.errors import DataError, SettingError
from chebycf.methods.base import Method, Training
from chebycf.methods.filters import FilterMethod
from chebycf.methods.ranker import Ranker
from chebycf.model.coverage import report_coverage
from chebycf.model.fit import check_method
from chebycf.model.machine import Machine
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.spark.contents import united
from chebycf.spark.failures import plain_errors
from chebycf.spark.filters import check_room_everywhere, with_tables
from chebycf.spark.gathered import draft_gathered
from chebycf.spark.jobs import Holdings, context_of, warming
from chebycf.spark.ranker import fit_gathered, fit_sharded
from chebycf.spark.reading import Reading, read_shards
from chebycf.spark.sharded import ShardedLog
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE

# With fewer events than this an item, the log is no larger than its item tables, and powers of a pruned Gram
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
    method : Ranker, ChebyCF or another method, default Ranker()
    catalogue, tolerance, seed, progress
        As for `chebycf.fit`. The catalogue may also be a Spark frame.
    neighbours : int, optional
        For a filter: the entries to keep for each item, as for `Model.compile`.
    shards : int, optional
        Into how many parts to cut the users. With 1, an executor gets the whole log. Left out, it follows
        from the numbers of events and items, and so is the same on any cluster.

    Returns
    -------
    Model
        It has no users. `recommend_for` and `chebycf.spark.recommend` bring it histories.
    """
    context = context_of(frame)
    check_method(method, options)
    method = method or Ranker()
    if not isinstance(method, Ranker | FilterMethod) or (isinstance(method, FilterMethod) and method.needs_users):
        raise SettingError(
            f"{type(method).__name__} with these settings needs every user's edges in one place, which a model from "
            "Spark never has. Fit it with chebycf.fit, or choose another method."
        )
    tolerance, seed = number("tolerance", tolerance, 0, 1), whole_number("seed", seed, 0)
    neighbours = None if neighbours is None else whole_number("neighbours", neighbours, 1)
    shards = None if shards is None else whole_number("shards", shards, 1, _MOST_SHARDS)
    machine, reporter = Machine.choose("cpu", None), Reporter(progress)
    if isinstance(method, Ranker) and neighbours is not None:
        reporter.remark("neighbours is for the table of a filter such as ChebyCF. The ranker does not use it.")
    with plain_errors(), Holdings(context) as holdings, machine.backend() as backend:
        reading, rows = Reading.of(frame, options, Rules())
        holdings.enter_context(warming(context))
        if catalogue is not None:
            catalogue = read_catalogue(catalogue.toArrow() if isinstance(catalogue, DataFrame) else catalogue)
        with reporter.stage("Counting"):
            count = _count_shards(rows, shards, method, neighbours)
        if count == 1:
            log = read_shards(rows, reading, 1).map(reading.checked)
            if isinstance(method, Ranker):
                return Model(fit_gathered(log, method, catalogue, tolerance, seed, holdings, reporter), machine)
            draft = draft_gathered(log, method, tolerance, neighbours, holdings, reporter)
        else:
            log, whole = united(read_shards(rows, reading.for_parts(rows), count), holdings, reporter)
            reading.checked(whole)
            if isinstance(method, Ranker):
                training = Training(whole, catalogue, tolerance, seed, None, backend, reporter)
                return Model(fit_sharded(log, method, training, holdings), machine)
            draft = ShardedLog.of(log, whole, holdings, reporter).draft(method, tolerance, backend, reporter)
        fitted = with_tables(draft, neighbours, backend, reporter)
    report_coverage(catalogue, fitted.items, reporter)
    return Model(replace(fitted, catalogue=catalogue), machine)


def _count_shards(rows: DataFrame, asked: int | None, method: Method, neighbours: int | None) -> int:
    """A filter's room for a large log's catalogue is checked here, before anything moves."""
    if not (n_rows := rows.count()):
        raise DataError("There are no events to use: the frame has no rows.")
    if n_rows <= _FEWEST_SHARDED_ROWS:
        return asked or 1
    [(n_items,)] = rows.agg(sql.approx_count_distinct("item")).collect()
    if isinstance(method, FilterMethod):
        check_room_everywhere(rows.sparkSession.sparkContext, method, neighbours, n_items)
    is_small = n_rows <= _GATHERED_ROWS_PER_ITEM * n_items
    return asked or (1 if is_small else max(1 << (n_rows // _ROWS_PER_SHARD).bit_length(), 2))
