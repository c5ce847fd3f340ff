"""Means over users with their 95% intervals, and how two recommenders differ on the same users."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from chebycf.kernels.arrays import Doubles

ERRORS_PER_INTERVAL = 1.96
_FEWEST_TO_DIFFER = 10


class Estimate(NamedTuple):
    """A mean over users, and half the width of its interval. That is NaN for a single user."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Doubles) -> Self:
        return cls(float(values.mean()), ERRORS_PER_INTERVAL * standard_error(values))


class Difference(NamedTuple):
    """One recommender's mean less another's, with Student's paired interval.

    `is_clear` where that leaves out zero, and enough users differ for it to be trusted.
    """

    mean: float
    low: float
    high: float
    is_clear: bool

    @classmethod
    def of(cls, own: Doubles, other: Doubles) -> Self:
        gains = own - other
        mean, margin = float(gains.mean()), float(stdtrit(len(gains) - 1, 0.975)) * standard_error(gains)
        is_clear = abs(mean) > margin and int(np.count_nonzero(gains)) >= _FEWEST_TO_DIFFER
        return cls(mean, mean - margin, mean + margin, is_clear)


def standard_error(values: Doubles) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan
