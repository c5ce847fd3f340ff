import json

import numpy as np
import pandas as pd
import pytest

from chebycf.data.events import ALREADY_KNOWN, Events
from chebycf.data.reading import frames, gathering, read_events, read_events_like
from chebycf.data.sorting import sort_order
from chebycf.data.splits import split
from chebycf.data.writing import write_tables
from chebycf.errors import DataError


def random_log(seed, n_rows=300):
    random = np.random.default_rng(seed)
    columns = {
        "user": random.integers(15, size=n_rows),
        "item": [f"i{item}" for item in random.integers(12, size=n_rows)],
        "weight": random.normal(0.3, 1, n_rows),
        "time": random.integers(10**12, 2 * 10**12, n_rows),
        "event": random.choice(["view", "buy", "cart"], n_rows),
        "order_id": random.integers(40, size=n_rows),
    }
    return pd.DataFrame(columns)


def read(log):
    return read_events(log, weight_column="weight")


@pytest.mark.parametrize("seed", range(3))
def test_events_equal_a_plain_group_by(seed, weights_of):
    log = random_log(seed)
    expected = log.groupby(["user", "item"]).agg({"weight": "sum", "time": "max"}).query("weight > 0")
    events = read(log)
    assert weights_of(events) == pytest.approx(expected["weight"].to_dict())
    np.testing.assert_array_equal(events.times, expected["time"] / 1000)


def test_row_order_and_chunks_change_no_bit(monkeypatch, contents_of):
    log = random_log(0)
    expected = contents_of(read(log))
    monkeypatch.setattr(frames, "BATCH_ROWS", 16)
    monkeypatch.setattr(gathering, "_SMALL_BYTES", 0)
    monkeypatch.setattr(gathering, "_CHUNK_BYTES", 1000)
    assert contents_of(read(log.sample(frac=1, random_state=1))) == expected


@pytest.mark.parametrize("seed", range(3))
def test_rows_are_sorted_by_every_bit_of_their_keys(seed):
    random = np.random.default_rng(seed)
    numbers = random.choice(random.integers(2**31, size=8, dtype=np.int32) >> np.arange(8), (2, 900))
    times = random.choice([np.nan, -1e300, -2.5, -0.0, 0.0, 1.7e9, 1.7e9 + 1e-6, np.inf], 900)
    expected = np.lexsort([numbers[1], np.where(np.isnan(times), -np.inf, times), numbers[0]])
    np.testing.assert_array_equal(sort_order(numbers[0], None, times, numbers[1]), expected)


def test_histories_hold_the_events_that_count():
    log = random_log(0)
    events = read(log)
    net = log.groupby(["user", "item"])["weight"].transform("sum")
    expected = log[(net > 0) & (log["weight"] > 0)].sort_values(["user", "time"])
    history = events.histories
    assert events.items.ids[history.items].tolist() == expected["item"].tolist()
    assert [events.kinds[kind] for kind in history.kinds] == expected["event"].tolist()
    assert history.baskets.tolist() == expected["order_id"].tolist()
    shares = net[expected.index] / expected.groupby(["user", "item"])["weight"].transform("sum")
    np.testing.assert_allclose(history.weights, expected["weight"] * shares, rtol=1e-6)
    assert (events.kinds, events.targets) == (("buy", "cart", "view"), (0,))


def test_a_log_beyond_memory_keeps_its_pairs_and_their_ends(monkeypatch, contents_of, weights_of):
    log = random_log(0, 3000).assign(user=lambda log: log["user"] % 3, weight=lambda log: log["weight"].round(2))
    whole = read(log)
    monkeypatch.setattr(frames, "BATCH_ROWS", 500)
    monkeypatch.setattr(gathering, "_SMALL_BYTES", 0)
    monkeypatch.setattr(gathering, "free_bytes", lambda: 1)
    thinned = read(log)
    assert len(thinned.rows()) == 4 * len(log.groupby(["user", "item", "event"]))
    assert weights_of(thinned) == weights_of(whole)
    np.testing.assert_array_equal([thinned.first_times, thinned.times], [whole.first_times, whole.times])
    assert contents_of(read(log[::-1])) == contents_of(thinned)
    assert "memory was short" in str(thinned.report)
    with pytest.raises(MemoryError, match="every row"):
        split(log)


def test_an_event_takes_at_most_24_bytes():
    events = read(random_log(0).assign(weight=lambda log: log["weight"].round()))
    columns = [array for name, array in events.to_arrays().items() if len(array) == 300]
    assert (len(columns), sum(array.itemsize for array in columns)) == (5, 21)


def test_a_parquet_train_file_remembers_its_split(tmp_path):
    train = split({"user": [1, 1, 1, 1], "item": [9, 3, 9, 5]}, ordered=True).train
    write_tables([train.to_table(whole=True)], tmp_path / "train.parquet")
    again = read_events(tmp_path / "train.parquet")
    assert (again.split_by, again.items.ids[again.histories.items].tolist()) == ("last", [9, 3, 9])


