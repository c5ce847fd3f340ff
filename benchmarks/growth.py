"""Time a fit on logs of awkward shapes, and on ten times each. The larger should cost at most twelve times as much.

python benchmarks/growth.py [--users 100000]

It fits without an item table, whose cost is that of a list for every item.
"""

import argparse
from time import process_time

import numpy as np
import pandas as pd

import chebycf

METHODS = {
    "ChebyCF()": chebycf.ChebyCF(),
    "LearnedFilter": chebycf.LearnedFilter(
        polynomial=(1, 0.5),
        neighbours=(0.1, 0.1, 0.1),
        band_edges=(16, 64),
        bands=(0.2, 0.2),
        inputs=(0.5, 0.5, 0.5),
        outputs=((0.1, 0, 0, 0),) * 3,
        epsilon=0.4,
    ),
}


def passers_by(n_users, rng):
    """Nine users in ten have one event, on a long tail of items. Many of those are a component of their own."""
    lengths = np.where(rng.random(n_users) < 0.9, 1, rng.integers(2, 12, n_users))
    users = np.repeat(np.arange(n_users), lengths)
    return pd.DataFrame({"user": users, "item": (n_users ** rng.random(len(users))).astype(int)})


def one_shop(n_users, rng):
    """Nineteen users in twenty have one event, and each item has many, so the items are linked, but barely."""
    users = np.repeat(np.arange(n_users), np.where(rng.random(n_users) < 0.95, 1, 3))
    return pd.DataFrame({"user": users, "item": rng.integers(n_users // 40, size=len(users))})


def islands(n_users, rng):
    """Each four users have five items of their own."""
    users = np.repeat(np.arange(n_users), 2)
    return pd.DataFrame({"user": users, "item": users // 4 * 5 + rng.integers(5, size=len(users))})


def seconds(log, method):
    started = process_time()
    chebycf.fit(log, method, table=False, threads=1, progress=False)
    return process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000, help="in the smaller log")
    n_users = parser.parse_args().users
    print(f"{'Processor seconds':28}{n_users:10,}{10 * n_users:10,}{'ratio':>8}")
    for shape in (passers_by, one_shop, islands):
        logs = [shape(size, np.random.default_rng(0)) for size in (n_users, 10 * n_users)]
        for name, method in METHODS.items():
            small, large = (min(seconds(log, method) for _ in range(2)) for log in logs)
            print(f"{shape.__name__:12}{name:16}{small:10.2f}{large:10.2f}{large / small:8.1f}", flush=True)


if __name__ == "__main__":
    main()
