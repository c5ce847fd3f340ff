"""Lists on a real Spark session, against those of `Model.recommend`."""

from pathlib import Path

import pandas as pd
import pytest
from graphs import drifting
from pyspark import SparkFiles
from spark_lists import listed

import chebycf
import chebycf.spark
from chebycf.errors import UnmatchedIdsWarning

METHOD = chebycf.ExtendedChebyCF(eta=8, history_half_life=0.1, trend_half_life=0.05, trending=0.2)


@pytest.fixture(scope="module")
def log():
    log = drifting(80, 60, 900)
    return log.assign(amount=log.index % 3 + 1, item_id="sku" + log["item_id"].astype(str))


@pytest.fixture(scope="module")
def frame(spark, log):
    return spark.createDataFrame(log)


@pytest.fixture(scope="module")
def here(log):
    return chebycf.fit(log, METHOD, weight_column="amount", catalogue={"sku1": "Teapot"}, table=False)


@pytest.fixture(scope="module")
def model(spark, frame):
    titles = spark.createDataFrame([("sku1", "Teapot")], ["item", "title"])
    return chebycf.spark.fit(frame, METHOD, weight_column="amount", catalogue=titles)


def test_filters_caps_and_stock_hold_on_executors(here, frame):
    products = pd.DataFrame({"item_id": [f"sku{item}" for item in range(60)], "price": range(60)})
    stocked = here.with_catalogue(products.assign(brand=["a", "b", "c"] * 20, available=products["price"] % 7 > 0))
    limits = {"n": 5, "where": {"price": {"max": 40}, "brand": ("a", "b")}, "limit_per": {"brand": 2}}
    assert_same(listed(stocked, frame, **limits), stocked.recommend(**limits))
    with pytest.raises(chebycf.SettingError, match="colour"):
        chebycf.spark.recommend(stocked, frame, where={"colour": "red"})


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected.sort_values(["user_id", "rank"], ignore_index=True), rtol=1e-4)


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"n": 1000, "exclude_seen": False},
        {"allow": ["sku1", "sku2", "sku8", "unknown"], "deny": {"sku2"}},
        {"allow": {3: ["sku1", "sku5"], "4": [], 5: None}, "deny": {3: "sku5", 6: ["sku0", "sku6"]}},
    ],
    ids=str,
)
def test_the_lists_are_those_of_one_machine(model, here, frame, request_):
    assert_same(listed(model, frame, **{"n": 5} | request_), here.recommend(**{"n": 5} | request_))


def test_a_model_from_one_machine_is_served_too(here, frame):
    assert_same(listed(here, frame), here.recommend(n=20))


def test_lists_as_frames_match_users_by_their_spelling(spark, model, here, frame):
    best = here.recommend(n=2)
    deny = spark.createDataFrame(best[["item_id", "user_id"]].astype(str))
    own = spark.createDataFrame([(3.0, "sku1"), (3.0, "sku5"), (None, "sku1"), (999.0, "sku1")], ["customer", "sku"])
    denied = best.groupby("user_id")["item_id"].agg(list).to_dict()
    assert_same(
        listed(model, frame, allow=own, deny=deny), here.recommend(n=20, allow={3: ["sku1", "sku5"]}, deny=denied)
    )
    shared = spark.createDataFrame([("sku1",), ("sku5",), (None,)], ["stock"])
    assert_same(listed(model, frame, allow=shared), here.recommend(n=20, allow=["sku1", "sku5"]))


def test_strangers_get_the_labelled_fallback(spark, model, here, frame):
    expected = here.recommend([3, 999], n=20)
    assert set(expected.query("user_id == 999")["source"]) == {"popular"}
    assert_same(listed(model, frame, users=["3", 999]), expected)
    assert_same(listed(model, frame, users=spark.createDataFrame([(3,), (999,), (3,), (None,)], ["who"])), expected)
    assert set(listed(model, frame, users=[3, "ann"])["user_id"]) == {"3", "ann"}
    unknown_items = spark.createDataFrame([(999, "new"), (None, "sku1")], ["user", "item"])
    assert_same(listed(model, unknown_items), here.recommend([999], n=20))
    assert listed(model, frame.limit(0)).empty


@pytest.mark.parametrize(
    ("kind", "user"), [("string", "007"), ("double", 17850.0), ("double", 2.5), ("long", 2**62 + 1)]
)
def test_users_come_back_as_they_went_in(spark, model, here, kind, user):
    lists = listed(model, spark.createDataFrame([(user, "sku1")], f"user {kind}, item string"), n=3)
    assert lists["user_id"].tolist() == [user] * 3
    assert lists["item_id"].tolist() == here.recommend_for(["sku1"], n=3)["item_id"].tolist()


def test_a_list_that_matches_nothing_is_warned_of_on_the_driver(spark, model, frame, recwarn):
    def warned(deny):
        recwarn.clear()
        chebycf.spark.recommend(model, frame, deny=deny)
        return [str(each.message) for each in recwarn if each.category is UnmatchedIdsWarning]

    assert warned({"3": ["sku1"], ...: ["nil"]}) == []
    [users], [items] = warned({"ann": ["sku1"]}), warned(spark.createDataFrame([(3, "nil")], ["user", "item"]))
    assert ("only for users" in users, "none of the items" in items) == (True, True)


def test_a_model_is_shipped_once(log, frame):
    model, folder = chebycf.fit(log, chebycf.Popular()), Path(SparkFiles.getRootDirectory())
    before = len(list(folder.glob("*.chebycf")))
    for n in (1, 2):
        assert chebycf.spark.recommend(model, frame, n=n).count() == 80 * n
    assert len(list(folder.glob("*.chebycf"))) == before + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"horizon": "soon"}, "horizon must be"),
        ({"allow": "stock.csv"}, "not the name of a file"),
        ({"item_column": "x"}, "no column"),
    ],
)
def test_mistakes_are_refused_at_the_call(model, frame, arguments, message):
    with pytest.raises(chebycf.ChebyCFError, match=message):
        chebycf.spark.recommend(model, frame, **arguments)
