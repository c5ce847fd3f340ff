import json

import numpy as np
import pandas as pd
import pytest

from chebycf.data import pairs, plain, rows
from chebycf.data.events import Events
from chebycf.data.reading import read_events, read_events_like
from chebycf.data.writing import write_tables


def random_log(seed, n_rows=300):
    random = np.random.default_rng(seed)
    columns = {
        "user": random.integers(15, size=n_rows),
        "item": [f"i{item}" for item in random.integers(12, size=n_rows)],
        "weight": random.normal(0.3, 1, n_rows),
        "time": random.integers(10**12, 2 * 10**12, n_rows),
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


def test_row_order_batches_and_folding_change_no_bit(monkeypatch, contents_of):
    log = random_log(0)
    expected = contents_of(read(log))
    monkeypatch.setattr(rows, "_ROWS_BEFORE_FOLDING", 20)
    monkeypatch.setattr(plain, "BATCH_ROWS", 16)
    monkeypatch.setattr(pairs, "_BLOCK_ROWS", 7)
    assert contents_of(read(log.sample(frac=1, random_state=1))) == expected


@pytest.mark.parametrize("block_rows", [7, 1000])
def test_pairs_are_sorted_by_every_bit_of_their_numbers(monkeypatch, block_rows):
    monkeypatch.setattr(pairs, "_BLOCK_ROWS", block_rows)
    random = np.random.default_rng(0)
    users, items = random.choice(random.integers(2**31, size=20, dtype=np.int32) >> np.arange(20), (2, 500))
    found = pairs.Pairs(users, items).distinct(threads=2)
    assert list(zip(found.users, found.items, strict=True)) == sorted(set(zip(users, items, strict=True)))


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
    write_tables([events.to_table()], tmp_path / f"log.{suffix}")
    again = read(tmp_path / f"log.{suffix}")
    assert weights_of(again) == weights_of(events)
    np.testing.assert_array_equal(again.times, events.times)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("indices", lambda array: array + 99),
        ("indices", lambda array: array[::-1].copy()),
        ("indptr", lambda array: array[:-1]),
        ("amounts", np.negative),
        ("times", lambda array: array[1:]),
        ("cancelled.users", lambda array: array - 99),
    ],
)
def test_damaged_arrays_are_refused(name, damage):
    events = read(random_log(0))
    arrays = events.to_arrays()
    with pytest.raises(ValueError, match="of the events"):
        Events.from_arrays(arrays | {name: damage(arrays[name])}, events.metadata())
