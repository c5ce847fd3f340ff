"""The ranker's `Log`, for users who are spread over the executors."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from operator import add
from typing import Self

import numpy as np
import scipy.sparse as sp
from pyspark import RDD, Broadcast, StorageLevel

from chebycf.data.events import Events
from chebycf.kernels.arrays import Doubles, Floats, Indices
from chebycf.kernels.backend import Backend
from chebycf.ranker.log import Log, Shard
from chebycf.scoring.history import History
from chebycf.spark.gram import WeightedEdges
from chebycf.spark.jobs import Holdings, combined, regrouped, take_each, task_count, task_machine
from chebycf.spark.shards import Edges, Weights, ladder_between
from chebycf.spectral.gram import Operator
from chebycf.tables.neighbours import Neighbours, Paths

# A shard keeps this many times a row's entries, as its own best are not quite those of the sum.
_MARGIN = 2
_BYTES_PER_MERGE = 32 << 20
_USER_BITS = 32


class SparkLog:
    """Its histories stay on the cluster for as long as it is in use, and no longer than the `holdings` do."""

    def __init__(self, histories: RDD[History], n_items: int, backend: Backend, holdings: Holdings) -> None:
        self.n_items, self.n_shards, self.backend = n_items, histories.getNumPartitions(), backend
        self._holdings, own = holdings, holdings.inner()
        self._shards = own.kept(histories, StorageLevel.DISK_ONLY).mapPartitionsWithIndex(partial(_shards, n_items))
        own.close_with(self)
        # Counting stores the histories now, while the log that they come from is still there.
        counts = self.total(lambda shard: np.array([len(shard.history.items), shard.history.n_users]))
        self.size: tuple[int, int] = counts.item(0), counts.item(1)

    @classmethod
    def of(cls, shards: RDD[Events], whole: Events, backend: Backend, holdings: Holdings) -> Self:
        return cls(shards.map(partial(_histories, "time" in whole.report.columns)), len(whole.items), backend, holdings)

    def changed(self, change: Callable[[Shard], History], n_items: int | None = None) -> Log:
        return SparkLog(self._shards.map(change), n_items or self.n_items, self.backend, self._holdings)

    def total[T](self, measure: Callable[[Shard], T], combine: Callable[[T, T], T] = add) -> T:
        return combined(self._shards.map(measure), combine)

    def neighbours(
        self, paths: Callable[[Shard], Paths], width: int | Indices, merits: Floats, lifts: Floats
    ) -> Neighbours:
        """Each shard builds a wider table of its own, and a task adds up a block of those tables' rows."""
        context, widths = self._shards.context, np.minimum(np.broadcast_to(width, self.n_items), self.n_items)
        wider = np.minimum(_MARGIN * widths, self.n_items).astype(np.int32)
        n_blocks = min(1 + 4 * self.n_shards * int(wider.sum()) // _BYTES_PER_MERGE, self.n_items)
        blocks = [slice(*ends) for ends in pairwise(self.n_items * end // n_blocks for end in range(n_blocks + 1))]
        found: dict[int, Neighbours] = {}
        with Holdings(context) as holdings:
            pieces = self._shards.mapPartitionsWithIndex(partial(_pieces, paths, wider, merits, blocks))
            n_tasks = min(task_count(4 * int(widths.sum()), 2 * context.defaultParallelism), n_blocks)
            sums = regrouped(pieces, n_tasks).map(partial(_sum, holdings.shared((widths, lifts)), blocks))
            take_each(sums, found.update)
        return Neighbours.stacked([found.pop(number) for number in range(n_blocks)])

    def gram(self, user_exponent: float, item_scale: Doubles) -> Operator:
        holdings, ladder = self._holdings.inner(), ladder_between(1, self.n_items)
        edges = holdings.kept(self._shards.map(lambda shard: Edges.of(shard.pairs.rows, shard.n_items)))
        weighted = WeightedEdges(edges, Weights(ladder, ladder ** (-2 * user_exponent)))
        [gram] = weighted.grams(self.backend, item_scale, np.array([0]), np.array([self.n_items]))
        holdings.close_with(gram)
        return gram


def _histories(has_times: bool, events: Events) -> History:
    """A shard in which no row has a time was read as one without times."""
    history = events.histories
    is_blank = has_times and history.times is None
    return history._replace(times=np.full(len(history.items), np.nan)) if is_blank else history


def _shards(n_items: int, number: int, histories: Iterable[History]) -> list[Shard]:
    return [Shard(history, n_items, number << _USER_BITS) for history in histories]


def _pieces(
    paths: Callable[[Shard], Paths],
    widths: Indices,
    merits: Floats,
    blocks: list[slice],
    number: int,
    shards: Iterable[Shard],
) -> Iterator[tuple[int, int, Neighbours]]:
    [shard] = shards
    with task_machine().backend() as backend:
        table = Neighbours.of(backend.workers, paths(shard), widths, merits, np.ones_like(merits))
    return ((block, number, table.part(rows)) for block, rows in enumerate(blocks))


def _sum(
    shared: Broadcast[tuple[Indices, Floats]], blocks: list[slice], pieces: tuple[int, Iterable[Neighbours]]
) -> dict[int, Neighbours]:
    """Return the best of one block's summed rows, under the block's number."""
    (widths, lifts), block, tables = shared.value, pieces[0], list(pieces[1])
    rows, n_items = blocks[block], len(lifts)
    own_rows = sp.eye_array(n_items, rows.stop - rows.start, k=-rows.start, dtype=np.float32, format="csr")
    paths = Paths.product(sp.hstack([own_rows] * len(tables), "csr"), Neighbours.stacked(tables).to_scipy(n_items))
    with task_machine().backend() as backend:
        return {block: Neighbours.of(backend.workers, paths, widths, np.ones_like(lifts), lifts).part(rows)}
