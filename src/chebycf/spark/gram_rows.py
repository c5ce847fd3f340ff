"""A sharded graph's table rows, through blocks of its Gram matrix.

A block of rows needs the histories of its items' users. Each shard sends it those, or else its share of the rows
themselves, whichever is smaller. The block's task adds them up as they stream past, and finishes the rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from pyspark import Broadcast

from chebycf.kernels.arrays import BLOCK, Floats, Indices, ItemRows, Longs, Panel, SparseRows, as_floats, count_blocks
from chebycf.kernels.backend import Backend
from chebycf.progress import Advance, Reporter, no_progress
from chebycf.spark.graph import ShardedGraph
from chebycf.spark.jobs import Holdings, regrouped, task_count, task_machine
from chebycf.spark.shards import Edges, Weights
from chebycf.spark.tables import bytes_of, filled
from chebycf.spectral.filter import Branch
from chebycf.spectral.graph import Graph
from chebycf.tables.rows import ExpandedBranch, Expansion, expand, expanded_form, room_for, tabulate
from chebycf.tables.tabulator import RowSource, require_room

_BYTES_PER_BLOCK = 128 << 20
_FEWEST_BLOCKS = 16


def gram_source(
    graph: ShardedGraph, branches: Sequence[Branch], width: int, backend: Backend, reporter: Reporter
) -> RowSource:
    """Return the rows of the branches' sum, where the powers of G come from so many of its entries a row."""
    n_items = graph.n_items

    def pruned(rest: Branch) -> ItemRows:
        require_room(n_items, width, n_items)
        with reporter.stage("Building the Gram matrix", n_items) as advance:
            room = ItemRows.zeros(n_items, min(width, n_items), n_items)
            return _rows(graph, [Expansion(rest)], np.arange(n_items, dtype=np.int32), room, advance)

    return partial(_rows, graph, [expand(backend, graph, branch, pruned) for branch in branches])


class _Task(NamedTuple):
    """What every block's task needs. The `blocks` are runs of places among the `slots`."""

    frame: Graph
    expansions: Sequence[Expansion]
    slots: Indices
    blocks: list[Indices]
    width: int
    is_whole: bool


class _Histories(NamedTuple):
    """A shard's users of one block's items: the edges from those, the users' own, and each branch's user weights."""

    by_item: SparseRows
    by_user: tuple[Longs, Any, Floats | None]  # With the narrowest columns, as these are most of the shuffle.
    weights: list[Floats]

    @classmethod
    def of(cls, edges: Edges, slots: Indices, weights: list[Floats]) -> Self:
        by_item = edges.by_item.take(slots)
        users, numbers = np.unique(by_item.columns, return_inverse=True)
        by_item = SparseRows.of(by_item.offsets, numbers, by_item.values)
        offsets, columns, values = edges.by_user.take(users)
        columns = columns.astype(ItemRows.column_type(edges.by_item.n_rows), copy=False)
        return cls(by_item, (offsets, columns, values), [as_floats(own[users]) for own in weights])

    def add_rows(self, backend: Backend, lines: Floats) -> None:
        each_item = SparseRows.one_each(np.arange(self.by_item.n_rows))
        by_user = SparseRows.of(*self.by_user)
        for weights, own in zip(self.weights, lines, strict=True):
            backend.add_two_hops(self.by_item, by_user, weights, each_item, own)


def _rows(
    graph: ShardedGraph, expansions: Sequence[Expansion], slots: Indices, room: ItemRows, advance: Advance
) -> ItemRows:
    context, ladder = graph.shards.context, graph.ladder
    weights = [Weights(ladder, own.branch.user_weights) for own in expansions if own.branch.polynomial.coef.any()]
    most_rows = _BYTES_PER_BLOCK // (4 * graph.n_items * max(len(weights), 1))
    size = BLOCK * max(min(most_rows // BLOCK, count_blocks(len(slots) // _FEWEST_BLOCKS)), 1)
    blocks = np.split(np.arange(len(slots), dtype=np.int32), np.arange(size, len(slots), size))
    with Holdings(context) as holdings:
        wanted = holdings.shared((weights, [slots[places] for places in blocks]))
        pieces = graph.shards.mapPartitionsWithIndex(lambda shard, edges: _pieces(shard, *edges, *wanted.value))
        n_tasks = min(task_count(bytes_of(room), 2 * context.defaultParallelism), len(blocks))
        task = _Task(Graph.of_items(graph.item_indices), expansions, slots, blocks, room.width, room.is_whole)
        return filled(
            room, regrouped(pieces, n_tasks).mapPartitions(partial(_finished, holdings.shared(task))), advance
        )


def _pieces(
    shard: int, edges: Edges, weights: list[Weights], blocks: list[Indices]
) -> Iterator[tuple[int, int, _Histories | Floats]]:
    user_weights, n_items = [as_floats(edges.user_weights(own)) for own in weights], edges.by_item.n_rows
    with task_machine().backend() as backend:
        for block, slots in enumerate(blocks):
            histories = _Histories.of(edges, slots, user_weights)
            piece: _Histories | Floats = histories
            if histories.by_user[1].nbytes > 4 * len(weights) * len(slots) * n_items:
                piece = lines = np.zeros((len(weights), len(slots), n_items), np.float32)
                histories.add_rows(backend, lines)
            yield block, shard, piece


class _BlockBranch(ExpandedBranch):
    """Takes the two hops from single items out of a block's `lines`, which are those of its rising `slots`."""

    slots: Indices
    lines: Floats

    def _add_two_hops(self, backend: Backend, signals: SparseRows, lines: Panel) -> None:
        _, slots, strengths = signals.with_values()
        first = int(self.slots.searchsorted(slots[0]))
        np.multiply(self.lines[first : first + len(slots)], strengths[:, None], out=lines[: len(slots)])


def _finished(
    shared: Broadcast[_Task], blocks: Iterable[tuple[int, Iterator[_Histories | Floats]]]
) -> Iterator[tuple[Indices, ItemRows]]:
    task = shared.value
    n_items, branches = task.frame.n_items, [_BlockBranch(task.frame, own) for own in task.expansions]
    scorer, hopping = expanded_form(task.frame, branches), [own for own in branches if own.has_polynomial]
    with task_machine().backend() as backend:
        buffer = backend.empty(len(hopping), len(task.blocks[0]), n_items)
        for block, pieces in blocks:
            places = task.blocks[block]
            slots, lines = task.slots[places], buffer[:, : len(places)]
            lines[:] = 0
            for piece in pieces:
                if isinstance(piece, _Histories):
                    piece.add_rows(backend, lines)
                else:
                    lines += piece
            for branch, own_lines in zip(hopping, lines, strict=True):
                branch.slots, branch.lines = slots, own_lines
            room = (
                room_for(len(slots), task.width, n_items)
                if task.is_whole
                else ItemRows.zeros(len(slots), task.width, n_items)
            )
            yield places, tabulate(backend, scorer, slots, room, no_progress)
