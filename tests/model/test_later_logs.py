"""Later logs, lists and ids that differ from what the model was fitted on."""

import numpy as np
import pandas as pd
import pytest

import chebycf
from chebycf import DataError, UnmatchedIdsWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LOG = pd.DataFrame(
    {
        "Kunde": ["ann", "ann", "bo", "bo", "cy", "cy"],
        "sku": ["001", "002", "002", "003", "003", "100"],
        "date": pd.date_range("2024-01-01", periods=6),
        "order_id": [11, 11, 12, 12, 13, 13],
        "event": ["view", "buy"] * 3,
        "quantity": 2,
    }
)


def fitted(log=LOG, **options):
    return chebycf.fit(log, chebycf.Popular(), user_column="Kunde", weight_column="quantity", **options)


@pytest.fixture(scope="module")
def model():
    return fitted()


def test_an_update_may_lack_the_event_column(model):
    later = pd.concat([LOG, LOG[:1].assign(Kunde="di")]).drop(columns="event")
    assert list(model.update(later).events.matrix.data) == [2] * 7


@pytest.mark.parametrize("times", [LOG.date, LOG.date.astype(str), LOG.date.dt.as_unit("s").astype(int)])
def test_a_renamed_time_column_is_asked_about(model, times):
    later = LOG.drop(columns="date").assign(Booked=times)
    with pytest.raises(DataError, match=r"'Booked'.*--time-column"):
        model.update(later)
    assert model.update(later, time_column="Booked").events.matrix.sum() == 12
    assert model.update(later, times=False).events.matrix.sum() == 24


def test_a_renamed_basket_column_is_asked_about(model):
    with pytest.raises(DataError, match=r"'Beleg'.*--basket-column"):
        model.update(LOG.rename(columns={"order_id": "Beleg"}))


def test_an_update_may_lack_times_and_baskets(model):
    later = LOG.drop(columns=["date", "order_id"]).assign(price=2.5, shop=7, country="DE")
    assert model.update(later).events.matrix.sum() == 24


def test_ids_that_lost_or_gained_leading_zeros_are_refused(model):
    bare = LOG.assign(sku=LOG.sku.astype(int))
    for call in (model.update, lambda later: chebycf.evaluate(model, later)):
        with pytest.raises(DataError, match="item ids have lost their leading zeros: the model has '001'"):
            call(bare)
    with pytest.raises(DataError, match="leading zeros that the model's lack"):
        fitted(bare).update(LOG)
    assert len(model.update(LOG[:2].assign(sku=[100, 101])).item_ids) == 5


def test_new_event_types_are_named_and_a_vanished_target_is_a_warning(model, capsys):
    with pytest.warns(UserWarning, match=r"'done'.*None of the new events is of the target type 'buy'"):
        model.update(LOG.replace({"buy": "done"}))
    model.update(LOG.replace({"view": "wish"}), progress=True)
    assert "1 new event type: 'wish'" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="target is now 'buy'"):
        fitted(LOG.replace({"buy": "order"})).update(LOG)


def test_a_fit_with_types_and_no_target_suggests_one(capsys):
    fitted(LOG.replace({"buy": "done"}), progress=True)
    assert "--target (target=)" in capsys.readouterr().err


def test_a_table_of_lists_is_read_by_the_logs_names_or_asked_about(model):
    def listed(**columns):
        return set(model.recommend(["ann"], deny=pd.DataFrame({**columns, "sku": ["003"]})).item_id)

    assert listed(Kunde=["bo"]) == {"003", "100"}
    assert listed(Kunde=["ann"]) == listed(remark=["recalled"]) == {"100"}
    with pytest.raises(DataError, match=r"'Klant'.*user_id"):
        listed(Klant=["bo"])


@pytest.mark.parametrize("ids", [[12401, 12402, 12403, 12409], ["K001", "K002", "K003", "K009"]])
def test_a_column_of_new_users_under_another_name_is_asked_about(ids):
    model = fitted(LOG.assign(Kunde=np.repeat(ids[:3], 2)))
    with pytest.raises(DataError, match="'Klant'"):
        model.recommend(ids[:1], allow=pd.DataFrame({"Klant": ids[3:], "sku": ["100"]}))


def test_stock_is_not_taken_for_numbered_users():
    model = fitted(LOG.assign(Kunde=[1, 1, 2, 2, 3, 3]))
    assert list(model.recommend([1], allow=pd.DataFrame({"sku": ["100"], "stock": [2]})).item_id) == ["100"]


def test_one_mistyped_id_to_forget_is_a_warning(model, capsys):
    with pytest.warns(UnmatchedIdsWarning, match="1 of 2 users .* 'boo'"):
        assert list(model.forget(["ann", "boo"], progress=True).user_ids) == ["bo", "cy"]
    assert "Erased 1 user and 0 items, with 2 events" in capsys.readouterr().err


@pytest.mark.parametrize("recent", [{"ann": [1, 2]}, {"001": ["ann"]}, LOG[:1].assign(sku="x")])
def test_recent_events_of_no_known_item_are_a_warning(model, recent):
    with pytest.warns(UnmatchedIdsWarning, match="in recent"):
        model.recommend(recent=recent)


def test_a_history_of_no_known_item_is_a_warning_and_an_empty_one_is_not(model):
    with pytest.warns(UnmatchedIdsWarning, match="'Mug'"):
        model.recommend_for(["Mug"])
    assert len(model.recommend_for([])) == len(model.recommend_for(["001", "Mug"])) + 1


@pytest.mark.parametrize(("exclude_seen", "times"), [(True, None), (False, None), (True, False)])
def test_a_model_is_not_tested_on_events_that_it_has_though_returns_cancel_some(exclude_seen, times):
    log = LOG.drop(columns="event")
    whole = pd.concat([log, log[-1:].assign(quantity=-2, date=np.datetime64("2024-02-01"))])
    with pytest.raises(DataError, match="train part"):
        chebycf.evaluate(fitted(whole, times=times), log[3:], exclude_seen=exclude_seen)


def test_later_repeats_are_no_leak(model):
    repeats = LOG.assign(date=LOG.date + pd.Timedelta(days=30))
    assert chebycf.evaluate(model, repeats, exclude_seen=False)["recall@10"] == 1
