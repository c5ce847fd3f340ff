"""The accuracy tasks: for each public log, what a fit may see, the questions that it is asked, and their answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

import chebycf

PAIR = ["user_id", "item_id"]
FUTURE_SHARE = 0.1


@dataclass(frozen=True)
class Task:
    """One question. `request` holds the keywords of `recommend` that ask it."""

    truth: pd.DataFrame
    n: int
    request: Mapping = field(default_factory=dict)

    @property
    def users(self):
        return self.truth["user_id"].unique()

    @property
    def allows_repeats(self):
        return not self.request.get("exclude_seen", True)

    def ask(self, model):
        return model.recommend(self.users, n=self.n, progress=False, **self.request)

    def measure(self, lists):
        """Return each user's recall, NDCG and MRR, for anyone's frame of `user_id`, `item_id` and `rank`."""
        wanted = self.truth[PAIR].drop_duplicates()
        ranks = wanted.merge(lists[lists["rank"] <= self.n], how="left", on=PAIR)["rank"].fillna(np.inf).to_numpy()
        ideal_ranks = wanted.groupby("user_id").cumcount().to_numpy() + 1
        gains = {
            "recall": ranks <= self.n,
            "gain": 1 / np.log2(ranks + 1),
            "ideal": (ideal_ranks <= self.n) / np.log2(ideal_ranks + 1),
            "mrr": 1 / ranks,
        }
        by_user = pd.DataFrame(gains).groupby(wanted["user_id"].to_numpy())
        ndcg = by_user["gain"].sum() / by_user["ideal"].sum()
        return pd.DataFrame({"recall": by_user["recall"].mean(), "ndcg": ndcg, "mrr": by_user["mrr"].max()})


@dataclass(frozen=True)
class Log:
    """The rows to fit on, with the keywords of `fit`. One fit answers all the tasks."""

    train: pd.DataFrame
    task: Task
    options: Mapping = field(default_factory=dict)
    repeats: Task | None = None  # The same question, where a user's own items count too.
    later: pd.DataFrame | None = None  # Rows that an update could bring, in the order in which they would come.

    @property
    def has_times(self):
        return "timestamp" in self.train

    def fit(self, method=None):
        return chebycf.fit(self.train, method, progress=False, **self.options)

    def tasks(self, name):
        return {name: self.task} | ({f"{name}-repeats": self.repeats} if self.repeats else {})

    def for_validation(self):
        """Hold out part of the train rows as the test rows were, to choose a rival's settings on."""
        rows, horizon = self.train, self.task.request.get("horizon")
        if horizon == "period":
            return by_time(rows)
        if horizon == "next":
            is_held = ~rows["user_id"].duplicated(keep="last") & rows["user_id"].duplicated()
        else:
            is_held = np.random.default_rng(0).random(len(rows)) < 0.2
            if "target" in self.options:
                is_held &= rows["event"] == self.options["target"]
        request = {key: value for key, value in self.task.request.items() if key not in ("recent", "allow")}
        return replace(self, train=rows[~is_held], task=Task(rows[is_held], self.task.n, request))


def read_lines(path):
    """Read a file in which each line is a user and then their items."""
    lines = [np.array(line.split(), np.int64) for line in path.read_text().splitlines() if line]
    users = np.repeat([line[0] for line in lines], [len(line) - 1 for line in lines])
    return pd.DataFrame({"user_id": users, "item_id": np.concatenate([line[1:] for line in lines])})


def numbered(users, items, times):
    ids = {name: pd.Categorical(own).codes.astype(np.int64) for name, own in zip(PAIR, (users, items), strict=True)}
    return pd.DataFrame(ids | {"timestamp": times.to_numpy()})


def by_time(rows):
    """Cut off the last tenth of the rows, and ask for its pairs of known users and items."""
    rows = rows.sort_values("timestamp", kind="stable", ignore_index=True)
    cut = rows["timestamp"].searchsorted(rows["timestamp"].quantile(1 - FUTURE_SHARE))
    train, later = rows[:cut], rows[cut:]
    is_known = np.logical_and(*(later[name].isin(train[name].unique()) for name in PAIR))
    is_new = ~rows.duplicated(PAIR)[cut:]
    new = Task(later[is_known & is_new], 20, {"horizon": "period"})
    repeats = Task(later[is_known], 20, {"horizon": "period", "exclude_seen": False})
    return Log(train, new, repeats=repeats, later=later)


def published(folder, data):
    train, test = (read_lines(data / folder / f"{part}.txt") for part in ("train", "test"))
    return Log(train.drop_duplicates(), Task(test, 20), later=test.sample(frac=1, random_state=0))


