"""Measure `fit` with no settings on each task, beside simple baselines and, on request, tuned rivals.

python benchmarks/accuracy.py --data FOLDER [LOG ...] [--rivals paper chebycf trending als bpr knn]

A rival's settings are chosen on part of the train rows, and it is then fitted on all of them.
"""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import FLOORS, LOGS, PAIR
from threadpoolctl import threadpool_limits
from timing import show_accuracy, timed
from workloads import GOWALLA

import chebycf

RIVALS = "paper", "chebycf", "trending", "als", "bpr", "knn"


def ours(method, log):
    """Fit, and return what makes a task's lists. So do the other contenders."""
    model = log.fit(method)
    return lambda task: task.ask(model)


def own_most_bought(log, task):
    """Ties go to the more popular item, and the most popular items fill a short list."""
    rows = pd.concat([log.train[PAIR], task.request.get("recent")])
    popularity = rows["item_id"].value_counts()
    filling = pd.Series(0, pd.MultiIndex.from_product([task.users, popularity.index[: task.n]], names=PAIR))
    pairs = rows.value_counts(sort=False).add(filling, fill_value=0).reset_index(name="times")
    pairs = pairs.assign(popularity=pairs["item_id"].map(popularity)).sort_values(
        ["times", "popularity"], ascending=False
    )
    return pairs.assign(rank=pairs.groupby("user_id").cumcount() + 1)


def implicits(make, log):
    """implicit knows one type of event, so it gets the target's."""
    from als import Numbered

    rows = log.train[log.train["event"] == log.options["target"]] if "target" in log.options else log.train
    numbered = Numbered(rows)
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        model = make()
        matrix = numbered.matrix if hasattr(model, "factors") else numbered.matrix.astype(np.float64)
        model.fit(matrix, show_progress=False)

    def lists(task):
        users = np.flatnonzero(numbered.users.isin(task.users))
        best, _ = model.recommend(users, matrix[users], task.n, filter_already_liked_items=not task.allows_repeats)
        return numbered.frame(users, best)

    return lists


def grid(kind, **axes):
    settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return {f"{kind.__name__}({each})": partial(implicits, partial(kind, **each)) for each in settings}


def settings_of(rival, log):
    """Map each setting's description to its contender. A rival that cannot take the log's question has none."""
    match rival:
        case "paper":
            methods = [GOWALLA]
        case "chebycf":
            events = chebycf.read_events(log.train, ordered=log.options.get("ordered"))
            methods = [chebycf.tune(events, method="chebycf", n=log.task.n, progress=False).best]
        case "trending":
            half_lives = chebycf.Trending.grid["trend_half_life"] if log.has_times else ()
            methods = [chebycf.Trending(trend_half_life=life) for life in half_lives]
        case _:
            return {} if "recent" in log.task.request else settings_of_implicit(rival, log)
    return {repr(method): partial(ours, method) for method in methods}


def settings_of_implicit(rival, log):
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from implicit.nearest_neighbours import BM25Recommender, CosineRecommender

    is_large = len(log.train) > 500_000  # It is slow to fit, and wants many factors and much confidence.
    factors, alphas = ((256,), (7, 20)) if is_large else ((16, 64), (2, 7, 20))
    return {
        "als": grid(AlternatingLeastSquares, factors=factors, regularization=(30, 100), alpha=alphas, random_state=[0]),
        "bpr": grid(BayesianPersonalizedRanking, factors=factors, regularization=(0.001, 0.01), random_state=[0]),
        "knn": grid(CosineRecommender, K=(20, 200)) | grid(BM25Recommender, K=(20, 200)),
    }[rival]


def best_for_each_task(name, log, settings):
    if len(settings) == 1:
        return dict.fromkeys(log.tasks(name), *settings)
    held, scores = log.for_validation(), {}
    for description, contender in settings.items():
        lists = contender(held)
        scores[description] = {own: task.measure(lists(task))["ndcg"].mean() for own, task in held.tasks(name).items()}
    return pd.DataFrame(scores).idxmax(axis="columns").to_dict()


def show_default(name, task, model):
    seconds, lists = timed(task.ask, model)
    means = show_accuracy("chebycf", task, lists, f"lists in {seconds:.1f} s")
    for metric, floor in FLOORS.get(name, {}).items():
        print(f"  {'':17}{metric}@{task.n} must be {floor:.4f}: {'met' if means[metric] >= floor else 'MISSED'}")


def compare(name, data, rivals):
    log = LOGS[name](data)
    seconds, model = timed(log.fit)
    print(f"\n{name}: {len(log.train):,} train rows, fitted in {seconds:.1f} s", flush=True)
    simple = {"most popular": chebycf.Popular()} | ({"trending": chebycf.Trending()} if log.has_times else {})
    if "allow" in log.task.request:  # Only a model that reads the catalogue can rank items with no events.
        simple, rivals = {}, ()
    others = {label: ours(method, log) for label, method in simple.items()}
    tuned = {rival: settings for rival in rivals if (settings := settings_of(rival, log))}
    chosen, fitted = {rival: best_for_each_task(name, log, settings) for rival, settings in tuned.items()}, {}
    for own, task in log.tasks(name).items():
        print(f" {own}: {len(task.users):,} users, {len(task.truth):,} test rows", flush=True)
        show_default(own, task, model)
        for label, lists in others.items():
            show_accuracy(label, task, lists(task))
        if task.allows_repeats:
            show_accuracy("own most bought", task, own_most_bought(log, task))
        for rival, settings in tuned.items():
            if (best := chosen[rival][own]) not in fitted:
                fitted[best] = settings[best](log)
            show_accuracy(f"rival: {rival}", task, fitted[best](task), best)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "logs", nargs="*", choices=LOGS, metavar="LOG", help=f"of {', '.join(LOGS)}; the default is all"
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds a folder for each log")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=(), help="paper is ChebyCF as set for Gowalla")
    arguments = parser.parse_args()
    for name in arguments.logs or LOGS:
        compare(name, arguments.data, arguments.rivals)


if __name__ == "__main__":
    main()
