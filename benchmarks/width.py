"""Time every feature through each interface that offers it, beside implicit's equivalent or the cost of its I/O.

python benchmarks/width.py [FEATURE ...] [--data FOLDER] [--logs tiny real large] [--interfaces ...] [--keep FOLDER]
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
from als_pipeline import N, Pipeline, read
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from serving import app_with_empty_route, serving
from threadpoolctl import threadpool_limits
from timing import timed
from workloads import LOGS

import chebycf
from chebycf.adapters.implicit import ImplicitRecommender
from chebycf.report import Report

FIXED = chebycf.ExtendedChebyCF()
ALS_TRIALS = 12  # The grid that accuracy.py gives ALS.
GRID = {"phi": [1, 4, 16], "eta": [64, 256], "alpha": [0.1, 0.3], "beta": [0.3]}  # As many trials.
FROM_THE_LOG = "read", "first-run", "fit", "fit-filter", "tune"
ALLOWED_SHARE = 0.05
SAMPLED = 50
ROUNDS = 5
ROUND_SECONDS = 0.05
ENOUGH_SECONDS = 1
LONG_SECONDS = 6


class Workbench:
    """One log as files, with the models that its features need. Each is made when it is first asked for."""

    def __init__(self, name, data, folder, cleanup):
        self.folder, self.cleanup = folder / name, cleanup
        self.train, self.today, self.test = (self.folder / f"{part}.csv" for part in ("train", "today", "test"))
        if not self.test.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            log = LOGS[name](data).sort_values("timestamp", kind="stable")
            first, second = int(0.89 * len(log)), int(0.9 * len(log))
            for path, rows in ((self.train, log[:first]), (self.today, log[first:second]), (self.test, log[second:])):
                rows.to_csv(path, index=False)
        self.events = events = chebycf.read_events(self.train)
        rng = np.random.default_rng(0)
        rows = rng.integers(len(events.users), size=SAMPLED)
        self.rows, self.users = cycle(rows), cycle(events.users.ids[rows].tolist())
        self.histories = cycle([events.items.ids[events.matrix[[row]].indices].tolist() for row in rows])
        self.items = cycle(rng.choice(events.items.ids, SAMPLED).tolist())
        self.allow = np.sort(rng.choice(events.items.ids, int(ALLOWED_SHARE * len(events.items)), replace=False))
        self.output = self.folder / "output"

    def file(self, form="default"):
        """The model that `fit` makes with no settings, or a filter on the graph, which is what gets compiled."""
        path = self.folder / f"{form}.chebycf"
        if not path.exists():
            (chebycf.fit(self.events) if form == "default" else chebycf.fit(self.events, FIXED, table=False)).save(path)
        return path

    @cached_property
    def model(self):
        return chebycf.load(self.file())

    @cached_property
    def listed(self):
        """Users, each with an item of their list, which is what gets explained."""
        lists = self.model.recommend([next(self.users) for _ in range(SAMPLED)], n=1)
        return cycle(zip(lists["user_id"], lists["item_id"], strict=True))

    @cached_property
    def als(self):
        if not (folder := self.folder / "als").exists():
            Pipeline.fit(*read(self.train)).save(folder)
        return Pipeline.load(folder)

    @cached_property
    def adapter(self):
        path = self.folder / "adapter"
        if not path.exists():
            fitted(ImplicitRecommender(), self.als.matrix).save(path)
        return ImplicitRecommender.load(path)

    def prepare(self, interface, feature):
        """Make what a case needs before its clock starts."""
        needs = {"python": ["model"], "command": ["model"], "http": ["connection"], "adapter": ["adapter"]}[interface]
        for name in ("als", *needs * (feature not in FROM_THE_LOG), *["listed"] * (feature == "explain")):
            getattr(self, name)

    def command(self, *arguments):
        return partial(run, "-m", "chebycf", *arguments)

    def als_command(self, job, *ids):
        return partial(run, Path(__file__).with_name("als_pipeline.py"), job, self.folder, *ids)

    @cached_property
    def connection(self):
        server = self.cleanup.enter_context(serving(self.file(), app_with_empty_route, 1))
        return http.client.HTTPConnection("127.0.0.1", server.port)

    def ask(self, target, body=None):
        self.connection.request("GET" if body is None else "POST", target, body and json.dumps(body).encode())
        answer = self.connection.getresponse()
        if not answer.read() or answer.status != 200:
            sys.exit(f"{target} answered {answer.status}.")


def run(*arguments, **variables):
    ended = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, env=os.environ | variables)
    if ended.returncode:
        sys.exit(ended.stderr.decode())


def fitted(model, matrix):
    model.fit(matrix, show_progress=False)
    return model


def first_run(*arguments):
    with tempfile.TemporaryDirectory() as empty:
        run("-m", "chebycf", *arguments, NUMBA_CACHE_DIR=empty)


def als_trial(b):
    return Pipeline.fit(b.als.matrix, b.als.users, b.als.items).evaluate(b.test)


def als_trial_commands(b):
    b.als_command("fit")()
    b.als_command("evaluate")()


def python_cases(b):
    """Each case makes our call and its yardstick. A third value says how many of the yardstick's runs it stands for."""

    def both(ours, theirs, subjects):
        return lambda: (lambda: ours(next(subjects)), lambda: theirs(next(subjects)))

    def history(allow=None):
        return both(
            lambda items: b.model.recommend_for(items, allow=allow),
            lambda items: b.als.for_history(items, allow),
            b.histories,
        )

    return {
        "read": lambda: (partial(chebycf.read_events, b.train), partial(read, b.train)),
        "fit": lambda: (partial(chebycf.fit, b.events), partial(Pipeline.fit, *read(b.train))),
        "fit-filter": lambda: (
            partial(chebycf.fit, b.events, FIXED, table=False),
            partial(Pipeline.fit, *read(b.train)),
        ),
        "tune": lambda: (partial(chebycf.tune, b.events, grid=GRID), partial(als_trial, b), ALS_TRIALS),
        "recommend": lambda: (b.model.recommend, b.als.recommend),
        "user": both(lambda user: b.model.recommend(user), lambda user: b.als.for_user(user), b.users),
        "history": history(),
        "allow": history(b.allow),
        "similar": lambda: (b.model.similar_items, b.als.similar),
        "item": both(lambda item: b.model.similar_items(item), lambda item: b.als.for_item(item), b.items),
        "explain": lambda: (
            lambda: b.model.explain(*next(b.listed)),
            lambda: b.als.explain(*next(b.listed)),
        ),
        "update": lambda: (partial(b.model.update, b.today), partial(deepcopy(b.als).update, b.today)),
        "compile": lambda: (
            chebycf.load(b.file("filter")).compile,
            partial(b.als.model.similar_items, np.arange(len(b.als.items)), 100),
        ),
        "evaluate": lambda: (partial(chebycf.evaluate, b.model, b.test, n=20), partial(b.als.evaluate, b.test)),
        "save": lambda: (partial(b.model.save, b.output), partial(write_plainly, b, b.file().read_bytes())),
        "load": lambda: (partial(chebycf.load, b.file()), b.file().read_bytes),
        "report": lambda: (
            lambda: Report(b.model, b.test).save(b.output.with_suffix(".html")),
            partial(als_trial, b),
            ALS_TRIALS,
        ),
    }


