"""GF-CF: Shen, Wu, Zhang, Shan, Zhang, Letaief and Li, "How Powerful is Graph Convolution for Recommendation?"."""

from dataclasses import dataclass
from typing import Any, ClassVar

from chebycf.checks import number, whole_number
from chebycf.methods.chebycf import MOST_WEIGHT
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph, degree_power
from chebycf.spectral.spectrum import Spectrum


@dataclass(frozen=True, kw_only=True)
class GFCF(FilterMethod):
    """scores = (G + alpha * D^1/2 ideal pass D^-1/2) history.

    Parameters
    ----------
    eta : int, default 256
        How many of the lowest frequencies the ideal pass filter lets through.
    alpha : float, default 0.3
        The weight of the ideal pass filter.
    """

    name: ClassVar[str] = "gfcf"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "eta": (16, 64, 128, 256, 512),
        "alpha": (0.0, 0.1, 0.2, 0.3, 0.5, 1.0),
    }

    eta: int = 256
    alpha: float = 0.3

    def __post_init__(self) -> None:
        self._settle(eta=whole_number("eta", self.eta, 0), alpha=number("alpha", self.alpha, 0, MOST_WEIGHT))

    def build(self, fitting: Fitting) -> Filter:
        graph, eta = fitting.graph, self.eta if self.alpha else 0
        return Filter(graph, (Branch.of(graph, 0, 1), ideal_pass(graph, fitting.spectrum(eta), eta, self.alpha)))


def ideal_pass(graph: Graph, spectrum: Spectrum, eta: int, weight: float) -> Branch:
    """Return `weight * D^1/2 V Vᵀ D^-1/2` for the top `eta` eigenvectors V."""
    pre, post = degree_power(graph.item_degrees, -0.5), degree_power(graph.item_degrees, 0.5)
    weights = spectrum.padded(weight * spectrum.among_top(eta))
    return Branch.of(graph, pre=pre, post=post, basis=spectrum.basis, weights=weights)
