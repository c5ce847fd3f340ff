"""The few ways in which values move between the driver and the executors.

Each gives a result that does not depend on which task finishes first, or on how often one is run.
"""

import gc
import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial, reduce
from io import BytesIO
from operator import add, itemgetter
from typing import Any, TypeVar

from numpy.typing import NDArray
from pyspark import RDD, Broadcast, SparkContext, StorageLevel, TaskContext
from pyspark.sql import DataFrame

from chebycf.errors import SettingError
from chebycf.model.machine import Machine

T = TypeVar("T")

_FAN_IN = 8
_CELL_BYTES = 4 << 20


def context_of(frame: object) -> SparkContext:
    if not isinstance(frame, DataFrame):
        raise SettingError(
            f"chebycf.spark takes a Spark DataFrame, not a {type(frame).__name__}. Read the log with "
            "spark.read, or use chebycf.fit and Model.recommend on one machine."
        )
    if frame.isStreaming or "connect" in type(frame).__module__:
        raise SettingError("chebycf.spark needs a batch frame of a classic session: no stream and no Spark Connect.")
    return frame.sparkSession.sparkContext


def task_machine() -> Machine:
    """Return the share of an executor that the running task was given."""
    if not gc.get_freeze_count():
        # Spark collects garbage after every task, and our imports' objects would make that most of a short one.
        gc.freeze()
    task = TaskContext.get()
    return Machine.choose("cpu", 1 if task is None else max(int(task.cpus()), 1))


def executor_cores(context: SparkContext) -> int:
    """Return the cores that a task may use while it is the only one."""
    if context.master.partition("[")[0] == "local":
        return int(context.defaultParallelism)
    return int(context.getConf().get("spark.executor.cores", "1"))


class Holdings(ExitStack):
    """What a job keeps on the cluster, and frees when it ends."""

    def __init__(self, context: SparkContext) -> None:
        super().__init__()
        self.context = context

    def kept(self, values: "RDD[T]", level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> "RDD[T]":
        self.callback(values.unpersist)
        return values.persist(level)

    def shared(self, value: T) -> "Broadcast[T]":
        broadcast = self.context.broadcast(value)
        self.callback(broadcast.destroy)
        return broadcast


def one_by_one(values: "RDD[T]") -> Iterator[T]:
    """Compute all partitions at once, and yield their values in order. The driver holds one partition at a time."""
    with Holdings(values.context) as holdings:
        # Counting in Java spares the values a trip through Python.
        holdings.kept(values)._jrdd.count()
        yield from values.toLocalIterator(prefetchPartitions=True)


def total(parts: "RDD[NDArray[Any]]") -> NDArray[Any]:
    """Add up one array a partition, in a fixed tree. The driver gets a few of them, however many there are."""
    count = parts.getNumPartitions()
    while count > _FAN_IN:
        count = -(-count // _FAN_IN)
        groups = parts.mapPartitionsWithIndex(_numbered).partitionBy(count, _group_of)
        parts = groups.mapPartitions(_sum_in_order)
    result: NDArray[Any] = reduce(add, parts.collect())
    return result


def _numbered(number: int, parts: Iterable[T]) -> list[tuple[int, T]]:
    return [(number, part) for part in parts]


def _group_of(number: int) -> int:
    return number // _FAN_IN


def _sum_in_order(parts: Iterable[tuple[int, Any]]) -> list[Any]:
    return [reduce(add, map(itemgetter(1), sorted(parts, key=itemgetter(0))))]


def to_cells(value: object) -> Iterator[bytes]:
    """Pickle a value into cells that are small enough for the rows of a frame."""
    return iter(partial(BytesIO(pickle.dumps(value, pickle.HIGHEST_PROTOCOL)).read, _CELL_BYTES), b"")


def from_cells(rows: Iterable[Any]) -> Any:
    return pickle.loads(b"".join(row.cell for row in rows))
