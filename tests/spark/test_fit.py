"""Fits on a real Spark session, against the same fit on one machine."""

import pickle
from decimal import Decimal
from functools import reduce
from operator import add
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from graphs import clustered, drifting
from pyspark import RDD
from spark_lists import agreement, as_log, listed

import chebycf
import chebycf.spark
from chebycf.spark.jobs import executor_cores, total

TIMED = chebycf.ExtendedChebyCF(eta=8, history_half_life=0.1, trend_half_life=0.05, trend=0.5, trending=0.2)


def test_cut_rows_by_hops_are_those_of_one_machine(spark):
    log, method = as_log(clustered(1200, 1800)), chebycf.ChebyCF(phi=1.5, eta=40)
    frame, here = spark.createDataFrame(log), chebycf.fit(log, method).compile(600)
    models = [chebycf.spark.fit(parts, method, neighbours=600) for parts in (frame.coalesce(1), frame.repartition(7))]
    for model in models:
        assert all(map(np.array_equal, model.engine.table.rows, here.engine.table.rows, strict=True))
        assert model.info() == here.info() | {"histories": False, "depth": len(here.item_ids)}
    assert agreement(listed(models[0], frame), chebycf.fit(log, method, table=False)) >= 0.985


def test_shards_keep_the_lists_of_a_log_with_many_users_an_item(spark, monkeypatch):
    """The catalogue is too large for the dense solver and for whole rows."""
    monkeypatch.setattr("chebycf.tables.tabulator.MOST_WHOLE_ITEMS", 0)
    log, method = as_log(clustered(20_000, 2400, n_topics=12)), chebycf.ChebyCF(eta=12)
    frame = spark.createDataFrame(log)
    model = chebycf.spark.fit(frame, method, shards=2)
    assert 512 <= model.info()["neighbours"] < 2400
    assert agreement(listed(model, frame), chebycf.fit(log, method, table=False)) >= 0.985


