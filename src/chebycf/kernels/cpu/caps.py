"""Keeping lists to so many items of one value."""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Indices, Longs
from chebycf.kernels.cpu.compiler import kernel


@kernel
def keep_within_caps(rows: Longs, offsets: Longs, values: Indices, caps: Indices, is_kept: NDArray[np.bool_]) -> None:
    """Go down each list of catalogue rows, and unmark those with a value that is at its cap. A row of -1 has none."""
    counts = np.zeros(len(caps), np.int32)
    for request in range(len(rows)):
        for place, row in enumerate(rows[request]):
            if row >= 0 and is_kept[request, place]:
                for entry in range(offsets[row], offsets[row + 1]):
                    if counts[values[entry]] >= caps[values[entry]]:
                        is_kept[request, place] = False
                for entry in range(offsets[row], offsets[row + 1]):
                    counts[values[entry]] += is_kept[request, place]
        for row in rows[request]:
            if row >= 0:
                for entry in range(offsets[row], offsets[row + 1]):
                    counts[values[entry]] = 0
