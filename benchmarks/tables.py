"""Measure a filter's item table on Gowalla, and what a filter costs on a very large catalogue.

python benchmarks/tables.py [--data FOLDER] [--save MODEL] [--shrink 10] [history] [catalogue]
"""

import argparse
from pathlib import Path

import numpy as np
from plain_scipy import PlainChebyCF
from threadpoolctl import threadpool_limits
from timing import N, compare, in_fresh_process, milliseconds_in_turns, peak_gibibytes, show, timed
from workloads import WORKLOADS, generated, warm_up

import chebycf
from chebycf.kernels.arrays import ItemRows
from chebycf.progress import no_progress
from chebycf.spectral.form import GraphForm
from chebycf.tables.rows import tabulate

METHOD = chebycf.ChebyCF()
ROUNDS = 5
HISTORIES = 60
SAMPLED_USERS = 1024
USUAL_WIDTH = 1024
CATALOGUE = 250_000, 500_000, 5_000_000  # Users, items and events.
PARTS = "history", "catalogue"


def describe(model):
    info = model.info()
    table = f", {info['neighbours']:,} entries an item, agreement {info['agreement']:.2%}" if "depth" in info else ""
    print(f"  {info['hops']} hops; form: {info['form']}{table}", flush=True)


def share_kept(lists, exact):
    return 100 * len(lists.merge(exact, on=["user_id", "item_id"])) / len(exact)


def history(data, save):
    workload = WORKLOADS["gowalla"]
    matrix = workload.matrix(data)
    print("\nhistory: one new history on Gowalla, the mean over users", flush=True)
    warm_up(METHOD, times=[False])
    graph = chebycf.fit(matrix, workload.method, table=False, progress=False)
    seconds, table = timed(graph.compile, progress=False)
    describe(table)
    show("Compile", seconds, "s")
    if save:
        table.save(save)
    (graph_seconds, exact), (table_seconds, lists) = (timed(m.recommend, n=N, progress=False) for m in (graph, table))
    compare("All lists; the graph", table_seconds, graph_seconds, "s")
    show("Entries that are the graph's: top-20", share_kept(lists, exact), "%")
    allow = np.random.default_rng(0).choice(matrix.shape[1], 400, replace=False)
    for label, request in {"top-100": {"n": 100}, "400 allowed": {"n": N, "allow": allow}}.items():
        frames = (m.recommend(range(0, matrix.shape[0], 15), progress=False, **request) for m in (table, graph))
        show(f"The same: {label}", share_kept(*frames), "%")

    # The time of one list does not depend on the eigenvectors' values, and `svds` takes half a minute to find them.
    plain = PlainChebyCF(matrix, chebycf.ChebyCF(**vars(workload.method) | {"eta": 1}))
    plain.basis = np.hstack(graph.filter.branches[0].basis)[graph.filter.graph.item_slots]
    items = np.split(matrix.indices, matrix.indptr[1:-1])
    calls = (
        lambda user: table.recommend_for(items[user], n=N),
        lambda user: table.single.for_history(items[user], n=N).records(),
        lambda user: graph.recommend_for(items[user], n=N),
        lambda user: plain.top([user], N),
    )
    rounds = np.random.default_rng(0).choice(matrix.shape[0], (1 + ROUNDS, HISTORIES), replace=False)
    with threadpool_limits(1, "blas"):
        *ours, theirs = milliseconds_in_turns(calls, rounds)
    for label, own in zip(("recommend_for, table", "The same as records", "recommend_for, graph"), ours, strict=True):
        compare(f"{label}; plain SciPy", own, theirs, "ms")


def catalogue(matrix):
    warm_up(METHOD, times=[False])
    n_users, n_items = matrix.shape
    seconds, model = timed(chebycf.fit, matrix, METHOD, progress=False)
    describe(model)
    show("Fit", seconds, "s")
    users = np.random.default_rng(0).choice(n_users, SAMPLED_USERS, replace=False)
    model.recommend(users[:64], progress=False)
    seconds, _ = timed(model.recommend, users, n=N, progress=False)
    show(f"All lists, from {len(users):,} users", seconds * n_users / len(users), "s")
    singles = [timed(model.recommend_for, matrix[[user]].indices, n=N)[0] for user in users[:20]]
    show("One new history", 1e3 * np.median(singles), "ms")
    show("Peak memory", peak_gibibytes(), "GiB")
    slots, rows = np.arange(0, n_items, n_items // 512, np.int32)[:512], ItemRows.zeros(512, USUAL_WIDTH, n_items)
    with model.machine.backend() as backend:
        seconds, _ = timed(tabulate, backend, GraphForm(model.filter), slots, rows, no_progress)
    show(f"A table by hops, from {len(slots)} rows", seconds * n_items / len(slots), "s")
    show(f"Its size at {USUAL_WIDTH:,} entries an item", ItemRows.bytes_for(n_items, USUAL_WIDTH, n_items) / 1e9, "GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=PARTS, help="the default is both")
    parser.add_argument("--data", type=Path, help="the folder that holds gowalla/")
    parser.add_argument("--save", type=Path, help="where to keep Gowalla's compiled model, for serving.py")
    parser.add_argument("--shrink", type=int, default=1, help="divide the generated logs' sizes by this")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        if part == "catalogue":
            matrix = generated(*(size // arguments.shrink for size in CATALOGUE), 100, METHOD).matrix(None)
            print(f"\n{part}: {matrix.shape[0]:,} users, {matrix.shape[1]:,} items, {matrix.nnz:,} pairs", flush=True)
            in_fresh_process(catalogue, matrix)
        elif arguments.data:
            history(arguments.data, arguments.save)
        else:
            print("\nhistory: skipped, as it needs --data")


if __name__ == "__main__":
    main()
