"""How a history becomes a filter's input."""

from dataclasses import dataclass

import numpy as np

from chebycf.kernels.arrays import SparseRows, frozen
from chebycf.kernels.cpu.weights import damp, fade
from chebycf.scoring.history import History

_LEAST_RECENCY = 0.05  # An old event still says something about a user.


@dataclass(frozen=True)
class Weighting:
    """An event's weight halves with each `half_life` by which it precedes its user's latest event.

    A history is then divided by its total weight to the power `damping`, which sets how a long one weighs against
    the filter's bias. Unless `personalised`, histories are ignored and every list is the fallback.
    """

    half_life: float | None = None
    damping: float = 0.0
    personalised: bool = True

    def apply(self, histories: History) -> SparseRows:
        """Return each history's distinct items and their weights. Events of no known time count as the latest."""
        if not self.personalised:
            return SparseRows.empty(histories.n_users)
        pairs, times = histories.pairs(timed=self.half_life is not None)
        if not self.damping and times is None:
            return pairs
        offsets, columns, values = pairs
        weights = np.ones(len(columns), np.float32) if values is None else values.copy()
        if self.half_life is not None and times is not None:
            fade(offsets, frozen(times, np.float64), float(self.half_life), _LEAST_RECENCY, weights)
        if self.damping:
            damp(offsets, float(self.damping), weights)
        weights.setflags(write=False)
        return SparseRows(offsets, columns, weights)
