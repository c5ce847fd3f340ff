"""What the default model makes of logs that each hold one pattern or one fault."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import awkward_matrices, clustered, drifting, star
from hypothesis import given, settings
from pandas.testing import assert_frame_equal

import chebycf
from chebycf.model import container
from chebycf.scoring.evidence import evidence_lines

USERS = list(range(0, 400, 16))


def ndcg(model, test, **options):
    return chebycf.evaluate(model, test, n=20, **options)["ndcg@20"]


@pytest.fixture(scope="module")
def wide():
    """Its catalogue is far larger than a pool, and than a deep list's further candidates."""
    return chebycf.fit(clustered(1200, 2400, per_user=12))


@pytest.fixture(scope="module")
def timed():
    log = drifting(500, 360, 8000).sort_values("timestamp", ignore_index=True)
    past, future = log[:7200], log[7200:]
    model = chebycf.fit(past)
    return past, future, model, ndcg(model, future)


def test_the_default_is_the_ranker_and_needs_no_compiling(wide):
    assert wide.method == chebycf.Ranker()
    assert wide.compile().engine is wide.engine


def test_it_says_how_it_does_beside_popularity_and_why(wide):
    evidence, remarks = wide.validation, " ".join(evidence_lines(wide.validation))
    assert evidence["beats_baseline"]
    assert evidence["scores"]["ranker"]["ndcg@20"] > 2 * evidence["scores"]["most popular"]["ndcg@20"] > 0
    assert f"Validated on {evidence['users']} users" in remarks
    assert next(iter(evidence["signals"])) in remarks


def test_it_claims_nothing_on_a_log_without_tastes():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user_id": rng.integers(600, size=9000), "item_id": (rng.random(9000) ** 3 * 400).astype(int)})
    train, test = chebycf.split(log)
    model = chebycf.fit(train)
    assert not model.validation["beats_baseline"]
    assert ndcg(model, test) > 0.95 * ndcg(chebycf.fit(train, chebycf.Popular()), test)


def test_a_list_of_a_hundred_is_the_top_of_all_the_scores(wide):
    scores = np.where(wide.events.matrix[USERS].toarray() > 0, 0, wide.score(USERS))
    listed = wide.recommend(USERS, n=100)
    assert list(listed["item_id"]) == list(np.argsort(-scores, axis=1, kind="stable")[:, :100].ravel())


@pytest.mark.parametrize("share", [0.005, 0.15, 0.6])
def test_a_filtered_list_is_full_and_ranked_by_unchanged_scores(wide, share):
    allow = np.flatnonzero((np.random.default_rng(0).random(2400) < share) & (wide.item_counts > 0))
    scores = np.where(wide.events.matrix[USERS].toarray() > 0, 0, wide.score(USERS))
    for limits in (
        {"allow": allow},
        {"allow": dict.fromkeys(USERS, allow)},
        {"deny": np.setdiff1d(range(2400), allow)},
    ):
        listed = wide.recommend(USERS, n=5, **limits)
        best = allow[np.argsort(-scores[:, allow], axis=1, kind="stable")[:, :5]]
        assert list(listed["item_id"]) == list(best.ravel())
        assert list(listed["score"]) == list(np.take_along_axis(scores, best, axis=1).ravel())


def test_a_list_may_be_as_long_as_the_catalogue(wide):
    listed, seen = wide.recommend([3], n=10_000), wide.events.matrix[[3]].indices
    assert sorted(listed["item_id"]) == sorted(set(range(2400)) - set(seen))
    assert list(listed["source"] == "filter") == list(wide.item_counts[listed["item_id"]] > 0)
    assert_frame_equal(listed[:100], wide.recommend([3], n=100))


def test_items_beyond_the_pool_are_still_ranked_by_taste(wide):
    listed = wide.recommend(USERS, n=260)
    deep = listed[listed["rank"] > 160]
    assert np.mean(deep["item_id"] % 6 == deep["user_id"] % 6) > 2 / 6


