"""Measure the item table and large logs, against implicit's ALS where there is a race.

python benchmarks/scale.py [--data FOLDER] [--save MODEL] [--shrink 10] [--als-iterations 15] [PART ...]
"""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import mean

import numpy as np
from als import ITERATIONS, fit_als, with_short_indices
from plain_scipy import PlainChebyCF
from race import N, compare, timed
from threadpoolctl import threadpool_limits
from workloads import WORKLOADS, generated

import chebycf
from chebycf.kernels.arrays import ItemRows
from chebycf.progress import no_progress
from chebycf.spectral.form import GraphForm
from chebycf.tables.rows import tabulate

METHOD = chebycf.ChebyCF()
ROUNDS = 5
HISTORIES = 200
SAMPLED_USERS = 1024
ALS_LISTS = 50_000
USUAL_WIDTH = 1024
# Users, items and events.
LOGS = {
    "tenth": (100_000, 50_000, 3_000_000),
    "million": (1_000_000, 50_000, 30_000_000),
    "catalogue": (250_000, 500_000, 5_000_000),
}
PARTS = "history", "tenth", "million", "als", "catalogue"


def show(label, value, unit):
    print(f"  {label:<42}{value:9,.3f} {unit}", flush=True)


def peak_gigabytes():
    """`getrusage` would count the peak of the parent too."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def warm_up():
    matrix = generated(3000, 1000, 60_000, 10, METHOD).matrix(None)
    model = chebycf.fit(matrix, chebycf.ChebyCF(eta=32), table=False, progress=False)
    for form in (model, model.compile(100, progress=False)):
        form.recommend(range(33), progress=False)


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
    warm_up()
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

    als = fit_als(user_items := with_short_indices(matrix))
    als.num_threads = 1  # Its quickest for one user, with BLAS held to one too.
    # The time of one list does not depend on the eigenvectors' values, and `svds` takes half a minute to find them.
    plain = PlainChebyCF(matrix, chebycf.ChebyCF(**vars(workload.method) | {"eta": 1}))
    plain.basis = np.hstack(graph.filter.branches[0].basis)[graph.filter.graph.item_slots]
    calls = {
        "table": lambda user, row: table.recommend_for(row.indices, n=N),
        "records": lambda user, row: table.single.for_history(row.indices, n=N).records(),
        "graph": lambda user, row: graph.recommend_for(row.indices, n=N),
        "als": lambda user, row: als.recommend(0, row, N, recalculate_user=True),
        "plain": lambda user, row: plain.top([user], N),
    }
    times = {name: [] for name in calls}
    # Each round has new users, and the first only warms up. The contestants take turns.
    for users in np.random.default_rng(0).choice(matrix.shape[0], (ROUNDS + 1, HISTORIES), replace=False):
        rows = [(user, user_items[user]) for user in users]
        for name, call in calls.items():
            with threadpool_limits(1, "blas"):
                times[name].append(mean(timed(call, *row)[0] for row in rows[: 20 if name == "plain" else None]))
    ms = {name: 1e3 * np.median(own[1:]) for name, own in times.items()}
    compare("recommend_for, table; ALS", ms["table"], ms["als"], "ms")
    compare("The same as records; ALS", ms["records"], ms["als"], "ms")
    compare("recommend_for, table; plain SciPy", ms["table"], ms["plain"], "ms")
    compare("recommend_for, graph; plain SciPy", ms["graph"], ms["plain"], "ms")


def everyone(matrix):
    """Fit, in whichever form `fit` takes, and list for every user. Return the seconds and the peak memory."""
    warm_up()
    fit_seconds, model = timed(chebycf.fit, matrix, METHOD, progress=False)
    describe(model)
    show("Fit", fit_seconds, "s")
    seconds, _ = timed(model.recommend, n=N, progress=False)
    show("All lists", seconds, "s")
    show("Peak memory", peak_gigabytes(), "GB")
    return fit_seconds + seconds, peak_gigabytes()


def everyone_by_als(matrix, iterations):
    """Its lists all cost the same, and so do its iterations. Those that are not run count as the quickest that is."""
    user_items, laps = with_short_indices(matrix), []
    fit_seconds, model = timed(fit_als, user_items, iterations, lambda _, seconds, __: laps.append(seconds))
    fit_seconds += (ITERATIONS - iterations) * min(laps)
    show(f"Fit, from {iterations} of {ITERATIONS} iterations", fit_seconds, "s")
    users = np.arange(min(ALS_LISTS, matrix.shape[0]))
    seconds = timed(model.recommend, users, user_items[users], N)[0] * matrix.shape[0] / len(users)
    show(f"All lists, from {len(users):,} users", seconds, "s")
    show("Peak memory", peak_gigabytes(), "GB")
    return fit_seconds + seconds, peak_gigabytes()


def catalogue(matrix):
    warm_up()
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
    show("Peak memory", peak_gigabytes(), "GB")
    slots, rows = np.arange(0, n_items, n_items // 512, np.int32)[:512], ItemRows.zeros(512, USUAL_WIDTH, n_items)
    with model.machine.backend() as backend:
        seconds, _ = timed(tabulate, backend, GraphForm(model.filter), slots, rows, no_progress)
    show(f"A table by hops, from {len(slots)} rows", seconds * n_items / len(slots), "s")
    show(f"Its size at {USUAL_WIDTH:,} entries an item", ItemRows.bytes_for(n_items, USUAL_WIDTH, n_items) / 1e9, "GB")


@cache
def log(n_users, n_items, n_events):
    return generated(n_users, n_items, n_events, 100, METHOD).matrix(None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the default is all")
    parser.add_argument("--data", type=Path, help="the folder that holds gowalla/")
    parser.add_argument("--save", type=Path, help="where to keep Gowalla's compiled model, for serving.py")
    parser.add_argument("--shrink", type=int, default=1, help="divide the generated logs' sizes by this")
    parser.add_argument("--als-iterations", type=int, default=ITERATIONS, help="time only so many on the large log")
    arguments, results = parser.parse_args(), {}
    special = {"als": partial(everyone_by_als, iterations=arguments.als_iterations), "catalogue": catalogue}
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for part in arguments.parts or PARTS:
        if part != "history":
            matrix = log(*(size // arguments.shrink for size in LOGS["million" if part == "als" else part]))
            print(f"\n{part}: {matrix.shape[0]:,} users, {matrix.shape[1]:,} items, {matrix.nnz:,} pairs", flush=True)
            results[part] = in_fresh_process(special.get(part, everyone), matrix)
        elif arguments.data:
            history(arguments.data, arguments.save)
        else:
            print("\nhistory: skipped, as it needs --data")
    print()
    if {"million", "als"} <= results.keys():
        compare("Fit and all lists; ALS", results["million"][0], results["als"][0], "s")
    if {"million", "tenth"} <= results.keys():
        time, memory = np.divide(results["million"], results["tenth"])
        print(f"  Ten times the users and events take {time:.1f}x the time and {memory:.1f}x the memory")


if __name__ == "__main__":
    main()
