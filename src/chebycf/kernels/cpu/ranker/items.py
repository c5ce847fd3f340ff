"""Scoring items and users for a target item. `marks` and `sums` are zeros, and are left so."""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.ranker.neighbours import Entries, item_of, level_of
from chebycf.kernels.cpu.ranker.pairs import LANES
from chebycf.kernels.cpu.ranker.signals import Bytes
from chebycf.kernels.cpu.selection import VACANT, drain, key_of, replace_lowest
from chebycf.kernels.cpu.vector import load, multiply_add, prefetch_far, sum_lanes, zeros

type Marks = NDArray[np.uint8]

_MET, _FOLLOWED, _ADDED = 1, 2, 3
_LEAST_COSINE = np.float32(0.01)  # That of an item in the target's own rows, which the eigenvectors may not reach.
_TINY = np.float32(1e-20)
_ITEMS_AHEAD = 6
_CACHE_LINE = 64


@kernel
def excesses(
    targets: Indices,
    rows: Longs,
    scales: Floats,
    entries: Entries,
    reaches: Floats,
    merits: Floats,
    prior: float,
    items: Indices,
    scores: Floats,
) -> None:
    """Set the start of each target's row of items to its neighbours, with the scores that `Complements` describes."""
    for number, target in enumerate(targets):
        for place in range(min(rows[target + 1] - rows[target], items.shape[1])):
            entry = entries[rows[target] + place]
            item = item_of(entry)
            shared, expected = np.rint(level_of(entry) * scales[target]), reaches[target] * reaches[item]
            items[number, place] = item
            scores[number, place] = merits[item] * (shared - expected) / np.sqrt(expected + prior)


@kernel
def _add_cosines(basis: Bytes, weights: Floats, target: int, items: Indices, cosines: Floats) -> int:
    """Add each item's cosine with the target, under weights of the columns. Return 1 if the target has a vector."""
    n_runs = basis.shape[1] // LANES
    aim, square = np.empty(basis.shape[1], np.float32), np.float32(0)
    for column in range(len(aim)):
        aim[column] = basis[target, column]
        square += aim[column] * aim[column] * weights[column]
    for place in range(len(items) if square else 0):
        coming = np.int64(items[min(place + _ITEMS_AHEAD, len(items) - 1)])
        for line in range(0, n_runs, 4):
            prefetch_far(basis, (coming * n_runs + line) >> 2, _CACHE_LINE)
        products, squares = zeros(LANES), zeros(LANES)
        for run in range(n_runs):
            row = load(basis, np.int64(items[place]) * n_runs + run, LANES)
            weighted = row * load(weights, run, LANES)
            products = multiply_add(weighted, load(aim, run, LANES), products)
            squares = multiply_add(weighted, row, squares)
        cosines[place] += sum_lanes(products) / np.sqrt(square * sum_lanes(squares) + _TINY)
    return 1 if square else 0


@inlined
def _meet(neighbours: Entries, marks: Marks, items: Indices, count: int, room: int) -> int:
    """Add the unmarked neighbours to a list of `count` items, and mark them."""
    for entry in neighbours:
        if count < room and not marks[item_of(entry)]:
            items[count], marks[item_of(entry)] = item_of(entry), _MET
            count += 1
    return count


@inlined
def _leads_to_any(neighbours: Entries, marks: Marks) -> bool:
    for entry in neighbours:  # noqa: SIM110
        if 0 < marks[item_of(entry)] < _ADDED:
            return True
    return False


@kernel
def search(
    targets: Indices,
    rows: Longs,
    entries: Entries,
    basket_rows: Longs,
    basket_entries: Entries,
    by_user: Bytes,
    user_weights: Floats,
    by_basket: Bytes,
    basket_weights: Floats,
    trust: Floats,
    n_steps: int,
    room: int,
    further: Indices,
    marks: Marks,
    found: Indices,
    found_scores: Floats,
) -> None:
    """Set the start of each target's row to items and their scores, where it holds zeros.

    The search meets the target's neighbours in every table. Each step then meets those of the best item that it has
    not yet followed, in the first table and in the baskets', up to `room` items in all. Last come the `further` items
    that have a neighbour among those.
    """
    n_items, room = len(marks), min(room, found.shape[1])
    for number, target in enumerate(targets):
        items, scores, count, origin = found[number], found_scores[number], 0, np.int64(target)
        for step in range(n_steps + 2):
            first = count
            if step <= n_steps:
                marks[origin] = _FOLLOWED
                count = _meet(basket_entries[basket_rows[origin] : basket_rows[origin + 1]], marks, items, count, room)
                for row in range(origin, n_items if step else len(rows) - 1, n_items):
                    count = _meet(entries[rows[row] : rows[row + 1]], marks, items, count, room)
            else:
                for item in further:
                    if not marks[item] and (
                        _leads_to_any(entries[rows[item] : rows[item + 1]], marks)
                        or _leads_to_any(basket_entries[basket_rows[item] : basket_rows[item + 1]], marks)
                    ):
                        items[count], marks[item] = item, _ADDED
                        count += 1
            n_views = _add_cosines(by_user, user_weights, target, items[first:count], scores[first:count])
            n_views += _add_cosines(by_basket, basket_weights, target, items[first:count], scores[first:count])
            least = np.float32(0) if step else _LEAST_COSINE
            for place in range(first, count):
                scores[place] = max(scores[place] / np.float32(max(n_views, 1)), least) * trust[items[place]]
            best = np.float32(0)
            for place in range(count):
                if scores[place] > best and marks[items[place]] == _MET:
                    best, origin = scores[place], np.int64(items[place])
        marks[target] = 0
        for place in range(count):
            marks[items[place]] = 0


@inlined
def _offer(heap: Longs, score: np.float32, user: int) -> bool:
    key = key_of(score, user)
    if score > 0 and key > heap[0]:
        replace_lowest(heap, key)
        return True
    return False


@kernel
def best_holders(
    items: Indices,
    strengths: Floats,
    offsets: Longs,
    holders: Indices,
    values: Floats,
    priors: Floats,
    by_prior: Indices,
    barred: Indices,
    is_limited: bool,
    allowed: Indices,
    sums: Floats,
    users: Indices,
    scores: Floats,
) -> None:
    """Fill one list with the users of highest prior plus sum, over the items that they hold, of strength times value.

    `by_prior` has all users from the highest prior down. Where `is_limited`, only the distinct `allowed` are listed.
    """
    heap = np.full(len(users), VACANT, np.int64)
    for number, item in enumerate(items):
        for place in range(np.uint64(offsets[item]), np.uint64(offsets[item + 1])):
            sums[np.uint32(holders[place])] += strengths[number] * values[place]
    for user in barred:
        sums[user] = -np.inf
    for user in allowed if is_limited else by_prior:
        if is_limited:
            _offer(heap, priors[user] + sums[user], user)
        elif not sums[user] and not _offer(heap, priors[user], user):
            break
    for item in items:
        for place in range(np.uint64(offsets[item]), np.uint64(offsets[item + 1])):
            user = holders[place]
            if not is_limited and sums[user] > 0:
                _offer(heap, priors[user] + sums[user], user)
            sums[user] = 0
    for user in barred:
        sums[user] = 0
    drain(heap, users, scores)