def test_an_explanation_adds_up_beyond_the_pool(wide):
    row = wide.recommend([3], n=400).iloc[-1]
    assert wide.explain(3, row["item_id"])["contribution"].sum() == pytest.approx(row["score"], rel=1e-3)


def test_own_items_come_back_on_a_log_without_repeats(wide):
    listed = wide.recommend(USERS, n=10, exclude_seen=False)
    assert wide.events.matrix[listed["user_id"].to_numpy(), listed["item_id"].to_numpy()].mean() > 0.1


def test_the_weights_of_a_basket_count_without_weights_in_the_log(wide):
    for heavy, light in ((0, 1), (1, 0)):
        listed = wide.recommend_for({heavy: 20, light: 1})
        assert np.mean(listed["item_id"] % 6 == heavy) > 0.7


@settings(max_examples=15)
@given(awkward_matrices())
def test_any_small_graph_gives_whole_lists_of_finite_scores(matrix):
    listed = chebycf.fit(sp.csr_array(matrix)).recommend(n=1000)
    assert sorted(zip(listed["user_id"], listed["item_id"], strict=True)) == list(map(tuple, np.argwhere(matrix == 0)))
    assert np.isfinite(listed["score"]).all()


def test_one_user_of_every_item_costs_no_square():
    model = chebycf.fit(star(20_000))
    assert len(model.engine.graphs.tables.entries) <= 200 * 20_000
    assert len(model.recommend([0, 1], n=5)) == 10


def test_it_beats_the_trending_list_and_gives_that_to_a_stranger(timed):
    past, future, model, clean = timed
    trending = chebycf.fit(past, chebycf.Trending())
    assert clean > 1.5 * ndcg(trending, future)
    assert len(set(model.recommend(["new"], n=30)["item_id"]) & set(trending.recommend(["new"], n=30)["item_id"])) > 15


@pytest.mark.parametrize(("share", "time"), [(0.02, 4_080_000_000), (0.02, 0), (0.1, 1_709_500_000)])
def test_placeholder_dates_and_imports_cost_little(timed, share, time):
    past, future, _, clean = timed
    model = chebycf.fit(
        past.assign(timestamp=past["timestamp"].mask(np.random.default_rng(0).random(7200) < share, time))
    )
    assert ndcg(model, future) > 0.93 * clean
    assert "count as unknown" in model.info()["remarks"][0]


def test_odd_quantities_do_no_harm(timed):
    past, future, _, clean = timed
    quantities = np.where(past["item_id"] % 50 == 0, 30_000, np.random.default_rng(0).integers(1, 4, 7200))
    model = chebycf.fit(past.assign(quantity=quantities), weight_column="quantity")
    assert ndcg(model, future.assign(quantity=1)) > 0.95 * clean


def test_one_purchase_does_not_put_a_new_item_in_many_lists(timed):
    past, _, model, _ = timed
    updated = model.update(pd.DataFrame({"user_id": [7], "item_id": 999, "timestamp": past["timestamp"].max() + 1}))
    assert (updated.recommend(n=20)["item_id"] == 999).sum() < 0.01 * len(updated.user_ids)


def test_an_update_learns_again_once_the_log_has_grown_by_a_tenth(timed):
    past, future, fresh, _ = timed
    model, sizes = chebycf.fit(past[:6000]), []
    for first in range(6000, 7200, 400):
        model = model.update(past[first : first + 400])
        sizes.append(model.engine.knowledge.n_events)
    assert sizes == [6000, 6800, 6800]
    assert np.array_equal(model.engine.graphs.tables.entries, fresh.engine.graphs.tables.entries)
    assert_frame_equal(model.update(future).recommend(), chebycf.fit(pd.concat([past, future])).recommend())


@pytest.mark.parametrize("by", ["random", "last"])
def test_a_model_of_a_split_learns_for_that_split(timed, by):
    train, test = chebycf.split(timed[0], by=by)
    model = chebycf.fit(train)
    assert model.engine.setting.holdout == by
    assert ndcg(model, test) > 0.95 * ndcg(chebycf.fit(train.to_table(), times=False), test)


