"""Measure each rival's accuracy beside its published figure, and its scoring time beside its plain SciPy form.

python benchmarks/rivals.py --data FOLDER [--only PRESET ...] [--tune] [gowalla | yelp2018]
"""

import argparse
import tomllib
from dataclasses import asdict
from pathlib import Path

import numpy as np
from plain_rivals import PlainRival
from tasks import published
from timing import N, timed

import chebycf
from chebycf.methods.registry import PRESETS, TUNED_PRESETS

ROUNDS = 2
SAMPLED_USERS = 256

PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text())

# What is searched for a tuned preset, where it is not the method's own grid.
GRIDS = {
    "bspm-euler": {"merge": "early", "solver": "euler", "time": (0.4, 0.8, 1.2), "beta": (0.2, 0.4), "eta": 448},
    "linkprop-multi": {"rounds": (2, 3, 4), "alpha": (0.0, 0.5, 1.0), "share": (0.05, 0.1, 0.2, 0.5)},
}


def race(name, train, task):
    fit_seconds, model = timed(chebycf.fit, train, chebycf.preset(name), table=False, progress=False)
    plain, n_users = PlainRival(model), len(train.users)
    model.recommend(range(33))  # Warms the kernels.
    sample = np.random.default_rng(0).choice(n_users, SAMPLED_USERS, replace=False)
    # The two take turns, so that a machine whose speed drifts treats them alike.
    ours, theirs = [], []
    for _ in range(ROUNDS):
        seconds, frame = timed(model.recommend, n=N, progress=False)
        ours.append(1e3 * seconds / n_users)
        seconds, plain_lists = timed(plain.top, sample, N)
        theirs.append(1e3 * seconds / len(sample))
    lists = frame["item_id"].to_numpy().reshape(n_users, N)
    shared = (lists[sample, :, None] == train.items.ids[plain_lists][:, None, :]).any(axis=2).mean()
    figures = task.measure(frame).mean()
    quoted = " / ".join(f"{figure:.4f}" for figure in PUBLISHED[name])
    print(
        f"  {name + '*' * (name in TUNED_PRESETS):<25}{figures['recall']:.4f} / {figures['ndcg']:.4f}  "
        f"published {quoted:<15}  fit {fit_seconds:4.1f} s  {min(ours):.3f} ms a user against {min(theirs):.2f}"
        f"{min(theirs) / min(ours):6.1f}x  {shared:.2%} of the entries shared",
        flush=True,
    )


def retune(name, train):
    """Search the train file alone. LinkProp-Multi keeps the powers of LinkProp, as in its paper."""
    variant, data_set = name.rsplit("-", 1)
    grid = GRIDS.get(variant, {})
    if variant == "linkprop-multi":
        grid = asdict(chebycf.preset(f"linkprop-{data_set}")) | grid
    trials = chebycf.tune(train, method=variant.split("-")[0], grid=grid, n=N, progress=False)
    verdict = "the preset" if trials.best == PRESETS.get(name) else "NOT the preset"
    print(f"  {name:<25}best of {len(trials)}, {verdict}: {trials.best}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_set", nargs="?", choices=["gowalla", "yelp2018"], help="the default is both")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds gowalla/ and yelp2018/")
    parser.add_argument("--only", nargs="+", choices=PUBLISHED, default=PUBLISHED, metavar="PRESET")
    parser.add_argument("--tune", action="store_true", help="repeat the searches that gave the tuned presets (*)")
    arguments = parser.parse_args()
    for data_set in [arguments.data_set] if arguments.data_set else ["gowalla", "yelp2018"]:
        log = published(data_set, arguments.data)
        train = chebycf.read_events(log.train)
        names = [name for name in arguments.only if name.endswith(data_set)]
        print(f"\n{data_set}", flush=True)
        for name in names:
            if not arguments.tune:
                race(name, train, log.task)
            elif name in TUNED_PRESETS:
                retune(name, train)


if __name__ == "__main__":
    main()