def test_the_partitioning_changes_nothing_and_the_shards_only_rounding(spark):
    log = drifting()
    frame = spark.createDataFrame(log)
    first, second, many = (
        listed(chebycf.spark.fit(parts, TIMED, shards=shards), parts)
        for parts, shards in ((frame.coalesce(1), 2), (frame.repartition(5, "item_id"), 2), (frame, 3))
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    here = chebycf.fit(log, TIMED, table=False)
    assert agreement(first, here) >= 0.999
    assert agreement(many, here) >= 0.999


@pytest.mark.parametrize("shards", [1, 2])
def test_what_grows_with_the_events_reaches_java_in_small_pieces(spark, monkeypatch, shards):
    """Spark refuses a pickled value of over 2 GB."""
    persist, sizes = RDD.persist, []

    def measured(values, level):
        sizes.append(persist(values, level).map(lambda value: len(pickle.dumps(value))).collect())
        return values

    monkeypatch.setattr(RDD, "persist", measured)
    log, method = as_log(clustered(30_000, 60)), chebycf.LinearFilter()
    model = chebycf.spark.fit(spark.createDataFrame(log), method, shards=shards)
    assert min(map(sum, sizes)) > 1_000_000
    assert max(map(max, sizes)) < 300_000
    pd.testing.assert_frame_equal(model.recommend_for([1]), chebycf.fit(log, method).recommend_for([1]), rtol=1e-4)


@pytest.mark.parametrize(
    ("master", "setting", "cores"),
    [
        ("local[8]", "2", 8),
        ("spark://master", None, 8),
        ("spark://master", "2", 2),
        ("yarn", None, 1),
        ("yarn", "4", 4),
        ("k8s://master", None, 1),
    ],
)
def test_an_executors_cores_follow_the_default_of_each_kind_of_cluster(master, setting, cores):
    settings = {"spark.executor.cores": setting} if setting else {}
    assert executor_cores(Mock(master=master, defaultParallelism=8, getConf=lambda: settings)) == cores


def test_many_shards_are_added_up_in_a_fixed_order(spark):
    parts = np.random.default_rng(0).normal(size=(11, 1000)).astype(np.float32)
    expected = reduce(add, parts[:8]) + reduce(add, parts[8:])
    assert np.array_equal(total(spark.sparkContext.parallelize(parts, len(parts))), expected)


@pytest.mark.parametrize(
    "method",
    [
        chebycf.ChebyCF(eta=12),
        chebycf.GFCF(eta=12),
        chebycf.BSPM(eta=12),
        chebycf.GTE(),
        chebycf.LinkProp(gamma=0.7),
        chebycf.Trending(),
        chebycf.LearnedFilter(
            polynomial=(1, -0.5),
            neighbours=(0.3, -0.2, 0.1),
            band_edges=(4, 8),
            bands=(0.1, 0.2),
            inputs=(0.2, 0.5, 0.8),
            outputs=np.full((3, 9), 0.1),
            trending=(-2, *[0.1] * 9),
            epsilon=0.4,
            history_half_life=0.1,
        ),
    ],
    ids=lambda method: method.name,
)
def test_each_method_scores_as_on_one_machine(spark, method):
    """The log has weights, returns, times, a stray date and three components."""
    log = drifting(300, 120, 4000)
    islands = as_log(sp.block_diag([clustered(30, 12), clustered(9, 6)], "csr")) + 1000
    log = pd.concat([log, islands.assign(timestamp=log["timestamp"].min())], ignore_index=True)
    log["amount"] = np.random.default_rng(0).uniform(-0.5, 4, len(log))
    log.loc[0, "timestamp"] = 4e9
    here = chebycf.fit(log, method, weight_column="amount", table=False)
    model = chebycf.spark.fit(spark.createDataFrame(log), method, weight_column="amount", shards=2)
    for history in ({0: 1, 6: 2.5, 13: 1}, [1001], []):
        found, expected = (own.recommend_for(history, n=10) for own in (model, here))
        pd.testing.assert_frame_equal(found, expected, rtol=2e-3)
    found, expected = (own.similar_items([0, 7], n=5) for own in (model, here))
    pd.testing.assert_frame_equal(found, expected, rtol=2e-3)
    facts = ("users", "items", "pairs", "components", "weighted", "rank", "events")
    assert [model.info()[fact] for fact in facts] == [here.info()[fact] for fact in facts]


@pytest.mark.parametrize("shards", [1, 3])
def test_the_reading_rules_hold(spark, shards):
    users = [17850.0, 17850.0, None, 2.5, 2.5, 3.0, 3.0, float("nan"), 4.0, 4.0]
    log = pa.table(
        {
            "Customer ID": users,
            "the.sku": ["007", "7", "7", "007", " ", "7", "mug", "mug", None, "mug"],
            "type": ["view", "Buy", "buy", "buy", "buy", "view", "buy", "buy", "buy", "other"],
            "qty": [Decimal(value) for value in (1, 2, 1, 1, 1, 1, -1, 1, 1, 1)],
            "date": [f"{day}/01/2024 10:00" for day in range(13, 22)] + [None],
            "unused": [[1]] * 10,
        }
    )
    options = {"item_column": 1, "weight_column": "QTY", "event_weights": {"view": 1, "buy": 5}}
    here = chebycf.fit(log, chebycf.LinearFilter(), **options)
    model = chebycf.spark.fit(spark.createDataFrame(log), chebycf.LinearFilter(), shards=shards, **options)
    assert model.info()["events"] == here.info()["events"]
    assert model.rules == here.rules
    pd.testing.assert_frame_equal(model.recommend_for(["007"]), here.recommend_for(["007"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"user_column": "buyer"}, "has no column 'buyer'"),
        ({"time_column": "when"}, "has no column 'when'"),
        ({"separator": ";"}, "does not apply to a Spark frame"),
        ({"eta": 3}, "belongs to the method"),
        ({"shards": 0}, "shards must be"),
        ({"method": chebycf.PGSP()}, "needs every user's edges"),
        ({"method": chebycf.SGFCF()}, "needs every user's edges"),
        ({"method": chebycf.LinkProp(rounds=2)}, "needs every user's edges"),
    ],
)
def test_mistakes_are_refused_before_any_job(spark, arguments, message):
    frame = spark.sql("SELECT raise_error('a job ran') AS user, 1 AS item")
    with pytest.raises(chebycf.ChebyCFError, match=message):
        chebycf.spark.fit(frame, **arguments)


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ("id AS user, id AS item, 'heavy' AS weight", {"weight_column": "weight"}, "not a finite number in at least 9"),
        ("id AS user, id AS item, '1,000' AS weight", {"weight_column": "weight", "shards": 2}, "--decimal"),
        ("id AS user, id AS item, 'soon' AS at", {"time_column": "at", "shards": 2}, "holds no times"),
        ("id AS user, id AS item", {"method": chebycf.Trending(), "shards": 2}, "needs a log with times"),
        ("id AS user, id AS item, 'view' AS event", {"target": "buy"}, "the log's event types are 'view'"),
        ("id AS user, id AS item, 'view' AS event", {"target": "buy", "shards": 2}, "event types are 'view'"),
        ("id AS user, array(id) AS item", {}, "holds lists"),
        ("id AS user, NULL AS item", {"shards": 2}, "no events to use"),
    ],
)
def test_an_executors_error_comes_back_plain(spark, columns, arguments, message):
    with pytest.raises(chebycf.DataError, match=message) as caught:
        chebycf.spark.fit(spark.sql(f"SELECT {columns} FROM range(9)"), **arguments)
    assert "\n" not in str(caught.value)
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_a_catalogue_too_large_for_an_executor_is_refused_before_the_shuffle(spark):
    frame = spark.sql("SELECT array(id) AS user, id AS item FROM range(3000000)")  # Reading would refuse these users.
    with pytest.raises(chebycf.NotEnoughMemoryError, match="On an executor, a catalogue of about"):
        chebycf.spark.fit(frame, chebycf.ChebyCF(), neighbours=1_000_000)


def test_each_kind_of_frame_is_sent_to_its_own_fit(spark):
    with pytest.raises(chebycf.DataError, match=r"chebycf\.spark\.fit"):
        chebycf.fit(spark.sql("SELECT 1 AS user, 1 AS item"))
    with pytest.raises(chebycf.SettingError, match=r"use chebycf\.fit"):
        chebycf.spark.fit(drifting())
