"""Each question's figures, against the served lists counted by hand."""

import numpy as np
import pytest
from graphs import drifting, lists

import chebycf


@pytest.fixture(scope="module")
def parts():
    log = drifting(80, 60, 1500).sort_values("timestamp", ignore_index=True)
    log["event"] = np.random.default_rng(0).choice(["view", "buy"], len(log))
    log.loc[log.index[-300:][::9], "user_id"] += 500
    return log[:-300], log[-300:-120], log[-120:]


@pytest.fixture(scope="module")
def model(parts):
    return chebycf.fit(parts[0])


@pytest.mark.parametrize("asked", [{}, {"horizon": "next"}, {"exclude_seen": False}, {"recent": True}])
def test_only_the_target_is_to_be_found_in_the_lists_that_were_asked_for(model, parts, asked):
    _, between, test = parts
    asked = {"recent": between} if "recent" in asked else asked
    truth = lists(test.query("event == 'buy'"))
    served = lists(model.recommend(list(truth), n=5, **asked))
    recall = np.mean([len(set(own) & set(served[user])) / len(set(own)) for user, own in truth.items()])
    result = chebycf.evaluate(model, test, n=5, **asked)
    assert 0 < result["recall@5"] == pytest.approx(recall)
    assert result.counts["users"] == len(truth)


def test_a_viewed_item_can_be_found(model, parts):
    train, _, test = parts
    bought = [part.query("event == 'buy'")[["user_id", "item_id"]].drop_duplicates() for part in (train, test)]
    assert chebycf.evaluate(model, test).counts["seen_pairs"] == len(bought[0].merge(bought[1]))


@pytest.mark.parametrize("moment", [1, 10**6])
def test_each_step_is_predicted_from_all_that_came_before(model, parts, moment, monkeypatch):
    test = parts[2].assign(timestamp=-(-parts[2]["timestamp"] // moment) * moment)
    test = test.sort_values(["timestamp", "item_id", "event"])
    recalls = []
    for (user, time), rows in test.query("event == 'buy'").groupby(["user_id", "timestamp"]):
        before = test[(test["user_id"] == user) & (test["timestamp"] < time)]
        served = model.recommend([user], n=5, recent=before)["item_id"]
        recalls.append(rows["item_id"].drop_duplicates().isin(served).mean())
    monkeypatch.setattr("chebycf.evaluation.cases._EVENTS_PER_BATCH", 1000)
    result = chebycf.evaluate(model, test, n=5, stepwise=True)
    assert 0 < result["recall@5"] == pytest.approx(np.mean(recalls))
    assert result.counts["users"] == len(recalls)


def test_a_test_set_that_does_not_suit_the_question_says_why(model, parts):
    with pytest.raises(chebycf.DataError, match="order"):
        chebycf.evaluate(model, parts[2][["user_id", "item_id"]], stepwise=True)
    with pytest.raises(chebycf.DataError, match="'buy'"):
        chebycf.evaluate(model, parts[2].query("event == 'view'"))
