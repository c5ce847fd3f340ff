"""Write model files with release 0.1.0, and beside each the answers that the release gives.

The files are a record, so no later code may write them again. To add one, give it a name below and run:

    git worktree add ../released 1a22024
    PYTHONPATH=../released/src python tests/released/write_files.py NAME
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import chebycf

FILES = Path(__file__).parent / "files"
HISTORY = ["item 03", "item 10", "item 21"]
PAPER = {"phi": 1.5, "eta": 4, "alpha": 0.2, "beta": 0.4}
TIMED = {"input_beta": 0.3, "history_half_life": 0.2, "trend_half_life": 0.05, "trend": 0.5, "trending": 0.2}


def generated_log(n_users, n_items, n_events, seed):
    """Items come into fashion and fade, and a user mostly keeps to one of three topics."""
    rng = np.random.default_rng(seed)
    users, moments = rng.integers(n_users, size=n_events), np.sort(rng.random(n_events))
    topics = np.where(rng.random(n_events) < 0.85, users % 3, rng.integers(3, size=n_events))
    items = ((moments + rng.laplace(0, 0.15, n_events)) % 1 * (n_items // 3)).astype(int) * 3 + topics
    return pd.DataFrame(
        {
            "user_id": users + 100,
            "item_id": [f"item {item:02}" for item in items],
            "timestamp": 1_700_000_000 + (moments * 1e7).astype(int),
            "quantity": rng.choice([1, 1, 1, 2, 3, 6, -1], n_events),
        }
    )


def orders():
    return generated_log(30, 30, 300, seed=0)


def today():
    """It repeats old pairs, and brings new users and new items."""
    return generated_log(34, 33, 50, seed=1).eval("timestamp = 1710000000 + timestamp % 86400")


def learned():
    rng = np.random.default_rng(0)
    return chebycf.LearnedFilter(
        polynomial=(0.6, -0.1),
        neighbours=(0.1, 0.4, 0.05),
        band_edges=(2, 4),
        bands=(0.08, 0.03),
        inputs=(0.3, 0.5, 0.7),
        outputs=rng.normal(0.1, 0.1, (3, 9)).round(2).tolist(),
        trending=(-2.0, *rng.normal(0.1, 0.1, 9).round(2)),
        epsilon=0.4,
        damping=0.8,
        history_half_life=0.2,
        trend_half_life=0.0625,
    )


def from_spark(method):
    from pyspark.sql import SparkSession

    import chebycf.spark

    session = SparkSession.builder.master("local[1]").config("spark.driver.host", "127.0.0.1").getOrCreate()
    return chebycf.spark.fit(session.createDataFrame(orders()), method, neighbours=12, catalogue=titles())


def titles():
    return {f"item {item:02}": f"Crème pot no. {item}" for item in range(1, 33)}


MODELS = {
    "timed": lambda: chebycf.fit(orders(), chebycf.ExtendedChebyCF(**PAPER, **TIMED), table=False),
    "learned": lambda: chebycf.fit(orders(), learned(), table=False),
    "chosen": lambda: chebycf.fit(generated_log(160, 30, 1500, seed=0)),
    "table": lambda: chebycf.fit(orders(), chebycf.ChebyCF(**PAPER), table=True),
    "cut-table": lambda: chebycf.fit(orders(), chebycf.ExtendedChebyCF(**PAPER, **TIMED)).compile(12),
    "catalogue": lambda: chebycf.fit(orders().iloc[:, :2], chebycf.GFCF(eta=4), catalogue=titles(), table=False),
    "weighted": lambda: chebycf.fit(orders(), chebycf.ChebyCF(**PAPER), weight_column="quantity", table=False),
    "spark": lambda: from_spark(chebycf.ExtendedChebyCF(**PAPER, **TIMED)),
}


def answers(model):
    """Return what a model says, by documented calls alone. The tests ask today's code the same."""
    frames = {
        "history": model.recommend_for(HISTORY, n=5),
        "unknown history": model.recommend_for(["no such item"], n=5),
        "similar": model.similar_items(model.item_ids[::5], n=3),
        "explanation": model.explain_for(HISTORY, "item 06"),
    }
    if model.has_histories:
        frames["lists"] = model.recommend([*model.user_ids[:: len(model.user_ids) // 6], 1], n=4)
    return frames


def contents(model):
    """Return all that the documented attributes show of a file, in types that JSON holds."""
    held = {"info": model.info(), "item_ids": model.item_ids.tolist(), "item_counts": model.item_counts.tolist()}
    if model.has_histories:
        matrix = model.events.matrix
        held |= {"user_ids": model.user_ids.tolist(), "user_totals": matrix.sum(axis=1).tolist()}
    return json.loads(json.dumps(held))


def as_columns(frames):
    return {name: frame.to_dict("list") for name, frame in frames.items()}


if __name__ == "__main__":
    today().to_csv(FILES / "today.csv", index=False)
    for name in sys.argv[1:]:
        MODELS[name]().save(FILES / f"{name}.chebycf")
        model = chebycf.load(FILES / f"{name}.chebycf")
        record = {"contents": contents(model), "answers": as_columns(answers(model))}
        if model.has_histories:
            record["updated"] = as_columns(answers(model.update(FILES / "today.csv")))
        (FILES / f"{name}.json").write_text(json.dumps(record) + "\n")
