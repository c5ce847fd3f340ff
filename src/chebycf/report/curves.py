"""Tuning curves: each setting varied in turn, on events held out from the model's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from chebycf.evaluation.estimates import Estimate
from chebycf.methods.base import Method
from chebycf.methods.chebycf import ChebyCF, ChebyshevFilter
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.learned import TREND_HALF_LIVES, LearnedFilter
from chebycf.methods.ranker import Ranker
from chebycf.methods.timeline import clock_of
from chebycf.model.model import Model
from chebycf.tuning.trials import ndcg_of, validation_plan

Axes = Mapping[str, Sequence[Any]]

_MOST_USERS, _FEWEST_USERS = 3000, 500
_USERS_TIMES_PAIRS = 2 * 10**9  # Each user costs some passes over the pairs for each point.
_FURTHER_ETA = 256  # The largest eta sets the time of the eigensolver.
_LOWER_RANKS = 64
_FILTER_AXES: Axes = {
    "phi": (1, 1.5, 2, 4, 8, 15, 20),
    "alpha": (0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "eta": (4, 16, 32, 64, 128, 256, 512, 768, 1024),
    "beta": (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
}
_TIME_AXES: Axes = {
    "trend": (0, 0.2, 0.4, 0.8, 1.2),
    "trending": (0, 0.1, 0.3, 1, 3),
    "trend_half_life": TREND_HALF_LIVES,
    "history_half_life": (1 / 2048, 1 / 64, 1 / 8, None),
}


class Curves(NamedTuple):
    """`points` has a row for each value of each setting. The other settings stay as in `through`."""

    points: pd.DataFrame
    through: Method
    is_own: bool


def tuning_curves(model: Model, n: int) -> Curves | None:
    """Return the curves through the model's settings. None if it has none to vary, or too few events."""
    events = model.events
    timed = clock_of(events.first_times) is not None
    own = replace(model.method, rank=max(model.rank, 1)) if isinstance(model.method, Ranker) else model.method
    through = _nearest_tunable(own, timed=timed)
    points = [
        (name, value, replace(through, **{name: value}))
        for name, values in _axes(through, min(events.matrix.shape), timed=timed).items()
        for value in sorted({*values, getattr(through, name)}, key=lambda value: (value is None, value))
    ]
    most_users = min(max(_USERS_TIMES_PAIRS // events.matrix.nnz, _FEWEST_USERS), _MOST_USERS)
    plan = validation_plan(events, through, most_users)
    if isinstance(through, Ranker):  # Each point is a whole fit for each hold-out.
        plan = plan._replace(holdouts=plan.holdouts[:1])
    if not points or not plan.n_users:
        return None
    trials = ndcg_of(model.machine, plan, list(dict.fromkeys(method for *_, method in points)), n)
    rows = [(name, value, method == through, *trials[method]) for name, value, method in points]
    frame = pd.DataFrame(rows, columns=["setting", "value", "is_own", *Estimate._fields], dtype=object)
    return Curves(frame.astype({"is_own": bool, "mean": float, "margin": float}), through, through == own)


def _nearest_tunable(method: Method, *, timed: bool) -> Method:
    """Learned weights and free coefficients are not settings that a grid can vary."""
    if isinstance(method, LearnedFilter):
        plain = ExtendedChebyCF(eta=max(max(method.band_edges) // 4, 4), input_beta=0.3)
        return replace(plain, trend_half_life=1 / 64, trend=0.4, trending=0.3) if timed else plain
    if isinstance(method, ChebyshevFilter):
        return ChebyCF(eta=method.eta, alpha=method.alpha, beta=method.beta)
    return replace(method, personalised=True) if isinstance(method, ExtendedChebyCF) else method


def _axes(method: Method, smaller_side: int, *, timed: bool) -> Axes:
    axes = dict(_FILTER_AXES if isinstance(method, ChebyCF) else method.grid)
    if timed and isinstance(method, ExtendedChebyCF):
        idle = ("trend", "trend_half_life") if method.trend_half_life is None else ()
        axes |= {name: values for name, values in _TIME_AXES.items() if name not in idle}
    if "eta" in axes:
        widest = min(getattr(method, "eta", 0) + _FURTHER_ETA, smaller_side // 2)
        axes["eta"] = [eta for eta in axes["eta"] if eta <= widest]
    if isinstance(method, Ranker):
        axes["rank"] = [rank for rank in axes["rank"] if rank <= min(method.rank or 0, _LOWER_RANKS)]
    return {name: values for name, values in axes.items() if len(values)}