def write_plainly(b, content):
    with b.output.with_suffix(".plain").open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())


def command_cases(b):
    user, item, history = next(b.users), next(b.items), next(b.histories)
    lists, model = b.output.with_suffix(".parquet"), b.output.with_suffix(".chebycf")
    fixed = "--method", FIXED.name, "--no-table"
    grid = [word for name, values in GRID.items() for word in (f"--{name}", ",".join(map(str, values)))]

    def on_model(name, *arguments):
        return b.command(name, b.file(), *arguments)

    return {
        "first-run": lambda: (partial(first_run, "fit", b.train, "-o", model), b.command("fit", b.train, "-o", model)),
        "fit": lambda: (b.command("fit", b.train, "-o", model), b.als_command("fit")),
        "fit-filter": lambda: (b.command("fit", b.train, "-o", model, *fixed), b.als_command("fit")),
        "tune": lambda: (b.command("tune", b.train, *grid), partial(als_trial_commands, b), ALS_TRIALS),
        "recommend": lambda: (on_model("recommend", "-o", lists), b.als_command("recommend")),
        "user": lambda: (on_model("recommend", "--user", user), b.als_command("user", user)),
        "history": lambda: (
            on_model("recommend", *(f"--history={each}" for each in history)),
            b.als_command("history", *history),
        ),
        "similar": lambda: (on_model("similar", "-o", lists), b.als_command("similar")),
        "item": lambda: (on_model("similar", "--item", item), b.als_command("item", item)),
        "explain": lambda: (on_model("explain", "--user", user, "--item", item), b.als_command("explain", user, item)),
        "update": lambda: (on_model("update", b.today, "-o", model), b.als_command("update")),
        "compile": lambda: (b.command("compile", b.file("filter"), "-o", model), b.als_command("similar")),
        "evaluate": lambda: (on_model("evaluate", b.test, "-n", 20), b.als_command("evaluate")),
        "load": lambda: (on_model("info"), b.als_command("load")),
        "report": lambda: (
            on_model("report", b.test, "-o", b.output.with_suffix(".html")),
            partial(als_trial_commands, b),
            ALS_TRIALS,
        ),
    }


