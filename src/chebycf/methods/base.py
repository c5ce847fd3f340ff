"""What a method is, and what it is given to build its filter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from chebycf.errors import SettingError
from chebycf.kernels.backend import Backend
from chebycf.methods.timeline import Timeline
from chebycf.progress import Reporter
from chebycf.spectral.filter import Filter
from chebycf.spectral.graph import SYMMETRIC, Graph, Normalisation
from chebycf.spectral.spectrum import Spectrum, top_spectrum
from chebycf.spectral.tolerance import Trial, cheapest_filter, on_own_graph


@dataclass(frozen=True)
class Fitting:
    """One fit in progress.

    A search builds many filters on one. It gives them a `shared_spectrum` that serves them all, or else a `memory`,
    in which each leaves the spectra and other slow results that the next may use.
    """

    graph: Graph
    timeline: Timeline
    tolerance: float
    backend: Backend
    reporter: Reporter
    shared_spectrum: Spectrum | None = None
    memory: dict[Hashable, Any] | None = None
    trial: Trial = on_own_graph

    def spectrum(
        self, eta: int, *, large_components_only: bool = False, normalisation: Normalisation = SYMMETRIC
    ) -> Spectrum:
        """Find at least the top `eta` eigenpairs, and tell the user where the graph gives fewer useful ones."""
        if self.shared_spectrum is not None and normalisation == SYMMETRIC:
            return self.shared_spectrum
        components = self.graph.n_large_components if large_components_only else self.graph.n_components
        found: dict[int, Spectrum] = self.remembered((components, normalisation), dict)
        if ample := [count for count in found if count >= eta]:
            return found[min(ample)]
        with self.reporter.stage("Finding the spectrum") as advance:
            spectrum = top_spectrum(self.backend, self.graph, eta, self.tolerance, advance, components, normalisation)
        found[eta] = spectrum
        if spectrum.rank < eta:
            self.reporter.remark(
                f"The rank is {spectrum.rank:,}, not eta = {eta:,}: the further eigenvalues are zero, "
                "or tie with one that is left out."
            )
        if normalisation == SYMMETRIC and components > 1 and 0 < eta <= 2 * components:
            self.reporter.remark(
                f"The graph's {components:,} connected components use up {min(components, eta):,} of "
                f"eta = {eta:,}. Add their number to eta to filter within them."
            )
        return spectrum

    def remembered[T](self, key: Hashable, find: Callable[[], T]) -> T:
        """Return what `find` does, which must depend only on the graph and the key."""
        memory = {} if self.memory is None else self.memory
        if key not in memory:
            memory[key] = find()
        result: T = memory[key]
        return result

    def cheapest(self, build: Callable[[float], Filter]) -> Filter:
        """Given what builds the filter at any tolerance, return the cheapest that keeps to this fit's."""
        if self.shared_spectrum is not None or self.memory is not None:
            return build(self.tolerance)  # The check would cost more than a search's sample of users saves.
        with self.reporter.stage("Shortening the filter"):
            return cheapest_filter(self.backend, build, self.tolerance, self.trial)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Frozen settings. The fields are plain JSON values, because a model file stores them under `name`.

    `grid` holds the values that `tune` tries for each setting, unless it is given others.
    """

    name: ClassVar[str]
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {}

    @abstractmethod
    def build(self, fitting: Fitting) -> Filter:
        """Return the method's filter on the graph."""

    @property
    def follows_trends(self) -> bool:
        """Whether the filter scales items by their trends, which would make the latest hits similar to everything."""
        return False

    @property
    def needs_users(self) -> bool:
        """Whether building or applying the filter takes more of the users than sums over them."""
        return False

    def _settle(self, **checked: object) -> None:
        """Store the checked form of some fields, from `__post_init__`."""
        for field, value in checked.items():
            object.__setattr__(self, field, value)


def one_of[T](name: str, value: object, *choices: T) -> T:
    """Return the choice that `value` is, or raise an error that names the setting and its choices."""
    given = value.item() if isinstance(value, np.generic) else value
    for choice in choices:
        if type(given) is type(choice) and given == choice:
            return choice
    raise SettingError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
