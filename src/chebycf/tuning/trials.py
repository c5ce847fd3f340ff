"""Trying methods on events held out from a log."""

from collections.abc import Sequence

from chebycf.data.events import Events
from chebycf.evaluation.estimates import ERRORS_PER_INTERVAL, Estimate
from chebycf.methods.base import Method
from chebycf.methods.timeline import clock_of
from chebycf.model.machine import Machine
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE
from chebycf.tuning.grid import METRICS
from chebycf.tuning.holdout import HoldoutPlan, plan_for
from chebycf.tuning.sweep import sweep
from chebycf.tuning.validator import Validator


def validation_plan(events: Events, method: Method, most_users: int) -> HoldoutPlan:
    """Hold events out as `tune` does. A half-life needs times that differ, which a tiny log may be left without."""
    plan, timed = plan_for(events, most_users, seed=0), clock_of(events.first_times) is not None
    usable = [part for part in plan.holdouts if len(part.users) and (not timed or clock_of(part.train.first_times))]
    return plan._replace(holdouts=usable).for_method(type(method), events)


def ndcg_of(machine: Machine, plan: HoldoutPlan, methods: Sequence[Method], n: int) -> dict[Method, Estimate]:
    with machine.backend() as backend:
        validators = [Validator(holdout, DEFAULT_TOLERANCE, machine, backend) for holdout in plan.holdouts]
        totals = sweep(validators, methods, n, lambda users: None)
    means, errors = (figures[:, METRICS.index("ndcg")] for figures in (totals.means(), totals.standard_errors()))
    return dict(zip(methods, map(Estimate, means, ERRORS_PER_INTERVAL * errors, strict=False), strict=True))
