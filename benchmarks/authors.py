"""Race chebycf against the paper's own code and implicit's ALS on Gowalla, on the CPU, side by side in one run.

python benchmarks/authors.py --data FOLDER --code FOLDER

`--code` is your clone of the GitHub repository chanwoo0806/ChebyCF. It needs PyTorch.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np
import scipy.sparse as sp
import torch
from als import run_als
from filters import recall
from timing import N, timed
from workloads import WORKLOADS

import chebycf

BATCH = 1024  # That of their configuration. One batch is timed, as all of them take many minutes.
ROUNDS = 3


def run_authors(code, matrix, method, users):
    """Return the seconds to fit, the seconds to list for these users, and the lists."""
    sys.path.insert(0, str(code))
    model = import_module("src.model").ChebyCF(method.order, method.phi, method.eta, method.alpha, method.beta)
    fit_seconds, _ = timed(model.fit, sp.coo_matrix(matrix, dtype=np.float32))
    histories = torch.tensor(matrix[users].toarray(), dtype=torch.float32)
    with torch.no_grad():
        return fit_seconds, *timed(lambda: model.full_predict(histories).topk(N).indices.numpy())


def run_chebycf(matrix, method):
    fit_seconds, model = timed(chebycf.fit, matrix, method, progress=False)
    seconds, frame = timed(model.recommend, n=N, progress=False)
    return fit_seconds, seconds, frame["item_id"].to_numpy().reshape(-1, N)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds gowalla/")
    parser.add_argument("--code", type=Path, required=True, help="the folder that holds the authors' src/")
    arguments = parser.parse_args()
    train, test = (chebycf.read_events(arguments.data / f"gowalla/{part}.txt") for part in ("train", "test"))
    matrix, method, n_users = train.matrix, WORKLOADS["gowalla"].method, len(train.users)
    sample = np.random.default_rng(0).choice(n_users, BATCH, replace=False)

    run_chebycf(matrix, method)  # Warms the kernels.
    ours, als = zip(*((run_chebycf(matrix, method), run_als(matrix)[:3]) for _ in range(ROUNDS)), strict=True)
    for name, rounds in (("chebycf", ours), ("ALS", als)):
        fits, listings, lists = zip(*rounds, strict=True)
        figure = recall(lists[0], train, test)
        print(f"{name:<9}fit {median(fits):6.2f} s, all lists {median(listings):6.2f} s, Recall@{N} {figure:.4f}")
    fit, listing, lists = run_authors(arguments.code, matrix, method, sample)
    shared = (lists[:, :, None] == ours[0][2][sample, None, :]).any(axis=2).mean()
    print(
        f"{'Authors':<9}fit {fit:6.2f} s, all lists {listing * n_users / BATCH:6.0f} s, scaled up from {BATCH:,} users"
    )
    print(f"{shared:.2%} of their top-{N} entries are chebycf's")


if __name__ == "__main__":
    main()
