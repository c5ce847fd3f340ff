"""The default model on a real Spark session, against the same on one machine."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from graphs import drifting
from spark_lists import listed

import chebycf
import chebycf.spark
from chebycf.kernels.arrays import BLOCK
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.ranker.log import LocalLog
from chebycf.ranker.rehearsal import Rehearsal
from chebycf.ranker.setting import Setting
from chebycf.spark.jobs import Holdings, fetched
from chebycf.spark.log import SparkLog
from chebycf.tables.neighbours import Paths

assert_equal = partial(pd.testing.assert_frame_equal, check_exact=True)


@pytest.fixture(scope="module")
def shop():
    """Oldest first, with repeats, baskets, moments that only order settles, and a type that one user has."""
    log = drifting().sort_values("timestamp", ignore_index=True)
    log["timestamp"] -= log["timestamp"] % 500_000
    log["order_id"] = log["timestamp"] // 500_000 * 1000 + log["user_id"]
    log["type"] = np.where(log.index % 3 > 0, "Purchase", "view")
    log.loc[log["user_id"] == 7, "type"] = "abandon"
    return log


@pytest.fixture(scope="module")
def here(shop):
    return chebycf.fit(shop, ordered=True, catalogue={1: "Teapot"})


@pytest.fixture(scope="module")
def model(spark, shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("ranker") / "model"
    chebycf.spark.fit(spark.createDataFrame(shop), ordered=True, catalogue={1: "Teapot"}, neighbours=9).save(path)
    return chebycf.load(path)


def test_a_small_log_gets_the_model_of_one_machine(model, here):
    assert model.info() == here.info() | {"histories": False}
    assert replace(model.rules, titles=False) == here.rules
    assert_equal(model.recommend_for([6, 0]), here.recommend_for([6, 0]))
    assert_equal(model.similar_items(n=3), here.similar_items(n=3))
    assert_equal(model.compile(9).explain_for([6, 0], 12), here.explain_for([6, 0], 12))


def test_the_lists_are_those_of_one_machine_for_each_question(spark, shop, model, here):
    requests = {"horizon": "period"}, {"horizon": "next"}, {"horizon": "next", "exclude_seen": False}
    expected = [here.recommend(n=20, **request) for request in requests]
    assert len({tuple(lists["item_id"]) for lists in expected}) == len(requests)
    for request, lists in zip(requests, expected, strict=True):
        assert_equal(listed(model, spark.createDataFrame(shop), **request), lists)


def test_shards_agree_on_types_and_keep_the_accuracy(spark, shop, monkeypatch):
    monkeypatch.setattr("chebycf.ranker.rehearsal._MOST_TURNS", 1)
    train, test = shop[:11_000], shop[11_000:].query("type == 'Purchase'")
    ids = np.arange(shop["item_id"].max() + 7)
    options = {"ordered": True, "catalogue": {"sku": ids, "shelf": [f"shelf {number % 6}" for number in ids]}}
    here = chebycf.fit(train, **options)
    model = chebycf.spark.fit(spark.createDataFrame(train), shards=2, **options)
    assert model.info()["attribute_weights"] == {"shelf": 1}
    assert model.recommend_for([0], n=1, allow=ids[-6:])["item_id"].item() % 6 == 0
    assert not spark.sparkContext._jsc.getPersistentRDDs()
    assert model.engine.setting.kinds == here.engine.setting.kinds == (2, 0)
    facts = "events", "signals", "horizon", "repeats"
    assert [model.info()[fact] for fact in facts] == [here.info()[fact] for fact in facts]
    np.testing.assert_array_equal(model.engine.item_counts, here.engine.item_counts)
    lists = listed(model, spark.createDataFrame(train)), here.recommend(n=20)
    found, expected = (len(test.merge(own, on=["user_id", "item_id"])) for own in lists)
    assert found > 0.9 * expected > 100


def test_a_shard_may_have_no_users_or_no_times(spark, monkeypatch):
    monkeypatch.setattr("chebycf.ranker.rehearsal._MOST_TURNS", 1)
    rows = "SELECT id % 2 AS user, id DIV 3 AS item, IF(id % 2 = 0, timestamp_seconds(1e9 + id * 1e5), NULL) AS time"
    frame = spark.sql(f"{rows} FROM range(30)")
    assert sorted(frame.repartition(3, "user").rdd.glom().map(len).collect()) == [0, 15, 15]
    model = chebycf.spark.fit(frame, shards=3)
    assert model.engine.uses_times
    assert model.engine.item_counts.tolist() == [2] * 10
    assert len(model.recommend_for([0], n=9)) == 9


@pytest.fixture
def logs(spark):
    """The same users in this process and in three shards."""
    events = chebycf.read_events(drifting())
    parts = [events.histories.part(slice(first, first + 200)) for first in (0, 200, 400)]
    with Holdings(spark.sparkContext) as holdings, CpuBackend(1) as backend:
        sharded = SparkLog(spark.sparkContext.parallelize(parts, 3), len(events.items), backend, holdings)
        yield LocalLog(events.histories, len(events.items), backend), sharded


def test_the_shards_tables_add_up_in_any_blocks(logs, monkeypatch):
    def paths(shard):
        by_user, by_item = shard.sides()
        return Paths.product(by_item.to_scipy(by_user.n_rows), by_user.to_scipy(by_item.n_rows))

    n_items = logs[0].n_items
    merits, lifts = np.random.default_rng(0).uniform(0.5, 2, (2, n_items)).astype(np.float32)
    widths = np.where(np.arange(n_items) % 2, n_items, 30).astype(np.int32)
    expected, found = (log.neighbours(paths, widths, merits, lifts) for log in logs)
    monkeypatch.setattr("chebycf.spark.log._BYTES_PER_MERGE", 100_000)
    assert all(map(np.array_equal, logs[1].neighbours(paths, widths, merits, lifts), found, strict=True))
    expected, found = (table.to_scipy(n_items).toarray() for table in (expected, found))
    # An entry is one byte, for the root of its share of the row's largest.
    roots = (np.sqrt(table / expected.max(axis=1, keepdims=True))[1::2] for table in (found, expected))
    np.testing.assert_allclose(*roots, atol=3 / 255)
    assert np.minimum(found, expected)[::2].sum() > 0.9 * expected[::2].sum()


@pytest.mark.parametrize("most_dense", [0, 2048])
def test_the_gram_operator_is_that_of_one_machine_and_is_freed(spark, logs, monkeypatch, most_dense):
    monkeypatch.setattr("chebycf.spark.gram._MOST_DENSE_ITEMS", most_dense)
    monkeypatch.setattr("chebycf.spark.gram._BYTES_PER_JOB", 2 * 4 * BLOCK * logs[0].n_items)
    rng, held = np.random.default_rng(0), spark.sparkContext._jsc.getPersistentRDDs
    blocks, scale = rng.random((3, logs[0].n_items, BLOCK), np.float32), rng.uniform(0.5, 2, logs[0].n_items)
    expected, found = np.empty((2, *blocks.shape), np.float32)
    logs[0].gram(0.35, scale).apply_each(blocks, expected, [3])
    gram = logs[1].changed(lambda shard: shard.pairs).gram(0.35, scale)
    gram.apply_each(blocks, found, [3])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert len(held()) > 1
    del gram
    assert len(held()) == 1


def test_users_of_different_shards_have_different_numbers(logs):
    rehearsal = Rehearsal(Setting.of(logs[0], None, (), "random"), 0, 1, 0)
    users = np.concatenate([own.users for own in logs[1].total(partial(rehearsal.exercises, "period", 1e9))])
    assert len(np.unique(users)) == len(users) > 500


def test_a_large_model_comes_back_in_several_jobs(spark, monkeypatch):
    monkeypatch.setattr("chebycf.spark.jobs._CELLS_PER_JOB", 2)
    with Holdings(spark.sparkContext) as holdings:
        found = fetched(spark.sparkContext.parallelize([150_000], 1).map(np.arange), holdings)
    np.testing.assert_array_equal(found, np.arange(150_000))
