"""ChebyCF with free degree exponents, and with time."""

from dataclasses import dataclass
from typing import Any, ClassVar

from chebycf.checks import number, one_of
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Doubles
from chebycf.methods.chebycf import MOST_WEIGHT, ChebyCF
from chebycf.methods.filters import Fitting
from chebycf.methods.timeline import checked_half_life
from chebycf.spectral.filter import Filter
from chebycf.spectral.graph import relative
from chebycf.spectral.weighting import Weighting


@dataclass(frozen=True, kw_only=True)
class ExtendedChebyCF(ChebyCF):
    """scores = trend factor * D^beta (Chebyshev series + alpha * ideal pass) D^-input_beta history + trending term.

    The history's weights add up to 1, and degrees are relative to their mean. A half-life is a share of the log's
    span.

    Parameters
    ----------
    phi, eta, alpha, beta, order, sampling
        As for `ChebyCF`, but small connected components take no part of `eta`.
    input_beta : float, optional
        The power of the degree normalisation on the way in. Left out, it is `beta`.
    history_half_life : float, optional
        An event that is this much older than its user's latest counts about half.
    trend_half_life : float, optional
        What counts as recent for `trend`, `trending` and the fallback. Left out, all time does.
    trend : float, default 0
        The power of the trend factor: an item's share of recent pairs over its share of all pairs.
    trending : float, default 0
        The weight of the trending term: an item's share of recent pairs, the same for everyone.
    personalised : bool, default True
        False gives everyone the fallback. Similar items still come from the filter.
    """

    name: ClassVar[str] = "extended"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "phi": (1.0, 1.5, 4.0, 15.0),
        "eta": (4, 16, 64, 128, 256, 512),
        "alpha": (0.0, 0.1, 0.2, 0.5),
        "beta": (-0.2, 0.0, 0.15, 0.3, 0.45, 0.6, 0.8),
        "input_beta": (0.0, 0.3, 0.6),
    }
    skips_small_components: ClassVar[bool] = True

    input_beta: float | None = None
    history_half_life: float | None = None
    trend_half_life: float | None = None
    trend: float = 0.0
    trending: float = 0.0
    personalised: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(
            input_beta=None if self.input_beta is None else number("input_beta", self.input_beta, -2, 2),
            history_half_life=checked_half_life("history_half_life", self.history_half_life),
            trend_half_life=checked_half_life("trend_half_life", self.trend_half_life),
            trend=number("trend", self.trend, -4, 4),
            trending=number("trending", self.trending, 0, MOST_WEIGHT),
            personalised=one_of("personalised", self.personalised, True, False),
        )
        if self.trend and self.trend_half_life is None:
            raise SettingError("trend needs a trend_half_life, such as 0.02 of the log's span.")

    @property
    def follows_trends(self) -> bool:
        return bool(self.trend)

    @property
    def input_power(self) -> float:
        return self.beta if self.input_beta is None else self.input_beta

    def input_scale(self, fitting: Fitting) -> Doubles:
        return relative(fitting.graph.item_degrees) ** -self.input_power

    def output_scale(self, fitting: Fitting) -> Doubles:
        factor = fitting.timeline.trend(self.trend_half_life) ** self.trend
        return relative(fitting.graph.item_degrees) ** self.beta * factor

    def frame(self, fitting: Fitting) -> Filter:
        timeline = fitting.timeline
        weighting = Weighting(timeline.seconds(self.history_half_life), 1.0, self.personalised)
        bias = self.trending * timeline.shares(self.trend_half_life) if self.trending else None
        return Filter(fitting.graph, (), weighting, bias, timeline.fallback(self.trend_half_life))
