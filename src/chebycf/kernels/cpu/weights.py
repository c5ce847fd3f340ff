"""The weights of histories. NumPy would spend longer starting its dozen steps than a table spends on a list."""

import numpy as np

from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import kernel


@kernel
def fold(offsets: Longs, items: Indices, times: Doubles, weights: Floats) -> tuple[Longs, Indices, Doubles, Floats]:
    """Return rows of distinct, rising items with their last times and total weights. Either may be left empty."""
    ends, distinct = np.zeros(len(offsets), np.int64), np.empty(len(items), np.int32)
    latest, totals = np.empty(len(times), np.float64), np.empty(len(weights), np.float32)
    keys, count, total = np.empty(len(items), np.int64), 0, 0.0
    for row in range(len(offsets) - 1):
        first, end, rises = offsets[row], offsets[row + 1], True
        for event in range(first, end):
            keys[event] = (np.int64(items[event]) << 32) | (event - first)
            rises &= event == first or keys[event - 1] < keys[event]
        if not rises:
            keys[first:end].sort()
        for key in keys[first:end]:
            item, event = key >> 32, first + (key & 0xFFFFFFFF)
            if count == ends[row] or distinct[count - 1] != item:
                distinct[count], count, total = item, count + 1, 0.0
            if len(times):
                latest[count - 1] = times[event]
            if len(weights):
                total += weights[event]
                totals[count - 1] = total
        ends[row + 1] = count
    return ends, distinct[:count], latest[:count], totals[:count]


@kernel
def fade(offsets: Longs, times: Doubles, half_life: float, least: float, weights: Floats) -> None:
    """Scale each entry down towards `least` by its age within its row. NaN and infinity count as the latest time."""
    for row in range(len(offsets) - 1):
        latest = -np.inf
        for entry in range(offsets[row], offsets[row + 1]):
            if latest < times[entry] < np.inf:
                latest = times[entry]
        for entry in range(offsets[row], offsets[row + 1]):
            if times[entry] < latest:
                weights[entry] *= least + (1 - least) * np.exp2((times[entry] - latest) / half_life)


@kernel
def damp(offsets: Longs, power: float, weights: Floats) -> None:
    """Divide each row by a power of its sum."""
    for row in range(len(offsets) - 1):
        total = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            total += weights[entry]
        factor = total**-power
        for entry in range(offsets[row], offsets[row + 1]):
            weights[entry] *= factor
