"""chebycf.spark against Spark's ALS on the same cluster, and the driver's memory as the users grow.

Each side runs in a process and a session of its own, from a Parquet log to Parquet lists of 20 for every user.
"""

import argparse
import gc
import json
import os
import re
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from urllib.request import urlopen

import numpy as np
import pandas as pd
import psutil
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession
from workloads import GOWALLA, generated, published

import chebycf
import chebycf.spark
from chebycf.progress import Reporter

N = 20
ITERATIONS = 10  # ALS's default.
FACTS = "method", "users", "items", "pairs", "neighbours", "agreement"
WORKLOADS = {
    "gowalla": published("gowalla", GOWALLA),
    "ten-million": generated(375_000, 50_000, 11_250_000, 100, chebycf.ChebyCF()),
    "users": generated(100_000, 5_000, 3_000_000, 20, chebycf.ChebyCF(eta=64)),
    "users-x10": generated(1_000_000, 5_000, 30_000_000, 20, chebycf.ChebyCF(eta=64)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--master", default="local[2]")
    parser.add_argument("--memory", default="4g", help="the driver's Java heap")
    parser.add_argument("--sides", nargs="+", default=["chebycf", "als", "quality"], help="chebycf, als, quality")
    parser.add_argument("--shards", type=int, help="the number of shards, in place of the one that fit chooses")
    parser.add_argument("--filter", action="store_true", help="fit ChebyCF in place of the default model")
    parser.add_argument("--neighbours", type=int, help="ChebyCF's width, in place of the one that fit chooses")
    parser.add_argument("--als-share", type=float, default=1.0, help="list for this share of the users, and scale up")
    parser.add_argument("--als-iterations", type=int, default=ITERATIONS, help="fit 1 and so many, and extrapolate")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the logs and lists between runs")
    arguments = parser.parse_args()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            if WORKLOADS[part].folder and not arguments.data:
                print(f"{part}: skipped, as it needs --data")
                continue
            folder = (arguments.keep or Path(scratch)).absolute() / part
            if not (folder / "log").exists():
                apart(write_log, part, folder, arguments)
            for side in ["chebycf"] if part.startswith("users") else arguments.sides:
                facts = apart({"chebycf": ours, "als": als, "quality": quality}[side], part, folder, arguments)
                print(f"{part}, {side}:", json.dumps(facts, indent=1), flush=True)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_log(part, folder, arguments):
    users, items = WORKLOADS[part].matrix(arguments.data).nonzero()
    (folder / "log").mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(len(users)), 4)):
        pd.DataFrame({"user_id": users[rows], "item_id": items[rows]}).to_parquet(folder / "log" / f"{number}.parquet")


@contextmanager
def session(arguments):
    settings = {"spark.driver.memory": arguments.memory, "spark.log.level": "OFF", "spark.ui.port": "0"}
    settings["spark.ui.showConsoleProgress"] = "false"
    if arguments.master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    with SparkSession.builder.master(arguments.master).config(map=settings).getOrCreate() as spark:
        yield spark


def method_of(part, arguments):
    return WORKLOADS[part].method if arguments.filter else None


def ours(part, folder, arguments):
    stages = time_stages()
    with session(arguments) as spark:
        spent, started, frame = cpu_seconds(), perf_counter(), spark.read.parquet(str(folder / "log"))
        model = chebycf.spark.fit(
            frame, method_of(part, arguments), neighbours=arguments.neighbours, shards=arguments.shards
        )
        fitted, at_fit = perf_counter(), traffic(spark)
        listing = perf_counter()
        chebycf.spark.recommend(model, frame, n=N).write.parquet(str(folder / "chebycf"), mode="overwrite")
        seconds = {"fit": fitted - started, "lists": perf_counter() - listing}
        return {
            **{key: value for key, value in model.info().items() if key in FACTS},
            **rounded(seconds | {"total": sum(seconds.values()), "CPU seconds": cpu_seconds() - spent}),
            "stages": rounded(stages),
            "traffic of the fit": at_fit,
            "traffic in all": traffic(spark),
            "driver's Python peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            "largest local worker's peak MB": worker_peak(),
            "driver's Java heap in use MB": heap_in_use(spark),
        }


