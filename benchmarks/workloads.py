"""The graphs, logs and settings that the benchmarks run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

import chebycf

GOWALLA = chebycf.preset("chebycf-gowalla")


class Workload(NamedTuple):
    matrix: Callable
    method: chebycf.ChebyCF
    folder: str | None = None


def published(folder, method):
    return Workload(lambda data: chebycf.read_events(data / folder / "train.txt").matrix, method, folder)


def drawn(n_users, n_items, n_events, n_topics):
    """Return each event's user and item. Four events in five come from the user's own topic.

    Activity is log-normal, and popularity Zipf-like.
    """
    rng = np.random.default_rng(0)
    activity, appeal = rng.lognormal(0, 1, n_users), np.arange(3, 3 + n_items // n_topics) ** -0.8
    users = np.append(np.arange(n_users), rng.choice(n_users, n_events - n_users, p=activity / activity.sum()))
    own, other = rng.integers(n_topics, size=n_users)[users], rng.integers(n_topics, size=n_events)
    topics = np.where(rng.random(n_events) < 0.8, own, other)
    places = topics * len(appeal) + rng.choice(len(appeal), n_events, p=appeal / appeal.sum())
    return users, rng.permutation(n_items)[places]


def generated(n_users, n_items, n_events, n_topics, method):
    def matrix(_):
        pairs = drawn(n_users, n_items, n_events, n_topics)
        return sp.csr_array((np.ones(n_events, np.float32), pairs), shape=(n_users, n_items)).sign()

    return Workload(matrix, method)


def shop_log(n_users, n_items, n_events, *, has_times):
    """With times, a fifth of the events repeat another, and each user comes on up to twelve days of a year."""
    n_repeats = n_events // 5 if has_times else 0
    users, items = drawn(n_users, n_items, n_events - n_repeats, min(100, n_items // 50))
    if not has_times:
        return pd.DataFrame({"user_id": users, "item_id": items})
    rng = np.random.default_rng(1)
    events = np.append(np.arange(len(users)), rng.integers(len(users), size=n_repeats))
    visits = rng.integers(1_700_000_000, 1_730_000_000, (n_users, 12))
    seconds = visits[users[events], rng.integers(12, size=n_events)] + rng.integers(1800, size=n_events)
    return pd.DataFrame({"user_id": users[events], "item_id": items[events], "timestamp": seconds.astype("M8[s]")})


def warm_up(*methods, times=(False, True)):
    """Compile or load the kernels that a fit and its lists use, so that no clock counts that."""
    for has_times in times:
        log = shop_log(2000, 1500, 30_000, has_times=has_times)
        for method in methods:
            model = chebycf.fit(log[300:], method, table=False, progress=False).update(log[:300], progress=False)
            for form in (model, model.compile(100, progress=False)):
                form.recommend(n=20, progress=False)


WORKLOADS = {
    "gowalla": published("gowalla", GOWALLA),
    "yelp2018": published("yelp2018", GOWALLA),
    "gowalla-phi15": published("gowalla", chebycf.preset("chebycf-last-fm")),
    "many-users": generated(100_000, 10_000, 1_500_000, 20, chebycf.ChebyCF()),
    "amazon-size": generated(52_643, 91_599, 3_200_000, 100, chebycf.preset("chebycf-amazon-book")),
}


def generated_log(n_users, n_items, n_events, n_topics):
    """The pairs of a generated graph, at random times within a year."""

    def log(_):
        users, items = generated(n_users, n_items, n_events, n_topics, None).matrix(None).nonzero()
        times = np.random.default_rng(0).integers(1_700_000_000, 1_730_000_000, len(users))
        return pd.DataFrame({"user_id": users, "item_id": items, "timestamp": times})

    return log


def movietweetings(data):
    names = ["user_id", "item_id", "rating", "timestamp"]
    return pd.read_csv(data / "movietweetings" / "ratings.dat", sep="::", names=names, engine="python")


LOGS = {
    "tiny": generated_log(300, 200, 3000, 5),
    "real": movietweetings,
    "large": generated_log(165_000, 30_000, 1_100_000, 50),
}
