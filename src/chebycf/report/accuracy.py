"""A model's lists beside those of the baselines and of anyone else, user by user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from chebycf.comparison.baselines import POPULAR, TRENDING, shared_lists, shared_methods
from chebycf.comparison.compare import Contender, checked_lists, lists_of
from chebycf.comparison.verdict import Verdict, verdicts
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.evaluation.cases import only_targets
from chebycf.evaluation.estimates import Estimate
from chebycf.evaluation.evaluate import find_truth
from chebycf.evaluation.task import Hits, Task
from chebycf.kernels.arrays import Doubles, Indices, Longs
from chebycf.methods.base import Method
from chebycf.model.fit import fit
from chebycf.model.model import Model
from chebycf.tuning.trials import validation_plan

MODEL, HELD_OUT = "this model", "held-out events"
BUILT_IN = MODEL, HELD_OUT, POPULAR, TRENDING
METRICS = {"recall": "Recall", "ndcg": "NDCG", "hit_rate": "Hit rate"}

_MOST_USERS = 10_000
_MOST_GROUPS = 5
_FEWEST_USERS_A_GROUP = 20
_TIERS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "bottom half": 1.0}
_UNKNOWN_TIER = "new items"


@dataclass(frozen=True)
class Comparison:
    """Each recommender's `lists` and `hits` for the same users. Items are the model's indices, or else -1.

    `counts` describe the test events, as in an `Evaluation`. Without any, `held_out` says what stood in for them.
    `activity` is the size of each user's history, and `wanted` holds their held-out items, user after user.
    """

    n: int
    counts: Mapping[str, int] | None
    held_out: str
    shared: Mapping[str, Method]
    popularity: Longs
    activity: Longs
    wanted: Longs
    lists: Mapping[str, Indices]
    hits: Mapping[str, Hits]
    unlisted: Mapping[str, int]

    def values(self, recommender: str, metric: str) -> Doubles:
        return self._metrics[recommender][f"{metric}@{self.n}"]

    @property
    def baseline(self) -> str:
        """The list for everyone that finds the most."""
        return max(self.shared, key=lambda name: (self.values(name, "recall").mean(), name == POPULAR))

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return verdicts(self.hits)

    def accuracy(self) -> pd.DataFrame:
        rows = [(name, key, *Estimate.of(self.values(name, key))) for name in self.hits for key in METRICS]
        return pd.DataFrame(rows, columns=["recommender", "metric", *Estimate._fields])

    def by_activity(self) -> pd.DataFrame:
        rows = [
            (name, label, int(members.sum()), metric, *Estimate.of(self.values(name, metric)[members]))
            for label, members in _activity_groups(self.activity).items()
            for name in self.hits
            for metric in ("recall", "ndcg")
        ]
        return pd.DataFrame(rows, columns=["recommender", "group", "users", "metric", *Estimate._fields])

    def by_tier(self) -> pd.DataFrame:
        """Return the recall of the held-out items in each tier of popularity, over the users who have any."""
        owners, rows = np.arange(len(self.activity)).repeat(self.hits[MODEL].sizes), []
        for tier, label in enumerate([*_TIERS, _UNKNOWN_TIER]):
            sizes = np.bincount(owners[self._tiers[self.wanted] == tier], minlength=len(self.activity))
            for name, hits in self.hits.items() if sizes.any() else ():
                found = np.sum(hits.places & (self._tiers[self.lists[name]] == tier), axis=1)
                estimate = Estimate.of(found[sizes > 0] / sizes[sizes > 0])
                rows.append((name, label, np.count_nonzero(sizes), "recall", *estimate))
        return pd.DataFrame(rows, columns=["recommender", "group", "users", "metric", *Estimate._fields])

    def exposure(self) -> pd.DataFrame:
        """Return how much of the catalogue is listed, and each popularity tier's share of the places."""

        def row(items: NDArray[np.integer]) -> list[float]:
            listings = np.bincount(items[items >= 0], minlength=len(self.popularity))
            shares = listings / max(int(listings.sum()), 1)
            tiers = np.bincount(self._tiers[:-1], shares, len(_TIERS))
            return [float(np.mean(listings > 0)), float(shares @ self.popularity), *tiers]

        rows = {name: row(items) for name, items in self.lists.items()} | {HELD_OUT: row(self.wanted)}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["coverage", "popularity", *_TIERS])

    @cached_property
    def _metrics(self) -> dict[str, dict[str, Doubles]]:
        return {name: hits.metrics([self.n]) for name, hits in self.hits.items()}

    @cached_property
    def _tiers(self) -> Longs:
        """Each item's tier, and at the end that of an unknown item."""
        places = np.argsort(-self.popularity, kind="stable").argsort()
        edges = np.ceil(np.array(list(_TIERS.values())) * len(places))
        return np.append(edges.searchsorted(places, "right"), len(_TIERS))


def refit(model: Model, events: Events) -> Model:
    """Fit the model's settings to other events."""
    options = {"tolerance": model.info()["tolerance"], **vars(model.machine)}
    return fit(events, model.method, catalogue=model.catalogue, table=False, progress=False, **options)


def compare(model: Model, test: Events | None, n: int, others: Mapping[str, Contender]) -> Comparison | None:
    """Measure on `test`, or else refit the model's settings without some of its events. None if it has too few."""
    events, counts, held_out = model.events, None, ""
    if test is not None:
        counts = find_truth(only_targets(events), test, exclude_seen=True, reachable_only=False).counts
        trials = [(events, Task.of(test))]
    else:
        plan = validation_plan(events, model.method, _MOST_USERS)
        trials = [
            (own, Task(Vocabulary(own.users.take(users)), own.items, truth)) for own, users, truth in plan.holdouts
        ]
        held_out = plan.description
    if not trials:
        return None
    tasks, shared = [task for _, task in trials], shared_methods(events, n, model.machine)
    theirs = {name: [checked_lists(name, own, test, n, exclude_seen=True)] for name, own in others.items() if test}
    lists: dict[str, Sequence[RankedLists]] = {
        MODEL: [lists_of(model if test else refit(model, train), task.users, n) for train, task in trials],
        **theirs,
    }
    for name, method in shared.items():
        lists[name] = [shared_lists(method, train, task.users, n, model.machine) for train, task in trials]
    parts = {name: list(zip(tasks, own, strict=True)) for name, own in lists.items()}
    sizes = np.concatenate([task.truth.lengths for task in tasks])
    activity = [np.append(np.diff(own.matrix.indptr), 0)[own.users.indices_of(task.users)] for own, task in trials]
    return Comparison(
        n,
        counts,
        held_out,
        shared,
        model.item_counts,
        np.concatenate(activity, dtype=np.int64),
        np.concatenate([events.items.indices_of(task.items)[task.truth.columns] for task in tasks]),
        {name: _stacked([own.top(t.users, events.items, n) for t, own in part], n, -1) for name, part in parts.items()},
        {name: Hits(_stacked([t.hits(own, n).places for t, own in part], n, 0), sizes) for name, part in parts.items()},
        {name: tasks[0].n_unlisted(own) for name, [own] in theirs.items()},
    )


def _stacked[Kind: np.generic](parts: Sequence[NDArray[Kind]], width: int, blank: int) -> NDArray[Kind]:
    return np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=blank) for part in parts])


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
