"""The linear low-pass filters of the ChebyCF paper's Table 3."""

from dataclasses import dataclass
from typing import Any, ClassVar

from chebycf.checks import whole_number
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.spectral.filter import Branch, Filter


@dataclass(frozen=True, kw_only=True)
class LinearFilter(FilterMethod):
    """scores = the mean of G, G², ... up to G^layers, on the history: LightGCN's aggregation without embeddings.

    Parameters
    ----------
    layers : int, default 1
        The highest power of G.
    """

    name: ClassVar[str] = "linear"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {"layers": (1, 2, 3, 4)}

    layers: int = 1

    def __post_init__(self) -> None:
        self._settle(layers=whole_number("layers", self.layers, 1, 64))

    def build(self, fitting: Fitting) -> Filter:
        return Filter(fitting.graph, (Branch.of(fitting.graph, 0, *[1 / self.layers] * self.layers),))