def als(part, folder, arguments):
    with session(arguments) as spark:
        spent, started = cpu_seconds(), perf_counter()
        frame = spark.read.parquet(str(folder / "log")).selectExpr("*", "1.0 AS rating")
        settings = {"rank": 64, "implicitPrefs": True, "alpha": 20.0, "regParam": 0.1, "seed": 0}
        estimator, count = ALS(userCol="user_id", itemCol="item_id", **settings), arguments.als_iterations
        model = estimator.setMaxIter(count if count == ITERATIONS else 1).fit(frame)
        fit_seconds = perf_counter() - started
        if count != ITERATIONS:
            started, model = perf_counter(), estimator.setMaxIter(count).fit(frame)
            fit_seconds += (perf_counter() - started - fit_seconds) * (ITERATIONS - 1) / (count - 1)
        fitted, share = perf_counter(), arguments.als_share
        if share < 1:
            lists = model.recommendForUserSubset(model.userFactors.sample(share, 0).selectExpr("id AS user_id"), N)
        else:
            lists = model.recommendForAllUsers(N)
        lists.write.parquet(str(folder / "als"), mode="overwrite")
        seconds = {"fit": fit_seconds, "lists": (perf_counter() - fitted) / share}
        facts = rounded(seconds | {"total": sum(seconds.values())}) | {"traffic in all": traffic(spark)}
        if count == ITERATIONS and share == 1:
            facts["CPU seconds"] = round(cpu_seconds() - spent, 1)
        for name, factors in (("users", model.userFactors), ("items", model.itemFactors)):
            if WORKLOADS[part].folder:
                factors.write.parquet(str(folder / f"als-{name}"), mode="overwrite")
        return facts


def quality(part, folder, arguments):
    """Compare with the same method on one machine, and measure on the test set where there is one."""
    lists, log = pd.read_parquet(folder / "chebycf"), pd.read_parquet(folder / "log")
    here = chebycf.fit(log, method_of(part, arguments), table=False)
    expected = here.recommend(here.user_ids[:: len(here.user_ids) // 30_000 * 10 or 1], n=N)
    facts = {"entries equal to one machine's": len(expected.merge(lists, on=["user_id", "item_id"])) / len(expected)}
    if WORKLOADS[part].folder:
        test = chebycf.read_events(arguments.data / WORKLOADS[part].folder / "test.txt").to_table().to_pandas()
        facts["recall@20"] = recall(lists, test)
        facts["recall@20 on one machine"] = recall(here.recommend(n=N), test)
        if (folder / "als-users").exists():
            facts["recall@20 of ALS"] = recall(unseen_by_als(folder, here.events.matrix), test)
            listed = pd.read_parquet(folder / "als").explode("recommendations")
            listed["item_id"] = [entry["item_id"] for entry in listed.pop("recommendations")]
            facts["recall@20 of ALS as listed, with seen items"] = recall(listed, test)
    return rounded(facts, 4)


def unseen_by_als(folder, seen):
    """Spark's ALS lists a user's own items too. This leaves them out, at no cost to its time."""
    users, items = (
        np.stack(pd.read_parquet(folder / f"als-{name}").sort_values("id")["features"]) for name in ("users", "items")
    )
    best = []
    for rows in np.array_split(np.arange(len(users)), 64):
        scores = users[rows] @ items.T
        scores[seen[rows].nonzero()] = -np.inf
        best.append(np.argpartition(-scores, N, axis=1)[:, :N].copy())
    return pd.DataFrame({"user_id": np.arange(len(users)).repeat(N), "item_id": np.concatenate(best).ravel()})


def recall(lists, test):
    hits = test.merge(lists, on=["user_id", "item_id"]).value_counts("user_id")
    return hits.div(test.value_counts("user_id"), fill_value=0).mean()


def time_stages():
    """Add up the time of each stage that the fit reports."""
    seconds, stage = {}, Reporter.stage

    @contextmanager
    def timed(reporter, description, total=None):
        started = perf_counter()
        with stage(reporter, description, total) as advance:
            yield advance
        seconds[description] = seconds.get(description, 0) + perf_counter() - started

    Reporter.stage = timed
    return seconds


def traffic(spark):
    """Return the session's counts so far, from its own status pages."""
    context = spark.sparkContext
    with urlopen(f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/stages?status=complete") as page:
        stages = json.load(page)
    sums = {key: sum(stage[key] for stage in stages) for key in ("shuffleWriteBytes", "resultSize")}
    return {
        "stages": len(stages),
        "shuffled MB": sums["shuffleWriteBytes"] >> 20,
        "results MB": sums["resultSize"] >> 20,
    }


def cpu_seconds():
    """Of this process and its descendants, which in local mode are all of Spark."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in [own, *own.children(recursive=True)])


def worker_peak():
    """On Linux, and where the executors are this process's descendants."""
    workers = [child for child in psutil.Process().children(recursive=True) if child.name().startswith("python")]
    states = (Path(f"/proc/{worker.pid}/status").read_text() for worker in workers)
    return max((int(peak) for state in states for peak in re.findall(r"VmHWM:\s+(\d+)", state)), default=0) // 1024


def heap_in_use(spark):
    gc.collect()
    runtime = spark.sparkContext._jvm.Runtime.getRuntime()
    runtime.gc()
    return (runtime.totalMemory() - runtime.freeMemory()) >> 20


def rounded(numbers, digits=1):
    return {name: round(float(value), digits) for name, value in numbers.items()}


if __name__ == "__main__":
    main()
