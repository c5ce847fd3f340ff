"""Measure `fit` with no settings beside tuned baselines: one validation split, one test split, one evaluator.

python benchmarks/accuracy.py --data FOLDER [--only-chebycf] [LOG ...]
"""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from als import with_short_indices
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from threadpoolctl import threadpool_limits

import chebycf
from chebycf.evaluation.evaluate import find_truth
from chebycf.scoring.metrics import Tally
from chebycf.tuning.holdout import plan_for

N = 20


def by_time(source):
    return chebycf.split(source, by="time", test_fraction=0.1)


def retail(data):
    rows = pd.read_csv(data / "online-retail/online-retail.csv.gz", dtype={"StockCode": str}, low_memory=False)
    return by_time(rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)])


def published(folder, data):
    return (chebycf.read_events(data / folder / f"{part}.txt") for part in ("train", "test"))


LOGS = {
    "online-retail": retail,
    "movietweetings": lambda data: by_time(data / "movietweetings/ratings.dat"),
    "ml-latest-small": lambda data: by_time(data / "ml-latest-small/ratings.csv"),
    "yelp2018": partial(published, "yelp2018"),
    "gowalla": partial(published, "gowalla"),
}


def ours(method, train, users):
    model = chebycf.fit(train, method, progress=False)
    return np.vstack([ranked.items for _, ranked in model.ranked_indices(users, N, exclude_seen=True, progress=False)])


def implicits(make, train, users):
    user_items = with_short_indices(train.matrix)
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        model = make()
        if not hasattr(model, "factors"):
            user_items = user_items.astype(np.float64)
        model.fit(user_items, show_progress=False)
    return model.recommend(users, user_items[users], N)[0]


def grid(kind, **axes):
    """Map each setting's description to what makes lists with it."""
    settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return {f"{kind.__name__}({each})": partial(implicits, partial(kind, **each)) for each in settings}


def contenders(train, timed):
    is_large = train.matrix.nnz > 500_000  # It is slow to fit, and wants many factors and much confidence.
    factors, alphas = ((256,), (7, 20)) if is_large else ((16, 64), (2, 7, 20))
    half_lives = chebycf.Trending.grid["trend_half_life"]
    trending = {repr(m): partial(ours, m) for m in (chebycf.Trending(trend_half_life=life) for life in half_lives)}
    return {
        "most popular": {"": partial(ours, chebycf.Popular())},
        **({"trending": trending} if timed else {}),
        "ALS": grid(AlternatingLeastSquares, factors=factors, regularization=(30, 100), alpha=alphas, random_state=[0]),
        "BPR": grid(BayesianPersonalizedRanking, factors=factors, regularization=(0.001, 0.01), random_state=[0]),
        "item-kNN": grid(CosineRecommender, K=(20, 200)) | grid(BM25Recommender, K=(20, 200)),
    }


def measure(recommend, holdouts):
    tally = Tally([N], np.ones(len(holdouts[0][0].items), np.int64))
    for train, users, truth in holdouts:
        tally.add(recommend(train, users), truth)
    return tally.results()


def show(name, results, settings):
    means, errors = results
    figures = "".join(f"  {key} {means[key]:.4f} ± {errors[key]:.4f}" for key in (f"recall@{N}", f"ndcg@{N}"))
    print(f"  {name:<13}{figures}  {settings}", flush=True)


def compare(name, data, only_chebycf):
    train, test = LOGS[name](data)
    truth = find_truth(train, test, exclude_seen=True, reachable_only=True)
    on_test = partial(measure, holdouts=[(train, truth.users, truth.items)])
    print(f"\n{name}: {train.matrix.nnz:,} train pairs, {len(truth.users):,} test users", flush=True)
    show("chebycf", on_test(partial(ours, None)), "no settings")
    if not only_chebycf:
        plan = plan_for(train, 8000, seed=0)
        for contender, options in contenders(train, plan.timed).items():
            best = max(options, key=lambda settings: measure(options[settings], plan.holdouts)[0][f"ndcg@{N}"])
            show(contender, on_test(options[best]), best)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", nargs="*", help=f"any of {', '.join(LOGS)}; the default is all")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds a folder for each log")
    parser.add_argument("--only-chebycf", action="store_true", help="leave out the baselines, which take the time")
    arguments = parser.parse_args()
    if unknown := set(arguments.logs) - set(LOGS):
        parser.error(f"there is no log {unknown.pop()}")
    for name in arguments.logs or LOGS:
        compare(name, arguments.data, arguments.only_chebycf)


if __name__ == "__main__":
    main()
