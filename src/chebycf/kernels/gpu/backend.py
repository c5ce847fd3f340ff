"""The back end of PyTorch's dense algebra and two sparse products."""

from collections.abc import Callable
from math import inf
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chebycf.kernels.arrays import BLOCK, Doubles, Eligibility, Floats, Indices, ItemRows, Lists, LowRank, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.gpu.device import device_named
from chebycf.kernels.gpu.selection import best_rows, largest_entries
from chebycf.kernels.gpu.sparse import Rows

# Wider panels would save no more launches worth having on a GPU, and would leave the cache on a CPU.
_MOST_GPU_LANES = 2048
_MOST_CPU_LANES = 128
_BYTES_PER_NODE = 64  # For one lane: three panels, and the copies and 64-bit keys of a selection at its worst.
_SHARE_OF_FREE_MEMORY = 0.5


class TorchBackend(Backend):
    """Runs one job on a device. Histories go up sparse, and from a selection only the lists come back."""

    requests_per_task = 8 * _MOST_GPU_LANES

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(threads)
        self._device = device_named(device)
        self._kernels = self._device.kernels

    def __enter__(self) -> Self:
        self._job = self._device.job(self.workers.threads)
        self._job.__enter__()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self.workers.close()
        self._job.__exit__(kind, error, traceback)

    def empty(self, *shape: int) -> Tensor:
        return self._device.empty(*shape)

    def zeros(self, *shape: int) -> Tensor:
        return self.empty(*shape).zero_()

    def put(self, array: NDArray[Any]) -> Tensor:
        return self._device.put(array)

    def fetch(self, panel: Tensor) -> NDArray[Any]:
        return self._device.fetch(panel)

    def for_each_panel(
        self, n_signals: int, n_nodes: int, start: Callable[[Backend, int], Callable[[slice], None]]
    ) -> None:
        if n_signals:
            lanes = self._lanes(n_signals, n_nodes)
            self.for_each_run(n_signals, lanes, start(self, lanes))

    def _lanes(self, n_signals: int, n_nodes: int) -> int:
        """Return a width that fits the free memory and cuts the signals evenly. Few widths mean few compilations."""
        if n_signals == 1:
            return 1
        room = int(_SHARE_OF_FREE_MEMORY * self._device.free_bytes() / (_BYTES_PER_NODE * n_nodes))
        if room < BLOCK:
            return 1 << max(room.bit_length() - 1, 0)
        most = min(room // BLOCK * BLOCK, _MOST_GPU_LANES if self._device.is_gpu else _MOST_CPU_LANES)
        n_panels = -(-n_signals // most)
        return -(-n_signals // (n_panels * BLOCK)) * BLOCK

    def for_each_run(self, count: int, length: int, work: Callable[[slice], None]) -> None:
        for first in range(0, count, length):
            work(slice(first, min(first + length, count)))

    def scale_rows(self, source: Tensor, scale: Floats, target: Tensor) -> None:
        torch.mul(source, self.put(scale)[:, None], out=target)

    def hop(
        self,
        edges: SparseRows,
        source: Tensor,
        target: Tensor,
        scale: Floats,
        *,
        gain: float = 1,
        keep: float = 0,
        finish: Floats | None = None,
    ) -> None:
        self._kernels.gather(self._rows(edges), source, target, self.put(scale), gain, keep, self._put_any(finish))

    def hop_from_signals(
        self, edges: SparseRows, signals: SparseRows, signal_scale: Floats, target: Tensor, scale: Floats
    ) -> None:
        self._kernels.scatter(self._scaled(signals, signal_scale), self._rows(edges), target.zero_().T)
        self.scale_rows(target, scale, target)

    def add_signals(self, signals: SparseRows, scale: Floats, gain: float, target: Tensor) -> None:
        target[self._places(signals)] += float(gain) * self._strengths(signals, scale)

    def project(self, signals: SparseRows, scale: Floats, basis: Floats, weights: Floats, lanes: int) -> Tensor:
        projections = self.zeros(lanes, len(basis) * BLOCK)
        if len(basis):
            self._kernels.gather(self._scaled(signals, scale), _joined(self.put(basis)), projections[: signals.n_rows])
            projections *= self.put(weights).flatten()
        return projections.T.unflatten(0, (len(basis), BLOCK))

    def add_low_rank(self, term: LowRank, panel: Tensor, rows: Indices | None = None) -> None:
        if len(term.basis):
            basis, scale, loadings = _joined(self.put(term.basis)), self.put(term.scale), term.loadings.flatten(0, 1)
            if rows is None:
                panel.addcmul_(scale[:, None], basis @ loadings)
            else:
                some = self.put(rows)
                panel[some] += scale[some, None] * (basis[some] @ loadings)

    def dot(self, panel: Tensor, other: Tensor) -> float:
        return float((panel * other).sum())

    def inner_products(self, blocks: Tensor, panel: Tensor) -> Doubles:
        return self.fetch(_joined(blocks).T @ panel).astype(np.float64)

    def add_combinations(self, blocks: Tensor, factors: Doubles, targets: Tensor) -> None:
        product = _joined(blocks) @ self.put(factors.astype(np.float32))
        targets += product.unflatten(1, (len(targets), BLOCK)).transpose(0, 1)

    def eigenpairs(self, matrix: Doubles) -> tuple[Doubles, Doubles]:
        values, vectors = torch.linalg.eigh(self.put(matrix))
        return self.fetch(values), self.fetch(vectors)

    def select(
        self, panel: Tensor, term: LowRank, eligible: Eligibility, indices: Indices, slots: Indices, n: int
    ) -> Lists:
        self.add_low_rank(term, panel)
        return self._top(panel[:, : len(eligible.restricted)], eligible, indices, n)

    def _top(self, panel: Tensor, eligible: Eligibility, indices: Indices, n: int) -> Lists:
        lists = Lists.empty(len(eligible.restricted), n)
        if not len(eligible.candidates):
            return lists
        if eligible.restricted.any():
            barred = self.put(eligible.restricted).repeat(len(panel), 1)
            barred[self._places(eligible.allowed)] = False
            panel.masked_fill_(barred, -inf)
        panel[self._places(eligible.denied)] = -inf
        candidates = self.put(eligible.candidates)
        items, order = self.put(indices)[candidates].sort()
        scores, places = best_rows(panel, candidates[order], n)
        found = slice(scores.shape[1])
        lists.items[:, found] = self.fetch(items[places].masked_fill_(scores == -inf, -1))
        lists.scores[:, found] = self.fetch(scores)
        return lists

    def transposed(self, panel: Tensor) -> Tensor:
        return panel.T.clone(memory_format=torch.contiguous_format)

    def keep_largest(self, lines: Tensor, target: ItemRows, run: slice) -> None:
        lines = lines[: run.stop - run.start]
        if target.is_whole:
            target.values[run] = self.fetch(lines)
            return
        target.columns[run], target.values[run] = map(self.fetch, largest_entries(lines, target.width))
        target.lengths[run] = np.count_nonzero(target.values[run], axis=1)

    def add_rows(self, table: ItemRows, signals: SparseRows, lines: Tensor) -> None:
        if table.is_whole:
            self._kernels.gather(self._rows(signals), self.put(table.values), lines[: signals.n_rows], keep=1)
        else:
            self._kernels.scatter(self._rows(signals), _padded(*map(self.put, table)), lines)

    def add_two_hops(
        self, by_item: SparseRows, by_user: SparseRows, user_weights: Floats, signals: SparseRows, lines: Tensor
    ) -> None:
        offsets, nodes, strengths = signals.with_values()
        met = by_item.take(nodes)
        met = met.scaled(np.repeat(strengths, met.lengths) * user_weights[met.columns])
        users = SparseRows.of(met.offsets[offsets], met.columns, met.values)
        self._kernels.scatter(self._rows(users), self._rows(by_user), lines)

    def add_powers(self, table: ItemRows, coefficients: Floats, signals: SparseRows, lines: Tensor) -> None:
        offsets, nodes, strengths = (self.put(part) for part in signals.with_values())
        lengths, columns, values = map(self.put, table)
        rows, steps = _padded(lengths, columns, values), torch.arange(len(nodes) + 1, device=lines.device)
        columns, values = columns[nodes], float(coefficients[-1]) * values[nodes]
        for coefficient in coefficients[-2::-1].tolist():
            product = self.zeros(len(nodes), lines.shape[1])
            terms = Rows.compressed(steps * table.width, columns.flatten(), values.flatten())
            self._kernels.scatter(terms, rows, product)
            self._kernels.scatter(Rows.compressed(steps, nodes, torch.full_like(strengths, coefficient)), rows, product)
            columns, values = largest_entries(product, table.width)
        terms = Rows.compressed(offsets * table.width, columns.flatten(), (values * strengths[:, None]).flatten())
        self._kernels.scatter(terms, rows, lines)

    def top_from_rows(
        self, table: ItemRows, bias: Floats | None, signals: SparseRows, eligible: Eligibility, indices: Indices, n: int
    ) -> Lists:
        lists = Lists.empty(signals.n_rows, n)

        def rank(run: slice) -> None:
            lines = self.empty(run.stop - run.start, len(indices))
            lines[:] = 0 if bias is None else self.put(bias)
            self.add_rows(table, signals.part(run), lines)
            lists.items[run], lists.scores[run] = self._top(lines.T, eligible.part(run), indices, n)

        self.for_each_panel(signals.n_rows, len(indices), lambda backend, lanes: rank)
        return lists

    def _put_any(self, array: NDArray[Any] | None) -> Tensor | None:
        return None if array is None else self.put(array)

    def _rows(self, rows: SparseRows) -> Rows:
        return Rows.compressed(self.put(rows.offsets), self.put(rows.columns), self._put_any(rows.values))

    def _scaled(self, signals: SparseRows, scale: Floats) -> Rows:
        return self._rows(signals)._replace(values=self._strengths(signals, scale))

    def _strengths(self, signals: SparseRows, scale: Floats) -> Tensor:
        factors = self.put(scale)[self.put(signals.columns)]
        return factors if signals.values is None else factors * self.put(signals.values)

    def _places(self, signals: SparseRows) -> tuple[Tensor, Tensor]:
        """Return the row and the lane of each entry in a panel."""
        rows = self._rows(signals)
        return rows.columns, torch.repeat_interleave(rows.ends - rows.starts, output_size=len(rows.columns))


def _joined(blocks: Tensor) -> Tensor:
    """Return blocks as one matrix. They lie side by side, so nothing is copied."""
    return blocks.transpose(0, 1).flatten(1)


def _padded(lengths: Tensor, columns: Tensor, values: Tensor) -> Rows:
    starts = torch.arange(len(lengths), device=lengths.device) * values.shape[1]
    return Rows(starts, starts + lengths, columns.flatten(), values.flatten())
