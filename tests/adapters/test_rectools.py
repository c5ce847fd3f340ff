"""Runs in an environment of its own: `make test-rectools`."""

import json

import numpy as np
import pandas as pd
import pytest
from graphs import drifting
from numpy.testing import assert_allclose

import chebycf

pytest.importorskip("rectools")

from rectools.dataset import Dataset
from rectools.exceptions import NotFittedError
from rectools.metrics import NDCG
from rectools.model_selection import LastNSplitter, cross_validate
from rectools.models import PopularModel, load_model, model_from_config, model_from_params

from chebycf.adapters.rectools import RecToolsModel

PLAIN = chebycf.ChebyCF(eta=8)
TIMELY = chebycf.ExtendedChebyCF(eta=8, history_half_life=0.1, trend_half_life=0.1, trend=0.5, trending=0.1)


def shop(seed=0, weight=1.0):
    log = drifting(150, 90, 1800, seed=seed)
    return pd.DataFrame(
        {
            "user_id": log["user_id"] * 7,
            "item_id": "item " + log["item_id"].astype(str),
            "weight": weight,
            "datetime": pd.to_datetime(log["timestamp"], unit="s"),
        }
    )


@pytest.fixture(scope="module")
def dataset():
    """The user 1 and the item "new" are warm: they have features and no interactions."""
    users = pd.DataFrame({"id": [1], "feature": "age", "value": 30})
    items = pd.DataFrame({"id": ["new"], "feature": "price", "value": 5})
    return Dataset.construct(shop(), user_features_df=users, item_features_df=items)


@pytest.fixture(
    scope="module",
    params=[(PLAIN, False), (TIMELY, False), (TIMELY, True), (None, None)],
    ids=["plain", "time", "table", "ranker"],
)
def fitted(request, dataset):
    method, table = request.param
    return RecToolsModel(method, table=table).fit(dataset)


