"""Two executor processes, of which one is killed in the middle of a job."""

import threading
import time
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest
from graphs import drifting
from spark_lists import listed

import chebycf
import chebycf.spark
from chebycf.progress import Reporter

METHOD = chebycf.GFCF(eta=8)


def executors(cluster):
    """Return the executor processes that this session's own Java process started."""
    children = psutil.Process(cluster.sparkContext._gateway.proc.pid).children()
    return [child for child in children if "ExecutorBackend" in str(child.as_dict(["cmdline"]))]


@contextmanager
def killing(cluster):
    """Kill one executor as soon as both are running a task. Yield the list that it then joins."""
    tracker, killed, ended = cluster.sparkContext._jsc.sc().statusTracker(), [], threading.Event()

    def watch():
        while not killed and not ended.wait(0.005):
            if sum(executor.numRunningTasks() > 0 for executor in tracker.getExecutorInfos()) == 2:
                killed.append(min(executors(cluster), key=lambda process: process.create_time()))
                killed[0].kill()

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield killed
    finally:
        ended.set()
        watcher.join()


def wait_for_two_executors(cluster):
    tracker, deadline = cluster.sparkContext._jsc.sc().statusTracker(), time.monotonic() + 300
    while len(tracker.getExecutorInfos()) < 3:  # The driver is among them.
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def frame(cluster):
    wait_for_two_executors(cluster)
    return cluster.createDataFrame(drifting())


@pytest.mark.parametrize(("method", "shards"), [(METHOD, 2), (chebycf.Ranker(), 2), (METHOD, 1)], ids=str)
def test_a_loss_while_the_tables_are_built_changes_no_result(cluster, frame, monkeypatch, method, shards):
    """By then the executors hold the shards or the filter, which Spark has to work out again."""
    monkeypatch.setattr("chebycf.ranker.rehearsal._MOST_TURNS", 1)
    expected, stage, losses = chebycf.spark.fit(frame, method, shards=shards, times=False), Reporter.stage, []

    @contextmanager
    def lossy(reporter, description, total=None):
        if description in ("Building the item table", "Building the graphs"):
            wait_for_two_executors(cluster)
            with killing(cluster) as killed, stage(reporter, description, total) as advance:
                yield advance
            losses.extend(killed)
        else:
            with stage(reporter, description, total) as advance:
                yield advance

    monkeypatch.setattr(Reporter, "stage", lossy)
    found = chebycf.spark.fit(frame.repartition(3, "item_id"), method, shards=shards, times=False)
    assert len(losses) == 1
    pd.testing.assert_frame_equal(found.similar_items(n=300), expected.similar_items(n=300), check_exact=True)
    pd.testing.assert_frame_equal(found.recommend_for([0, 6]), expected.recommend_for([0, 6]), check_exact=True)
    assert found.info() == expected.info()


def test_a_loss_while_listing_changes_no_result(cluster, frame):
    model = chebycf.fit(drifting(), METHOD, table=True)
    wait_for_two_executors(cluster)
    with killing(cluster) as killed:
        found = listed(model, frame)
    assert len(killed) == 1
    pd.testing.assert_frame_equal(found, model.recommend(n=20), check_exact=True)