def walks(n_users, length, seed=0):
    """Each user goes up a ring of 300 items, mostly by one."""
    rng = np.random.default_rng(seed)
    items = (
        rng.integers(300, size=(n_users, 1)) + rng.choice([1, 1, 1, 2, 40], (n_users, length)).cumsum(axis=1)
    ) % 300
    return pd.DataFrame({"user_id": np.arange(n_users).repeat(length), "item_id": items.ravel()})


def test_the_last_item_of_an_ordered_log_says_what_comes_next():
    model = chebycf.fit(walks(800, 8), ordered=True)
    assert [model.recommend_for(history, n=1)["item_id"].item() for history in ([10, 200], [200, 10])] == [201, 11]
    assert next(iter(model.validation["signals"])) == "what follows what"


def test_where_users_are_sessions_a_new_visitor_gets_what_is_trending():
    log = walks(1500, 4)
    log["timestamp"] = 1_700_000_000 + 3600 * log["user_id"] + 30 * (log.index % 4)
    log["item_id"] = log["item_id"].mask(
        (log["user_id"] > 1200) & (log["user_id"] % 10 == 0) & (log.index % 4 == 0), 777
    )
    log["item_id"] = log["item_id"].mask((log["user_id"] < 600) & (log["user_id"] % 3 == 0) & (log.index % 4 == 0), 555)
    model = chebycf.fit(log)
    assert model.info()["horizon"] == "next"
    assert list(model.recommend(["visitor"], n=1)["item_id"]) == [777]


def test_staples_come_back_and_things_bought_once_do_not():
    rng, rows = np.random.default_rng(0), []
    for user in range(300):
        staples = rng.choice(40, 3, replace=False)
        for week in range(10):
            basket = [*staples[rng.random(3) < 0.7], 40 + rng.integers(400)]
            rows += [(user, item, 1_700_000_000 + 604_800 * week + 2000 * user) for item in basket]
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    listed = chebycf.fit(log).recommend(n=3, exclude_seen=False).merge(log.drop_duplicates(["user_id", "item_id"]))
    assert (listed["item_id"] < 40).sum() > 0.95 * 900


def test_a_cart_is_learned_to_mean_more_than_a_view():
    rng, rows = np.random.default_rng(0), []
    for user in range(700):
        items = rng.choice(300, 14, replace=False)
        rows += [(user, item, "view") for item in items]
        rows += [(user, item, "cart") for item in items[:5]] + [(user, item, "buy") for item in items[1:5]]
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "event"])
    listed = chebycf.fit(log, target="buy").recommend(n=1).merge(log)
    assert not (listed["event"] == "buy").any()
    assert (listed["event"] == "cart").sum() > 0.95 * 700


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (None, None),
        ("entries", lambda entries: entries | np.uint32(1 << 30)),
        ("entries", lambda entries: entries & np.uint32(0xFFFFFF00)),
        ("offsets", lambda offsets: np.append(offsets[:-1] * 0, offsets[-1])),
        ("scales", lambda scales: -scales),
        ("basis", lambda basis: basis[:, :-3]),
        ("traits", lambda traits: traits[:, 1:]),
        ("networks0", lambda networks: networks[:, 1:]),
        ("networks0", lambda networks: networks * np.float32(np.nan)),
    ],
)
def test_a_file_whose_arrays_would_mislead_the_kernels_is_refused(timed, name, damage):
    timed[2].save(file := io.BytesIO())
    manifest, arrays = container.read(io.BytesIO(file.getvalue()))
    changed = {f"ranker.{name}": damage(arrays[f"ranker.{name}"])} if name else {}
    container.write(forged := io.BytesIO(), manifest, {**arrays, **changed})
    if name is None:
        assert_frame_equal(chebycf.load(io.BytesIO(forged.getvalue())).recommend(), timed[2].recommend())
    else:
        with pytest.raises(chebycf.ModelFileError, match="damaged"):
            chebycf.load(io.BytesIO(forged.getvalue()))


@pytest.mark.parametrize("settings", [{"rank": 0}, {"rank": 1000}, {"holdout": "week"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(chebycf.SettingError, match=next(iter(settings))):
        chebycf.Ranker(**settings)
