"""What every kind of model promises. A new kind joins `MODELS`."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import drifting
from pandas.testing import assert_frame_equal

import chebycf
from chebycf import PGSP, ChebyCF, ExtendedChebyCF
from chebycf.kernels.arrays import SparseRows
from chebycf.model.machine import Machine
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

N_USERS, N_ITEMS = 150, 120
TIMELY = ExtendedChebyCF(eta=6, history_half_life=0.1, trend_half_life=0.1, trend=0.4, trending=0.2)
MODELS = {
    "graph": lambda log: chebycf.fit(log, ChebyCF(eta=6), table=False),
    "graph with trends": lambda log: chebycf.fit(log, TIMELY, table=False),
    "adapting graph": lambda log: chebycf.fit(log, PGSP(eta=6)),
    "whole table": lambda log: chebycf.fit(log, TIMELY, table=True),
    "cut table": lambda log: chebycf.fit(log, ChebyCF(eta=6), table=False).compile(40),
    "ranker": lambda log: chebycf.fit(log, times=False),
    "ranker with times": chebycf.fit,
    "popular": lambda log: chebycf.fit(log, chebycf.Popular()),
}
# These choose among likely candidates, so an item that a list leaves out may score more than its last.
APPROXIMATE = {"cut table"}
USERS = list(range(0, N_USERS, 4))  # More than a panel holds, and no multiple of one.
each_horizon = pytest.mark.parametrize("horizon", ["period", "next"])


@pytest.fixture(scope="module")
def log():
    return drifting(N_USERS, N_ITEMS, 2500)


@pytest.fixture(scope="module", params=MODELS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(kind, log):
    return MODELS[kind](log)


def same(frame, other):
    assert_frame_equal(frame.reset_index(drop=True), other.reset_index(drop=True), check_exact=True)


def seen_by(log, user):
    return set(log["item_id"][log["user_id"] == user])


@each_horizon
@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("limits", ["none", "shared", "own"])
def test_a_list_is_full_eligible_in_order_and_has_the_scores_of_its_items(
    model, kind, log, limits, exclude_seen, horizon
):
    rng = np.random.default_rng(0)
    own = [{user: rng.integers(N_ITEMS, size=size).tolist() for user in USERS[::2]} for size in (20, 40)]
    allow, deny = {"none": (None, None), "shared": (own[1][0], own[0][0]), "own": own}[limits]
    frame = model.recommend(USERS, n=12, allow=allow, deny=deny, exclude_seen=exclude_seen, horizon=horizon)
    for user, scores in zip(USERS, model.score(USERS, exclude_seen=exclude_seen, horizon=horizon), strict=True):
        allowed, denied = (rule.get(user) if isinstance(rule, dict) else rule for rule in (allow, deny))
        eligible = set(allowed or range(N_ITEMS)) - set(denied or ()) - (seen_by(log, user) if exclude_seen else set())
        rows = frame[frame["user_id"] == user]
        personal, filled = rows[rows["source"] == "filter"], rows[rows["source"] == "popular"]
        assert set(rows["item_id"]) <= eligible
        assert rows["item_id"].nunique() == len(rows) == min(12, len(eligible))
        assert list(rows["item_id"]) == [
            *sorted(personal["item_id"], key=lambda i: (-scores[i], i)),
            *filled["item_id"],
        ]
        assert list(personal["score"]) == list(scores[personal["item_id"]])
        assert not filled["score"].any()
        if kind not in APPROXIMATE and len(personal):
            left_out = [scores[item] for item in eligible - set(personal["item_id"]) if scores[item]]
            assert max(left_out, default=-np.inf) <= personal["score"].min()
    assert (frame["source"] == "filter").any() == model.engine.is_personal


@each_horizon
def test_no_list_depends_on_n_its_batch_or_the_threads(model, horizon):
    frame = model.recommend(USERS, n=10, horizon=horizon)
    same(model.recommend(USERS, n=3, horizon=horizon), frame[frame["rank"] <= 3])
    same(pd.concat([model.recommend([user], n=10, horizon=horizon) for user in USERS]), frame)
    for threads in (1, 3):
        same(chebycf.Model(model._fitted, Machine(threads)).recommend(USERS, n=10, horizon=horizon), frame)


def test_no_list_depends_on_the_order_of_the_log_s_rows(model, kind, log):
    same(MODELS[kind](log.sample(frac=1, random_state=0)).recommend(USERS), model.recommend(USERS))


@each_horizon
def test_an_explanation_adds_up_to_the_served_score(model, log, horizon):
    basket = [6, 12, 6, 30]
    for frame, explain, own in (
        (model.recommend(4, horizon=horizon), lambda item: model.explain(4, item, horizon=horizon), seen_by(log, 4)),
        (model.recommend_for(basket, horizon=horizon), lambda i: model.explain_for(basket, i, horizon=horizon), basket),
    ):
        for row in frame.iloc[[0, -1]].itertuples():
            parts = explain(row.item_id)
            assert parts["contribution"].sum() == pytest.approx(
                row.score, abs=1e-4 * float(parts["contribution"].abs().sum())
            )
            assert parts["contribution"].is_monotonic_decreasing
            assert set(parts["item_id"]) <= {*own, row.item_id}


def test_strangers_and_empty_histories_get_the_fallback(model):
    order = model.engine.fallback
    assert sorted(order) == list(range(N_ITEMS))
    for frame in (model.recommend(["stranger"], deny=order[:1]), model.recommend_for([999], deny=order[:1])):
        assert list(frame["item_id"]) == list(order[1:11])
        assert set(frame["source"]) == {"popular"}
    assert not model.lister.scores(History.empty(1), Question(), SparseRows.row([0, 5])).any()


def test_any_items_may_be_scored_in_any_order(model):
    items = SparseRows.of(np.array([0, 3, 3, 5]), np.array([9, 2, 9, 100, 0]))
    scores = model.lister.scores(model.events.histories.take(np.array([4, 5, 6])), Question(False), items)
    np.testing.assert_array_equal(scores, model.score([4, 6], exclude_seen=False)[[0, 0, 0, 1, 1], items.columns])


def test_nothing_to_list_gives_no_rows(model):
    assert len(model.recommend([])) == len(model.recommend(USERS, allow=[])) == len(model.similar_items([])) == 0


def test_similar_items_leave_out_the_target_and_obey_the_lists(model):
    frame = model.similar_items(n=5, deny=[0, 6])
    assert not (frame["item_id"].isin([0, 6]) | (frame["item_id"] == frame["target_item_id"])).any()
    assert len(frame) == 5 * N_ITEMS * model.engine.is_personal
    same(model.similar_items([7], n=5, deny=[0, 6]), frame[frame["target_item_id"] == 7])


def test_it_is_the_same_after_a_save_or_a_pickle(model):
    model.save(file := io.BytesIO())
    for copy in (chebycf.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        same(copy.recommend(), model.recommend())
        same(copy.similar_items(n=3), model.similar_items(n=3))
        assert copy.info() == model.info()


def test_an_update_takes_in_new_users_and_items(model, log):
    today = pd.DataFrame({"user_id": 900, "item_id": [-1, 6], "timestamp": log["timestamp"].max() + 1})
    updated = model.update(today)
    assert set(updated.recommend(900, n=500)["item_id"]) == set(range(N_ITEMS)) - {6}
    assert list(updated.item_counts) == [1, *(model.item_counts + (np.arange(N_ITEMS) == 6))]
    assert updated.info()["form"] == model.info()["form"]


def test_forgetting_gives_the_model_of_the_rest(model, kind, log):
    rest = log[(log["user_id"] != 4) & (log["item_id"] != 6)]
    same(model.forget(users=[4], items=[6]).recommend(), MODELS[kind](rest).recommend())


def test_the_scorer_is_told_the_history_s_order_and_the_horizon(model):
    asked = []

    class Listener:
        def __getattr__(self, name):
            return self if name == "scorer" else getattr(model.engine, name)

        def top(self, backend, histories, question, *others):
            asked.append((histories.items.tolist(), histories.ordered, question.horizon))
            return model.engine.scorer.top(backend, histories, question, *others)

    heard = chebycf.Model(replace(model._fitted, engine=Listener()), model.machine)
    heard.recommend_for([12, 6, "unknown", 12])
    heard.recommend_for({12, 6}, horizon="period")
    heard.recommend(["stranger"])
    assert asked == [([12, 6, 12], True, "next"), ([6, 12], False, "period"), ([], False, None)]
    with pytest.raises(chebycf.SettingError, match="horizon"):
        model.recommend(horizon="soon")
