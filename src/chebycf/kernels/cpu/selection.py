"""The top n of each lane, straight from a panel, multiplying out only as much of a low-rank term as matters.

A score and its item's index are packed into one integer *key*. Keys sort by score, and then put the earlier item
higher, so a lane's best n are a min-heap of keys. A score of exactly zero means that the filter did not reach the
item, and minus infinity that it is barred; neither is ever selected.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.products import add_product
from chebycf.kernels.cpu.vector import Width, first_lane, lanes_above, lanes_equal, load, prefetch

_MAGNITUDE = 0x7FFFFFFF
# The key of minus infinity at index -1.
VACANT = (-0x7F800001 << 32) + _MAGNITUDE + 1
# Widens the bounds past any float32 rounding in the sums, so that pruning never changes a list.
_SLACK = 1e-4
_ROWS_AHEAD = 32


@inlined
def key_of(score: np.float32, index: int) -> int:
    bits = np.int64(np.float32(score).view(np.int32))
    return int(((bits ^ ((bits >> 31) & _MAGNITUDE)) << 32) + _MAGNITUDE - index)


@inlined
def score_of(key: int) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & _MAGNITUDE)).view(np.float32)


@inlined
def _index_of(key: int) -> int:
    return _MAGNITUDE - (key & 0xFFFFFFFF)


@inlined
def replace_lowest(heap: Longs, key: int) -> None:
    place, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = key


@kernel
def drain(heap: Longs, items: Indices, scores: Floats) -> None:
    """Empty a heap into a list."""
    for last in range(len(heap) - 1, -1, -1):
        items[last], scores[last] = _index_of(heap[0]), score_of(heap[0])
        replace_lowest(heap[: max(last, 1)], heap[last])


@kernel
def drain_each(heaps: Longs, items: Indices, scores: Floats) -> None:
    for lane in range(len(items)):
        drain(heaps[lane], items[lane], scores[lane])


@inlined
def _set_bar(key: int, bars: Floats, lane: int) -> None:
    bars[0, lane], bars[1, lane] = score_of(key), _index_of(key)


@kernel
def _offer(width: Width, panel: Floats, rows: Indices, indices: Indices, heaps: Longs, bars: Floats) -> None:
    """Let the rows compete for the heaps. `bars` holds the score and the index of each heap's lowest key."""
    for position, row in enumerate(rows):
        prefetch(panel, rows[min(position + _ROWS_AHEAD, len(rows) - 1)], width)
        scores, bar = load(panel, row, width), load(bars, 0, width)
        hits = ~lanes_above(bar, scores) & ~lanes_equal(scores, 0) & ((1 << len(heaps)) - 1)
        if hits:
            hits &= ~(lanes_equal(scores, bar) & lanes_above(indices[row], load(bars, 1, width)))
        while hits:
            lane = first_lane(hits)
            hits &= hits - 1
            key = key_of(panel[row, lane], indices[row])
            if key > heaps[lane, 0]:
                replace_lowest(heaps[lane], key)
                _set_bar(heaps[lane, 0], bars, lane)


@kernel
def _claim_leaders(
    width: Width,
    panel: Floats,
    rows: Indices,
    indices: Indices,
    slots: Indices,
    heaps: Longs,
    claimed: NDArray[np.bool_],
) -> Indices:
    """Return the rows that would enter the heaps if their scores so far were final, and mark them."""
    trial = np.empty_like(heaps)
    bars = np.empty((2, panel.shape[1]), np.float32)
    for lane in range(len(heaps)):
        trial[lane] = heaps[lane, 0]
        _set_bar(heaps[lane, 0], bars, lane)
    _offer(width, panel, rows, indices, trial, bars)
    leaders = np.empty(min(heaps.size, len(rows)), np.int32)
    count = 0
    for lane in range(len(heaps)):
        for key in trial[lane]:
            if key > heaps[lane, 0]:
                row = slots[_index_of(key)]
                if not claimed[row]:
                    claimed[row] = True
                    leaders[count] = row
                    count += 1
    return leaders[:count]


@kernel
def _keep_contenders(
    width: Width, panel: Floats, rows: Indices, tails: Floats, lengths: Floats, bars: Floats, claimed: NDArray[np.bool_]
) -> int:
    """Move to the front, and count, the rows that `tails * lengths` could still lift into some lane's heap."""
    length, bar = load(lengths, 0, width) * (1 + _SLACK), load(bars, 0, width)
    floors = bar * (1 - _SLACK), bar * (1 + _SLACK)  # Whichever is lower, as a bar may be negative.
    count = 0
    for row in rows:
        scores, reach = load(panel, row, width), length * tails[np.uint32(row)]
        unreached = lanes_equal(scores, 0) & lanes_equal(reach, 0)
        best = scores + reach
        hopeful = (lanes_above(best, floors[0]) | lanes_above(best, floors[1])) & ~unreached
        rows[np.uint64(count)] = row
        count += (hopeful != 0) & (not claimed[np.uint32(row)])
    return count


@kernel
def select(
    width: Width,
    panel: Floats,
    rows: Indices,
    indices: Indices,
    slots: Indices,
    basis: Floats,
    loadings: Floats,
    scale: Floats,
    tails: Floats,
    lengths: Floats,
    heaps: Longs,
) -> None:
    """Fill vacant heaps, one a lane, with the best rows of the panel plus its low-rank term.

    The term is added a block at a time. After each, the leading rows are finished early, which raises the bar,
    and rows that cannot reach it by the Cauchy-Schwarz inequality are dropped. `panel` and `rows` are used up.
    """
    bars = np.empty((2, panel.shape[1]), np.float32)
    for lane in range(len(heaps)):
        _set_bar(heaps[lane, 0], bars, lane)
    claimed = np.zeros(len(panel), np.bool_)
    for block in range(len(basis)):
        add_product(width, basis[block], loadings[block], scale, rows, panel)
        rest = block + 1
        if rest < len(basis):
            leaders = _claim_leaders(width, panel, rows, indices, slots, heaps, claimed)
            for later in range(rest, len(basis)):
                add_product(width, basis[later], loadings[later], scale, leaders, panel)
            _offer(width, panel, leaders, indices, heaps, bars)
            rows = rows[: _keep_contenders(width, panel, rows, tails[rest], lengths[rest], bars, claimed)]
    _offer(width, panel, rows, indices, heaps, bars)


@kernel
def bar_ineligible(
    denied_offsets: Longs,
    denied: Indices,
    allowed_offsets: Longs,
    allowed: Indices,
    restricted: NDArray[np.bool_],
    panel: Floats,
) -> None:
    """Set to minus infinity what each lane is denied and, if it is restricted, all that it is not allowed."""
    for lane in range(len(restricted)):
        if restricted[lane]:
            wanted = np.zeros(len(panel), np.bool_)
            for entry in range(allowed_offsets[lane], allowed_offsets[lane + 1]):
                wanted[allowed[entry]] = True
            for row in range(len(panel)):
                if not wanted[row]:
                    panel[row, lane] = -np.inf
        for entry in range(denied_offsets[lane], denied_offsets[lane + 1]):
            panel[denied[entry], lane] = -np.inf
