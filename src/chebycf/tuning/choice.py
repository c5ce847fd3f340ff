"""Choosing a method for a log, with the evidence.

Each contender is chosen or learned on one fold of the users and measured on the other, on the lists that it would
really serve. Its score therefore owes nothing to the search behind it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chebycf.data.events import Events
from chebycf.kernels.arrays import Doubles, Indices
from chebycf.methods.base import Training
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.filters import FilterMethod
from chebycf.methods.learned import TREND_HALF_LIVES
from chebycf.methods.popular import Popular, Trending
from chebycf.methods.registry import untuned_method
from chebycf.model.fitted import Fitted
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.spectral.graph import Graph
from chebycf.tuning.grid import Grid
from chebycf.tuning.holdout import FEWEST_USERS, HoldoutPlan, plan_for
from chebycf.tuning.learning import Lessons, starting_filter
from chebycf.tuning.validator import N_FOLDS, Validator, pooled
from chebycf.tuning.verdict import Contender, N, evidence_lines, judge

_USERS = 8000
_FEWEST_USERS_OF_A_LARGE_LOG = 1500
_USERS_TIMES_PAIRS = 10**10  # Each sampled user costs a few passes over the pairs.
_GRID_USERS = 3000
_FIRST_LESSON_USERS = 2000
_BAND_EDGES = 4, 16, 32, 64, 128, 256, 512
_POOL = 128
_DEPTH = 96


def choose(
    events: Events, tolerance: float, seed: int, machine: Machine, reporter: Reporter
) -> tuple[FilterMethod, dict[str, Any]] | None:
    """Return the method to fit and the evidence for it, or None if the log is too small to tell."""
    with reporter.stage("Holding out events"):
        plan = plan_of_fit(events, seed)
    if plan.n_users < FEWEST_USERS:
        return None
    with machine.backend() as backend:
        with reporter.stage("Finding the spectrum"):
            validators = [Validator(holdout, max(tolerance, 1e-3), machine, backend) for holdout in plan.holdouts]
            search = _Search(validators, timed=plan.timed, has_times=plan.has_times)
        with reporter.stage("Measuring the baselines"):
            baselines = search.baselines()
        with reporter.stage("Searching the settings", search.n_grid_users) as advance:
            standard, tuned = search.settings(baselines[-1], advance)
        with reporter.stage("Learning the filter"):
            learned = search.learned(tuned, baselines[-1], machine.threads)
    return judge(baselines, [standard, tuned, learned], plan.description)


def plan_of_fit(events: Events, seed: int) -> HoldoutPlan:
    most_users = min(max(_USERS_TIMES_PAIRS // max(events.matrix.nnz, 1), _FEWEST_USERS_OF_A_LARGE_LOG), _USERS)
    return plan_for(events, most_users, seed)


class _Search:
    def __init__(self, validators: Sequence[Validator], *, timed: bool, has_times: bool) -> None:
        self._validators, self._timed, self._has_times = validators, timed, has_times
        widest = max(validators[0].fitting.graph.smaller_side // 8, _BAND_EDGES[0])
        self._edges = [edge for edge in _BAND_EDGES if edge <= widest]
        for validator in validators:
            validator.find_spectrum(self._edges[-1], large_components_only=True)
        self._grid_validators = self._sample(_GRID_USERS)
        self.n_grid_users = sum(len(validator.users) for validator in self._grid_validators)

    def baselines(self) -> list[Contender]:
        popular = self._measured("most popular", Popular())
        if not self._timed:
            return [popular]
        options = [self._measured("trending", Trending(trend_half_life=life)) for life in TREND_HALF_LIVES]
        folds = np.concatenate([validator.folds for validator in self._validators])
        sums = np.array([np.bincount(folds, option.metrics["ndcg"], N_FOLDS) for option in options], np.float64)
        return [popular, self._best("trending", sums.T, lambda number: options[number].method)]

    def settings(self, baseline: Contender, advance: Callable[[int], None]) -> tuple[Contender, Contender]:
        """Return the settings that suit most logs, and the best of a grid."""
        standard = ExtendedChebyCF(eta=max(self._edges[-1] // 4, 4), input_beta=0.3)
        axes: dict[str, Sequence[Any]] = {
            "phi": (1.5, 8),
            "alpha": (0, 0.1, 0.2, 0.4),
            "eta": self._edges[-4:] if not self._timed else self._edges[::-2][:4],
            "beta": (0, 0.15, 0.3, 0.45, 0.6),
        }
        if self._has_times:
            axes["history_half_life"] = None, 1 / 8, 1 / 64, 1 / 2048
        if isinstance(baseline.method, Trending):
            standard = replace(standard, trend_half_life=1 / 64, trend=0.5, trending=0.2)
            axes |= {"trend_half_life": TREND_HALF_LIVES[1:], "trend": (0, 0.4, 0.8), "trending": (0, 0.1, 0.3, 1, 3)}
        grid = Grid(standard, axes)
        totals = grid.measure(self._grid_validators, N, _POOL, advance)
        return self._measured("standard settings", standard), self._best("tuned", totals.sums[..., 0], grid.__getitem__)

    def learned(self, tuned: Contender, baseline: Contender, threads: int) -> Contender:
        assert isinstance(tuned.method, ExtendedChebyCF)
        start = replace(
            starting_filter(self._edges, timed=self._timed),
            history_half_life=tuned.method.history_half_life,
            trend_half_life=getattr(baseline.method, "trend_half_life", None),
        )

        def lessons(validators: Sequence[Validator], *methods: FilterMethod) -> Lessons:
            pools = [pooled([validator.lists(method, _DEPTH) for method in methods], _POOL) for validator in validators]
            return Lessons(start, validators, pools, threads)

        # A filter may learn to favour items that its pools lack. A first one shows which, and they join the pools.
        first = lessons(self._sample(_FIRST_LESSON_USERS), tuned.method).learn(range(N_FOLDS))
        full = lessons(self._validators, first, tuned.method)
        crossed = [full.learn([1 - fold]) for fold in range(N_FOLDS)]
        return self._measured("learned", full.learn(range(N_FOLDS)), crossed)

    def _best(self, name: str, sums: Doubles, option: Callable[[int], FilterMethod]) -> Contender:
        """Take the best option, given each one's total in each fold."""
        crossed = [option(int(sums[1 - fold].argmax())) for fold in range(N_FOLDS)]
        return self._measured(name, option(int(sums.sum(axis=0).argmax())), crossed)

    def _measured(self, name: str, method: FilterMethod, by_fold: Sequence[FilterMethod] = ()) -> Contender:
        """Measure a method, or in its place the one that was found without each fold."""
        measures = []
        for validator in self._validators:
            lists: Indices = np.full((len(validator.users), N), -1, np.int32)
            for fold_method in dict.fromkeys(by_fold or [method]):
                folds = [fold for fold, own in enumerate(by_fold or [method] * N_FOLDS) if own == fold_method]
                users = np.flatnonzero(np.isin(validator.folds, folds))
                found = validator.part(users).lists(fold_method, N)
                lists[users, : found.shape[1]] = found
            measures.append(validator.measure(lists, N))
        return Contender(name, method, {key: np.concatenate([m[key] for m in measures]) for key in ("ndcg", "recall")})

    def _sample(self, most_users: int) -> list[Validator]:
        stride = -(-sum(len(validator.users) for validator in self._validators) // most_users)
        return [validator.part(np.arange(0, len(validator.users), stride)) for validator in self._validators]


def choose_reported(
    events: Events, tolerance: float, seed: int, machine: Machine, reporter: Reporter
) -> tuple[FilterMethod | None, dict[str, Any] | None]:
    """Return the method that validates best and the evidence, or neither if the log is too small to tell."""
    if not (choice := choose(events, tolerance, seed, machine, reporter)):
        return None, None
    method, evidence = choice
    for line in [*evidence_lines(evidence), f"Chose {method!r}."]:
        reporter.remark(line)
    return choice


def chosen_fit(training: Training, machine: Machine) -> Fitted:
    """Fit the method that validates best."""
    events, reporter = training.events.required(), training.reporter
    method, evidence = choose_reported(events, training.tolerance, training.seed, machine, reporter)
    earlier_remarks = len(reporter.remarks)
    fitted = Fitted.of(method or untuned_method(Graph.from_matrix(events.matrix), reporter), training)
    return replace(fitted, validation=evidence, remarks=tuple(reporter.remarks[earlier_remarks:]))
