"""Runs in an environment of its own: `make test-lenskit`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from graphs import drifting
from numpy.testing import assert_allclose, assert_array_equal

import chebycf

pytest.importorskip("lenskit")

from lenskit import Pipeline, batch, recommend, score, testing, topn_pipeline
from lenskit.basic import PopScorer
from lenskit.data import DatasetBuilder, ItemList, RecQuery, from_interactions_df
from lenskit.metrics import quick_measure_model

from chebycf.adapters.lenskit import LensKitConfig, LensKitRanker, LensKitScorer, ranking_pipeline

PLAIN = chebycf.ChebyCF(eta=8)
TIMELY = chebycf.ExtendedChebyCF(eta=8, history_half_life=0.1, trend_half_life=0.1, trend=0.5, trending=0.1)
CONFIGS = [{"method": "gfcf-gowalla", "weight_field": "rating"}, {"method": {"name": "chebycf", "eta": 8}, "seed": 2}]
PIPELINES = [
    pytest.param(lambda **config: topn_pipeline(LensKitScorer(**config)), id="scorer"),
    pytest.param(lambda **config: ranking_pipeline(LensKitRanker(**config)), id="ranker"),
]


# LensKit's own tests ask for these four fixtures. A generated log stands in for MovieLens.
@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def ml_ratings():
    log = drifting().drop_duplicates(["user_id", "item_id"])
    return log.assign(item_id=log["item_id"] * 3 + 1, rating=np.random.default_rng(0).integers(1, 6, len(log)) * 1.0)


@pytest.fixture(scope="module")
def ml_100k(ml_ratings):
    return ml_ratings


@pytest.fixture(scope="module")
def ml_ds(ml_ratings):
    return from_interactions_df(ml_ratings)


class TestScorer(testing.BasicComponentTests, testing.ScorerTests):
    component = LensKitScorer
    configs = CONFIGS
    config = LensKitConfig(times=True)
    expected_ndcg = 0.1


class TestRanker(testing.BasicComponentTests):
    component = LensKitRanker
    configs = CONFIGS


def trained(pipeline, data):
    pipeline.train(data)
    return pipeline


def assert_list(theirs, ours):
    assert len(ours)
    assert theirs.ordered
    assert theirs.ids().tolist() == ours["item_id"].tolist()
    assert_allclose(theirs.scores(), ours["score"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("make", PIPELINES)
@pytest.mark.parametrize(("method", "table"), [(TIMELY, False), (TIMELY, True), (None, None)])
@pytest.mark.parametrize("field", [None, "rating"])
def test_lists_are_those_of_a_fit_of_the_same_frame(ml_ratings, ml_ds, make, field, method, table):
    pipeline = trained(make(method=method, times=True, weight_field=field, table=table), ml_ds)
    direct = chebycf.fit(ml_ratings, method, weight_column=field, table=table)
    for key, theirs in batch.recommend(pipeline, [3, 50, 7], n=5):
        assert_list(theirs, direct.recommend(key.user_id, n=5))
    session = RecQuery(user_id=3, session_items=ItemList([4, 22, 4]))
    assert_list(recommend(pipeline, session, n=5), direct.recommend_for([4, 22, 4], n=5))
    allow = [*ml_ds.user_row(3).ids()[:3].tolist(), 13, -5]
    assert_list(recommend(pipeline, 3, items=allow), direct.recommend(3, allow=allow, exclude_seen=False))


@pytest.mark.parametrize("make", PIPELINES)
def test_text_ids_dates_repeats_and_an_item_without_interactions(make):
    log = drifting(150, 90, 1800).astype({"user_id": str, "item_id": str})
    log["timestamp"] = pd.to_datetime(log["timestamp"], unit="s")
    builder = DatasetBuilder()
    builder.add_entities("item", ["unsold"])
    builder.add_interactions(
        "click", log, entities=["user", "item"], missing="insert", allow_repeats=True, default=True
    )
    pipeline = trained(make(method=TIMELY, times=True), builder.build())
    ours = chebycf.fit(log, TIMELY).recommend("7", n=100)
    assert_list(recommend(pipeline, "7", n=5), ours[:5])
    assert set(recommend(pipeline, "7").ids()) == set(ours["item_id"])


@pytest.mark.parametrize("make", PIPELINES)
def test_strangers_and_the_popular_method_get_the_fallback(ml_ratings, ml_ds, make):
    popular = chebycf.fit(ml_ratings, chebycf.Popular())
    for method, user in ((PLAIN, -1), (chebycf.Popular(), 3)):
        theirs = recommend(trained(make(method=method), ml_ds), user, n=8)
        assert theirs.ids().tolist() == popular.recommend(user, n=8)["item_id"].tolist()
    assert len(recommend(trained(make(method=PLAIN, fallback=False), ml_ds), -1, n=8)) == 0


@pytest.mark.parametrize("method", [PLAIN, None])
def test_scores_are_the_models_and_nan_for_an_unknown_item(ml_ds, method):
    pipeline = trained(topn_pipeline(scorer := LensKitScorer(method=method)), ml_ds)
    scores = score(pipeline, 3, ItemList([*scorer.model.item_ids, -1])).scores()
    assert_array_equal(scores, [*scorer.model.score([3])[0], np.nan])
    assert scorer.model.events.times is None


@pytest.mark.parametrize("make", PIPELINES)
@pytest.mark.parametrize("method", [TIMELY, chebycf.Ranker(holdout="random")])
def test_a_pipeline_survives_its_config_and_a_pickle(ml_ds, make, method):
    pipeline = trained(make(method=method, times=True), ml_ds)
    rebuilt = trained(Pipeline.from_config(pipeline.config.model_dump(mode="json")), ml_ds)
    for copy in (rebuilt, pickle.loads(pickle.dumps(pipeline))):
        assert_list(recommend(copy, 3, n=5), recommend(pipeline, 3, n=5).to_df())


def test_it_beats_popularity(ml_ds):
    ours, popular = (
        quick_measure_model(scorer, ml_ds, rng=0).list_summary().loc["NDCG", "mean"]
        for scorer in (LensKitScorer(), PopScorer())
    )
    assert ours > 2 * popular


def test_mistakes_are_named(ml_ds):
    with pytest.raises(chebycf.SettingError, match=r"fields are .*rating"):
        LensKitScorer(weight_field="quantity").train(ml_ds)
    with pytest.raises(chebycf.SettingError, match="not trained"):
        LensKitScorer()(3, ItemList([1]))
