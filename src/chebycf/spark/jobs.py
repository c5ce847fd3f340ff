"""The few ways in which values move between the driver and the executors.

Each gives a result that does not depend on which task finishes first, or on how often one is run.
"""

import gc
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from io import BytesIO
from itertools import groupby
from operator import add, attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyspark import RDD, Broadcast, SparkContext, StorageLevel, TaskContext, inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession

from chebycf.errors import SettingError
from chebycf.model.machine import Machine

_FAN_IN = 8
_MOST_JOBS = 256
_BYTES_PER_TASK = 64 << 20
_CELLS_PER_JOB = 512
_CELL_BYTES = 256 << 10  # Larger arrays fragment Java's heap.


def context_of(frame: object) -> SparkContext:
    if not isinstance(frame, DataFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}".removeprefix("builtins.")
        raise SettingError(
            f"chebycf.spark takes a Spark DataFrame, not a {kind}. Read the log with "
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
    cores = None if context.master.partition("[")[0] == "local" else context.getConf().get("spark.executor.cores")
    if cores is None and context.master.startswith(("yarn", "k8s:")):
        return 1
    # Elsewhere an executor takes all its worker's cores. The cluster's are a bound, which the task cuts to its own.
    return int(cores or context.defaultParallelism)


def task_count(n_bytes: int, cores: int) -> int:
    """Return a number of tasks that keeps every core busy, and each one's share of a result small."""
    return cores * (1 + n_bytes // (cores * _BYTES_PER_TASK))


class Holdings(ExitStack):
    """What a job keeps on the cluster, and frees when it ends."""

    def __init__(self, context: SparkContext) -> None:
        super().__init__()
        self.context = context

    def inner(self) -> Holdings:
        """Return holdings that can be freed before these are."""
        return self.enter_context(Holdings(self.context))

    def close_with(self, owner: object) -> None:
        """Free all this as soon as nothing refers to the owner."""
        weakref.finalize(owner, self.close)

    def kept[T](self, values: RDD[T], level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> RDD[T]:
        """Keep one value a partition. Only the RDD that this returns reads what is kept."""
        return self.kept_cells(values, level).mapPartitions(lambda cells: [from_cells(cells)])

    def kept_cells(self, values: RDD[Any], level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER) -> RDD[bytes]:
        """Keep each partition's value in cells. Spark cannot pass one of over 2 GB between Python and Java whole."""
        cells = values.flatMap(to_cells)
        self.callback(cells.unpersist)
        return cells.persist(level)

    def shared[T](self, value: T) -> Broadcast[T]:
        broadcast = self.context.broadcast(value)
        self.callback(broadcast.destroy)
        return broadcast


def take_each[T](values: RDD[T], take: Callable[[T], None]) -> None:
    """Hand each value to `take` as it is finished, from any thread. With a job a partition, none piles up."""
    context, count = values.context, values.getNumPartitions()

    def fetch(partition: int) -> None:
        for value in context.runJob(values, iter, [partition]):
            take(value)

    with ThreadPoolExecutor(min(count, _MOST_JOBS)) as pool:
        list(pool.map(inheritable_thread_target(SparkSession(context))(fetch), range(count)))


def fetched(values: RDD[Any], holdings: Holdings) -> Any:
    """Return the only value of an RDD. A large one comes in several jobs, as Spark limits a job's result."""
    cells = holdings.kept_cells(values, StorageLevel.DISK_ONLY).zipWithIndex().map(itemgetter(1, 0))
    n_jobs, found = -(-cells.count() // _CELLS_PER_JOB), dict[int, bytes]()
    parts = cells if n_jobs == 1 else cells.partitionBy(n_jobs, int)
    take_each(parts.map(lambda cell: dict([cell])), found.update)
    return from_cells(found.pop(number) for number in range(len(found)))


def regrouped[T](pieces: RDD[tuple[int, int, T]], n_tasks: int) -> RDD[tuple[int, Iterator[T]]]:
    """Bring together the pieces of each block, given as (block, shard, piece). They stream by in order of shard."""
    cells = SparkSession(pieces.context).createDataFrame(
        pieces.flatMap(_labelled_cells), "block int, shard int, part int, cell binary", verifySchema=False
    )
    # Java sorts with the disk's help.
    ordered = cells.repartition(n_tasks, "block").sortWithinPartitions("block", "shard", "part")
    return ordered.rdd.mapPartitions(_blocks)


def _labelled_cells(piece: tuple[int, int, object]) -> Iterator[tuple[int, int, int, bytes]]:
    return ((piece[0], piece[1], part, cell) for part, cell in enumerate(to_cells(piece[2])))


def _blocks(cells: Iterable[Any]) -> Iterator[tuple[int, Iterator[Any]]]:
    for block, own in groupby(cells, attrgetter("block")):
        yield block, (from_cells(part.cell for part in parts) for _, parts in groupby(own, attrgetter("shard")))


@contextmanager
def warming(context: SparkContext) -> Iterator[None]:
    """Have the executors' Python workers load chebycf while the block runs, or each one's first task would wait.

    One core is left for the block's own jobs. Whatever makes this fail, they will meet and report.
    """
    session, cores = SparkSession(context), context.defaultParallelism - 1

    def warm() -> None:
        # Frames and RDDs have separate pools of workers.
        tasks = session.range(cores, numPartitions=cores).mapInArrow(_load_kernels, "id long")
        tasks.rdd.foreachPartition(_load_kernels)

    with ThreadPoolExecutor(1) as pool:
        if cores:
            pool.submit(inheritable_thread_target(session)(warm))
        yield


def _load_kernels(rows: Iterable[Any]) -> Any:
    with task_machine().backend() as backend:
        backend.transposed(backend.zeros(1, 1))
    return rows


def combined[T](parts: RDD[T], combine: Callable[[T, T], T]) -> T:
    """Combine one value a partition, in a fixed tree. The driver gets a few of them, however many there are."""
    count = parts.getNumPartitions()
    while count > _FAN_IN:
        count = -(-count // _FAN_IN)
        groups = parts.mapPartitionsWithIndex(_numbered).partitionBy(count, _group_of)
        parts = groups.mapPartitions(partial(_combined_in_order, combine))
    last: list[T] = parts.collect()
    return reduce(combine, last)


def total(parts: RDD[NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(combined(parts, add))


def _numbered[T](number: int, parts: Iterable[T]) -> list[tuple[int, T]]:
    return [(number, part) for part in parts]


def _group_of(number: int) -> int:
    return number // _FAN_IN


def _combined_in_order[T](combine: Callable[[T, T], T], parts: Iterable[tuple[int, T]]) -> list[T]:
    return [reduce(combine, map(itemgetter(1), sorted(parts, key=itemgetter(0))))]


def to_cells(value: object) -> Iterator[bytes]:
    """Pickle a value into cells that are small enough for the rows of a frame."""
    return iter(partial(BytesIO(pickle.dumps(value, pickle.HIGHEST_PROTOCOL)).read, _CELL_BYTES), b"")


def from_cells(cells: Iterable[bytes]) -> Any:
    return pickle.loads(b"".join(cells))
