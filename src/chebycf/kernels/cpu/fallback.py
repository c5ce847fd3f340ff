"""Filling short lists from one fixed order of the items."""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Indices, SparseRows, frozen
from chebycf.kernels.cpu.compiler import kernel

_BARRED, _ALLOWED = 1, 2


def fill_lists(items: Indices, order: Indices, eligible: Eligibility, indices: Indices, slots: Indices) -> None:
    """Replace the -1 that end each list with the first slots of `order` that are eligible and not yet listed."""
    candidates, denied, allowed, restricted = eligible
    if len(candidates) < len(order):
        order = frozen(order[np.isin(order, candidates, kind="table")], np.int32)
    _fill(order, indices, slots, denied, allowed, restricted, items)


@kernel
def _fill(
    order: Indices,
    indices: Indices,
    slots: Indices,
    denied: SparseRows,
    allowed: SparseRows,
    restricted: NDArray[np.bool_],
    items: Indices,
) -> None:
    marks = np.zeros(len(indices), np.uint8)
    for request, own in enumerate(items):
        if own[-1] >= 0:
            continue
        wanted = allowed.columns[allowed.offsets[request] : allowed.offsets[request + 1]]
        barred = denied.columns[denied.offsets[request] : denied.offsets[request + 1]]
        for slot in wanted:
            marks[slot] = _ALLOWED
        for slot in barred:
            marks[slot] = _BARRED
        place = 0
        while own[place] >= 0:
            marks[slots[own[place]]] = _BARRED
            place += 1
        for slot in order:
            if marks[slot] == _ALLOWED or not (marks[slot] or restricted[request]):
                own[place] = indices[slot]
                place += 1
                if place == len(own):
                    break
        for slot in wanted:
            marks[slot] = 0
        for slot in barred:
            marks[slot] = 0
        for item in own[:place]:
            marks[slots[item]] = 0
