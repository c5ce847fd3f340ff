"""Time an adapter beside the Python API on the same model, and beside that library's own ALS with 256 factors.

python benchmarks/adapters.py implicit|rectools|lenskit [--data FOLDER]

It runs on Gowalla, or without the folder on a generated graph. ALS gets one iteration: only its requests are timed.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from workloads import WORKLOADS

import chebycf

N = 20
BATCH = 2048
SINGLES = 60


def compare(label, subjects, *calls):
    """Print each call's median time. The calls take turns, so that a slow spell of the machine falls on all."""
    times = [[] for _ in calls]
    for subject in [subjects[0], *subjects]:
        for own, call in zip(times, calls, strict=True):
            started = perf_counter()
            call(subject)
            own.append(perf_counter() - started)
    print(f"{label:<36}" + "".join(f"{1000 * median(own[1:]):12.3f}" for own in times), flush=True)


def requests(matrix):
    """Return single users, batches of users and single items, each of which has events."""
    rng = np.random.default_rng(0)
    users, items = (rng.permutation(np.unique(ids)) for ids in matrix.nonzero())
    return users[:SINGLES].tolist(), [users[:BATCH]] * 3, items[:SINGLES].tolist()


def as_log(matrix):
    return pd.DataFrame(dict(zip(("user_id", "item_id"), np.array(matrix.nonzero(), np.int64), strict=True)))


def time_implicit(matrix, method):
    from als import fit_als, with_short_indices

    from chebycf.adapters.implicit import ImplicitRecommender

    rows, (users, batches, items) = with_short_indices(matrix), requests(matrix)
    own, als, adapter = {user: rows[user] for user in users}, fit_als(rows, 1), ImplicitRecommender(method, table=False)
    compare("fit", [rows], partial(adapter.fit, show_progress=False), partial(chebycf.fit, method=method, table=False))
    for form in ("graph", "table"):
        if form == "table":
            adapter.table = True
            adapter.fit(rows, show_progress=False)
        model = adapter.model

        def race(label, subjects, theirs, ours, form=form):
            compare(f"{label}, {form}", subjects, partial(theirs, adapter), ours, partial(theirs, als))

        race(f"{BATCH:,} users", batches, lambda m, u: m.recommend(u, rows[u], N), partial(model.recommend, n=N))
        race("one user", users, lambda m, u: m.recommend(u, own[u], N), partial(model.recommend, n=N))
        race(
            "one new history",
            users,
            lambda m, u: m.recommend(u, own[u], N, recalculate_user=True),
            lambda u, model=model: model.recommend_for(own[u].indices, n=N),
        )
        race("similar items", items, lambda m, i: m.similar_items(i, N), partial(model.similar_items, n=N))
        best = dict(zip(users, adapter.recommend(users, rows[users], 1)[0][:, 0].tolist(), strict=True))
        race(
            "explain",
            users,
            lambda m, u, best=best: m.explain(u, rows, best[u]),
            lambda u, model=model, best=best: model.explain(u, best[u]),
        )
    compare("similar users: adapter and ALS", users, *(partial(m.similar_users, N=N) for m in (adapter, als)))


def time_rectools(matrix, method):
    from implicit.cpu.als import AlternatingLeastSquares
    from rectools.dataset import Dataset
    from rectools.models import ImplicitALSWrapperModel
    from threadpoolctl import threadpool_limits

    from chebycf.adapters.rectools import RecToolsModel

    log, (users, batches, items) = as_log(matrix), requests(matrix)
    dataset = Dataset.construct(log.assign(weight=1.0, datetime=pd.Timestamp(0)))
    with threadpool_limits(1, "blas"):
        als = ImplicitALSWrapperModel(AlternatingLeastSquares(factors=256, iterations=1)).fit(dataset)
    adapter = RecToolsModel(method, table=False)
    compare("fit", [dataset], adapter.fit, lambda _: chebycf.fit(log, method, table=False))
    for form in ("graph", "table"):
        if form == "table":
            adapter.model = adapter.model.compile()
        lists = [partial(m.recommend, dataset=dataset, k=N, filter_viewed=True) for m in (adapter, als)]
        lists.insert(1, partial(adapter.model.recommend, n=N))
        compare(f"{BATCH:,} users, {form}", batches, *lists)
        compare(f"one user, {form}", [[user] for user in users], *lists)
        similar = [partial(m.recommend_to_items, dataset=dataset, k=N) for m in (adapter, als)]
        similar.insert(1, partial(adapter.model.similar_items, n=N))
        compare(f"similar items, {form}", [[item] for item in items], *similar)


def time_lenskit(matrix, method):
    from lenskit import batch, recommend, topn_pipeline
    from lenskit.als import ImplicitMFScorer
    from lenskit.data import from_interactions_df

    from chebycf.adapters.lenskit import LensKitRanker, LensKitScorer, ranking_pipeline

    log, (users, batches, _) = as_log(matrix), requests(matrix)
    dataset, ranker = from_interactions_df(log), LensKitRanker(method=method, table=False)
    als = topn_pipeline(ImplicitMFScorer(embedding_size=256, epochs=1))
    scoring, ranking = topn_pipeline(LensKitScorer(method=method, table=False)), ranking_pipeline(ranker)
    for pipeline in (als, scoring):
        pipeline.train(dataset)
    compare("fit", [dataset], ranking.train, lambda _: chebycf.fit(log, method, table=False))
    for label, pipeline in (("scorer, graph", scoring), ("ranker, graph", ranking), ("ranker, table", ranking)):
        if label.endswith("table"):
            ranker.model = ranker.model.compile()
        ours = partial(ranker.model.recommend, n=N)
        compare(f"one user, {label}", users, partial(recommend, pipeline, n=N), ours, partial(recommend, als, n=N))
        theirs = [partial(batch.recommend, each, n=N) for each in (pipeline, als)]
        compare(f"128 users, {label}", [batches[0][:128]], theirs[0], ours, theirs[1])


def main():
    libraries = {"implicit": time_implicit, "rectools": time_rectools, "lenskit": time_lenskit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    workload = WORKLOADS["gowalla" if arguments.data else "many-users"]
    print(f"{'Milliseconds':<36}{'adapter':>12}{'Python API':>12}{'ALS':>12}")
    libraries[arguments.library](workload.matrix(arguments.data), workload.method)


if __name__ == "__main__":
    main()
