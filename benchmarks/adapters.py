"""Time an adapter beside the Python API on the same model, and beside that library's own ALS with 256 factors.

python benchmarks/adapters.py implicit|rectools|lenskit [--data FOLDER] [--forms ranker graph table]

It runs on Gowalla, or without the folder on a generated graph. ALS gets one iteration: only its requests are timed.
`ranker` is the default model. `graph` and `table` are a filter with fixed settings, before and after `compile`.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from timing import N
from workloads import WORKLOADS

import chebycf

BATCH = 2048
SINGLES = 60
FORMS = "ranker", "graph", "table"


def compare(label, subjects, *calls):
    """Print each call's median time. The calls take turns, so that a slow spell of the machine falls on all."""
    times = [[] for _ in calls]
    for subject in [subjects[0], *subjects]:
        for own, call in zip(times, calls, strict=True):
            started = perf_counter()
            call(subject)
            own.append(perf_counter() - started)
    print(f"{label:<36}" + "".join(f"{1000 * median(own[1:]):12.3f}" for own in times), flush=True)


def fit_each(form, *fits):
    """A table takes too long to build several times, so it is built once, by the adapter, and not timed."""
    if form == "table":
        fits[0]()
    else:
        compare(f"fit, {form}", [None], *(lambda _, fit=fit: fit() for fit in fits))


def requests(matrix):
    """Return single users, batches of users and single items, each of which has events."""
    rng = np.random.default_rng(0)
    users, items = (rng.permutation(np.unique(ids)) for ids in matrix.nonzero())
    return users[:SINGLES].tolist(), [users[:BATCH]] * 3, items[:SINGLES].tolist()


def as_log(matrix):
    return pd.DataFrame(dict(zip(("user_id", "item_id"), np.array(matrix.nonzero(), np.int64), strict=True)))


def time_implicit(matrix, forms):
    from als import fit_als, with_short_indices

    from chebycf.adapters.implicit import ImplicitRecommender

    rows, (users, batches, items) = with_short_indices(matrix), requests(matrix)
    own, als = {user: rows[user] for user in users}, fit_als(rows, 1)
    for form, settings in forms.items():
        adapter = ImplicitRecommender(**settings)
        fit_each(form, partial(adapter.fit, rows, show_progress=False), partial(chebycf.fit, rows, **settings))
        model = adapter.model

        def race(label, subjects, theirs, ours, form=form, adapter=adapter):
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
        compare(f"similar users, {form}: no API call", users, *(partial(m.similar_users, N=N) for m in (adapter, als)))


def time_rectools(matrix, forms):
    from implicit.cpu.als import AlternatingLeastSquares
    from rectools.dataset import Dataset
    from rectools.models import ImplicitALSWrapperModel
    from threadpoolctl import threadpool_limits

    from chebycf.adapters.rectools import RecToolsModel

    log, (users, batches, items) = as_log(matrix), requests(matrix)
    dataset = Dataset.construct(log.assign(weight=1.0, datetime=pd.Timestamp(0)))
    with threadpool_limits(1, "blas"):
        als = ImplicitALSWrapperModel(AlternatingLeastSquares(factors=256, iterations=1)).fit(dataset)
    for form, settings in forms.items():
        adapter = RecToolsModel(**settings)
        fit_each(form, partial(adapter.fit, dataset), partial(chebycf.fit, log, **settings))
        lists = [partial(m.recommend, dataset=dataset, k=N, filter_viewed=True) for m in (adapter, als)]
        lists.insert(1, partial(adapter.model.recommend, n=N))
        compare(f"{BATCH:,} users, {form}", batches, *lists)
        compare(f"one user, {form}", [[user] for user in users], *lists)
        similar = [partial(m.recommend_to_items, dataset=dataset, k=N) for m in (adapter, als)]
        similar.insert(1, partial(adapter.model.similar_items, n=N))
        compare(f"similar items, {form}", [[item] for item in items], *similar)


def time_lenskit(matrix, forms):
    from lenskit import batch, recommend, topn_pipeline
    from lenskit.als import ImplicitMFScorer
    from lenskit.data import from_interactions_df

    from chebycf.adapters.lenskit import LensKitRanker, LensKitScorer, ranking_pipeline

    log, (users, batches, _) = as_log(matrix), requests(matrix)
    dataset, als = from_interactions_df(log), topn_pipeline(ImplicitMFScorer(embedding_size=256, epochs=1))
    als.train(dataset)
    for form, settings in forms.items():
        ranker = LensKitRanker(**settings)
        pipelines = {
            "LensKitRanker": ranking_pipeline(ranker),
            "LensKitScorer": topn_pipeline(LensKitScorer(**settings)),
        }
        fit_each(form, partial(pipelines["LensKitRanker"].train, dataset), partial(chebycf.fit, log, **settings))
        pipelines["LensKitScorer"].train(dataset)
        ours = partial(ranker.model.recommend, n=N)
        for name, pipeline in pipelines.items():
            singles, many = (
                [partial(call, each, n=N) for each in (pipeline, als)] for call in (recommend, batch.recommend)
            )
            compare(f"one user, {name}, {form}", users, singles[0], ours, singles[1])
            compare(f"128 users, {name}, {form}", [batches[0][:128]], many[0], ours, many[1])


def main():
    libraries = {"implicit": time_implicit, "rectools": time_rectools, "lenskit": time_lenskit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=libraries)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    arguments = parser.parse_args()
    workload = WORKLOADS["gowalla" if arguments.data else "many-users"]
    print(f"{'Milliseconds':<36}{'adapter':>12}{'Python API':>12}{'ALS':>12}")
    forms = {
        form: {} if form == "ranker" else {"method": workload.method, "table": form == "table"}
        for form in arguments.forms
    }
    libraries[arguments.library](workload.matrix(arguments.data), forms)


if __name__ == "__main__":
    main()
