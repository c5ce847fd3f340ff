"""Sparse products over panels: one hop takes signals from one side of the graph to the other."""

import numpy as np

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.vector import Vector, Width, load, multiply_add, prefetch, store, zeros

_ONE = np.uint64(1)  # Unsigned indices spare the checks for negative ones.
_CACHED_BYTES = 6 << 20  # A larger panel is mostly read from memory, which needs more notice.
_EDGES_AHEAD_OF_CACHE = np.uint64(40)
_EDGES_AHEAD_OF_MEMORY = np.uint64(112)
# Long rows are summed in runs: one float32 sum over a hub's 100,000 edges would lose three digits.
_RUN = np.uint64(256)


@inlined
def _add_neighbours(
    width: Width,
    columns: Indices,
    values: Floats | None,
    source: Floats,
    start: np.uint64,
    end: np.uint64,
    ahead: np.uint64,
    total: Vector,
) -> Vector:
    for edge in range(start, end):
        prefetch(source, columns[edge + ahead], width)
        neighbour = load(source, columns[edge], width)
        total = total + neighbour if values is None else multiply_add(values[edge], neighbour, total)
    return total


@kernel
def hop(
    width: Width,
    offsets: Longs,
    columns: Indices,
    values: Floats | None,
    source: Floats,
    target: Floats,
    scale: Floats,
    gain: np.float32,
    keep: np.float32,
    finish: Floats,
    first_row: int,
    end_row: int,
) -> None:
    """Set `target = finish * (gain * scale * (edges @ source) + keep * target)`. An empty `finish` is ones."""
    n_edges, start = np.uint64(len(columns)), np.uint64(offsets[first_row])
    distance = _EDGES_AHEAD_OF_MEMORY if source.nbytes > _CACHED_BYTES else _EDGES_AHEAD_OF_CACHE
    for row in range(np.uint64(first_row), np.uint64(end_row)):
        end = np.uint64(offsets[row + _ONE])
        ahead = distance if end + distance <= n_edges else np.uint64(0)
        total = zeros(width)
        while end - start > _RUN:
            run = _add_neighbours(width, columns, values, source, start, start + _RUN, ahead, zeros(width))
            total, start = total + run, start + _RUN
        total, start = _add_neighbours(width, columns, values, source, start, end, ahead, total), end
        total = total * (gain * scale[row])
        if keep != 0:
            total = multiply_add(keep, load(target, row, width), total)
        if len(finish):
            total = total * finish[row]
        store(target, row, total)


@kernel
def hop_from_signals(
    offsets: Longs,
    columns: Indices,
    values: Floats | None,
    signal_offsets: Longs,
    signal_nodes: Indices,
    signal_values: Floats,
    signal_scale: Floats,
    target: Floats,
    scale: Floats,
) -> None:
    """Add one hop from sparse signals, one a lane, touching only the edges of their own nodes."""
    for lane in range(len(signal_offsets) - 1):
        for entry in range(signal_offsets[lane], signal_offsets[lane + 1]):
            node = signal_nodes[entry]
            strength = signal_values[entry] * signal_scale[node]
            for edge in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                row = np.uint32(columns[edge])
                carried = strength if values is None else strength * values[edge]
                target[row, lane] += carried * scale[row]


@kernel
def add_signals(
    offsets: Longs, nodes: Indices, values: Floats, scale: Floats, gain: np.float32, target: Floats
) -> None:
    """Add `gain * scale * signal` to each lane."""
    for lane in range(len(offsets) - 1):
        for entry in range(offsets[lane], offsets[lane + 1]):
            target[nodes[entry], lane] += gain * scale[nodes[entry]] * values[entry]