def assert_rows(theirs, ours):
    keys = [name for name in theirs if name != "score"]
    assert len(ours)
    assert theirs[keys].to_numpy().tolist() == ours[keys].to_numpy().tolist()
    assert_allclose(theirs["score"], ours["score"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("filter_viewed", [True, False])
@pytest.mark.parametrize("allow", [None, ["item 3", "item 30", "item 8", "new", "unheard of"]])
@pytest.mark.parametrize("users", [[14], [21, 0, 700, 1, 2]], ids=["one", "hot, warm and cold"])
def test_lists_are_those_of_a_fit_of_the_same_frame(fitted, dataset, users, filter_viewed, allow):
    direct = chebycf.fit(shop(), fitted.config.method, table=fitted.config.table)
    theirs = fitted.recommend(users, dataset, 5, filter_viewed, items_to_recommend=allow)
    assert_rows(theirs, direct.recommend(users, n=5, exclude_seen=filter_viewed, allow=allow))


def test_a_later_dataset_brings_new_users_and_numbers_items_anew(fitted):
    later = shop(seed=1).drop_duplicates(["user_id", "item_id"]).assign(datetime=pd.Timestamp("2024-06-01"))
    later["user_id"] += 1
    later = later[later["item_id"] != "item 0"].replace({"item_id": {"item 6": "launched since"}})
    ours = next(
        fitted.model.recommend_batches([15], n=200, deny=["item 0", "item 6"], events=chebycf.read_events(later))
    ).to_pandas()
    theirs = fitted.recommend([15], Dataset.construct(later), 200, True)
    assert_rows(theirs.drop(columns="user_id"), ours.drop(columns="user_id"))


@pytest.mark.parametrize("method", [PLAIN, None])
def test_weights_add_up_and_a_returned_item_stays_viewed(method):
    log = shop(weight=np.random.default_rng(0).choice([-1.0, 1.0, 2.5], 1800))
    dataset, users = Dataset.construct(log), log["user_id"].unique()
    viewed = log.groupby("user_id")["item_id"].agg(list).to_dict()
    for weights, column in ((True, "weight"), (False, None)):
        theirs = RecToolsModel(method, weights=weights).fit(dataset).recommend(users, dataset, 5, True)
        assert_rows(theirs, chebycf.fit(log, method, weight_column=column).recommend(users, n=5, deny=viewed))


def test_times_can_be_left_out(dataset):
    assert RecToolsModel(PLAIN, times=False).fit(dataset).model.events.times is None


def test_similar_items(fitted, dataset):
    targets, allow = ["item 9", "item 2"], ["item 2", "item 8", "item 14", "item 15", "item 3"]
    assert_rows(fitted.recommend_to_items(targets, dataset, 4), fitted.model.similar_items(targets, n=4))
    theirs = fitted.recommend_to_items(targets, dataset, 2, items_to_recommend=allow)
    assert_rows(theirs, fitted.model.similar_items(targets, n=2, allow=allow))
    assert fitted.recommend_to_items(targets, dataset, 1, filter_itself=False)["item_id"].tolist() == targets


@pytest.mark.parametrize("target", ["new", "unheard of"])
def test_a_new_item_has_no_similar_items(fitted, dataset, target):
    with pytest.raises(ValueError, match="support"):
        fitted.recommend_to_items([target], dataset, 3)
    theirs = fitted.recommend_to_items([target, "item 2"], dataset, 3, on_unsupported_targets="ignore")
    assert theirs["target_item_id"].tolist() == ["item 2"] * 3


@pytest.mark.parametrize(
    "method",
    [
        None,
        chebycf.Ranker(holdout="last"),
        TIMELY,
        chebycf.ChebyshevFilter(coefficients=[0.5, -0.5], eta=0),
        "gfcf-gowalla",
    ],
)
def test_configs_and_params_go_through_json_and_back(method):
    model = RecToolsModel(method, tolerance=0.01, weights=False, verbose=1)
    config, params = (json.loads(json.dumps(get(simple_types=True))) for get in (model.get_config, model.get_params))
    assert config["cls"] == "chebycf.adapters.rectools.RecToolsModel"
    copies = model_from_config(config), model_from_params(params), RecToolsModel.from_config(model.get_config())
    for copy in (*copies, model_from_config(model.get_config("pydantic"))):
        assert copy.get_config() == model.get_config()
        assert copy.config.method == (chebycf.preset(method) if isinstance(method, str) else method)
        assert (copy.config.tolerance, copy.config.weights, copy.verbose) == (0.01, False, 1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": {"name": "chebycf", "phy": 2}}, "no setting phy"),
        ({"method": 3}, "method must"),
        ({"eta": 3}, "eta"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(ValueError, match=words):
        RecToolsModel(**settings)


def test_saving_keeps_the_lists(fitted, dataset, tmp_path):
    fitted.save(tmp_path / "model")
    for copy in (load_model(tmp_path / "model"), RecToolsModel.loads(fitted.dumps())):
        assert_rows(copy.recommend([0, 7], dataset, 5, True), fitted.recommend([0, 7], dataset, 5, True))
    with pytest.raises(NotFittedError):
        RecToolsModel.loads(RecToolsModel().dumps()).recommend([0], dataset, 5, True)


def test_cross_validation_beats_popularity_and_a_partial_fit_takes_the_dataset_that_it_is_given(dataset):
    models = {"ours": RecToolsModel(), "popular": PopularModel()}
    larger = drifting().rename(columns={"timestamp": "datetime"}).assign(weight=1)
    larger["datetime"] = pd.to_datetime(larger["datetime"], unit="s")
    result = cross_validate(Dataset.construct(larger), LastNSplitter(2, 2), {"ndcg": NDCG(10)}, models, 10, True)
    ndcg = pd.DataFrame(result["metrics"]).pivot_table("ndcg", "i_split", "model")
    assert len(ndcg) == 2
    assert (ndcg["ours"] > 2 * ndcg["popular"]).all()
    assert len(models["ours"].model.user_ids) == 600
    refitted = models["ours"].fit_partial(dataset, epochs=1).model
    assert (refitted.method, len(refitted.user_ids)) == (chebycf.Ranker(), 150)
