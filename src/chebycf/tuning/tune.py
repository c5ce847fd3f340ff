"""Trying a grid of settings, and returning every trial."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import product
from math import prod
from typing import Any

import pandas as pd

from chebycf.checks import whole_number
from chebycf.data.reading import Source, read_events, read_events_like
from chebycf.errors import DataError, SettingError
from chebycf.methods.base import Method
from chebycf.methods.chebycf import ChebyCF
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.registry import METHODS, method_named
from chebycf.model.intake import read_reported
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE
from chebycf.tuning.grid import METRICS, Axes, Grid, Totals
from chebycf.tuning.holdout import plan_for, plan_given
from chebycf.tuning.sweep import sweep
from chebycf.tuning.validator import Validator

_TIME_AXES: Axes = {
    "history_half_life": (None, 1 / 8, 1 / 64),
    "trend_half_life": (1 / 256, 1 / 64, 1 / 16),
    "trend": (0.0, 0.4, 0.8),
    "trending": (0.0, 0.2, 1.0),
}
_MOST_TRIALS = 1_000_000
_LARGEST_CUTOFF = 1000
_POOL_PER_PLACE = 10


class Trials(pd.DataFrame):
    """A frame with one row a trial, best first: the method, its settings, and its metrics with standard errors."""

    @property
    def _constructor(self) -> type[Trials]:
        return Trials

    @property
    def best(self) -> Method:
        """The settings of the row with the highest NDCG, as `fit` takes them."""
        [row] = self.nlargest(1, self.filter(regex=r"^ndcg@\d+$").columns[0]).to_dict("records")
        method = METHODS[row["method"]]
        return method(
            **{f.name: None if pd.isna(row[f.name]) else row[f.name] for f in fields(method) if f.name in row}
        )


def tune(
    source: Source,
    validation: Source | None = None,
    *,
    method: str = "chebycf",
    grid: Mapping[str, Any] | None = None,
    n: int = 20,
    users: int | None = 10_000,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Trials:
    """Measure every combination of a method's settings on held-out events.

    Parameters
    ----------
    source : anything that `read_events` takes
        Further keywords, such as `user_column`, go to it.
    validation : anything that `read_events` takes, optional
        The events to measure on. Left out, the latest are held out from `source`, or without times some at random.
    method : str, default "chebycf"
        Each method has a grid. That of "chebycf" is the paper's 7,020 settings. That of "extended" has small eta,
        free degree exponents and, where the log has times, the time settings. That of "ranker" has four ranks.
    grid : mapping, optional
        For any setting, a value or a list of values in place of the method's own: `{"eta": [64, 128]}`.
    n : int, default 20
        The cut-off of the metrics.
    users : int or None, default 10,000
        The most users to measure on. None is all of them.
    seed : int, default 0
        Decides the sample of users, and what is held out at random.
    device, threads, progress
        As for `fit`.

    Returns
    -------
    Trials
        A pandas frame, sorted by NDCG. Its `best` is the best row's settings.
    """
    kind = type(method_named(method, {}))
    if misplaced := sorted(options.keys() & {field.name for field in fields(kind)}):
        raise SettingError(f"{misplaced[0]} belongs to the grid: pass grid={{{misplaced[0]!r}: [...]}}.")
    if not isinstance(grid, Mapping | None):
        raise SettingError(f"grid must map settings to values, such as {{'eta': [64, 128]}}, not {grid!r}.")
    asked = {name: _axis(kind, name, values) for name, values in (grid or {}).items()}
    n, seed = whole_number("n", n, 1, _LARGEST_CUTOFF), whole_number("seed", seed, 0)
    most_users = 2**62 if users is None else whole_number("users", users, 1)
    machine, reporter = Machine.choose(device, threads), Reporter(progress)
    events = read_reported(partial(read_events, source), options, machine, reporter)
    if validation is None:
        plan = plan_for(events, most_users, seed).for_method(kind, events)
    else:
        held = read_reported(partial(read_events_like, events, validation), options, machine, reporter)
        plan = plan_given(events, held, most_users, seed)
    if not plan.n_users:
        raise DataError("No user has a pair to hold out and another to go on, so there is nothing to tune on.")
    axes = {**kind.grid, **(_TIME_AXES if kind is ExtendedChebyCF and plan.timed else {}), **asked}
    if (count := prod(map(len, axes.values()))) > _MOST_TRIALS:
        raise SettingError(f"The grid has {count:,} settings, and the most is {_MOST_TRIALS:,}. Give fewer values.")
    reporter.remark(f"Trying {count:,} settings on {plan.n_users:,} users, holding out {plan.description}.")
    with machine.backend() as backend:
        validators = [Validator(holdout, DEFAULT_TOLERANCE, machine, backend) for holdout in plan.holdouts]
        if issubclass(kind, ChebyCF):
            trials = pd.concat(_from_shared_responses(kind, axes, validators, n, reporter))
        else:
            trials = _one_by_one(kind, axes, validators, n, reporter)
    trials.insert(0, "method", kind.name)
    return Trials(trials.sort_values(f"ndcg@{n}", ascending=False, kind="stable", ignore_index=True))


def _from_shared_responses(
    kind: type[ChebyCF], axes: Axes, validators: Sequence[Validator], n: int, reporter: Reporter
) -> Iterator[pd.DataFrame]:
    """Yield the trials of one `Grid` for each combination of the settings that a `Grid` cannot vary."""
    varied = {name: values for name, values in axes.items() if name in Grid.SETTINGS}
    bases = _combinations({name: values for name, values in axes.items() if name not in varied})
    grids = [Grid(ExtendedChebyCF(**base), varied) for base in bases]
    with reporter.stage("Finding the spectrum"):
        for validator in validators:
            validator.find_spectrum(max(grids[0].etas, default=0), large_components_only=kind.skips_small_components)
    with reporter.stage(
        "Trying the settings", len(grids) * sum(len(validator.users) for validator in validators)
    ) as advance:
        for base, grid in zip(bases, grids, strict=True):
            totals = grid.measure(validators, n, _POOL_PER_PLACE * n, advance)
            yield _frame([settings | base for settings in _combinations(grid.axes)], list(axes), totals, n)


def _one_by_one(
    kind: type[Method], axes: Axes, validators: Sequence[Validator], n: int, reporter: Reporter
) -> pd.DataFrame:
    combinations = _combinations(axes)
    with reporter.stage("Trying the settings", len(combinations) * sum(len(b.users) for b in validators)) as advance:
        totals = sweep(validators, [kind(**settings) for settings in combinations], n, advance)
    return _frame(combinations, list(axes), totals, n)


def _frame(settings: list[dict[str, Any]], names: list[str], totals: Totals, n: int) -> pd.DataFrame:
    frame = pd.DataFrame(settings, columns=names)
    for name in names:
        if {type(each[name]) for each in settings} == {int, type(None)}:
            frame[name] = frame[name].astype("Int64")  # pandas has made them floats.
    frame[[f"{metric}@{n}" for metric in METRICS]] = totals.means()
    frame[[f"{metric}@{n}_error" for metric in METRICS]] = totals.standard_errors()
    return frame


def _combinations(axes: Axes) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _axis(kind: type[Method], name: str, values: Any) -> list[Any]:
    """Return each value once, in the form that the method keeps it in."""
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise SettingError(f"{name} must hold at least one value.")
    needed = {"trend_half_life": 1} if kind is ExtendedChebyCF else {}
    return list(dict.fromkeys(getattr(method_named(kind.name, needed | {name: value}), name) for value in listed))
