"""Dense products of tall blocks with small matrices.

These are not BLAS calls because they pick out rows, read the blocks in place without packing them, and sum in
an order that no batch size or thread count changes.
"""

import numpy as np

from chebycf.kernels.arrays import BLOCK, Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import kernel
from chebycf.kernels.cpu.vector import Width, has_avx512, load, multiply_add, prefetch, store, zeros

# Only AVX-512's registers hold four sums of BLOCK lanes. The compiler drops the work of those that are not stored.
_SUMS_AT_ONCE = 4 if has_avx512() else 2
_ROWS_AHEAD = 12
_ROWS_IN_L1 = 64
_ROWS_IN_L2 = 256


@kernel
def add_product(width: Width, block: Floats, factors: Floats, scale: Floats, rows: Indices, target: Floats) -> None:
    """For the given rows, add `scale * (block @ factors)` to the target. `factors` is BLOCK x width."""
    last = len(rows) - 1
    at_once = _SUMS_AT_ONCE if int(width) == BLOCK else 4
    for first in range(0, len(rows), at_once):
        for ahead in range(first + _ROWS_AHEAD, min(first + _ROWS_AHEAD + at_once, last)):
            prefetch(block, rows[np.uint64(ahead)], BLOCK)
            prefetch(target, rows[np.uint64(ahead)], width)
        # Several rows at a time keep the multipliers busy. The last few may repeat a row, which is stored once.
        a, b = np.uint32(rows[first]), np.uint32(rows[min(first + 1, last)])
        c, d = np.uint32(rows[min(first + 2, last)]), np.uint32(rows[min(first + 3, last)])
        sum_a = sum_b = sum_c = sum_d = zeros(width)
        for column in range(BLOCK):
            factor = load(factors, column, width)
            sum_a = multiply_add(block[a, column], factor, sum_a)
            sum_b = multiply_add(block[b, column], factor, sum_b)
            sum_c = multiply_add(block[c, column], factor, sum_c)
            sum_d = multiply_add(block[d, column], factor, sum_d)
        sum_a = multiply_add(scale[a], sum_a, load(target, a, width))
        sum_b = multiply_add(scale[b], sum_b, load(target, b, width))
        sum_c = multiply_add(scale[c], sum_c, load(target, c, width))
        sum_d = multiply_add(scale[d], sum_d, load(target, d, width))
        store(target, a, sum_a)
        store(target, b, sum_b)
        if at_once == 4:
            store(target, c, sum_c)
            store(target, d, sum_d)


@kernel
def add_combinations(
    width: Width, blocks: Floats, factors: Floats, scale: Floats, rows: Indices, targets: Floats
) -> None:
    """For the given rows, add `scale * sum(blocks[b] @ factors[t, b] for b in ...)` to each target t."""
    for first in range(0, len(rows), _ROWS_IN_L2):
        some = rows[first : first + _ROWS_IN_L2]
        for target in range(len(targets)):
            for block in range(len(blocks)):
                add_product(width, blocks[block], factors[target, block], scale, some, targets[target])


@kernel
def add_inner_products(blocks: Floats, panel: Floats, first_row: int, end_row: int, sums: Floats) -> None:
    """Over a run of rows, add `blocks[b].T @ panel` to each `sums[b]`."""
    for number in range(len(blocks)):
        block, total = blocks[number], sums[number]
        for first in range(first_row, end_row, _ROWS_IN_L1):
            for column in range(0, BLOCK, _SUMS_AT_ONCE):
                for ahead in range(2 * column, 2 * (column + _SUMS_AT_ONCE)):
                    prefetch(block, first + _ROWS_IN_L1 + ahead, BLOCK)
                sum_a = sum_b = sum_c = sum_d = zeros(BLOCK)
                for row in range(np.uint64(first), np.uint64(min(first + _ROWS_IN_L1, end_row))):
                    lanes = load(panel, row, BLOCK)
                    sum_a = multiply_add(block[row, column], lanes, sum_a)
                    sum_b = multiply_add(block[row, column + 1], lanes, sum_b)
                    if _SUMS_AT_ONCE == 4:
                        sum_c = multiply_add(block[row, column + 2], lanes, sum_c)
                        sum_d = multiply_add(block[row, column + 3], lanes, sum_d)
                store(total, column, load(total, column, BLOCK) + sum_a)
                store(total, column + 1, load(total, column + 1, BLOCK) + sum_b)
                if _SUMS_AT_ONCE == 4:
                    store(total, column + 2, load(total, column + 2, BLOCK) + sum_c)
                    store(total, column + 3, load(total, column + 3, BLOCK) + sum_d)


@kernel
def project_signals(
    offsets: Longs, nodes: Indices, values: Floats, scale: Floats, basis: Floats, weights: Floats, loadings: Floats
) -> None:
    """Set `loadings[b, :, lane] = weights[b] * (basis[b].T @ (scale * signal))` for each lane's sparse signal."""
    projection = np.empty((1, BLOCK), np.float32)
    for number in range(len(basis)):
        block = basis[number]
        for lane in range(len(offsets) - 1):
            total = zeros(BLOCK)
            for entry in range(offsets[lane], offsets[lane + 1]):
                prefetch(block, nodes[min(entry + _ROWS_AHEAD, len(nodes) - 1)], BLOCK)
                node = nodes[entry]
                total = multiply_add(values[entry] * scale[node], load(block, node, BLOCK), total)
            store(projection, 0, total * load(weights, number, BLOCK))
            for column in range(BLOCK):
                loadings[number, column, lane] = projection[0, column]
