"""The Gram operator of edges that are spread over the executors by user. It is a sum of the shards' shares."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from pyspark import RDD

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Longs, Panel
from chebycf.kernels.backend import Backend
from chebycf.spark.jobs import Holdings, total
from chebycf.spark.shards import Edges, Weights
from chebycf.spectral.gram import Operator

# Up to this size a Gram matrix is less to move than an eigensolver's products, and is one job.
_MOST_DENSE_ITEMS = 2048
_BYTES_PER_JOB = 32 << 20


class WeightedEdges(NamedTuple):
    """The `shards` of a matrix R of users x slots, and the users' `weights`. Their product is Rᵀ diag(weights) R."""

    shards: RDD[Edges]
    weights: Weights

    def gram(self, backend: Backend, item_scale: Doubles, slots: slice) -> Operator:
        """Return the operator on a run of slots, each of whose products is a job."""
        run = np.array([slots.start]), np.array([slots.stop - slots.start])
        matrix = cache(lambda: self._dense_blocks(*run)[0])
        return _SummedGram(backend, item_scale[slots], partial(self._product, slots), matrix)

    def grams(self, backend: Backend, item_scale: Doubles, starts: Longs, sizes: Longs) -> Iterator[Operator]:
        """Yield an operator for each run of slots, to be applied many times. The small ones come to the driver."""
        is_small = sizes <= _MOST_DENSE_ITEMS
        blocks = iter(self._dense_blocks(starts[is_small], sizes[is_small]) if is_small.any() else ())
        for start, size, small in zip(starts.tolist(), sizes.tolist(), is_small, strict=True):
            slots = slice(start, start + size)
            yield _held(backend, item_scale[slots], next(blocks)) if small else self.gram(backend, item_scale, slots)

    def _product(self, slots: slice, lanes: Floats) -> Floats:
        with Holdings(self.shards.context) as holdings:
            shared = holdings.shared((self.weights, slots, lanes))
            return total(self.shards.map(lambda edges: edges.product(*shared.value)))

    def _dense_blocks(self, starts: Longs, sizes: Longs) -> list[Doubles]:
        weights = self.weights
        flat = total(self.shards.map(lambda edges: edges.dense_blocks(weights, starts, sizes)))
        return [
            part.reshape(size, size) for part, size in zip(np.split(flat, np.cumsum(sizes**2)), sizes, strict=False)
        ]


def blocks_per_job(n_items: int) -> int:
    """Return how many panels to multiply at once, as the driver gets several shards' products of that size."""
    return max(_BYTES_PER_JOB // (4 * BLOCK * n_items), 1)


class _SummedGram(Operator):
    """G on some items, given Rᵀ diag(user weights) R both as a `product` and as a `matrix`."""

    def __init__(
        self, backend: Backend, scale: Doubles, product: Callable[[Floats], Panel], matrix: Callable[[], Doubles]
    ) -> None:
        super().__init__(backend, scale)
        self._product, self._matrix = product, matrix

    def _step(self, panel: Panel, gain: float, keep: float, finish: Floats | None) -> None:
        panel[:] = (np.float32(gain) * self._squares)[:, None] * self._product(panel) + np.float32(keep) * panel
        if finish is not None:
            panel *= finish[:, None]

    def apply_each(self, blocks: Panel, targets: Panel, roots: Sequence[float] = (0,)) -> None:
        count = blocks_per_job(self.size)
        for first in range(0, len(blocks), count):
            wide = np.hstack(blocks[first : first + count])
            self.apply(wide, wide, roots)
            targets[first : first + count] = wide.reshape(self.size, -1, BLOCK).transpose(1, 0, 2)

    def each_to_items(self, blocks: Panel, targets: Panel) -> None:
        self.apply_each(blocks, targets)

    def dense(self) -> Doubles:
        return self._scale[:, None] * self._matrix() * self._scale

    def doubles_to_items(self, vectors: Doubles) -> Doubles:
        scale = self._scale[:, None]
        return scale * (self._matrix() @ (scale * vectors))


def _held(backend: Backend, scale: Doubles, matrix: Doubles) -> Operator:
    return _SummedGram(backend, scale, partial(np.matmul, matrix), lambda: matrix)
