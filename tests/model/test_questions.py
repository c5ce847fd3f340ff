"""Again, together, audience, rerank and vectors, as calls. The ranker's tests check how good their lists are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from graphs import drifting, lists

import chebycf

same = pd.testing.assert_frame_equal


@pytest.fixture(scope="module")
def log():
    rows = drifting(80, 60, 1500)
    return rows.assign(order_id=rows["user_id"] * 10 + np.arange(len(rows)) % 4)


@pytest.fixture(scope="module")
def model(log):
    return chebycf.fit(log, catalogue={item: f"Item {item}" for item in range(60)})


@pytest.fixture(scope="module", params=["ranker", "filter", "popular"])
def any_model(request, model, log):
    method = chebycf.ChebyCF(eta=4) if request.param == "filter" else chebycf.Popular()
    return model if request.param == "ranker" else chebycf.fit(log, method)


def test_again_is_the_own_items_of_the_whole_next_basket(model, log):
    whole = model.recommend(n=60, exclude_seen=False).merge(log[["user_id", "item_id"]].drop_duplicates())
    expected, again = whole.groupby("user_id").head(4), model.recommend_again(n=4)
    assert lists(again) == lists(expected)
    np.testing.assert_allclose(again["score"], expected["score"], rtol=1e-5)


def test_again_takes_allow_and_deny_and_has_no_fallback(model):
    first, second, third = lists(model.recommend_again([3], n=3))[3]
    limits = {"allow": {3: [first, second, third]}, "deny": [second]}
    assert lists(model.recommend_again([3, *range(900, 940)], **limits)) == {3: [first, third]}
    assert model.recommend_again([3], allow=[]).empty
    assert model.recommend_again([]).empty


@pytest.mark.parametrize("asked", [{}, {"exclude_seen": False}, {"horizon": "next"}])
@pytest.mark.parametrize("user", [3, "stranger"])
def test_rerank_agrees_with_recommend(any_model, user, asked):
    expected = any_model.recommend([user], n=60, **asked)
    reranked = any_model.rerank(expected["item_id"].sample(frac=1, random_state=0), user=user, **asked)
    assert reranked["item_id"].tolist() == expected["item_id"].tolist()
    np.testing.assert_allclose(reranked["score"], expected["score"], rtol=1e-4, atol=1e-7)


def test_rerank_returns_every_item_once_and_the_unknown_last(model):
    frame = model.rerank(["new", 6, 900, 12, "6", 18, "new"], history=[12])
    assert sorted(frame["item_id"][:3]) == [6, 12, 18]
    assert frame["item_id"][3:].tolist() == ["new", "900"]
    assert frame["rank"].tolist() == [1, 2, 3, 4, 5]
    assert frame["title"].isna().tolist() == [False] * 3 + [True] * 2
    assert model.rerank([], user=3).empty


@pytest.mark.parametrize(
    ("limits", "left"),
    [
        ({"deny": [6, 900]}, [901]),
        ({"allow": [6, 900]}, [6, 900]),
        ({"deny": {3: [6, 901]}}, [900]),
        ({"n": 2}, [6, 900]),
    ],
)
def test_rerank_s_limits_hold_for_unknown_items_too(model, limits, left):
    assert model.rerank([900, 901, 6], user=3, **limits)["item_id"].tolist() == left


def test_an_audience_leaves_out_the_owners_and_its_lists_hold_users(model, log):
    owners = set(log[log["item_id"] == 6]["user_id"])
    frame = model.audience([6], n=500)
    assert list(frame) == ["target_item_id", "user_id", "score", "rank"]
    assert set(frame["user_id"]) == set(model.user_ids) - owners
    assert set(model.audience([6], n=500, exclude_seen=False)["user_id"]) == set(model.user_ids)
    first, second, third = frame["user_id"][:3]
    for deny in (
        [first],
        {6: [first]},
        pd.DataFrame({"Customer": [first]}),
        frame[:1],
        log[:1].assign(user_id=first, item_id=6),
    ):
        assert model.audience([6], n=2, deny=deny)["user_id"].tolist() == [second, third]
    assert model.audience([6], allow=[third, first])["user_id"].tolist() == [first, third]


def test_together_takes_allow_and_deny(model):
    first, second = model.bought_together([6], n=2)["item_id"]
    assert model.bought_together([6], allow=[first, second], deny={6: [first]})["item_id"].tolist() == [second]


@pytest.mark.parametrize(
    ("call", "stream"), [("recommend_again", "again"), ("bought_together", "together"), ("audience", "audience")]
)
def test_everyone_s_lists_come_in_batches(model, monkeypatch, call, stream):
    whole = getattr(model, call)(n=3)
    monkeypatch.setattr("chebycf.model.answers._ROWS_PER_BATCH", 1)
    monkeypatch.setattr("chebycf.model.answers._FEWEST_LISTS_PER_BATCH", 25)
    tables = list(getattr(model, f"{stream}_batches")(n=3))
    assert len(tables) > 2
    same(pa.concat_tables(tables).to_pandas(), whole)


def test_vectors_follow_the_ids(model):
    items, users = model.item_vectors(), model.user_vectors()
    assert (items.shape, users.shape) == ((len(model.item_ids), model.rank), (len(model.user_ids), model.rank))
    np.testing.assert_array_equal(model.item_vectors([12, 6]), items[model.items.indices([12, 6])])
    np.testing.assert_allclose(model.user_vectors([4, 3]), users[[4, 3]], atol=1e-6)


def test_a_question_that_cannot_be_answered_says_what_is_missing(model, log, chain_model):
    once = chebycf.fit(log[["user_id", "item_id"]].drop_duplicates())
    no_users = chebycf.Model(replace(model._fitted, events=None), model.machine)
    for message, call in [
        ("twice", once.again_batches),
        ("Ranker", chain_model.recommend_again),
        ("Ranker", chain_model.bought_together),
        ("no baskets", once.together_batches),
        ("no users", no_users.audience),
        ("no users", lambda: no_users.recommend(recent={3: [6]})),
        ("a user, a history", lambda: model.rerank([6])),
    ]:
        with pytest.raises(chebycf.SettingError, match=message):
            call()
    with pytest.raises(TypeError, match="'denny'"):
        model.recommend(denny=[6])


def test_a_frame_is_the_caller_s_to_change(model):
    frame = model.recommend_for([6])
    expected = frame.copy(deep=True)
    frame.index.name = frame.columns.name = "mine"
    frame.loc[0, ["score", "source"]] = 0, "mine"
    same(model.recommend_for([6]), expected)
    assert model.recommend_for([6]).index.name is None
