import numpy as np
import pandas as pd
import pytest
from graphs import clustered, shop
from numpy.polynomial.chebyshev import chebval

import chebycf
from chebycf.report import curves, response
from chebycf.report.accuracy import HELD_OUT, MODEL, compare
from chebycf.report.examples import examples_of, typical_users
from chebycf.report.questions import questions_of
from chebycf.report.response import response_of

PAIR = ["user_id", "item_id"]


def frequencies_of(model):
    """Return the frequencies of the graph's smaller side, from the lowest."""
    matrix = model.events.matrix.toarray().astype(float)
    normalised = matrix / np.sqrt(np.outer(matrix.sum(axis=1).clip(1), matrix.sum(axis=0).clip(1)))
    return 1 - 2 * np.linalg.svd(normalised, compute_uv=False) ** 2


def test_the_response_is_equation_13s_although_the_stored_polynomial_is_shorter(large_model):
    method, [line] = large_model.method, response_of(large_model).branches
    assert large_model.filter.hops < 14
    is_known = np.arange(len(line.weights)) >= len(line.weights) - method.eta
    assert line.weights == pytest.approx(chebval(line.frequencies, method.series()) + method.alpha * is_known, abs=2e-3)
    assert line.frequencies[is_known][::-1] == pytest.approx(frequencies_of(large_model)[: method.eta], abs=1e-3)


def test_the_branches_of_a_rival_have_the_responses_of_its_formula(parts):
    model = chebycf.fit(parts.train, chebycf.BSPM(merge="early", solver="euler", time=1.2, beta=0.3, eta=5))
    blurred, ideal = response_of(model).branches
    eigenvalues = (1 - blurred.frequencies) / 2
    assert blurred.weights == pytest.approx(eigenvalues * (1 - 1.2 * eigenvalues), abs=1e-3)
    assert ideal.frequencies[-5:][::-1] == pytest.approx(frequencies_of(model)[:5], abs=1e-3)
    model = chebycf.fit(parts.train, chebycf.GTE(layers=3))
    [paths], largest = response_of(model).branches, np.linalg.norm(model.events.matrix.toarray(), 2) ** 2
    assert paths.weights == pytest.approx(3 + largest * (1 - paths.frequencies) / 2, rel=1e-4)


def test_the_spectrum_is_counted_on_a_small_graph_and_estimated_on_a_large_one(large_model, monkeypatch):
    exact = response_of(large_model)
    expected = np.histogram(frequencies_of(large_model).clip(-1, 1), exact.edges)[0].cumsum()
    assert exact.counts.cumsum() == pytest.approx(expected, abs=2)
    monkeypatch.setattr(response, "_LARGEST_EXACT", 0)
    estimated = response_of(large_model)
    assert (exact.is_estimate, estimated.is_estimate) == (False, True)
    noise = np.sqrt(2 * expected / 32)  # Of a count from 32 random probes.
    assert (np.abs(estimated.counts.cumsum() - expected) < 1 + 3 * noise + 0.02 * expected).all()


@pytest.fixture(scope="module")
def comparison(timed_model, parts):
    return compare(timed_model, parts.test, 10, {})


def test_the_figures_are_those_of_evaluate(comparison, timed_model, parts):
    estimates, exposure = comparison.accuracy().set_index(["recommender", "metric"]), comparison.exposure()
    assert list(comparison.hits) == [MODEL, "trending", "most popular"]
    for name, model in {MODEL: timed_model, "most popular": chebycf.fit(parts.train, chebycf.Popular())}.items():
        expected = chebycf.evaluate(model, parts.test, n=10)
        for metric in ("recall", "ndcg", "hit_rate"):
            interval = expected[f"{metric}@10"], 1.96 * expected.standard_errors[f"{metric}@10"]
            assert tuple(estimates.loc[name, metric]) == pytest.approx(interval)
        assert exposure["coverage"][name] == pytest.approx(expected["coverage@10"])
        assert exposure["popularity"][name] == pytest.approx(expected["popularity@10"])


def test_the_groups_of_activity_share_out_the_users(comparison):
    rows = comparison.by_activity().query("recommender == @MODEL and metric == 'ndcg'")
    assert tuple(rows.iloc[0][["group", "users"]]) == ("none", comparison.counts["unknown_users"])
    assert len(rows) > 4
    assert rows["users"].sum() == comparison.counts["users"]
    assert np.average(rows["mean"], weights=rows["users"]) == pytest.approx(comparison.values(MODEL, "ndcg").mean())


def test_the_tiers_of_popularity_share_out_the_places(comparison, timed_model, parts):
    tiers = comparison.exposure().drop(columns=["coverage", "popularity"])
    assert tiers.sum(axis=1).tolist() == pytest.approx([1] * 4)
    counts = parts.train.to_table().to_pandas().groupby("item_id").size().sort_values(ascending=False, kind="stable")
    listed = timed_model.recommend(parts.test.users.ids, n=10)["item_id"]
    assert tiers["top 1%"][MODEL] == pytest.approx(listed.isin(counts.index[:3]).mean())
    assert tiers["bottom half"]["most popular"] == 0 < tiers["bottom half"][HELD_OUT]


