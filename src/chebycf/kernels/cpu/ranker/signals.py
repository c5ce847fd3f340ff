"""Gathering each candidate's signals, and turning them into the network's inputs.

Both are laid out as users x signals x candidates. A candidate of -1 is padding.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.ranker.neighbours import Entries, item_of, level_of
from chebycf.kernels.cpu.ranker.pairs import LANES, Tiers
from chebycf.kernels.cpu.vector import load, multiply_add, prefetch_far, store, sum_lanes, zeros

type Bytes = NDArray[np.int8]

_FAINT = np.float32(1e-3)
_ONE_BITS = np.int32(0x3F800000)
_LOG_PER_BIT = np.float32(np.log(2) / (1 << 23))
_ITEMS_AHEAD = 6
_ROWS_AHEAD = 2
_CACHE_LINE = 64


@kernel
def read_tables(
    offsets: Longs,
    items: Indices,
    weights: Floats,
    tiers: Tiers,
    rows: Longs,
    scales: Floats,
    entries: Entries,
    least_tiers: Tiers,
    readings: Indices,
    own_ways: Indices,
    candidates: Indices,
    marks: Indices,
    hits: Entries,
    signals: Floats,
) -> None:
    """Set the first signals: one for each table and way of the `readings`, then the user's `own_ways` of the item.

    The readings run by table. No row of candidates names an item twice.
    """
    n_items, room = len(marks), candidates.shape[1]
    sums, read = np.empty((room + 1, LANES), np.float32), np.empty(len(items), np.int64)
    for user in range(len(candidates)):
        for place in range(room):
            if candidates[user, place] >= 0:
                marks[candidates[user, place]] = place + 1
        first = 0
        while first < len(readings):
            table, end = readings[first, 0], first
            while end < len(readings) and readings[end, 0] == table:
                end += 1
            sums[:] = 0
            n_read = 0
            for pair in range(offsets[user], offsets[user + 1]):
                strongest = np.float32(0)
                for reading in range(first, end):
                    strongest = max(strongest, weights[pair, readings[reading, 1]])
                read[n_read] = pair
                n_read += (tiers[pair] >= least_tiers[table]) & (strongest >= _FAINT)
            for number in range(-_ROWS_AHEAD, n_read):
                if number + _ROWS_AHEAD < n_read:
                    coming = table * n_items + items[read[number + _ROWS_AHEAD]]
                    for line in range(rows[coming] >> 4, (rows[coming + 1] + 15) >> 4):
                        prefetch_far(entries, line, 16)
                if number < 0:
                    continue
                pair, count = read[number], np.uint64(0)
                row = table * n_items + items[pair]
                for at in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
                    entry = entries[at]
                    hits[count] = entry
                    count += np.uint64(marks[item_of(entry)] != 0)
                ways = load(weights, pair, LANES) * scales[row]
                for at in range(count):
                    place = marks[item_of(hits[at])]
                    store(sums, place, multiply_add(level_of(hits[at]), ways, load(sums, place, LANES)))
            for reading in range(first, end):
                way = np.uint32(readings[reading, 1])
                for at in range(np.uint64(room)):
                    signals[user, reading, at] = sums[at + np.uint64(1), way]
            first = end
        for number in range(len(own_ways)):
            signals[user, first + number] = 0
            for pair in range(offsets[user], offsets[user + 1]):
                if marks[items[pair]]:
                    signals[user, first + number, marks[items[pair]] - 1] = weights[pair, own_ways[number]]
        for place in range(room):
            marks[max(candidates[user, place], 0)] = 0


@kernel
def read_bands(
    offsets: Longs,
    items: Indices,
    weights: Floats,
    basis: Bytes,
    lengths: Floats,
    lifts: Floats,
    ways: Indices,
    edges: Indices,
    candidates: Indices,
    first_signal: int,
    signals: Floats,
) -> None:
    """Set each way's low-pass response at each cut-off. `edges` count runs of `LANES` eigenvectors.

    Item i's row of the eigenvectors is `lengths[i] * basis[i]`.
    """
    n_runs, room = basis.shape[1] // LANES, candidates.shape[1]
    tastes = np.empty((len(ways) + 1, basis.shape[1]), np.float32)
    for user in range(len(candidates)):
        tastes[:] = 0
        for pair in range(offsets[user], offsets[user + 1]):
            item, coming = items[pair], items[min(pair + _ITEMS_AHEAD, len(items) - 1)]
            for line in range(0, n_runs, 4):
                prefetch_far(basis, (coming * n_runs + line) >> 2, _CACHE_LINE)
            for taste in range(len(ways)):
                strength = weights[pair, ways[taste]] * lengths[item]
                for run in range(n_runs if strength else 0):
                    at = taste * n_runs + run
                    store(
                        tastes,
                        at,
                        multiply_add(strength, load(basis, item * n_runs + run, LANES), load(tastes, at, LANES)),
                    )
        for place in range(room):
            item, coming = max(candidates[user, place], 0), candidates[user, min(place + _ITEMS_AHEAD, room - 1)]
            for line in range(0, n_runs, 4):
                prefetch_far(basis, (coming * n_runs + line) >> 2, _CACHE_LINE)
            scale = lengths[item] * lifts[item] * np.float32(candidates[user, place] >= 0)
            # Two tastes at a time share the work of unpacking the row.
            for taste in range(0, len(ways), 2):
                one, other, low = zeros(LANES), zeros(LANES), 0
                for band in range(len(edges)):
                    for run in range(low, edges[band]):
                        row = load(basis, item * n_runs + run, LANES)
                        one = multiply_add(row, load(tastes, taste * n_runs + run, LANES), one)
                        other = multiply_add(row, load(tastes, (taste + 1) * n_runs + run, LANES), other)
                    low, signal = edges[band], np.uint64(first_signal + taste * len(edges) + band)
                    signals[user, signal, place] = scale * sum_lanes(one)
                    if taste + 1 < len(ways):
                        signals[user, signal + np.uint64(len(edges)), place] = scale * sum_lanes(other)


@kernel
def measure(signals: Floats, candidates: Indices) -> Floats:
    """Return one over each signal's root mean square among a user's candidates, or 0 where it is silent."""
    units = np.empty(signals.shape[:2], np.float32)
    n_runs = signals.shape[2] // LANES
    for user in range(len(signals)):
        count = 0
        for place in range(candidates.shape[1]):
            count += candidates[user, place] >= 0
        for signal in range(signals.shape[1]):
            squares = zeros(LANES)
            for run in range(n_runs):
                values = load(signals, (user * signals.shape[1] + signal) * n_runs + run, LANES)
                squares = multiply_add(values, values, squares)
            total = sum_lanes(squares)
            units[user, signal] = np.sqrt(count / total) if total > 1e-30 else 0
    return units


@inlined
def _squashed(value: np.float32) -> np.float32:
    """Return about log(1 + value), with its sign. It is linear between powers of 2, so bits are all that it takes."""
    size = np.float32(np.int32(np.float32(np.float32(1) + abs(value)).view(np.int32) - _ONE_BITS)) * _LOG_PER_BIT
    return size if value >= 0 else -size


@kernel
def to_inputs(
    signals: Floats,
    units: Floats,
    sources: Indices,
    gains: Floats,
    n_relative: int,
    traits: Floats,
    habits: Floats,
    candidates: Indices,
    inputs: Floats,
) -> None:
    """Set the inputs: the squashed signals of `sources` times `gains`, the item's traits, and the user's `habits`.

    The first `n_relative` are measured in the user's own `units`.
    """
    room, n_traits = candidates.shape[1], traits.shape[1]
    for user in range(len(candidates)):
        for number in range(len(sources)):
            source = sources[number]
            gain = gains[number] * (units[user, source] if number < n_relative else np.float32(1))
            given, made = signals[user, source], inputs[user, number]
            for place in range(room):
                made[place] = _squashed(gain * given[place])
        for place in range(room):
            item = np.uint32(max(candidates[user, place], 0))
            for trait in range(np.uint64(n_traits)):
                inputs[user, np.uint64(len(sources)) + trait, place] = traits[item, trait]
        for habit in range(habits.shape[1]):
            inputs[user, len(sources) + n_traits + habit] = habits[user, habit]
