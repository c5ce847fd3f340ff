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


def generated(n_users, n_items, n_events, n_topics, method):
    """Log-normal activity and Zipf-like popularity. Four events in five come from the user's own topic."""

    def matrix(_):
        rng = np.random.default_rng(0)
        activity, appeal = rng.lognormal(0, 1, n_users), np.arange(3, 3 + n_items // n_topics) ** -0.8
        users = np.append(np.arange(n_users), rng.choice(n_users, n_events - n_users, p=activity / activity.sum()))
        own, other = rng.integers(n_topics, size=n_users)[users], rng.integers(n_topics, size=n_events)
        topics = np.where(rng.random(n_events) < 0.8, own, other)
        places = topics * len(appeal) + rng.choice(len(appeal), n_events, p=appeal / appeal.sum())
        items = rng.permutation(n_items)[places]
        counts = sp.csr_array((np.ones(n_events, np.float32), (users, items)), shape=(n_users, n_items))
        return counts.sign()

    return Workload(matrix, method)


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