def test_types_and_targets():
    log = {"user": [1, 1, 1], "item": [1, 2, 3], "action": ["Like ", "share", None]}
    assert (read_events(log).targets, read_events(log).histories.kinds.tolist()) == ((), [0, 1, 255])
    assert read_events(log, target=["SHARE"]).targets == (1,)
    with pytest.raises(DataError, match="types are 'like', 'share'"):
        read_events(log, target="buy")
    assert read_events({"user": [1], "item": [1], "type": ["Movie"]}).kinds == ()
    many = {"user": [1] * 300, "item": range(300), "event": range(300)}
    assert "too many values" in str(read_events(many).report)
    with pytest.raises(DataError, match="more than 255"):
        read_events(many, event_column="event")


def test_an_ordered_log_keeps_its_order_and_splits_by_it(saved):
    path = saved("1 9 3 9 5\n2 7 1\n", "log.txt")
    train, test = split(path, ordered=True)
    assert train.items.ids[train.histories.items].tolist() == [9, 3, 9, 7]
    assert (test.items.ids[test.histories.items].tolist(), train.split_by, test.split_by) == ([5, 1], "last", None)
    unordered = read_events(path)
    assert unordered.items.ids[unordered.histories.items].tolist() == [3, 5, 9, 9, 1, 7]


def test_an_overlapping_export_counts_once_and_true_duplicates_stay(contents_of):
    log = random_log(0).sort_values("time").iloc[[*range(200), 199, *range(200, 300)]]
    merged = read(log[:200]).merged(read(log[150:]))
    assert contents_of(merged) == contents_of(read(log))
    assert merged.report.dropped == {ALREADY_KNOWN: 50}


def test_ids_leave_as_if_they_had_never_been_there(contents_of):
    log = random_log(0)
    log.loc[len(log)] = [3, "only theirs", 1.0, 10**12, "rent", 1]
    left = log[(log["user"] != 3) & (log["item"] != "i2")]
    found = read(log).without(users=[3, 99], items=["i2"])
    assert (contents_of(found), found.metadata()) == (contents_of(read(left)), read(left).metadata())


def test_a_log_takes_a_models_items_and_types():
    model = read_events({"user": [1, 1], "item": ["b", "c"], "event": ["view", "buy"]})
    log = read_events({"user": [1, 2, 2], "item": ["a", "b", "c"], "event": ["buy", "like", "view"]})
    history = log.over(model.items, model.kinds).histories
    assert (history.offsets.tolist(), history.items.tolist(), history.kinds.tolist()) == ([0, 0, 2], [0, 1], [255, 1])


@pytest.mark.parametrize("weight_column", [None, "weight"])
@pytest.mark.parametrize("cut", [5, 150, 297])
def test_merging_saved_events_equals_reading_together(cut, weight_column, contents_of):
    log = random_log(cut)
    old = read_events(log[:cut], weight_column=weight_column)
    old = Events.from_arrays(old.to_arrays(), json.loads(json.dumps(old.metadata())))
    merged, whole = (old.merged(read_events_like(old, log[cut:])), read_events(log, weight_column=weight_column))
    assert contents_of(merged) == contents_of(whole)
    assert merged.report == whole.report


def test_integer_ids_meet_text_ids(saved, contents_of):
    old, new = "user,item\n9,1\n10,2\n", "user,item\n10,1\nann,3\n"
    merged = read_events(saved(old)).merged(read_events(saved(new)))
    assert merged.users.ids.tolist() == ["10", "9", "ann"]
    assert contents_of(merged) == contents_of(read_events(saved(old + new)))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_a_written_table_reads_back(suffix, tmp_path, weights_of):
    events = read(random_log(0))
    write_tables([events.to_table(whole=True)], tmp_path / f"log.{suffix}")
    again = read(tmp_path / f"log.{suffix}")
    assert weights_of(again) == weights_of(events)
    for column, expected in zip(again.histories, events.histories, strict=True):
        np.testing.assert_array_equal(column, expected)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("rows.items", lambda array: array + 99),
        ("rows.offsets", lambda array: array[::-1].copy()),
        ("rows.offsets", lambda array: array[:-1]),
        ("rows.weights", lambda array: array * np.nan),
        ("rows.times", lambda array: array[1:]),
        ("rows.kinds", lambda array: array + 1),
    ],
)
def test_damaged_arrays_are_refused(name, damage):
    events = read(random_log(0))
    arrays = events.to_arrays()
    with pytest.raises(ValueError, match="of the events"):
        Events.from_arrays(arrays | {name: damage(arrays[name])}, events.metadata())
