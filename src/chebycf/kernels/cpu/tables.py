"""An item table's rows: adding them up, selecting from the sums, and cutting dense lines down to them.

A *line* is one signal's value for every slot. Rows come as the three arrays of `ItemRows`.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import BLOCK, Columns, Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.selection import VACANT, bar_ineligible, drain, key_of, replace_lowest, score_of
from chebycf.kernels.cpu.vector import (
    count_lanes,
    first_lane,
    lanes_above,
    lanes_equal,
    load,
    prefetch,
    prefetch_far,
    store,
)

_RUN = 32
_INFINITY_BITS = 0x7F800000
_EVERY_LANE = (1 << BLOCK) - 1
_SLOTS_BEFORE = 256
_USERS_AHEAD = 6
_ITEMS_AHEAD = 48


@inlined
def _add_four(slots: Columns, entries: Floats, first: np.uint64, weight: np.float32, line: Floats) -> None:
    """A row's slots differ, so all four loads may go before the stores."""
    second, third, fourth = first + np.uint64(1), first + np.uint64(2), first + np.uint64(3)
    a, b, c, d = np.uint32(slots[first]), np.uint32(slots[second]), np.uint32(slots[third]), np.uint32(slots[fourth])
    sum_a, sum_b = line[a] + entries[first] * weight, line[b] + entries[second] * weight
    sum_c, sum_d = line[c] + entries[third] * weight, line[d] + entries[fourth] * weight
    line[a], line[b], line[c], line[d] = sum_a, sum_b, sum_c, sum_d


@kernel
def add_rows(
    lengths: Indices, columns: Columns, values: Floats, rows: Indices, weights: Floats | None, line: Floats
) -> None:
    """Add some rows to a line, each times its weight. Nothing is fused, so equal columns tie on either path."""
    for place in range(len(rows)):
        row, following = rows[place], rows[min(place + 1, len(rows) - 1)]
        weight = np.float32(1) if weights is None else weights[place]
        slots, entries, n_runs = columns[row], values[row], lengths[row] // _RUN
        if not len(slots):
            for slot in range(len(entries)):
                line[slot] += entries[slot] * weight
            continue
        next_slots, next_entries = columns[following], values[following]
        for run in range(n_runs):
            prefetch_far(next_slots, run, _RUN)
            prefetch_far(next_entries, run, _RUN)
            first = np.uint64(run * _RUN)
            start = np.uint64(slots[first])
            # Slots run by cluster, so a row may have no gap for a long way.
            if np.uint64(slots[first + np.uint64(_RUN - 1)]) == start + np.uint64(_RUN - 1):
                store(line[start:], 0, load(line[start:], 0, _RUN) + load(entries, run, _RUN) * weight)
            else:
                for step in range(0, _RUN, 4):
                    _add_four(slots, entries, first + np.uint64(step), weight, line)
        for rest in range(np.uint64(n_runs * _RUN), np.uint64(lengths[row])):
            line[np.uint32(slots[rest])] += entries[rest] * weight


@kernel
def _offer_line(line: Floats, indices: Indices, heap: Longs, first_block: int) -> None:
    """Let a line compete for a heap. Starting where its best slots are likely to be raises the bar at once."""
    bar, n_blocks = score_of(heap[0]), len(line) // BLOCK
    for first, end in ((first_block, n_blocks), (0, first_block)):
        for block in range(first, end):
            scores = load(line, block, BLOCK)
            if lanes_above(bar, scores) == _EVERY_LANE:
                continue
            hits = (lanes_above(scores, bar) | lanes_equal(scores, bar)) & ~lanes_equal(scores, 0)
            while hits:
                slot = block * BLOCK + first_lane(hits)
                hits &= hits - 1
                key = key_of(line[slot], indices[slot])
                if key > heap[0]:
                    replace_lowest(heap, key)
                    bar = score_of(heap[0])


