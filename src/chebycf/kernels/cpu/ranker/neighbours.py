"""Tables of each item's nearest neighbours, built a row at a time in one accumulator.

An *entry* packs a neighbour's index above one byte, whose square is the value as a share of the row's scale. A row's
`HEAD` largest entries come first.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.vector import prefetch

type Entries = NDArray[np.uint32]

LEVEL_BITS = 8
TOP_LEVEL = (1 << LEVEL_BITS) - 1
MOST_ITEMS = 1 << (32 - LEVEL_BITS)
HEAD = 64

_LEAST = np.float32(1e-20)  # Keeps a sum that was reached from reading as one that was not.
_PATHS_AHEAD = 4


@inlined
def item_of(entry: np.uint32) -> np.uint32:
    return np.uint32(entry >> LEVEL_BITS)


@inlined
def level_of(entry: np.uint32) -> np.float32:
    root = np.float32(np.int32(entry & TOP_LEVEL))
    return root * root


@kernel
def _cut(bits: Indices, count: int, room: int) -> tuple[np.int32, np.int32, int]:
    """Bisect on the bits of positive values: more than `room` exceed `low`, and `above` exceed `high`."""
    low, high, above, step = np.int32(-1), np.int32(0), 0, 1 << 26
    for place in range(np.uint64(count)):
        high = max(high, bits[place])
    while high - low > 1 << 16 and above < room:
        middle, larger = np.int32(max((np.int64(low) + high) // 2, high - step)), np.int32(0)
        for place in range(np.uint64(count)):
            larger = np.int32(larger + np.int32(bits[place] > middle))
        if larger > room:
            low = middle
        else:
            high, above, step = middle, int(larger), 2 * step
    return low, high, above


@kernel
def keep_best(items: Indices, values: Floats, count: int, room: int) -> int:
    """Move the `room` largest of the first `count` positive values to the front, with their items.

    Among values within a hundredth of the cut, the earlier ones stay.
    """
    if count <= room:
        return count
    bits = values.view(np.int32)
    low, high, above = _cut(bits, count, room)
    kept, ties = np.uint64(0), room - above
    for place in range(np.uint64(count)):
        own = bits[place]
        is_tie = (own > low) & (own <= high) & (ties > 0)
        ties -= is_tie
        items[kept], bits[kept] = items[place], own
        kept += np.uint64((own > high) | is_tie)
    return int(np.int64(kept))


@kernel
def best_sums(
    offsets: Longs,
    via: Indices,
    strengths: Floats,
    starts: Longs,
    ends: Longs,
    columns: Indices,
    values: Floats,
    by_step: bool,
    merits: Floats,
    lifts: Floats,
    first_row: int,
    widths: Indices,
    lengths: Indices,
    scales: Floats,
    entries: Entries,
) -> None:
    """Set the `lengths` and `scales` of the rows from `first_row` on, and write their `entries` end to end.

    The arrays are those of `Paths`. A row keeps the other items of largest sum times merit, and stores that times
    their lift.
    """
    n_items = len(merits)
    sums, reached, best = np.zeros(n_items, np.float32), np.empty(n_items + 1, np.int32), np.empty(n_items, np.float32)
    bits, n_entries = best.view(np.int32), np.uint64(0)
    for place in range(len(lengths)):
        row, count = first_row + place, np.uint64(0)
        sums[row] = 1
        for path in range(offsets[row], offsets[row + 1]):
            prefetch(starts, via[min(path + 2 * _PATHS_AHEAD, len(via) - 1)] >> 3, 8)
            coming = starts[np.uint32(via[min(path + _PATHS_AHEAD, len(via) - 1)])] >> 5
            prefetch(columns, coming, 32)
            prefetch(values, 0 if by_step else coming, 32)
            start, strength = np.uint64(starts[np.uint32(via[path])]), strengths[path]
            shift = start if by_step else np.uint64(0)
            for step in range(start, np.uint64(ends[np.uint32(via[path])])):
                item = np.uint32(columns[step])
                earlier = sums[item]
                reached[count] = item
                count += np.uint64(earlier == 0)
                sums[item] = earlier + (strength * values[step - shift] + _LEAST)
        sums[row] = 0
        for number in range(count):
            item = np.uint32(reached[number])
            best[number], sums[item] = sums[item] * merits[item], 0
        kept, largest = keep_best(reached, best, int(np.int64(count)), widths[row]), _LEAST
        for number in range(np.uint64(kept)):
            best[number] *= lifts[np.uint32(reached[number])]
            largest = max(largest, best[number])
        unit, bar = np.float32(TOP_LEVEL**2) / largest, _cut(bits, kept, HEAD)[1] if kept > HEAD else -1
        front, back = n_entries, n_entries + np.uint64(kept)
        for number in range(np.uint64(kept)):
            level = max(np.int32(np.sqrt(best[number] * unit) + np.float32(0.5)), np.int32(1))
            is_ahead = bits[number] > bar
            back -= np.uint64(not is_ahead)
            entries[front if is_ahead else back] = (np.uint32(reached[number]) << LEVEL_BITS) | level
            front += np.uint64(is_ahead)
        n_entries += np.uint64(kept)
        lengths[place], scales[place] = kept, (kept > 0) / unit
