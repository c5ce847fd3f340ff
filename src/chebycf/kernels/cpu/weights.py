"""The weights of histories. NumPy would spend longer starting its dozen steps than a table spends on a list."""

import numpy as np

from chebycf.kernels.arrays import Doubles, Floats, Longs
from chebycf.kernels.cpu.compiler import kernel


@kernel
def fade(offsets: Longs, times: Doubles, half_life: float, least: float, weights: Floats) -> None:
    """Scale each entry down towards `least` by its age within its row. A time of NaN counts as the latest."""
    for row in range(len(offsets) - 1):
        latest = -np.inf
        for entry in range(offsets[row], offsets[row + 1]):
            if times[entry] > latest:
                latest = times[entry]
        for entry in range(offsets[row], offsets[row + 1]):
            if times[entry] < latest:
                weights[entry] *= least + (1 - least) * np.exp2((times[entry] - latest) / half_life)


@kernel
def damp(offsets: Longs, power: float, weights: Floats) -> None:
    """Divide each row by a power of its sum."""
    for row in range(len(offsets) - 1):
        total = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            total += weights[entry]
        factor = total**-power
        for entry in range(offsets[row], offsets[row + 1]):
            weights[entry] *= factor
