"""Events since the fit, against a log that held them from the start."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from graphs import drifting, lists

import chebycf
from chebycf.model import recent as recent_module
from chebycf.model.plain_rows import plain_rows

same = pd.testing.assert_frame_equal
RULES = {"weight_column": "qty", "event_weights": {"view": 1, "Buy": 4}, "guest": 77}
LATER = 2_000_000_000


@pytest.fixture(scope="module")
def log():
    rows = drifting(80, 60, 1500)
    random = np.random.default_rng(0)
    return rows.assign(qty=random.integers(1, 4, len(rows)), event=random.choice(["view", "buy"], len(rows)))


@pytest.fixture(scope="module")
def model(log):
    return chebycf.fit(log, **RULES)


@pytest.fixture(scope="module")
def clicks():
    return pd.DataFrame(
        {
            "user_id": [500, 3, 3, 500, 3],
            "item_id": [7, 12, 6, 13, 9999],
            "timestamp": LATER + np.array([0, 50, 10, 70, 90]),
            "qty": [1, 2, 1, 3, 1],
            "event": ["view", "BUY", "view", "buy", "view"],
        }
    )


def from_whole_log(model, log, users, **options):
    events = chebycf.read_events(log, **RULES)
    [table] = model.recommend_batches(users, events=events, horizon="next", **options)
    return table.to_pandas()


def dated(clicks, spell):
    return clicks.assign(timestamp=[spell(datetime.fromtimestamp(time, UTC)) for time in clicks["timestamp"]])


PLAIN = {
    "frame": lambda clicks: clicks,
    "columns": lambda clicks: clicks.to_dict("list"),
    "records": lambda clicks: clicks.to_dict("records"),
    "arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "text ids": lambda clicks: clicks.astype({"user_id": str, "item_id": str}),
    "other names": lambda clicks: clicks.rename(columns={"user_id": "Customer", "qty": "QTY"}),
    "milliseconds": lambda clicks: clicks.assign(timestamp=clicks["timestamp"] * 1000),
    "naive": lambda clicks: dated(clicks, lambda time: time.replace(tzinfo=None)),
    "zoned": lambda clicks: dated(clicks, lambda time: pd.Timestamp(time).tz_convert("Asia/Tokyo")),
    "iso": lambda clicks: dated(clicks, datetime.isoformat),
}


@pytest.mark.parametrize("form", PLAIN)
def test_recent_events_count_as_if_they_were_in_the_log(model, log, clicks, form, monkeypatch):
    source, users = PLAIN[form](clicks), [3, 500, 4, 600]
    expected = from_whole_log(model, pd.concat([log, clicks]), users)
    assert not expected.equals(model.recommend(users, horizon="next"))
    assert plain_rows(model.events, source) is not None
    same(model.recommend(users, recent=source), expected)
    monkeypatch.setattr(recent_module, "plain_rows", lambda *_: None)
    same(model.recommend(users, recent=source), expected)


@pytest.mark.parametrize(
    "change", [{"event": "scroll"}, {"user_id": 77}, {"item_id": None}, {"qty": "2"}, {"qty": -1}, {"qty": 0}]
)
def test_the_rules_of_the_log_hold(model, log, clicks, change):
    rows = clicks.to_dict("records")
    rows[1] |= change
    whole = pd.concat([log, pd.DataFrame(rows, dtype=object).astype({"qty": int, "timestamp": int})])
    same(model.recommend([3, 77, 500], recent=rows), from_whole_log(model, whole, [3, 77, 500]))


def test_a_file_that_overlaps_the_log_counts_each_event_once(model, log, clicks, tmp_path):
    pd.concat([log[log["user_id"] == 3], clicks]).to_csv(tmp_path / "today.csv", index=False)
    same(model.recommend(recent=tmp_path / "today.csv"), model.recommend([3, 500], recent=clicks))


def test_a_return_cancels_a_purchase_of_the_log(model, log):
    item = log.query("user_id == 3 and event == 'buy'")["item_id"].iloc[0]
    refund = {"user_id": [3], "item_id": [item], "qty": [-100], "event": ["buy"]}
    assert item not in lists(model.recommend([3], n=100))[3]
    assert item in lists(model.recommend([3], n=100, recent=refund))[3]


@pytest.mark.parametrize(
    "source", [{500: [12, 6]}, [(500, 12), (500, 6)], {"user_id": [500] * 2, "item_id": [12.0, 6.0]}]
)
def test_rows_with_no_times_are_oldest_first(model, source):
    frame = model.recommend(recent=source)
    same(frame, model.single.for_user(500, [12, 6]).frame())
    assert not frame.equals(model.recommend(recent={500: [6, 12]}))
    assert not {6, 12} & set(frame["item_id"])


def test_exclude_seen_hides_what_was_bought_and_not_what_was_viewed(model, clicks):
    listed = lists(model.recommend([500], recent=clicks, n=100))[500]
    assert 7 in listed
    assert 13 not in listed


@pytest.mark.parametrize("nothing", [[], {}, {"user_id": [], "item_id": []}, {3: []}, [(3, 9999)]])
def test_no_recent_events_leave_the_next_item_s_list(model, nothing):
    same(model.recommend([3, 4], recent=nothing), model.recommend([3, 4], horizon="next"))


def test_the_other_calls_take_recent_events(model, clicks):
    frame = model.recommend([500], recent=clicks, n=3)
    items, scores = frame["item_id"], frame["score"]
    np.testing.assert_allclose(model.score([500], recent=clicks)[0, model.items.indices(items)], scores, rtol=1e-5)
    assert model.explain(500, items[0], recent=clicks)["contribution"].sum() == pytest.approx(scores[0], rel=1e-4)
    assert model.rerank(items[::-1], 500, recent=clicks)["item_id"].tolist() == items.tolist()
    assert lists(model.recommend_again([500], recent=clicks)) == {500: [13]}
    assert model.user_vectors([500], recent=clicks).any()
    with pytest.raises(chebycf.UnknownIdError, match="600"):
        model.score([500, 600], recent=clicks)


def test_a_filter_that_fades_old_events_takes_those_with_no_time_for_its_latest(log):
    model = chebycf.fit(log, chebycf.ExtendedChebyCF(eta=4, history_half_life=0.2))
    last = log[log["user_id"] == 3]["timestamp"].max()
    timed = {"user_id": [3], "item_id": [7], "timestamp": [last]}
    same(model.recommend(recent={3: [7]}), model.recommend(recent=timed))


def test_slips_are_pointed_out(model, clicks):
    with pytest.raises(chebycf.SettingError, match="whose"):
        model.recommend([3], recent=[12, 6])
    with pytest.raises(chebycf.DataError, match="user column"):
        model.recommend([3], recent={"item_id": [12]})
    with pytest.raises(chebycf.DataError, match="'pieces'"):
        model.recommend([3], recent=clicks.rename(columns={"qty": "pieces"}))
    with pytest.warns(chebycf.UnmatchedIdsWarning, match="recent"):
        model.recommend(recent=[("u3", "i12")])
    with pytest.warns(chebycf.UnmatchedIdsWarning, match="only users"):
        model.recommend([3], recent={"who": [3], "what": [12]})


def test_columns_are_found_where_the_reader_finds_them(model, log, clicks):
    same(model.recommend(recent=clicks.set_index("timestamp")), model.recommend(recent=clicks))
    rows = list(zip(log["item_id"], log["user_id"], strict=True))
    turned = chebycf.fit(rows, chebycf.Popular(), user_column=1, item_column=0)
    assert set(turned.recommend(recent=[(12, 3)])["user_id"]) == {3}
