"""SGFCF: Peng, Liu, Sugiyama and Mine, "How Powerful is Graph Filtering for Recommendation"."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from chebycf.checks import number, whole_number
from chebycf.kernels.arrays import Doubles, frozen
from chebycf.methods.chebycf import MOST_WEIGHT
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.spectral.adaptation import Adaptation, homophily, places_within
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Normalisation


@dataclass(frozen=True, kw_only=True)
class SGFCF(FilterMethod):
    """A low-rank filter whose steepness is each user's and each item's own, plus `gamma` times a linear one.

    Each of the two is divided by the sum of its scores.

    Parameters
    ----------
    eta : int, default 650
        The rank.
    epsilon, alpha : float, default 0.34 and 0
        Users and items are scaled by (degree + alpha)^-epsilon.
    gamma : float, default 1.6
        The weight of the linear filter.
    beta_low, beta_high : float, default 0.3 and 2.5
        The power of the singular values for the user or item of least homophily, and for that of most. Equal values
        give everyone the same filter.
    """

    name: ClassVar[str] = "sgfcf"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "eta": (64, 256, 650),
        "epsilon": (0.34, 0.42, 0.5),
        "gamma": (0.4, 1.6),
        "beta_low": (0.3, 1.0),
        "beta_high": (1.0, 2.5),
    }

    eta: int = 650
    epsilon: float = 0.34
    alpha: float = 0.0
    gamma: float = 1.6
    beta_low: float = 0.3
    beta_high: float = 2.5

    def __post_init__(self) -> None:
        self._settle(
            eta=whole_number("eta", self.eta, 0),
            epsilon=number("epsilon", self.epsilon, 0, 1),
            alpha=number("alpha", self.alpha, 0, MOST_WEIGHT),
            gamma=number("gamma", self.gamma, 0, MOST_WEIGHT),
            beta_low=number("beta_low", self.beta_low, 0, 8),
            beta_high=number("beta_high", self.beta_high, 0, 8),
        )

    @property
    def needs_users(self) -> bool:
        return True

    def build(self, fitting: Fitting) -> Filter:
        graph, normalisation = fitting.graph, Normalisation(self.epsilon, self.alpha)
        users, items = graph.normalised(normalisation)
        edges = graph.by_user.to_scipy(graph.n_items)
        sums = items.scale**2 * (edges.T @ (users.scale**2 * (edges @ items.scale)))
        linear = Branch.of(graph, 0, self.gamma, user_weights=users.scale**2, item_scale=items.scale, pre=items.scale)
        linear = replace(linear, adaptation=Adaptation.dividing(sums, 1.0, linear.weights))
        return Filter(graph, (linear, self._low_rank(fitting, normalisation, items.scale)))

    def _low_rank(self, fitting: Fitting, normalisation: Normalisation, pre: Doubles) -> Branch:
        graph, spectrum = fitting.graph, fitting.spectrum(self.eta, normalisation=normalisation)
        logarithms = spectrum.padded(np.log(spectrum.values / spectrum.values.max(initial=0)) / 2)
        basis, input_basis, homophily_range = spectrum.basis, None, np.zeros(2)
        exponent, rise = 2 * self.beta_low, self.beta_high - self.beta_low
        if rise:
            homophily_range, item_places = fitting.remembered("homophily", partial(_homophilies, fitting))
            exponent, exponents = self.beta_low, (self.beta_low + rise * item_places).astype(np.float32)
            tilted = np.empty_like(basis)
            for block, own, result in zip(basis, logarithms.astype(np.float32), tilted, strict=True):
                np.multiply(block, np.exp(np.outer(exponents, own)), out=result)
            basis, input_basis = frozen(tilted, np.float32), basis
        # A user's singular vector entry is the history's loading over the singular value.
        weights = spectrum.padded(spectrum.among_top(self.eta)) * np.exp((exponent - 1) * logarithms)
        sums = basis.sum(axis=1, dtype=np.float64)
        adaptation = Adaptation(1.0, np.zeros(graph.n_items), sums, rise * logarithms, homophily_range)
        return Branch.of(graph, pre=pre, basis=basis, input_basis=input_basis, weights=weights, adaptation=adaptation)


def _homophilies(fitting: Fitting) -> tuple[Doubles, Doubles]:
    """Return the range of the users' homophily, and each item's place in the items' range, of those with edges."""
    graph = fitting.graph
    with fitting.reporter.stage("Measuring homophily"):
        of_users = homophily(fitting.backend, graph.by_item, graph.by_user, graph.by_user)[: graph.user_bounds[-1]]
        of_items = homophily(fitting.backend, graph.by_user, graph.by_item, graph.by_item)
    linked = of_items[: graph.item_bounds[-1]]
    return np.array([of_users.min(), of_users.max()]), places_within(of_items, linked.min(), linked.max())
