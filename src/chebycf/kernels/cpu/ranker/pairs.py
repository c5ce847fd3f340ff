"""Folding events into the distinct items of each history.

`marks` and `sums` are scratch arrays with a zero for each item. Every kernel leaves them as it found them, so that a
request costs what it touches and not the catalogue.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import kernel
from chebycf.kernels.cpu.ranker.neighbours import keep_best

LANES = 16  # The most ways of weighing a history.
PRESENCE, DONE, PRIORITY = 0, 1, 2

type Tiers = NDArray[np.uint8]


@kernel
def number_pairs(offsets: Longs, items: Indices, n_items: int) -> Longs:
    """Number the distinct pairs of user and item in the order of their first events, and give each event its own."""
    latest, numbers, count = np.full(n_items, -1, np.int64), np.empty(len(items), np.int64), 0
    for user in range(len(offsets) - 1):
        first = count
        for event in range(offsets[user], offsets[user + 1]):
            if latest[items[event]] < first:
                latest[items[event]] = count
                count += 1
            numbers[event] = latest[items[event]]
    return numbers


@kernel
def fold(
    offsets: Longs, items: Indices, weightings: Floats, adds_up: NDArray[np.bool_], depths: Indices, marks: Indices
) -> tuple[Longs, Indices, Floats, Tiers]:
    """Return the offsets, items and weights of the distinct pairs, and the tier of each.

    `weightings` is ways x events. A pair's weight is the sum of its events' where the way `adds_up`, else the largest.
    A pair of tier t is among its history's `depths[t - 1]` of highest priority. The depths fall.
    """
    pair_offsets, pair_items = np.zeros(len(offsets), np.int64), np.empty(len(items), np.int32)
    weights, tiers = np.zeros((len(items), LANES), np.float32), np.zeros(len(items), np.uint8)
    pairs, priorities = np.empty(len(items), np.int32), np.empty(len(items), np.float32)
    count = 0
    for user in range(len(offsets) - 1):
        first = count
        for event in range(offsets[user + 1] - 1, offsets[user] - 1, -1):
            item = items[event]
            if not marks[item]:
                pair_items[count], marks[item] = item, count + 1
                count += 1
            pair = marks[item] - 1
            for way in range(len(weightings)):
                earlier, own = weights[pair, way], weightings[way, event]
                weights[pair, way] = earlier + own if adds_up[way] else max(earlier, own)
        pair_offsets[user + 1] = count
        size = count - first
        for pair in range(first, count):
            pairs[pair - first], priorities[pair - first], marks[pair_items[pair]] = pair, weights[pair, PRIORITY], 0
        for depth in depths:
            size = keep_best(pairs, priorities, size, depth)
            for number in range(size):
                tiers[pairs[number]] += 1
    return pair_offsets, pair_items[:count], weights[:count], tiers[:count]