def test_the_recall_of_the_head_is_that_of_its_held_out_pairs(comparison, timed_model, parts):
    counts = parts.train.to_table().to_pandas().groupby("item_id").size().sort_values(ascending=False, kind="stable")
    held = parts.test.to_table().to_pandas().query("item_id in @counts.index[3:24]")
    found = held.merge(timed_model.recommend(parts.test.users.ids, n=10), how="left", on=["user_id", "item_id"])
    recalls = found["rank"].notna().groupby(found["user_id"]).mean()
    row = comparison.by_tier().set_index(["recommender", "group"]).loc[MODEL, "next 9%"]
    assert (row["users"], row["mean"]) == (len(recalls), pytest.approx(recalls.mean()))
    assert len(counts) == 240


def test_each_question_is_measured_on_the_lists_that_the_model_serves():
    train, test = chebycf.split(shop(), keep_repeats=True)
    model = chebycf.fit(train, catalogue=pd.DataFrame({"item_id": range(125), "available": np.arange(125) % 9 > 0}))
    answers, split = questions_of(model, test, 5, "most popular", chebycf.Popular())
    next_item, basket, again, alike, together, audience = (answer.verdict for answer in answers)
    assert split is None
    assert basket.own == pytest.approx(chebycf.evaluate(model, test, n=5, exclude_seen=False)["recall@5"])
    before, after = (part.to_table(whole=True).to_pandas() for part in (train, test))
    is_repeat = after.set_index(PAIR).index.isin(before.set_index(PAIR).index)
    is_first = after["timestamp"] == after.groupby("user_id")["timestamp"].transform("min")
    pairs = after.merge(after, on=["user_id", "timestamp"]).query("item_id_x != item_id_y")
    new = after[~is_repeat & after["user_id"].isin(model.user_ids)]
    for verdict, lists, truth in (
        (next_item, model.recommend(test.users.ids, n=5, horizon="next"), after[is_first & ~is_repeat][PAIR]),
        (again, model.recommend_again(n=5), after[is_repeat][PAIR]),
        (together, model.bought_together(n=5), pairs[["item_id_x", "item_id_y"]]),
        (audience, model.audience(n=answers[-1].n), new[PAIR[::-1]]),
    ):
        listed = lists.iloc[:, :2].set_axis(PAIR, axis=1).assign(rank=lists["rank"])
        assert verdict.own == pytest.approx(chebycf.evaluate(listed, truth.set_axis(PAIR, axis=1), n=99)["recall@99"])
    assert together.is_better
    assert alike.is_better


def test_without_test_events_the_refit_has_not_seen_what_it_is_measured_on():
    comparison = compare(chebycf.fit(clustered(300, 180), chebycf.ChebyCF(eta=6)), None, 10, {})
    # A list leaves out seen items, so the model itself would find nothing.
    assert (comparison.baseline, list(comparison.hits)) == ("most popular", [MODEL, "most popular"])
    assert comparison.verdicts["most popular"].is_better


def test_a_curve_holds_the_other_settings_at_the_models(timed_model):
    found = curves.tuning_curves(timed_model, 10)
    own = found.points[found.points["is_own"]]
    settings = dict(zip(own["setting"], own["value"], strict=True))
    assert found.is_own
    assert settings == {"phi": 3, "alpha": 0.25, "eta": 6, "beta": 0.35}
    assert own["mean"].nunique() == 1
    betas = found.points.query("setting == 'beta'")
    alone = chebycf.tune(timed_model.events, grid=settings | {"beta": list(betas["value"])}, n=10, users=3000)
    assert betas["mean"].tolist() == pytest.approx(alone.sort_values("beta")["ndcg@10"].tolist(), abs=2e-3)


@pytest.mark.parametrize("method", [chebycf.ExtendedChebyCF(eta=6, trend_half_life=0.1, trending=0.5), None])
def test_the_reasons_add_up_to_the_score_and_hits_are_in_the_test_events(parts, method):
    model = chebycf.fit(parts.train, method)
    examples = examples_of(model, parts.test, typical_users(model.events, parts.test, 12))
    sizes = [example.n_items for example in examples]
    assert sizes == sorted(sizes)
    assert sizes[-1] > 2 * sizes[0]
    train, held = parts.train.to_table().to_pandas(), parts.test.to_table().to_pandas()
    for example in examples:
        latest = train[train["user_id"] == example.user].sort_values("timestamp", ascending=False)["item_id"]
        assert [item.id for item in example.history] == list(latest[:12])
        assert [row.item.id for row in example.recommendations] == list(model.recommend([example.user], n=5)["item_id"])
        for row in example.recommendations:
            assert sum(reason.amount for reason in row.reasons) == pytest.approx(row.score, rel=1e-3)
            assert row.reasons[-1].source == "trending with everyone"
            assert row.is_hit == (row.item.id in set(held[held["user_id"] == example.user]["item_id"]))
    assert any(row.is_hit for example in examples for row in example.recommendations)
