"""BSPM: Choi, Hong, Park and Cho, "Blurring-Sharpening Process Models for Collaborative Filtering"."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from math import factorial
from operator import mul
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.polynomial import Chebyshev

from chebycf.checks import number, one_of, whole_number
from chebycf.methods.chebycf import MOST_WEIGHT
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.gfcf import ideal_pass
from chebycf.spectral.chebyshev import power_series
from chebycf.spectral.filter import Branch, Filter

_ORDERS = {"euler": 1, "rk4": 4}


@dataclass(frozen=True, kw_only=True)
class BSPM(FilterMethod):
    """Blurs a history as GF-CF does, and then sharpens it along x' = -Gx.

    That equation is linear, so each step of a solver is one polynomial in G.

    Parameters
    ----------
    merge : {"early", "late"}, default "early"
        Whether the ideal pass is added before the sharpening or after it.
    solver : {"rk4", "euler"}, default "rk4"
    steps : int, default 1
        The solver's number of steps.
    time : float, default 2.5
        How long the sharpening runs.
    beta : float, default 0.2
        The weight of the ideal pass filter.
    eta : int, default 448
        How many of the lowest frequencies the ideal pass filter lets through.
    average : bool, default False
        Whether to take the mean of G history and the state after each step, in place of the last state.
    """

    name: ClassVar[str] = "bspm"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "merge": ("early", "late"),
        "solver": ("euler", "rk4"),
        "time": (0.6, 1.2, 2.5),
        "beta": (0.0, 0.2, 0.4),
        "eta": (64, 448),
    }

    merge: Literal["early", "late"] = "early"
    solver: Literal["rk4", "euler"] = "rk4"
    steps: int = 1
    time: float = 2.5
    beta: float = 0.2
    eta: int = 448
    average: bool = False

    def __post_init__(self) -> None:
        self._settle(
            merge=one_of("merge", self.merge, "early", "late"),
            solver=one_of("solver", self.solver, *_ORDERS),
            steps=whole_number("steps", self.steps, 1, 64),
            time=number("time", self.time, 0, 20),
            beta=number("beta", self.beta, 0, MOST_WEIGHT),
            eta=whole_number("eta", self.eta, 0),
            average=one_of("average", self.average, True, False),
        )

    def build(self, fitting: Fitting) -> Filter:
        graph, sharpening, ones = fitting.graph, self._sharpening(), np.ones(fitting.graph.n_items)
        polynomial = power_series(0, 1) * (sharpening + self.average / (self.steps + 1))
        # Without an ideal pass the eigenvectors still shorten the polynomial, unless that is forbidden too.
        eta = self.eta if self.beta or fitting.tolerance else 0
        spectrum = fitting.spectrum(eta)
        ideal = ideal_pass(graph, spectrum, eta, self.beta)
        if self.merge == "early" and ideal.rank:
            users, items = graph.normalised()
            gram = graph.item_gram(fitting.backend, users.scale**2, items.scale)
            sharpened = gram.filtered(sharpening, spectrum.basis, ideal.post)
            ideal = replace(ideal, post=ones, basis=sharpened, input_basis=spectrum.basis)
        linear = partial(Branch.deflated, graph, spectrum, polynomial, boost=0, pre=ones, post=ones)
        return fitting.cheapest(lambda tolerance: Filter(graph, (linear(tolerance=tolerance), ideal)))

    def _sharpening(self) -> Chebyshev:
        length = self.time / self.steps
        step = power_series(*((-length) ** k / factorial(k) for k in range(_ORDERS[self.solver] + 1)))
        states: list[Chebyshev] = list(accumulate([step] * self.steps, mul))
        return sum(states[1:], states[0]) / (self.steps + 1) if self.average else states[-1]
