"""Filling short lists from one fixed order of the items."""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Eligibility, Indices, Longs, SparseRows, frozen
from chebycf.kernels.cpu.compiler import kernel


def fill_lists(items: Indices, order: Indices, places: Indices, eligible: Eligibility) -> None:
    """Replace the -1 that end each list with the first of `order` that are eligible and not yet listed.

    `places` is the inverse of `order`. With it, a narrow choice of items costs its own size.
    """
    candidates, denied, allowed, restricted = eligible
    shared = order if len(candidates) == len(order) else frozen(order[np.sort(places[candidates])], np.int32)
    if len(allowed.columns):
        keys = np.repeat(np.arange(allowed.n_rows, dtype=np.int64) << 32, allowed.lengths) | places[allowed.columns]
        own = order[np.sort(keys) & 0xFFFFFFFF]
        allowed = SparseRows.of(allowed.offsets, own if shared is order else np.where(np.isin(own, shared), own, -1))
    _fill(shared, *denied[:2], *allowed[:2], restricted, np.zeros(len(order), np.bool_), items)


@kernel
def _fill(
    shared: Indices,
    denied_offsets: Longs,
    denied: Indices,
    own_offsets: Longs,
    own: Indices,
    restricted: NDArray[np.bool_],
    taken: NDArray[np.bool_],
    items: Indices,
) -> None:
    """Take from the `shared` queue, or from a restricted request's `own`, in which -1 is a gap."""
    for request, listed in enumerate(items):
        if listed[-1] >= 0:
            continue
        barred = denied[denied_offsets[request] : denied_offsets[request + 1]]
        for item in barred:
            taken[item] = True
        length = 0
        while listed[length] >= 0:
            taken[listed[length]] = True
            length += 1
        for item in own[own_offsets[request] : own_offsets[request + 1]] if restricted[request] else shared:
            if item >= 0 and not taken[item]:
                listed[length], taken[item] = item, True
                length += 1
                if length == len(listed):
                    break
        for item in barred:
            taken[item] = False
        for item in listed[:length]:
            taken[item] = False
