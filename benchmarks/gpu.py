"""Race the GPU back end against plain PyTorch on the same device, side by side in one run.

python benchmarks/gpu.py [--data FOLDER] [--device cuda] [--rounds 3] [--users N] [WORKLOAD ...]

Every timed call ends by bringing its result to the host, so none leaves work on the device.
"""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
import torch
from plain_torch import PlainTorch
from timing import N, compare, timed
from workloads import WORKLOADS

import chebycf
from chebycf.model.machine import Machine

DEFAULT_WORKLOADS = "gowalla", "amazon-size"


def race(name, data, device, rounds, n_users):
    workload = WORKLOADS[name]
    matrix, method = workload.matrix(data), workload.method
    print(f"\n{name}: {matrix.shape[0]:,} users, {matrix.shape[1]:,} items, {matrix.nnz:,} pairs; {method}", flush=True)
    users = np.sort(np.random.default_rng(0).permutation(matrix.shape[0])[:n_users])

    def fit(device):
        return chebycf.fit(matrix, method, table=False, device=device, progress=False)

    def lists_of(model):
        return model.recommend(users, n=N, progress=False)["item_id"].to_numpy().reshape(-1, N)

    plain_fit, plain = timed(PlainTorch, matrix, method, device.removeprefix("torch:"))
    fits, listings, plain_listings = [], [], []
    for _ in range(1 + rounds):  # The first round compiles the kernels, and does not count.
        seconds, model = timed(fit, device)
        fits.append(seconds)
        seconds, lists = timed(lists_of, model)
        listings.append(seconds)
        seconds, plain_lists = timed(plain.top, users, N)
        plain_listings.append(seconds)
    ours, theirs = (1e3 * median(seconds[1:]) / len(users) for seconds in (listings, plain_listings))
    compare("Top-20, a user; plain PyTorch", ours, theirs, "ms")
    compare("Fit, warm; svds", median(fits[1:]), plain_fit, "s")
    for label, others in (("plain PyTorch's", plain_lists), ("the CPU back end's", lists_of(fit("cpu")))):
        print(f"  {(lists[:, :, None] == others[:, None, :]).any(axis=2).mean():.2%} of the top-20 entries are {label}")
    if workload.folder and n_users is None:
        figures = chebycf.evaluate(model, data / workload.folder / "test.txt", progress=False)
        print(" ", *(f"{metric}@{n} {figures[f'{metric}@{n}']:.4f}" for metric in ("recall", "ndcg") for n in (10, 20)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}", default=DEFAULT_WORKLOADS)
    parser.add_argument("--data", type=Path, help="the folder that holds gowalla/")
    parser.add_argument("--device", default="cuda", help="torch:cpu checks the benchmark without a GPU")
    parser.add_argument("--rounds", type=int, default=3, help="how many times to fit and list; the median counts")
    parser.add_argument("--users", type=int, help="list for only this many users")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")
    try:
        device = Machine.choose(arguments.device, None).device
    except chebycf.ChebyCFError as error:
        parser.error(str(error))
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name(device) if 'cuda' in device else 'the CPU'}")
    for name in arguments.workloads:
        if WORKLOADS[name].folder and arguments.data is None:
            print(f"\n{name}: skipped, as it needs --data")
        else:
            race(name, arguments.data, device, arguments.rounds, arguments.users)


if __name__ == "__main__":
    main()
