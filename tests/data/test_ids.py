import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from chebycf.data.ids import Vocabulary

INTEGERS = Vocabulary(np.array([-5, 0, 7, 42, 9007199254740993]))
TEXT = Vocabulary(pa.array(["007", "17.0", "42", "é"]))


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize(
    ("value", "as_integer", "as_text"),
    [
        *[(value, 3, 2) for value in (42, "42", np.int32(42), np.uint8(42), 42.0, "42.0")],
        ("007", -1, 0),
        (7, 2, -1),
        (17, -1, 1),
        ("-5", 0, -1),
        ("é", -1, 3),
        ("9007199254740993", 4, -1),
        (9007199254740992, -1, -1),
        *[(value, -1, -1) for value in (-1, 2**64 + 42, 2**64 - 5, "9" * 19, 42.5, None, np.nan, "", False)],
    ],
)
def test_ids_match_by_spelling_in_short_and_long_lists(value, as_integer, as_text, copies):
    assert INTEGERS.indices([value] * copies).tolist() == [as_integer] * copies
    assert TEXT.indices([value] * copies).tolist() == [as_text] * copies


@pytest.mark.parametrize("copies", [0, 1, 300])
@pytest.mark.parametrize("container", [tuple, iter, np.array, pd.Series, pd.Index, pd.Categorical, pl.Series])
def test_ids_come_in_any_container(container, copies):
    assert INTEGERS.indices(container([42, 8, 0] * copies)).tolist() == [3, -1, 1] * copies


def test_a_long_list_may_mix_types():
    assert INTEGERS.indices([42, "7", 0.0, None] * 100).tolist() == [3, 2, 1, -1] * 100


def test_vocabularies_of_two_types_find_each_other():
    assert INTEGERS.indices_of(TEXT).tolist() == [-1, -1, 3, -1]
    assert TEXT.indices_of(INTEGERS).tolist() == [-1, -1, -1, 2, -1]


@pytest.mark.parametrize("vocabulary", [INTEGERS, TEXT])
def test_arrays_round_trip(vocabulary):
    assert Vocabulary.from_arrays(vocabulary.to_arrays()).ids.tolist() == vocabulary.ids.tolist()
    assert not vocabulary.ids.flags.writeable


@pytest.mark.parametrize(
    "arrays",
    [
        {},
        {"integers": np.array([2, 1])},
        {"integers": np.array([1.0])},
        {"offsets": np.array([0, 9, 2]), "utf8": np.frombuffer(b"ab", np.uint8)},
        {"offsets": np.array([0, 1]), "utf8": np.frombuffer(b"\xff", np.uint8)},
    ],
)
def test_inconsistent_arrays_are_refused(arrays):
    with pytest.raises(ValueError, match=r"(?i)array|sorted|offset|utf8"):
        Vocabulary.from_arrays(arrays)
