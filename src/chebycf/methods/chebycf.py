"""ChebyCF: Kim, Sung, Han and Lee, "Graph Spectral Filtering with Chebyshev Interpolation for Recommendation"."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, get_args

import numpy as np

from chebycf.checks import number, one_of, whole_number
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Doubles
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.spectral.chebyshev import Sampling, in_eigenvalues, interpolate
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import degree_power
from chebycf.spectral.responses import plateau

_MOST_ORDER = 1000
MOST_WEIGHT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Equation13(FilterMethod):
    """scores = D^beta (Chebyshev series + alpha * ideal pass) D^-beta history."""

    skips_small_components: ClassVar[bool] = False

    eta: int = 256
    alpha: float = 0.2
    beta: float = 0.3

    def __post_init__(self) -> None:
        self._settle(
            eta=whole_number("eta", self.eta, 0),
            alpha=number("alpha", self.alpha, 0, MOST_WEIGHT),
            beta=number("beta", self.beta, -2, 2),
        )

    @abstractmethod
    def series(self) -> Doubles:
        """Return the weights of T_0, T_1, ... in the frequency."""

    def input_scale(self, fitting: Fitting) -> Doubles:
        return degree_power(fitting.graph.item_degrees, -self.beta)

    def output_scale(self, fitting: Fitting) -> Doubles:
        return degree_power(fitting.graph.item_degrees, self.beta)

    def frame(self, fitting: Fitting) -> Filter:
        """Return the filter without its branch."""
        return Filter(fitting.graph, ())

    def build(self, fitting: Fitting) -> Filter:
        # Without an ideal pass the eigenvectors still shorten the polynomial, unless that is forbidden too.
        eta = self.eta if self.alpha or fitting.tolerance else 0
        frame = self.frame(fitting)
        spectrum = fitting.spectrum(eta, large_components_only=self.skips_small_components)
        branch = partial(
            Branch.deflated,
            fitting.graph,
            spectrum,
            in_eigenvalues(self.series()),
            boost=np.where(spectrum.among_top(eta), self.alpha, 0.0),
            pre=self.input_scale(fitting),
            post=self.output_scale(fitting),
        )
        return fitting.cheapest(lambda tolerance: replace(frame, branches=(branch(tolerance=tolerance),)))


@dataclass(frozen=True, kw_only=True)
class ChebyCF(Equation13):
    """The paper's model: equation 13 with the plateau response.

    Parameters
    ----------
    phi : float, default 8
        The flatness of the plateau. The larger it is, the more weight the middle frequencies keep.
    eta : int, default 256
        How many of the lowest frequencies the ideal pass filter lets through.
    alpha : float, default 0.2
        The weight of the ideal pass filter.
    beta : float, default 0.3
        The power of the degree normalisation. The larger it is, the more popular the recommended items.
    order : int, default 8
        The order of the Chebyshev series.
    sampling : {"extrema", "roots"}, default "extrema"
        Where the plateau is sampled: as in the authors' code and published figures, or as in equation 7.
    """

    name: ClassVar[str] = "chebycf"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "phi": tuple(half / 2 for half in range(2, 41)),
        "eta": (128, 256, 512, 1024, 2048),
        "alpha": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
        "beta": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
    }

    phi: float = 8.0
    order: int = 8
    sampling: Sampling = "extrema"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(phi=number("phi", self.phi, 0.01, 1000), order=_checked_order(self.order, self.sampling))

    def series(self) -> Doubles:
        return interpolate(plateau(self.phi), self.order, self.sampling)


@dataclass(frozen=True, kw_only=True)
class ChebyshevFilter(Equation13):
    """Equation 13 with any response in place of the plateau. `interpolating` makes one from a function.

    Parameters
    ----------
    coefficients : sequence of float
        The weights of T_0, T_1, ... in the frequency, which runs from -1 (smoothest) to 1.
    eta, alpha, beta
        As for `ChebyCF`.
    """

    name: ClassVar[str] = "chebyshev"

    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        given = list(self.coefficients) if isinstance(self.coefficients, Iterable) else []
        whole_number("The number of coefficients", len(given), 1, _MOST_ORDER + 1)
        self._settle(coefficients=tuple(number("A coefficient", c, -MOST_WEIGHT, MOST_WEIGHT) for c in given))

    @classmethod
    def interpolating(
        cls, response: Callable[[float], float], *, order: int = 8, sampling: Sampling = "roots", **settings: Any
    ) -> Self:
        """Interpolate `response`, a function of one frequency in [-1, 1]. `settings` are eta, alpha and beta."""
        sampled = np.vectorize(response, otypes=[float])
        coefficients = interpolate(sampled, _checked_order(order, sampling), sampling)
        if not np.isfinite(coefficients).all():
            raise SettingError("response must give a finite number at every frequency from -1 to 1.")
        return cls(coefficients=tuple(coefficients), **settings)

    def series(self) -> Doubles:
        return np.array(self.coefficients)


def _checked_order(order: int, sampling: Sampling) -> int:
    one_of("sampling", sampling, *get_args(Sampling))
    return whole_number("order", order, 1, _MOST_ORDER)
