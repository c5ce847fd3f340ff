import datetime
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from chebycf.data.splits import split
from chebycf.errors import DataError, SettingError

LOG = {"user": list("aaabbc"), "item": list("xyzxyx"), "time": [1, 2, 6, 4, 3, 5]}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_cut_ignores_the_local_time_zone(zone):
    script = """
from chebycf.data.splits import split
for times in ([99, 100, 101], ["1970-01-01 00:01:39", "1970-01-01 00:01:40", "1970-01-01 00:01:41"]):
    for cutoff in (100, "1970-01-01 00:01:40"):
        train, test = split({"user": [1, 1, 1], "item": [1, 2, 3], "time": times}, cutoff=cutoff)
        print(train.times, test.times)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"TZ": zone}, text=True)
    assert output == "[99.] [100. 101.]\n" * 4


@pytest.mark.parametrize("keep_repeats", [False, True])
def test_nothing_after_the_cut_reaches_train(keep_repeats, weights_of):
    rows = [("a", "x", 2, 1), ("a", "x", 5, 9), ("a", "y", 1, 2), ("a", "y", -1, 9), ("b", "z", 1, 9)]
    rows.append(("c", "x", 1, None))
    parts = split(rows, weight_column=2, time_column=3, cutoff=5, keep_repeats=keep_repeats)
    assert weights_of(parts.train) == {("a", "x"): 2, ("a", "y"): 1}
    assert (parts.train.times.tolist(), parts.train.items.ids.tolist()) == ([1, 2], ["x", "y"])
    assert weights_of(parts.test) == {("b", "z"): 1} | ({("a", "x"): 5} if keep_repeats else {})
    assert "1 pair from both sides" in parts.report
    assert "1 row with no time" in parts.report


def test_the_default_is_the_last_fifth_by_time(weights_of):
    assert weights_of(split(LOG).test) == {("a", "z"): 1}


@pytest.mark.parametrize("cutoff", ["2023-11-26", 20231126, datetime.date(2023, 11, 26), 1700956800000])
def test_cutoff_spellings(cutoff):
    assert split(LOG | {"time": [1] * 5 + [2e9]}, cutoff=cutoff).cutoff == 1700956800


def test_last_leaves_every_user_a_pair(weights_of):
    assert set(weights_of(split(LOG, by="last").test)) == {("a", "z"), ("b", "x")}
    assert set(weights_of(split(LOG, by="last", n=9).train)) == {("a", "x"), ("b", "y"), ("c", "x")}


def test_a_random_split_is_a_seeded_partition():
    matrix = sp.random_array((400, 50), density=0.2, rng=0, dtype=np.float32)
    train, test = split(matrix, seed=1)
    np.testing.assert_array_equal((train.matrix + test.matrix).toarray(), matrix.toarray())
    assert train.matrix.nnz + test.matrix.nnz == matrix.nnz
    assert test.matrix.nnz / matrix.nnz == pytest.approx(0.2, abs=0.01)
    assert [(split(matrix, seed=seed).test.matrix != test.matrix).nnz > 0 for seed in (1, 2)] == [False, True]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "user"}, SettingError, "--by"),
        ({"test_fraction": 1}, SettingError, "--test-fraction"),
        ({"cutoff": "soon"}, SettingError, "--cutoff"),
        ({"by": "last", "cutoff": 3}, SettingError, "does not apply"),
        ({"cutoff": 99}, DataError, "runs from time 1 to time 6"),
        ({"by": "time", "times": False}, DataError, "no times"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, error, message):
    with pytest.raises(error, match=message):
        split(LOG, **options)


def test_a_split_indexes_as_a_pair():
    parts = split({"user": [1, 1, 1], "item": [1, 2, 3]}, n=1)
    assert (len(parts), parts[0], parts[1], parts[-1]) == (2, parts.train, parts.test, parts.test)
