"""A model's lists beside those of the baselines, user by user."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chebycf.data.events import Events
from chebycf.evaluation.evaluate import add_lists, find_truth
from chebycf.kernels.arrays import Doubles, Longs
from chebycf.methods.base import Method
from chebycf.methods.learned import TREND_HALF_LIVES
from chebycf.methods.popular import Popular, Trending
from chebycf.methods.timeline import clock_of
from chebycf.model.fit import fit
from chebycf.model.model import Model
from chebycf.report.trials import Estimate, ndcg_of, validation_plan
from chebycf.scoring.metrics import Tally
from chebycf.tuning.holdout import Holdout

MODEL, HELD_OUT = "this model", "held-out events"
METRICS = {"recall": "Recall", "ndcg": "NDCG", "hit_rate": "Hit rate"}

_MOST_USERS = 10_000
_MOST_GROUPS = 5
_FEWEST_USERS_A_GROUP = 20
_TIERS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "bottom half": 1.0}


@dataclass(frozen=True)
class Comparison:
    """The lists of the model and of each baseline, for the same users.

    `counts` describe the test events, as in an `Evaluation`. Without any, `held_out` says what stood in for them.
    """

    n: int
    holdouts: Sequence[Holdout]
    counts: Mapping[str, int] | None
    held_out: str
    popularity: Longs
    tallies: Mapping[str, Tally]

    @property
    def activity(self) -> Longs:
        """The size of each user's history."""
        sizes = (np.append(np.diff(part.train.matrix.indptr), 0)[part.users] for part in self.holdouts)
        return np.concatenate(list(sizes), dtype=np.int64)

    def values(self, recommender: str, metric: str) -> Doubles:
        return self.tallies[recommender].per_user(f"{metric}@{self.n}")

    def gain(self) -> tuple[str, Estimate]:
        """Return the better baseline, and the model's gain in NDCG over it, user by user."""
        baseline = max(self.tallies.keys() - {MODEL}, key=lambda name: (self.values(name, "ndcg").mean(), name))
        return baseline, Estimate.of(self.values(MODEL, "ndcg") - self.values(baseline, "ndcg"))

    def accuracy(self) -> pd.DataFrame:
        rows = [(name, key, *Estimate.of(self.values(name, key))) for name in self.tallies for key in METRICS]
        return pd.DataFrame(rows, columns=["recommender", "metric", *Estimate._fields])

    def by_activity(self) -> pd.DataFrame:
        rows = [
            (name, label, int(members.sum()), metric, *Estimate.of(self.values(name, metric)[members]))
            for label, members in _activity_groups(self.activity).items()
            for name in self.tallies
            for metric in ("recall", "ndcg")
        ]
        return pd.DataFrame(rows, columns=["recommender", "history", "users", "metric", *Estimate._fields])

    def exposure(self) -> pd.DataFrame:
        """Return how much of the catalogue is listed, and each popularity tier's share of the places."""
        chosen = np.concatenate([part.truth.columns for part in self.holdouts])
        counts = {name: tally.listings[self.n] for name, tally in self.tallies.items()}
        counts[HELD_OUT] = np.bincount(chosen[chosen >= 0], minlength=len(self.popularity))
        order = np.argsort(-self.popularity, kind="stable")
        edges = np.ceil(np.array([0, *_TIERS.values()]) * len(order)).astype(int)

        def row(listings: Longs) -> list[float]:
            shares = listings / max(int(listings.sum()), 1)
            tiers = (shares[order[first:end]].sum() for first, end in pairwise(edges))
            return [float(np.mean(listings > 0)), float(shares @ self.popularity), *tiers]

        rows = {name: row(listings) for name, listings in counts.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["coverage", "popularity", *_TIERS])


def compare(model: Model, test: Events | None, n: int) -> Comparison | None:
    """Measure on `test`, or else refit the model's settings without some of its events. None if it has too few."""
    events = model.events
    refit = partial(fit, tolerance=model.info()["tolerance"], table=False, progress=False, **vars(model.machine))
    popularity, timed = model.item_counts, clock_of(events.first_times) is not None

    def measured(holdouts: Sequence[Holdout], model_of: Callable[[Events], Model]) -> Tally:
        tally = Tally([n], popularity)
        for train, users, truth in holdouts:
            add_lists(tally, model_of(train), users, truth, exclude_seen=True, progress=False)
        return tally

    def of_method(holdouts: Sequence[Holdout], method: Method) -> Tally:
        return measured(holdouts, partial(refit, method=method))

    plan = validation_plan(events, model.method, _MOST_USERS)
    if test is not None:
        truth = find_truth(events, test, exclude_seen=True, reachable_only=False)
        holdouts, counts = [Holdout(events, truth.users, truth.items)], truth.counts
        tallies = {MODEL: measured(holdouts, lambda _: model)}
    elif plan.holdouts:
        holdouts, counts = plan.holdouts, None
        tallies = {MODEL: of_method(holdouts, model.method)}
    else:
        return None
    if timed:
        # The test events have no say in the baseline's one setting.
        options = [Trending(trend_half_life=life) for life in TREND_HALF_LIVES]
        trials = ndcg_of(model, plan, options, n) if plan.holdouts else {}
        best = max(trials, key=lambda option: trials[option].mean, default=Trending())
        tallies["trending"] = of_method(holdouts, best)
    tallies["most popular"] = of_method(holdouts, Popular())
    return Comparison(n, holdouts, counts, plan.description, popularity, tallies)


def _activity_groups(activity: Longs) -> dict[str, NDArray[np.bool_]]:
    """Cut the users into groups of about equal size. Those without a history are a group of their own."""
    known = activity[activity > 0]
    shares = np.linspace(0, 1, min(max(len(known) // _FEWEST_USERS_A_GROUP, 1), _MOST_GROUPS) + 1)[1:]
    tops = np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
    groups = {"none": activity == 0} if len(known) < len(activity) else {}
    for below, top in pairwise([0, *tops]):
        members = (below < activity) & (activity <= top)
        least = activity[members].min()
        groups[f"{top:,}" if least == top else f"{least:,}\N{EN DASH}{top:,}"] = members
    return groups
