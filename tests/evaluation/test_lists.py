"""Anyone's lists, in `read_lists`, `evaluate`, `compare` and the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from graphs import clustered, log, shop
from scipy import stats

import chebycf
from chebycf.comparison.baselines import filled, own_most_bought
from chebycf.comparison.contest import usual_split
from chebycf.comparison.verdict import Verdict


def spelt(lists):
    rows = np.split(lists.items.ids[lists.rows.columns], lists.rows.offsets[1:-1])
    return {user: "".join(row) for user, row in zip(lists.users.ids, rows, strict=True)}


@pytest.fixture(scope="module")
def trial():
    train, test = chebycf.split(clustered(200, 120))
    return chebycf.fit(train, chebycf.ChebyCF(eta=6)), test


@pytest.mark.parametrize(
    ("text", "options", "order"),
    [
        ("CustomerID,SKU,Rank\nu,a,10\nu,b,9\nu,c,0", {}, "cba"),
        ("user,item,prediction\nu,c,-1\nu,d,\nu,b,2e0\nu,a,-1", {}, "bacd"),
        ("user;item;score\nu;a;0,25\nu;b;0,5\nu;c;-inf", {}, "bac"),
        ("user,item,rank,score\nu,a,1,4\nu,b,1,5\nu,b,2,3\nu,c,3,0\n,d,1,1", {}, "bac"),
        ("user,item,distance\nu,a,0.9\nu,b,0.1", {}, "ba"),
        ("user,item,score\nu,a,2\nu,b,1", {"rank_column": "score"}, "ba"),
        ("user,item,rank,score\nu,a,1,1\nu,b,2,2", {"score_column": "score"}, "ba"),
    ],
)
def test_a_list_is_put_in_order(tmp_path, text, options, order):
    (tmp_path / "lists.csv").write_text(text)
    assert spelt(chebycf.read_lists(tmp_path / "lists.csv", **options)) == {"u": order}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"value": [1, 2]}, "no rank or score column"),
        ({"rank": [1, 2], "score": [0.1, 0.9]}, "they disagree"),
        ({"rank": ["1", "second"]}, "'second', which is not a number"),
        ({"rank": [1, 2], "user": "v"}, "No user of the test set"),
        ({"rank": [1, 2], "item": [0, 1]}, "No item of the test set"),
    ],
)
def test_lists_that_cannot_be_scored_are_refused(columns, message):
    with pytest.raises(chebycf.DataError, match=message):
        chebycf.evaluate(pd.DataFrame({"user": "u", "item": ["a", "b"], **columns}), log(u="a"))


def test_an_unknown_item_keeps_its_place_and_a_user_with_no_list_is_a_miss():
    lists = pd.DataFrame({"user": ["u", "u", "stranger"], "item": ["x", "a", "a"], "rank": [1, 2, 1]})
    result = chebycf.evaluate(lists, log(u="ab", v="a"), n=(1, 5))
    assert (result["recall@1"], result["recall@5"], result["mrr@5"]) == (0, 0.25, 0.25)
    assert result.counts == {"users": 2, "empty_users": 0, "unlisted_users": 1, "pairs": 3}


def test_a_models_lists_score_as_the_model_whatever_their_order_and_types(trial):
    model, test = trial
    lists = model.recommend(n=20).sample(frac=1, random_state=0).astype({"user_id": str, "item_id": float})
    own, theirs = chebycf.evaluate(model, test), chebycf.evaluate(lists, test)
    assert len(theirs) == 12
    assert theirs == pytest.approx({name: own[name] for name in theirs})
    assert theirs.standard_errors == pytest.approx({name: own.standard_errors[name] for name in theirs})


def test_differences_are_paired(trial):
    model, test = trial
    ours, held = model.recommend(n=10), test.to_table().to_pandas()
    theirs = ours.query("rank > 2 and user_id >= 20")
    table = chebycf.compare({"ours": model, "theirs": theirs}, test, n=10)
    recalls = [held.merge(own, how="left")["rank"].notna().groupby(held["user_id"]).mean() for own in (theirs, ours)]
    row = table.loc["theirs"]
    assert table["recall@10"].tolist() == pytest.approx([own.mean() for own in recalls[::-1]])
    assert (row["recall@10_low"], row["recall@10_high"]) == pytest.approx(
        stats.ttest_rel(*recalls).confidence_interval()
    )
    assert table["users"].tolist() == [len(recalls[0])] * 2
    assert table["unlisted_users"].tolist() == [0, np.sum(recalls[0].index < 20)]
    with pytest.raises(chebycf.DataError, match=r"'leaky'.*fitted on every pair"):
        chebycf.compare({"ours": model, "leaky": chebycf.fit(clustered(200, 120), chebycf.Popular())}, test)


def test_a_verdict_claims_nothing_within_the_noise_and_its_interval_holds_the_truth():
    rng = np.random.default_rng(0)
    hits = (rng.random((400, 3, 500)) < np.array([[0.2], [0.2], [0.3]])).astype(float)
    assert np.mean([Verdict.of(one, same).is_clear for one, same, _ in hits]) < 0.08
    assert 0.92 < np.mean([(own := Verdict.of(better, one)).low < 1.5 < own.high for one, _, better in hits]) < 0.98
    assert Verdict.of(np.ones(3), np.zeros(3)).change == "no clear difference"
    half, most = np.arange(100) < 50, np.arange(100) < 76
    assert (Verdict.of(1.0 * most, 1.0 * half).change, Verdict.of(1.0 * half, 1.0 * most).change) == (
        "52% more",
        "34% fewer",
    )


def test_own_most_bought_goes_by_count_and_then_from_the_latest():
    train = chebycf.read_events(log(u="abcbd", v="e"), ordered=True)
    own = own_most_bought(train, train.users, 3)
    spare = chebycf.read_lists(log(u="abc", v="aeb").assign(rank=range(6)))
    assert (spelt(own), spelt(filled(own, spare, 3))) == ({"u": "bdc", "v": "e"}, {"u": "bdc", "v": "eab"})


def test_the_split_is_by_time_unless_the_log_does_not_allow_it():
    orders = shop()
    logs = orders, orders.assign(user_id=orders["timestamp"]), orders.assign(timestamp=1.6e9)
    assert [usual_split(chebycf.read_events(own)).train.split_by for own in logs] == ["time", "last", "random"]


def test_the_commands_take_a_log_lists_and_models(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop().to_csv("orders.csv", index=False)
    train, test = parts = chebycf.split("orders.csv")
    model, cut = chebycf.fit(train), ("--cutoff", parts.cutoff)
    model.save("ours")
    model.recommend(test.users.ids, n=20).to_parquet("lists.parquet")
    test.to_table().to_pandas().to_csv("test.csv", index=False)
    printed = run("compare", "orders.csv", *cut, "--lists", "lists.parquet", "--model", "ours", "--json").out
    new, everything = json.loads(printed).values()
    expected = pytest.approx(chebycf.evaluate("ours", test)["ndcg@20"])
    assert [new[name]["ndcg@20"] for name in ("chebycf", "lists.parquet", "ours")] == [expected] * 3
    assert json.loads(run("evaluate", "lists.parquet", "test.csv", "--json").out)["ndcg@20"] == expected
    assert everything.keys() - new.keys() == {"own most bought"}
    assert new["trending"]["seconds"] > 0 > new["most popular"]["recall@20_high"]
    assert "% more (+" in run("compare", "orders.csv").out
    assert "--cutoff TIME" in run("compare", "orders.csv", "--model", "ours", fails=True).err
    assert "seen the test" in run("compare", "orders.csv", "--model", "ours", "--cutoff", 1.605e9, fails=True).err