def http_cases(b):
    """implicit has no server, so its side is an empty route plus its own call."""

    def case(ours, theirs):
        return lambda: (ours, lambda: (b.ask("/empty"), theirs()))

    allow = b.allow.tolist()
    return {
        "user": case(lambda: b.ask(f"/recommend?user={next(b.users)}"), lambda: b.als.for_user(next(b.users))),
        "history": case(
            lambda: b.ask("/recommend", {"history": next(b.histories)}), lambda: b.als.for_history(next(b.histories))
        ),
        "allow": case(
            lambda: b.ask("/recommend", {"history": next(b.histories), "allow": allow}),
            lambda: b.als.for_history(next(b.histories), allow),
        ),
        "item": case(lambda: b.ask(f"/similar?item={next(b.items)}"), lambda: b.als.for_item(next(b.items))),
        "explain": case(
            lambda: b.ask("/explain?user={}&item={}".format(*next(b.listed))), lambda: b.als.explain(*next(b.listed))
        ),
    }


def adapter_cases(b):
    """Both sides take the very same call."""
    matrix = b.als.matrix
    users, items = (np.arange(size) for size in matrix.shape)

    def same(call, theirs=b.als.model):
        return lambda: (partial(call, b.adapter), partial(call, theirs))

    def one(model, recalculate):
        row = next(b.rows)
        return model.recommend(row, matrix[row], N, recalculate_user=recalculate)

    def saved(model):
        model.save(path := b.output.with_suffix(".npz" if model is b.als.model else ".chebycf"))
        return path

    return {
        "fit": lambda: (
            lambda: fitted(ImplicitRecommender(), matrix),
            lambda: fitted(AlternatingLeastSquares(), matrix),
        ),
        "recommend": same(lambda model: model.recommend(users, matrix, N)),
        "user": same(partial(one, recalculate=False), b.als.alone),
        "history": same(partial(one, recalculate=True), b.als.alone),
        "similar": same(lambda model: model.similar_items(items, N)),
        "item": same(lambda model: model.similar_items(next(b.rows) % len(items), N), b.als.alone),
        "evaluate": same(
            lambda model: ranking_metrics_at_k(model, matrix, b.als.like_train(b.test), K=20, show_progress=False)
        ),
        "save": same(saved),
        "load": lambda: tuple(partial(type(model).load, saved(model)) for model in (b.adapter, b.als.model)),
    }


INTERFACES = {"python": python_cases, "command": command_cases, "http": http_cases, "adapter": adapter_cases}


def side_by_side(ours, theirs, trials=1):
    """Return the seconds of one call of each. They take turns, and quick calls are averaged within a round."""
    rounds = [[one_round(ours), one_round(theirs)]]
    # The first round may have paid for an import or a model, so it only counts where it is too long to repeat.
    if sum(rounds[0]) < LONG_SECONDS:
        started = perf_counter()
        while len(rounds) <= ROUNDS and perf_counter() - started < ENOUGH_SECONDS:
            rounds.append([one_round(ours), one_round(theirs)])
    mine, other = (median(own[1:] or own) for own in zip(*rounds, strict=True))
    return mine, other * trials


def one_round(call):
    seconds = [timed(call)[0]]
    while sum(seconds) < ROUND_SECONDS:
        seconds += [timed(call)[0] for _ in range(SAMPLED if seconds[0] < ROUND_SECONDS / 10 else 1)]
    return np.mean(seconds)


def spelt(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", help="such as read, fit or history; the default is all")
    parser.add_argument("--data", type=Path, help="the folder that holds movietweetings/")
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=list(LOGS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--keep", type=Path, help="a folder in which the logs and models last from run to run")
    arguments = parser.parse_args()
    print(f"{'':34}{'chebycf':>10}{'yardstick':>11}{'speed-up':>10}")
    for name in arguments.logs:
        if name == "real" and arguments.data is None:
            print("real: skipped, as it needs --data")
            continue
        with ExitStack() as cleanup, threadpool_limits(1, "blas"):
            folder = arguments.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            workbench = Workbench(name, arguments.data, folder, cleanup)
            print(f"{name}: {workbench.events}", flush=True)
            for interface in arguments.interfaces:
                for feature, case in INTERFACES[interface](workbench).items():
                    if feature in (arguments.features or [feature]):
                        workbench.prepare(interface, feature)
                        ours, theirs = side_by_side(*case())
                        figures = f"{spelt(ours):>10}{spelt(theirs):>11}{theirs / ours:9.2f}x"
                        print(f"  {interface:<10}{feature:<22}{figures}", flush=True)


if __name__ == "__main__":
    main()