@kernel
def top_from_rows(
    lengths: Indices,
    columns: Columns,
    values: Floats,
    start: Floats,
    indices: Indices,
    offsets: Longs,
    rows: Indices,
    weights: Floats | None,
    denied_offsets: Longs,
    denied: Indices,
    allowed_offsets: Longs,
    allowed: Indices,
    restricted: NDArray[np.bool_],
    items: Indices,
    scores: Floats,
) -> None:
    """Fill each request's list with the best of `start` plus its rows. An empty `start` is zeros."""
    panel = np.zeros((-(-len(indices) // BLOCK) * BLOCK, 1), np.float32)
    line, heap = panel.reshape(-1), np.empty(items.shape[1], np.int64)
    for request in range(len(items)):
        if request and not len(start):
            line[:] = 0
        for slot in range(len(start)):
            line[slot] = start[slot]
        own, ends = slice(offsets[request], offsets[request + 1]), slice(request, request + 2)
        add_rows(lengths, columns, values, rows[own], None if weights is None else weights[own], line)
        is_restricted = restricted[request : request + 1]
        bar_ineligible(
            denied_offsets[ends], denied, allowed_offsets[ends], allowed, is_restricted, panel[: len(indices)]
        )
        heap[:] = VACANT
        near = rows[(own.start + own.stop) // 2] if own.stop > own.start else 0
        _offer_line(line, indices, heap, min(max(near - _SLOTS_BEFORE, 0), len(indices) - 1) // BLOCK)
        drain(heap, items[request], scores[request])


@inlined
def _lanes_larger(line: Floats, block: int, size: np.float32) -> int:
    """Mark the values of a block whose magnitude exceeds `size`. The last block may be short."""
    if (block + 1) * BLOCK <= len(line):
        values = load(line, block, BLOCK)
        return int(lanes_above(values, size) | lanes_above(-size, values))
    lanes = 0
    for lane in range(len(line) - block * BLOCK):
        lanes |= int(abs(line[block * BLOCK + lane]) > size) << lane
    return lanes


@inlined
def _from_bits(bits: int) -> np.float32:
    return np.int32(bits).view(np.float32)


@kernel
def _count_larger(line: Floats, size: np.float32) -> int:
    count = 0
    for block in range(-(-len(line) // BLOCK)):
        count += count_lanes(_lanes_larger(line, block, size))
    return count


@kernel
def keep_largest(line: Floats, columns: Columns, values: Floats) -> int:
    """Store the entries of largest magnitude, in order and without zeros, and return their number."""
    room = len(columns)
    # Bisect on the bits of the magnitude: more than `room` entries exceed `low`, and `count` exceed `high`.
    low, high, count = 0, _INFINITY_BITS, 0
    if _count_larger(line, np.float32(0)) <= room:
        high = 0
    while high - low > 1 and count < room:
        middle = (low + high) // 2
        larger = _count_larger(line, _from_bits(middle))
        if larger > room:
            low = middle
        else:
            high, count = middle, larger
    ties = room - count
    least = _from_bits(low if ties else high)
    kept = 0
    for block in range(-(-len(line) // BLOCK)):
        hits = _lanes_larger(line, block, least)
        while hits:
            slot = block * BLOCK + first_lane(hits)
            hits &= hits - 1
            is_tie = abs(line[slot]) <= _from_bits(high)
            ties -= int(is_tie)
            if ties >= 0 or not is_tie:
                columns[kept], values[kept] = slot, line[slot]
                kept += 1
    return kept


@kernel
def transpose(source: Floats, target: Floats) -> None:
    """Turn a panel into lines or back, a tile at a time."""
    n_rows, n_columns = target.shape
    for top in range(0, n_rows, BLOCK):
        for left in range(0, n_columns, BLOCK):
            for row in range(np.uint64(top), np.uint64(min(top + BLOCK, n_rows))):
                for column in range(np.uint64(left), np.uint64(min(left + BLOCK, n_columns))):
                    target[row, column] = source[column, row]


@kernel
def add_two_hops(
    item_offsets: Longs,
    users: Indices,
    item_values: Floats | None,
    user_offsets: Longs,
    items: Indices,
    user_values: Floats | None,
    user_weights: Floats,
    nodes: Indices,
    strengths: Floats,
    line: Floats,
) -> None:
    """Add `Rᵀ diag(user_weights) R signal` to a line, touching only the edges within two hops of the signal."""
    for place, node in enumerate(nodes):
        last = item_offsets[node + 1] - 1
        for edge in range(item_offsets[node], last + 1):
            prefetch(items[user_offsets[users[min(edge + _USERS_AHEAD, last)]] :], 0, _ITEMS_AHEAD)
            user = users[edge]
            strength = strengths[place] * user_weights[user]
            if item_values is not None:
                strength *= item_values[edge]
            for onward in range(np.uint64(user_offsets[user]), np.uint64(user_offsets[user + 1])):
                line[np.uint32(items[onward])] += strength if user_values is None else strength * user_values[onward]


@kernel
def add_powers(
    lengths: Indices,
    columns: Columns,
    values: Floats,
    coefficients: Floats,
    nodes: Indices,
    strengths: Floats,
    line: Floats,
) -> None:
    """Do `Backend.add_powers` for one signal."""
    slots, weights = np.empty(columns.shape[1], np.int32), np.empty(columns.shape[1], np.float32)
    product = np.empty_like(line)
    for place, node in enumerate(nodes):
        count = lengths[node]
        for entry in range(count):
            slots[entry], weights[entry] = columns[node, entry], coefficients[-1] * values[node, entry]
        for power in range(len(coefficients) - 2, -1, -1):
            product[:] = 0
            add_rows(lengths, columns, values, slots[:count], weights, product)
            slots[0], weights[0] = node, coefficients[power]
            add_rows(lengths, columns, values, slots[:1], weights, product)
            count = keep_largest(product, slots, weights)
        for entry in range(count):
            weights[entry] *= strengths[place]
        add_rows(lengths, columns, values, slots[:count], weights, line)
