"""`where`, `limit_per` and stock, against a plain loop over a whole ranking."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from graphs import drifting

import chebycf
from chebycf import SettingError
from chebycf.model import restrictions

USERS = [0, 1, 2, 3, 4, 5, 999]
LOG = drifting(80, 60, 1200)
PRODUCTS = pd.DataFrame(
    {
        "item_id": range(62),
        "title": [f"Thing {item}" for item in range(62)],
        "brand": ["Acme' OR 1=1 --" if item % 12 else f"brand {item}" for item in range(61)] + [None],
        "tags": [f"t{item % 7}|u{item % 5}" for item in range(62)],
        "price": [item * 7 % 31 + 0.5 for item in range(62)],
        "vegan": [item % 3 > 0 for item in range(62)],
    }
)
ROWS = PRODUCTS.set_index("item_id")
SOLD_OUT = set(range(0, 62, 4))
CALLS = {
    "recommend": lambda model, **limits: model.recommend(USERS, **limits),
    "history": lambda model, **limits: model.recommend_for([0, 6], **limits).assign(user_id=0),
    "similar": lambda model, **limits: model.similar_items([0, 6], **limits),
    "rerank": lambda model, **limits: model.rerank(range(60), 1, **limits).assign(user_id=0),
}


@pytest.fixture(scope="module", params=[chebycf.Ranker(), chebycf.ChebyCF(eta=8)], ids=["ranker", "filter"])
def model(request):
    return chebycf.fit(LOG, request.param, catalogue=PRODUCTS)


@pytest.fixture(scope="module")
def stocked(model):
    return model.with_catalogue(pd.DataFrame({"item_id": sorted(SOLD_OUT), "available": "no"}))


@pytest.fixture(params=[1, 4096], ids=["sifted", "narrowed"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(restrictions, "_MANY_ITEMS", request.param)


def sifted(whole, n, is_wanted, caps):
    kept = []
    for _, rows in whole.groupby("user_id" if "user_id" in whole else "target_item_id", sort=False):
        counts, own = Counter(), []
        for place, item in rows["item_id"].items():
            values = [(name, value) for name in caps for value in str(ROWS.at[item, name]).split("|")]
            if is_wanted(ROWS.loc[item]) and all(counts[value] < caps[value[0]] for value in values):
                counts.update(values)
                own.append(place)
        kept += own[:n]
    return whole.loc[kept].drop(columns="rank").reset_index(drop=True)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("limits", "is_wanted"),
    [
        ({}, lambda row: True),
        ({"where": {"brand": "Acme' OR 1=1 --"}, "deny": [1, 7]}, lambda row: row.name % 12 and row.name not in (1, 7)),
        (
            {"where": {"tags": ["t1", "u2"], "vegan": "yes"}},
            lambda row: row.vegan and {"t1", "u2"} & {*row.tags.split("|")},
        ),
        ({"where": {"price": {"min": 3.5, "max": "20.5"}}}, lambda row: 3.5 <= row.price <= 20.5),
        ({"where": {"vegan": False}, "allow": range(30)}, lambda row: not row.vegan and row.name < 30),
        ({"where": {"brand": "nobody"}}, lambda row: False),
        ({"limit_per": {"tags": 1}}, lambda row: True),
        ({"limit_per": {"vegan": 1}}, lambda row: True),
        ({"limit_per": {"brand": 2, "tags": 2}, "where": {"vegan": True}}, lambda row: row.vegan),
    ],
)
def test_a_list_is_the_whole_ranking_sifted(model, stocked, call, limits, is_wanted):
    whole, caps = call(model, n=60), limits.get("limit_per", {})
    for own, gone in (model, set()), (stocked, SOLD_OUT):
        expected = sifted(whole, 3, lambda row, gone=gone: row.name not in gone and is_wanted(row), caps)
        pd.testing.assert_frame_equal(call(own, n=3, **limits).drop(columns="rank"), expected, rtol=1e-4)


def test_a_cap_fills_the_list_from_the_very_end(model):
    products = PRODUCTS.assign(brand="Acme")
    last = model.recommend([999], n=60)["item_id"].tolist()[-2:]
    products.loc[last, "brand"] = ["Rare", None]
    found = model.with_catalogue(products).recommend([999], n=4, limit_per={"brand": 1})
    assert found["item_id"].tolist()[1:] == last
    assert found["rank"].tolist() == [1, 2, 3]


def test_stock_is_saved_and_comes_back(model, stocked, tmp_path):
    stocked.save(tmp_path / "model")
    loaded = chebycf.load(tmp_path / "model")
    assert SOLD_OUT.isdisjoint(loaded.recommend(USERS, n=62, allow=range(62))["item_id"])
    assert SOLD_OUT.isdisjoint(loaded.lister.eligibility(1).candidates)
    np.testing.assert_array_equal(loaded.score([0]), model.score([0]))
    for source in PRODUCTS, PRODUCTS[["item_id"]].assign(available=True):
        pd.testing.assert_frame_equal(loaded.with_catalogue(source).recommend(USERS), model.recommend(USERS))


def test_a_model_with_no_catalogue_takes_stock(model):
    stock = pd.DataFrame({"item_id": [0, 6, 77], "available": [False, True, True]})
    listed = chebycf.fit(LOG, model.method).with_catalogue(stock).recommend([999], n=100)
    assert set(listed["item_id"]) == set(LOG["item_id"]) - {0}


def test_rerank_holds_items_with_no_events_to_the_same_limits(stocked):
    assert stocked.rerank([60, 61, 1, 404], 1)["item_id"].tolist()[2:] == [404]
    assert set(stocked.rerank([60, 61, 1, 3, 404], 1, where={"vegan": True})["item_id"]) == {1, 61}
    assert len(stocked.rerank([61, 1, 404], 1, limit_per={"vegan": 1})) == 2


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"where": {"colour": "red"}}, "'colour'.*It has 'brand'"),
        ({"limit_per": {"colour": 1}}, "'colour'"),
        ({"where": "price < 3"}, "mapping"),
        ({"where": {"brand": {"max": 3}}}, "not only numbers"),
        ({"where": {"price": {"below": 3}}}, '"min" or "max"'),
        ({"where": {"price": {"min": 3, "max": 1}}}, "above its max"),
        ({"where": {"price": "cheap"}}, "'cheap'"),
        ({"where": {"vegan": "maybe"}}, "'maybe'"),
        ({"where": {"brand": None}}, "None"),
        ({"limit_per": {"brand": 0}}, "limit_per"),
    ],
)
def test_a_slip_is_named(model, limits, message):
    with pytest.raises(SettingError, match=message):
        model.recommend([0], **limits)


def test_an_audience_has_no_columns(model):
    with pytest.raises(SettingError, match="lists users"):
        model.audience([0], where={"vegan": True})


@pytest.mark.usefixtures("either_way")
def test_repeats_and_complements_keep_to_the_same_limits():
    log = pd.concat([LOG, LOG.assign(timestamp=LOG["timestamp"] + 1)], ignore_index=True)
    model = chebycf.fit(log.assign(order_id=log["user_id"] * 2 + log.index // len(LOG)), catalogue=PRODUCTS)
    stocked = model.with_catalogue(pd.DataFrame({"item_id": sorted(SOLD_OUT), "available": False}))
    for call in "recommend_again", "bought_together":
        whole = getattr(model, call)([1, 6], n=60)
        expected = sifted(whole, 3, lambda row: row.vegan and row.name not in SOLD_OUT, {"tags": 1})
        found = getattr(stocked, call)([1, 6], n=3, where={"vegan": True}, limit_per={"tags": 1})
        assert len(found)
        pd.testing.assert_frame_equal(found.drop(columns="rank"), expected, rtol=1e-4)
