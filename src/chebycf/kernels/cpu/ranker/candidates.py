"""Choosing the few items that the network scores."""

import numpy as np

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.ranker.neighbours import HEAD, Entries, item_of, keep_best, level_of
from chebycf.kernels.cpu.ranker.pairs import DONE, LANES, PRIORITY, Tiers
from chebycf.kernels.cpu.selection import VACANT, drain, key_of, replace_lowest
from chebycf.kernels.cpu.vector import load, prefetch_far, sum_lanes

_LEAST = np.float32(1e-12)
_FAINT = np.float32(2e-7)
_SHORT_HISTORY = 8


@kernel
def _add_votes(
    items: Indices,
    weights: Floats,
    tiers: Tiers,
    rows: Longs,
    scales: Floats,
    entries: Entries,
    least_tiers: Tiers,
    votes: Floats,
    sums: Floats,
    reached: Indices,
) -> int:
    """Add up one history's rows of every table, and return how many items they reach.

    Each way of reading a table is scaled to the same length, so that it has the say that `votes` gives it.
    """
    count, shares = np.uint64(0), np.empty(LANES, np.float32)
    # The heads of many rows find what the whole rows would.
    longest = HEAD if len(items) > _SHORT_HISTORY else len(sums)
    for table in range(len(votes)):
        base = table * len(sums)
        shares[:] = _LEAST * _LEAST
        for pair in range(len(items)):
            if tiers[pair] >= least_tiers[table]:
                for line in range(HEAD // 16 + 1):
                    prefetch_far(entries, (rows[base + items[pair]] >> 4) + line, 16)
                for way in range(LANES):
                    shares[way] += (weights[pair, way] * scales[base + items[pair]]) ** 2
        for way in range(LANES):
            shares[way] = votes[table, way] / np.sqrt(shares[way])
        for pair in range(len(items)):
            if tiers[pair] < least_tiers[table]:
                continue
            row = base + items[pair]
            strength = scales[row] * sum_lanes(load(shares, 0, LANES) * load(weights, pair, LANES))
            for place in range(
                np.uint64(rows[row]), np.uint64(min(rows[row + 1], rows[row] + longest * (strength > _FAINT)))
            ):
                item = item_of(entries[place])
                earlier = sums[item]
                reached[count] = item
                count += np.uint64(earlier == 0)
                sums[item] = earlier + strength * level_of(entries[place])
    return int(np.int64(count))


@inlined
def _append(source: Indices, count: int, marks: Indices, chosen: Indices, size: int, limit: int) -> int:
    """Add the unmarked among a source's first items to a list of this size, and mark them."""
    for place in range(count):
        if size >= limit:
            break
        if not marks[source[place]]:
            chosen[size], marks[source[place]] = source[place], 1
            size += 1
    return size


@kernel
def choose(
    offsets: Longs,
    items: Indices,
    weights: Floats,
    tiers: Tiers,
    rows: Longs,
    scales: Floats,
    entries: Entries,
    least_tiers: Tiers,
    votes: Floats,
    trending: Indices,
    trends: Floats,
    n_trending: int,
    n_own: int,
    is_limited: bool,
    allowed: Indices,
    denied: Indices,
    marks: Indices,
    sums: Floats,
    reached: Indices,
    merits: Floats,
    candidates: Indices,
) -> None:
    """Fill each history's row of `candidates`, which ends in -1 where there are too few.

    It takes `n_own` of the user's items and `n_trending` that are trending, and the rest by the tables' votes. With
    no `n_own`, what the user has done is barred. Where `is_limited`, it takes only from the distinct `allowed`. A
    history that reaches no item has no candidates.
    """
    room = candidates.shape[1]
    for user in range(len(candidates)):
        first, end, chosen, size = offsets[user], offsets[user + 1], candidates[user], 0
        for item in denied:
            marks[item] = 1
        for pair in range(first, end):
            if not n_own and weights[pair, DONE] > 0:
                marks[items[pair]] = 1
        if not is_limited:
            n_open = 0
            for pair in range(first, end):
                reached[n_open], merits[n_open] = items[pair], weights[pair, PRIORITY]
                n_open += not marks[items[pair]]
            most = n_own if n_own else room // 2
            size = _append(reached, keep_best(reached, merits, n_open, most), marks, chosen, size, room)
        n_reached = _add_votes(
            items[first:end],
            weights[first:end],
            tiers[first:end],
            rows,
            scales,
            entries,
            least_tiers,
            votes,
            sums,
            reached,
        )
        is_reaching, count = n_reached > 0 or size > 0, np.uint64(0)
        if is_limited:
            for item in allowed:
                merits[count] = sums[item] + np.float32(1e-3) * trends[item]
                count += np.uint64(marks[item] == 0)
            for place in range(n_reached):
                sums[reached[place]] = 0
            count = np.uint64(0)
            for item in allowed:
                reached[count] = item
                count += np.uint64(marks[item] == 0)
        else:
            # Whoever takes many items soon takes the popular ones, whatever their taste.
            quota = n_trending if n_own else max(n_trending, min((end - first) // 4, room // 3))
            size = _append(trending, len(trending), marks, chosen, size, min(size + quota * is_reaching, room))
            for place in range(np.uint64(n_reached)):
                item = np.uint32(reached[place])
                reached[count], merits[count], sums[item] = item, sums[item], 0
                count += np.uint64(marks[item] == 0)
        size = _append(
            reached, keep_best(reached, merits, int(np.int64(count)), room - size), marks, chosen, size, room
        )
        if is_reaching and not is_limited:
            size = _append(trending, len(trending), marks, chosen, size, room)
        for place in range(size):
            marks[chosen[place]] = 0
        chosen[size:] = -1
        for item in denied:
            marks[item] = 0
        for pair in range(first, end):
            marks[items[pair]] = 0


@kernel
def best_of(candidates: Indices, scores: Floats, items: Indices, best: Floats) -> None:
    """Fill each list with its row's candidates of highest positive score. Ties go to the earlier item."""
    heap = np.empty(items.shape[1], np.int64)
    for user in range(len(candidates)):
        heap[:] = VACANT
        for place in range(candidates.shape[1]):
            key = key_of(scores[user, place], candidates[user, place])
            if key > heap[0] and scores[user, place] > 0:
                replace_lowest(heap, key)
        drain(heap, items[user], best[user])