def retail(data):
    columns = ["CustomerID", "StockCode", "InvoiceDate", "Quantity"]
    rows = pd.read_csv(data / "online-retail/online-retail.csv.gz", usecols=columns, dtype={"StockCode": str})
    sales = rows.dropna(subset="CustomerID").query("Quantity > 0")
    return by_time(numbered(sales["CustomerID"], sales["StockCode"], pd.to_datetime(sales["InvoiceDate"])))


def journey(data):
    columns = ["household_id", "product_id", "transaction_timestamp"]
    rows = pd.read_parquet(data / "complete-journey/transactions.parquet", columns=columns)
    return by_time(numbered(*(rows[name] for name in columns)))


def ratings(file, data, **layout):
    """Every rating counts, whatever its stars. Nobody rates a film twice."""
    rows = pd.read_csv(data / file, names=["user", "film", "stars", "seconds"], **layout)
    log = by_time(numbered(rows["user"], rows["film"], pd.to_datetime(rows["seconds"], unit="s")))
    return replace(log, repeats=None)


def sequences(folder, data, tags=False):
    """Ask for each user's last item. The one before it comes with the request, and the fit sees the rest."""
    rows = read_lines(data / folder / "sequences.txt")
    n_later = rows.groupby("user_id").cumcount(ascending=False)
    task = Task(rows[n_later == 0], 10, {"horizon": "next", "recent": rows[n_later == 1]})
    return Log(
        rows[n_later >= 2], task, {"ordered": True} | ({"catalogue": data / folder / "catalogue.csv"} if tags else {})
    )


def yoochoose(data):
    """Each click of a test session but its first is asked for, by a new visitor who has made the clicks before it."""

    def clicks(part):
        rows = pd.read_csv(data / f"yoochoose/{part}.tsv", sep="\t", header=0, names=[*PAIR, "timestamp"])
        return rows.sort_values("timestamp", kind="stable", ignore_index=True)

    train, test = clicks("train"), clicks("test").reset_index(names="step")
    steps = test.merge(test, on="user_id", suffixes=("", "_asked")).query("step < step_asked")
    steps = steps.assign(user_id=train["user_id"].max() + 1 + steps["step_asked"]).sort_values(["user_id", "step"])
    truth = steps.drop_duplicates("user_id").assign(item_id=lambda own: own["item_id_asked"])
    task = Task(truth[PAIR], 20, {"horizon": "next", "recent": steps[PAIR], "exclude_seen": False})
    return Log(train.assign(timestamp=pd.to_datetime(train["timestamp"], unit="s")), task)


def taobao(data):
    """Ask for one held-out buy a user. What they only viewed or put in a cart may be listed."""
    events, test = (pd.read_csv(data / "taobao" / file) for file in ("events.csv.gz", "test.csv"))
    return Log(events, Task(test, 10), {"target": "buy"})


def cold(data):
    """Every fifth article loses all its events, and only those are ranked, by their words."""
    events, catalogue = pd.read_csv(data / "citeulike-t/events.csv.gz"), data / "citeulike-t/catalogue.csv.gz"
    articles = pd.read_csv(catalogue, usecols=["item_id"])["item_id"]
    is_held = events["item_id"].isin(unseen := articles[articles % 5 == 0].to_numpy())
    train = events[~is_held]
    truth = events[is_held & events["user_id"].isin(train["user_id"])]
    return Log(train, Task(truth, 20, {"allow": unseen}), {"catalogue": catalogue})


LOGS = {
    "retail": retail,
    "tweetings": partial(ratings, "movietweetings/ratings.dat", sep="::", engine="python"),
    "movielens": partial(ratings, "ml-latest-small/ratings.csv", header=0),
    "gowalla": partial(published, "gowalla"),
    "yelp2018": partial(published, "yelp2018"),
    "journey": journey,
    "beauty": partial(sequences, "amazon-beauty"),
    "sports": partial(sequences, "amazon-sports"),
    "yoochoose": yoochoose,
    "taobao": taobao,
    "beauty-tags": partial(sequences, "amazon-beauty", tags=True),
    "sports-tags": partial(sequences, "amazon-sports", tags=True),
    "cold": cold,
}

# What the default model must reach on each task, at the task's cut-off.
FLOORS = {
    "retail": {"ndcg": 0.142},
    "retail-repeats": {"ndcg": 0.385},
    "tweetings": {"ndcg": 0.182},
    "gowalla": {"recall": 0.1975, "ndcg": 0.1610},
    "yelp2018": {"recall": 0.0750},
    "journey": {"ndcg": 0.058},
    "journey-repeats": {"ndcg": 0.395},
    "beauty": {"ndcg": 0.0645},
    "sports": {"ndcg": 0.0410},
    "yoochoose": {"mrr": 0.380},
    "taobao": {"ndcg": 0.200},
    "beauty-tags": {"ndcg": 0.0690},
    "sports-tags": {"ndcg": 0.0435},
}
