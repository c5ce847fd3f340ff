"""The back end of Numba kernels."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from chebycf.kernels.arrays import (
    BLOCK,
    Doubles,
    Eligibility,
    Floats,
    Indices,
    ItemRows,
    Lists,
    LowRank,
    SparseRows,
    frozen,
    tail_lengths,
)
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu import hops, products, selection, tables
from chebycf.kernels.cpu.vector import Width

_WIDTHS = {lanes: Width(lanes) for lanes in (1, BLOCK)}
_SINGLES_PER_PANEL = 3  # Up to this many signals are quicker one by one than in a mostly empty panel.
_EDGES_PER_TASK = 50_000
_ROWS_PER_TASK = 2048
_MOST_TASKS = 64
_CACHE_LINE = 64
_HUGE_PAGE = 1 << 21
_NO_SCALE = frozen(np.empty(0), np.float32)


class CpuBackend(Backend):
    """Runs one job on `threads` threads. No result depends on their number, or on what shares a panel."""

    requests_per_task = 256

    def empty(self, *shape: int) -> Floats:
        # A large array starts on a huge page, which spares a hop's scattered reads.
        size = 4 * prod(shape)
        alignment = _HUGE_PAGE if size >= _HUGE_PAGE // 2 else _CACHE_LINE
        memory = np.empty(size + 2 * alignment, np.uint8)
        start = -memory.ctypes.data % alignment
        return memory[start : start + size].view(np.float32).reshape(shape)

    def zeros(self, *shape: int) -> Floats:
        array = self.empty(*shape)
        memory = array.reshape(-1).view(np.uint8)

        # Touching fresh pages is slow enough to be worth sharing.
        self.workers.for_each_run(len(memory), _HUGE_PAGE, lambda run: memory[run].fill(0))
        return array

    def put(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def fetch(self, panel: Floats) -> Floats:
        return panel

    def for_each_panel(
        self, n_signals: int, n_nodes: int, start: Callable[[Backend, int], Callable[[slice], None]]
    ) -> None:
        paneled = n_signals - n_signals % BLOCK if n_signals % BLOCK <= _SINGLES_PER_PANEL else n_signals
        runs = [(BLOCK, slice(first, min(first + BLOCK, paneled))) for first in range(0, paneled, BLOCK)]
        runs += [(1, slice(single, single + 1)) for single in range(paneled, n_signals)]

        def work(tasks: Iterator[int]) -> None:
            started: dict[int, Callable[[slice], None]] = {}
            for task in tasks:
                lanes, run = runs[task]
                if lanes not in started:
                    started[lanes] = start(type(self)(1), lanes)
                started[lanes](run)

        self.workers.share(work, len(runs))

    def for_each_run(self, count: int, length: int, work: Callable[[slice], None]) -> None:
        self.workers.for_each_run(count, length, work)

    def scale_rows(self, source: Floats, scale: Floats, target: Floats) -> None:
        np.multiply(source, scale[:, None], out=target)

    def hop(
        self,
        edges: SparseRows,
        source: Floats,
        target: Floats,
        scale: Floats,
        *,
        gain: float = 1,
        keep: float = 0,
        finish: Floats | None = None,
    ) -> None:
        n_tasks = min(self.workers.threads, 1 + len(edges.columns) // _EDGES_PER_TASK)
        bounds = [0, edges.n_rows]
        if n_tasks > 1:
            bounds[1:1] = edges.offsets.searchsorted(np.arange(1, n_tasks) * len(edges.columns) // n_tasks)
        gain32, keep32 = np.float32(gain), np.float32(keep)
        last_scale = _NO_SCALE if finish is None else finish
        width = _WIDTHS[source.shape[1]]

        def work(tasks: Iterator[int]) -> None:
            for task in tasks:
                first, end = bounds[task : task + 2]
                hops.hop(width, *edges, source, target, scale, gain32, keep32, last_scale, first, end)

        self.workers.share(work, n_tasks)

    def hop_from_signals(
        self, edges: SparseRows, signals: SparseRows, signal_scale: Floats, target: Floats, scale: Floats
    ) -> None:
        target.view(np.uint8).fill(0)
        hops.hop_from_signals(*edges, *signals.with_values(), signal_scale, target, scale)

    def add_signals(self, signals: SparseRows, scale: Floats, gain: float, target: Floats) -> None:
        hops.add_signals(*signals.with_values(), scale, np.float32(gain), target)

    def project(self, signals: SparseRows, scale: Floats, basis: Floats, weights: Floats, lanes: int) -> Floats:
        loadings = self.zeros(len(basis), BLOCK, lanes)
        products.project_signals(*signals.with_values(), scale, basis, weights, loadings)
        return loadings

    def add_low_rank(self, term: LowRank, panel: Floats, rows: Indices | None = None) -> None:
        tiles, targets = term.loadings.reshape(1, *term.loadings.shape), panel.reshape(1, *panel.shape)
        self._add_combinations(term.basis, tiles, term.scale, targets, rows)

    def dot(self, panel: Floats, other: Floats) -> float:
        return float(np.vdot(panel, other))

    def inner_products(self, blocks: Floats, panel: Floats) -> Doubles:
        runs = _row_runs(len(panel))
        sums = self.zeros(len(runs), len(blocks), BLOCK, BLOCK)

        def work(tasks: Iterator[int]) -> None:
            for task in tasks:
                products.add_inner_products(blocks, panel, runs[task].start, runs[task].stop, sums[task])

        self.workers.share(work, len(runs))
        total: Doubles = sums.sum(axis=0, dtype=np.float64)
        return total.reshape(-1, BLOCK)

    def add_combinations(self, blocks: Floats, factors: Doubles, targets: Floats) -> None:
        tiles = self.empty(len(targets), len(blocks), BLOCK, BLOCK)
        tiles[:] = factors.reshape(len(blocks), BLOCK, len(targets), BLOCK).transpose(2, 0, 1, 3)
        self._add_combinations(blocks, tiles, frozen(np.ones(blocks.shape[1], np.float32), np.float32), targets)

    def _add_combinations(
        self, blocks: Floats, tiles: Floats, scale: Floats, targets: Floats, some_rows: Indices | None = None
    ) -> None:
        rows = np.arange(blocks.shape[1], dtype=np.int32) if some_rows is None else some_rows
        runs = _row_runs(len(rows))
        operands = _WIDTHS[targets.shape[2]], frozen(blocks, np.float32), tiles, scale

        def work(tasks: Iterator[int]) -> None:
            for task in tasks:
                products.add_combinations(*operands, rows[runs[task]], targets)

        self.workers.share(work, len(runs))

    def eigenpairs(self, matrix: Doubles) -> tuple[Doubles, Doubles]:
        return scipy.linalg.eigh(matrix, lower=True, driver="evd", overwrite_a=True, check_finite=False)

    def select(
        self, panel: Floats, term: LowRank, eligible: Eligibility, indices: Indices, slots: Indices, n: int
    ) -> Lists:
        selection.bar_ineligible(*eligible.denied[:2], *eligible.allowed[:2], eligible.restricted, panel)
        heaps = np.full((panel.shape[1], n), selection.VACANT, np.int64)
        squares = np.einsum("bkl,bkl->bl", term.loadings, term.loadings, dtype=np.float64)
        rows, width = eligible.candidates.copy(), _WIDTHS[panel.shape[1]]
        selection.select(width, panel, rows, indices, slots, *term, tail_lengths(squares), heaps)
        lists = Lists.empty(len(eligible.restricted), n)
        selection.drain_each(heaps, *lists)
        return lists

    def transposed(self, panel: Floats) -> Floats:
        turned = np.empty(panel.shape[::-1], np.float32)
        tables.transpose(panel, turned)
        return turned

    def keep_largest(self, lines: Floats, target: ItemRows, run: slice) -> None:
        if target.is_whole:
            target.values[run] = lines[: run.stop - run.start]
            return
        for line, row in zip(lines, range(run.start, run.stop), strict=False):
            target.lengths[row] = tables.keep_largest(line, target.columns[row], target.values[row])

    def add_rows(self, table: ItemRows, signals: SparseRows, lines: Floats) -> None:
        for line, (nodes, strengths) in zip(lines, _each_signal(signals), strict=False):
            tables.add_rows(*table, nodes, strengths, line)

    def add_two_hops(
        self, by_item: SparseRows, by_user: SparseRows, user_weights: Floats, signals: SparseRows, lines: Floats
    ) -> None:
        for line, (nodes, strengths) in zip(lines, _each_signal(signals), strict=False):
            tables.add_two_hops(*by_item, *by_user, user_weights, nodes, strengths, line)

    def add_powers(self, table: ItemRows, coefficients: Floats, signals: SparseRows, lines: Floats) -> None:
        for line, (nodes, strengths) in zip(lines, _each_signal(signals), strict=False):
            tables.add_powers(*table, coefficients, nodes, strengths, line)

    def top_from_rows(
        self, table: ItemRows, bias: Floats | None, signals: SparseRows, eligible: Eligibility, indices: Indices, n: int
    ) -> Lists:
        start = _NO_SCALE if bias is None else bias
        if len(eligible.candidates) < len(indices):
            start = np.full(len(indices), -np.inf, np.float32)
            start[eligible.candidates] = 0 if bias is None else bias[eligible.candidates]
            start = frozen(start, np.float32)
        _, denied, allowed, restricted = eligible
        shape = len(restricted), n
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        tables.top_from_rows(*table, start, indices, *signals, *denied[:2], *allowed[:2], restricted, items, scores)
        return Lists(items, scores)


def _each_signal(signals: SparseRows) -> Iterator[tuple[Indices, Floats]]:
    offsets, nodes, strengths = signals.with_values()
    return ((nodes[first:end], strengths[first:end]) for first, end in pairwise(offsets))


def _row_runs(n_rows: int) -> list[slice]:
    """Cut rows into tasks without regard to the threads, so that partial sums are always the same."""
    length = max(_ROWS_PER_TASK, -(-n_rows // _MOST_TASKS))
    return [slice(first, min(first + length, n_rows)) for first in range(0, n_rows, length)]
