"""PGSP: Liu, Li, Gu, Lu, Zhang, Shang and Gu, "Personalized Graph Signal Processing for Collaborative Filtering"."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from chebycf.checks import number, whole_number
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.gfcf import ideal_pass
from chebycf.spectral.adaptation import Adaptation
from chebycf.spectral.chebyshev import power_series
from chebycf.spectral.filter import Filter
from chebycf.spectral.gram import Gram
from chebycf.spectral.graph import degree_power


@dataclass(frozen=True, kw_only=True)
class PGSP(FilterMethod):
    """Mixes G with an ideal pass on the joint graph of users and items, over a history and its similar users.

    That graph's eigenvectors are the pairs of singular vectors of the normalised matrix, so it is never built.

    Parameters
    ----------
    phi : float, default 0.7
        The weight of G, from 0 to 1. The ideal pass has the rest.
    eta : int, default 512
        How many of the lowest frequencies the ideal pass filter lets through.
    """

    name: ClassVar[str] = "pgsp"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "phi": (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9),
        "eta": (16, 64, 256, 512, 1024),
    }

    phi: float = 0.7
    eta: int = 512

    def __post_init__(self) -> None:
        self._settle(phi=number("phi", self.phi, 0, 1), eta=whole_number("eta", self.eta, 0))

    @property
    def needs_users(self) -> bool:
        return True

    def build(self, fitting: Fitting) -> Filter:
        graph, spectrum = fitting.graph, fitting.spectrum(self.eta)
        ideal, ones = ideal_pass(graph, spectrum, self.eta, (1 - self.phi) / 2), np.ones(graph.n_items)
        users, items = graph.normalised()
        edges = graph.by_user.to_scipy(graph.n_items)
        similarity_sums = users.scale * (edges @ (items.scale**2 * (edges.T @ users.scale)))
        # A history's similar users load the user half of each eigenvector, which is one hop from the item half.
        rescaled = users._replace(scale=users.scale * degree_power(similarity_sums, -0.25))
        through_users = replace(
            ideal,
            input_basis=Gram(fitting.backend, items, rescaled).filtered(power_series(0, 1), spectrum.basis, ones),
            weights=ideal.weights * spectrum.padded(spectrum.values**-0.5),
            adaptation=Adaptation.dividing(ones, 0.5, ideal.weights),
        )
        return Filter(graph, (replace(ideal, polynomial=power_series(0, self.phi)), through_users))
