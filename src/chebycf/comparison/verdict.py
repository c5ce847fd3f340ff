"""How much more one recommender finds than another, in words that claim nothing within the noise."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from chebycf.evaluation.estimates import ERRORS_PER_INTERVAL, Difference, standard_error
from chebycf.evaluation.task import Hits
from chebycf.kernels.arrays import Doubles


class Verdict(NamedTuple):
    """Two mean recalls on the same users, and the 95% interval of their ratio. That is NaN if either is zero."""

    own: float
    other: float
    low: float
    high: float
    is_clear: bool

    @classmethod
    def of(cls, own: Doubles, other: Doubles) -> Self:
        mean, base, is_clear = float(own.mean()), float(other.mean()), Difference.of(own, other).is_clear
        if not (mean and base):
            return cls(mean, base, np.nan, np.nan, is_clear)
        spread = float(np.exp(ERRORS_PER_INTERVAL * standard_error(own / mean - other / base)))  # The delta method.
        low, high = mean / base / spread, mean / base * spread
        return cls(mean, base, low, high, is_clear and not low <= 1 <= high)

    @property
    def is_better(self) -> bool:
        return self.is_clear and self.own > self.other

    @property
    def change(self) -> str:
        """Such as "52% more"."""
        if not self.is_clear:
            return "no clear difference"
        if not (self.own and self.other):
            return "more" if self.is_better else "fewer"
        return f"{_percent(abs(self.own / self.other - 1))} {'more' if self.is_better else 'fewer'}"

    @property
    def interval(self) -> str:
        """Such as "+41% to +64%", or empty where there is none."""
        return f"{_percent(self.low - 1, '+')} to {_percent(self.high - 1, '+')}" if self.low < self.high else ""

    def sentence(self, subject: str, wanted: str, rival: str) -> str:
        if not self.is_clear:
            return f"These events show no clear difference between {subject} and {rival} at finding {wanted}."
        return f"{subject[0].upper()}{subject[1:]} finds {self.change} of {wanted} than {rival}."


def recalls(hits: Hits) -> Doubles:
    return np.asarray(hits.places.sum(axis=1) / hits.sizes)


def verdicts(hits: Mapping[str, Hits]) -> dict[str, Verdict]:
    """Set the first against each of the others."""
    first, *others = hits
    return {name: Verdict.of(recalls(hits[first]), recalls(hits[name])) for name in others}


def _percent(share: float, sign: str = "") -> str:
    return f"{share:{sign},.{int(abs(share) < 0.02)}%}"
