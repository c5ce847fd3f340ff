"""The baselines that give everyone the same items."""

from dataclasses import dataclass
from typing import Any, ClassVar

from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.timeline import checked_half_life
from chebycf.spectral.filter import Filter
from chebycf.spectral.weighting import Weighting

_IGNORED = Weighting(personalised=False)


@dataclass(frozen=True, kw_only=True)
class Popular(FilterMethod):
    """Gives everyone the items with the most users. Every row is the fallback."""

    name: ClassVar[str] = "popular"

    def build(self, fitting: Fitting) -> Filter:
        return Filter(fitting.graph, (), _IGNORED)


@dataclass(frozen=True, kw_only=True)
class Trending(FilterMethod):
    """Gives everyone the items with the most new users lately. Every row is the fallback.

    Parameters
    ----------
    trend_half_life : float, default 1/64
        The age, as a share of the log's span, at which a pair counts half.
    """

    name: ClassVar[str] = "trending"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {"trend_half_life": tuple(2.0**-power for power in range(1, 12))}

    trend_half_life: float = 1 / 64

    def __post_init__(self) -> None:
        self._settle(trend_half_life=checked_half_life("trend_half_life", self.trend_half_life))

    def build(self, fitting: Fitting) -> Filter:
        return Filter(fitting.graph, (), _IGNORED, fallback=fitting.timeline.fallback(self.trend_half_life))
