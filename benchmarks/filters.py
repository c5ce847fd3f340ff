"""Race ChebyCF with fixed settings against plain SciPy and implicit's ALS, side by side in one run.

python benchmarks/filters.py [--data FOLDER] [--rounds 3] [WORKLOAD ...]

Models stay on the graph here. tables.py measures the item table.
"""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
from als import run_als
from plain_scipy import PlainChebyCF
from threadpoolctl import threadpool_info
from timing import N, compare, timed
from workloads import WORKLOADS

import chebycf
from chebycf.evaluation.evaluate import find_truth
from chebycf.scoring.metrics import Tally

SAMPLED_USERS = 512
SINGLE_USERS = 30


def recall(lists, train, test):
    truth = find_truth(train, test, exclude_seen=True, reachable_only=False)
    tally = Tally([N], np.ones(len(train.items), np.int64))
    tally.add(lists[truth.users], truth.items)
    return tally.results()[0][f"recall@{N}"]


def race(name, data, rounds):
    workload = WORKLOADS[name]
    matrix, method = workload.matrix(data), workload.method
    n_users, n_items = matrix.shape
    print(f"\n{name}: {n_users:,} users, {n_items:,} items, {matrix.nnz:,} pairs; {method}", flush=True)
    chebycf.fit(matrix, method, table=False, progress=False).recommend(range(min(n_users, 33)))  # Warms the kernels.
    sample = np.random.default_rng(0).choice(n_users, SAMPLED_USERS, replace=False)
    plain_fit, plain = timed(PlainChebyCF, matrix, method)

    # The two take turns, so that a machine whose speed drifts treats them alike.
    fits, listings, plain_listings = [], [], []
    for _ in range(rounds):
        seconds, model = timed(chebycf.fit, matrix, method, table=False, progress=False)
        fits.append(seconds)
        seconds, frame = timed(model.recommend, n=N, progress=False)
        listings.append(seconds)
        seconds, plain_lists = timed(plain.top, sample, N)
        plain_listings.append(seconds)
    singles = [timed(model.recommend_for, matrix[[user]].indices, n=N)[0] for user in sample[:SINGLE_USERS]]
    plain_singles = [timed(plain.top, [user], N)[0] for user in sample[:SINGLE_USERS]]
    als_fit, als_listing, als_lists, _ = run_als(matrix)

    fit, listing = median(fits), median(listings)
    compare("Top-20, a user; plain SciPy", 1e3 * listing / n_users, 1e3 * median(plain_listings) / len(sample), "ms")
    compare("Fit; plain SciPy", fit, plain_fit, "s")
    compare("Fit and all lists; ALS", fit + listing, als_fit + als_listing, "s")
    compare("One new history; plain SciPy", 1e3 * median(singles), 1e3 * median(plain_singles), "ms")
    lists = frame["item_id"].to_numpy().reshape(n_users, N)
    shared = (lists[sample, :, None] == plain_lists[:, None, :]).any(axis=2).mean()
    print(f"  {model.info()['hops']} hops; {shared:.2%} of the top-20 entries are plain SciPy's")
    if workload.folder:
        test = chebycf.read_events(data / workload.folder / "test.txt")
        ours, theirs = (recall(each, model.events, test) for each in (lists, als_lists))
        print(f"  Recall@20 {ours:.4f}; ALS {theirs:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; the default is all")
    parser.add_argument("--data", type=Path, help="the folder that holds gowalla/ and yelp2018/")
    parser.add_argument("--rounds", type=int, default=3, help="how many times to fit and list; the median counts")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")
    print("BLAS kernels:", *sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool}))
    for name in arguments.workloads or WORKLOADS:
        if WORKLOADS[name].folder and arguments.data is None:
            print(f"\n{name}: skipped, as it needs --data")
        else:
            race(name, arguments.data, arguments.rounds)


if __name__ == "__main__":
    main()
