"""Choosing settings and measuring methods on one data set, each only once."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

from chebycf.methods.base import Method
from chebycf.methods.chebycf import ChebyCF
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.registry import PRESETS, PUBLISHED_PRESETS, method_named
from chebycf.model.fit import fit
from chebycf.model.machine import Machine
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.reproduce.datasets import Dataset
from chebycf.reproduce.store import Store
from chebycf.scoring.metrics import Tally
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE
from chebycf.tuning import grid
from chebycf.tuning.holdout import Holdout
from chebycf.tuning.tune import tune
from chebycf.tuning.validator import Validator

N = 20
PUBLISHED = "published"

_TUNED = "tuned on validation"
_VALIDATION_USERS = 3000
_WARM_UP_USERS = 65  # Two panels and one alone, which loads every kernel.
_POOL = 200


class Settings(NamedTuple):
    method: Method
    origin: str


class Laboratory:
    def __init__(self, data: Dataset, store: Store, machine: Machine, reporter: Reporter) -> None:
        self.data, self.machine = data, machine
        self._store, self._reporter = store, reporter
        self._evaluated = cache(self._evaluate)

    def remembered[T](self, key: str, activity: str, measure: Callable[[], T]) -> T:
        def reported() -> T:
            with self._reporter.stage(activity):
                return measure()

        return self._store.remembered(key, reported)

    def settings(self, name: str) -> Settings:
        return self.preset(name) or self.tuned(name)

    def preset(self, prefix: str) -> Settings | None:
        if (name := f"{prefix}-{self.data.published_as}") not in PRESETS:
            return None
        return Settings(PRESETS[name], PUBLISHED if name in PUBLISHED_PRESETS else _TUNED)

    def tuned(self, name: str, **axes: Sequence[Any]) -> Settings:
        """Return the best of a method's grid, with any `axes` in place of its own. No test event takes part."""

        def best() -> dict[str, Any]:
            options: dict[str, Any] = {"users": _VALIDATION_USERS, "threads": self.machine.threads, "progress": False}
            return asdict(tune(self.data.train, method=name, grid=axes, n=N, **options).best)

        chosen = self.remembered(f"tune {name} {axes}", f"Tuning {name} on a validation split", best)
        return Settings(method_named(name, chosen), _TUNED)

    def chebycf(self) -> tuple[ChebyCF, str]:
        method, origin = self.settings("chebycf")
        assert isinstance(method, ChebyCF)
        return method, origin

    def fit(self, method: Method) -> Model:
        return fit(self.data.train, method, table=False, threads=self.machine.threads, progress=False)

    def accuracy(self, method: Method) -> dict[str, float]:
        """Return what `evaluate` does."""
        return self.remembered(f"accuracy {method}", f"Evaluating {method.name}", lambda: self._evaluated(method)[0])

    def milliseconds(self, method: Method) -> float:
        """Return the time that a user's list takes, when all are made at once."""
        key = f"time {method} on {platform.node()} with {self.machine}"
        return self.remembered(key, f"Timing {method.name}", lambda: self._evaluated(method)[1])

    def grid(self, axes: Mapping[str, Sequence[Any]]) -> list[dict[str, float]]:
        """Measure a grid of ChebyCF's settings on the test events, as `tune` would but by the paper's rules."""

        def measure() -> list[dict[str, float]]:
            trials, (users, truth, _) = grid.Grid(ExtendedChebyCF(), axes), self.data.truth
            with self.machine.backend() as backend:
                validator = Validator(Holdout(self.data.train, users, truth), DEFAULT_TOLERANCE, self.machine, backend)
                validator.find_spectrum(max(trials.etas, default=0), large_components_only=False)
                means = trials.measure([validator], N, _POOL, lambda users: None).means()
            names = [*axes, *(f"{metric}@{N}" for metric in grid.METRICS)]
            rows = ([*(getattr(trials[trial], name) for name in axes), *row] for trial, row in enumerate(means))
            return [dict(zip(names, row, strict=True)) for row in rows]

        return self.remembered(f"grid {axes}", "Measuring the grid of phi, alpha and eta", measure)

    def _evaluate(self, method: Method) -> tuple[dict[str, float], float]:
        model, (users, truth, _) = self.fit(method), self.data.truth
        list(model.ranked_indices(users[:_WARM_UP_USERS], N, exclude_seen=True, progress=False))
        started = perf_counter()
        batches = list(model.ranked_indices(users, N, exclude_seen=True, progress=False))
        milliseconds = 1000 * (perf_counter() - started) / len(users)
        tally = Tally([10, N], model.item_counts)
        for run, ranked in batches:
            tally.add(ranked.items, truth.part(run))
        return tally.results()[0], milliseconds
