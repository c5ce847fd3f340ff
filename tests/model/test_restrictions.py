"""However an allow or deny list is held, it applies, or the caller hears why not."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from graphs import chain, lists, log

import chebycf
from chebycf import SettingError, UnmatchedIdsWarning
from chebycf.data.ids import Vocabulary
from chebycf.model.restrictions import Listable, Restrictions

pytestmark = pytest.mark.filterwarnings("error::chebycf.UnmatchedIdsWarning")

PAIRS = log(u0="c", u2="ab")
GROUPS = PAIRS.groupby("user_id")["item_id"]
OWN = {
    "dict": {"u0": "c", "u2": ("a", "b"), "u1": None},
    "Series of lists": GROUPS.agg(list),
    "Series of sets with a gap": GROUPS.agg(set).reindex(["u1", "u0", "u2"]),
    "Series of arrays": GROUPS.unique(),
    "Series with a user twice": pd.Series([["c"], ["a"], ["b"]], ["u0", "u2", "u2"]),
    "pandas": PAIRS,
    "Polars": pl.from_pandas(PAIRS),
    "Arrow": pa.Table.from_pandas(PAIRS),
}
SHARED = {
    "tuple": ("c", "never sold"),
    "keys": {"c": 1}.keys(),
    "Series": pd.Series(["c"], [7]),
    "categories": pd.Series(["c"], dtype="category"),
    "Index": pd.Index(["c"]),
    "Polars": pl.Series(["c"]),
    "Arrow": pa.chunked_array([["c"]]),
    "frame": pd.DataFrame({"item_id": ["c"]}),
}
REFUSED = {
    "pairs": ([("u0", "c")], "flat list"),
    "MultiIndex": (pd.MultiIndex.from_frame(PAIRS), "flat list"),
    "groups": (GROUPS, "flat list"),
    "Arrow lists": (pa.array([["c"]]), "flat list"),
    "Polars lists": (pl.Series([["c"]]), "flat list"),
    "items by user": (PAIRS.set_index("user_id")["item_id"], "users in its index"),
    "counts": (PAIRS["item_id"].value_counts(), "items in its index"),
    "mask": (pd.Series({"c": True}), "mask"),
    "flags": ({"c": True}, "mask"),
    "function": (str.isupper, "function"),
    "columns": (PAIRS.to_dict("list"), "dict of columns"),
    "turned round": ({"c": ["u0"]}, "items where the users belong"),
    "one string": ("c,d", "each id alone"),
    "lines of a file": (["c\n"], "each id alone"),
    "titles": (["Cake"], "is a title"),
}


@pytest.fixture(scope="module")
def model():
    return chebycf.fit(chain(), chebycf.Popular(), catalogue={"c": "Cake"})


@pytest.mark.parametrize("name", OWN)
def test_each_user_s_own_lists(model, name):
    assert lists(model.recommend(deny=OWN[name])) == {"u0": ["d"], "u1": ["a", "d"]}
    assert lists(model.recommend(allow=OWN[name])) == {"u0": ["c"], "u1": ["a", "d"], "u2": ["b", "a"]}


@pytest.mark.parametrize("name", SHARED)
def test_a_list_for_everyone(model, name):
    assert lists(model.recommend(["u0"] * 9, deny=SHARED[name])) == {"u0": ["d"] * 9}
    assert list(model.recommend_for(["a"], deny=SHARED[name])["item_id"]) == ["b", "d"]
    assert list(model.recommend_for(["a"], allow=SHARED[name])["item_id"]) == ["c"]


def test_a_mapping_may_also_hold_a_list_for_everyone(model):
    deny = {...: ["d"], "u2": ["a"]}
    assert lists(model.recommend(deny=deny)) == {"u0": ["c"], "u1": ["a"], "u2": ["b"]}
    assert len(deny) == 2


@pytest.mark.parametrize("option", ["allow", "deny"])
@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_meant_is_refused(model, option, name):
    given, reason = REFUSED[name]
    with pytest.raises(SettingError, match=reason):
        model.recommend(**{option: given})


def test_a_mapping_is_no_list_for_a_history(model):
    with pytest.raises(SettingError, match="allow must be one list"):
        model.recommend_for(["a"], allow={"u0": ["b"]})


@pytest.mark.parametrize("deny", [["discontinued"], {"u0": ["discontinued"]}, {"U0": ["c"]}])
def test_a_list_that_matches_nothing_is_pointed_out_at_the_call(model, deny):
    with pytest.warns(UnmatchedIdsWarning, match="deny") as caught:
        assert lists(model.recommend(["u0"], deny=deny)) == {"u0": ["c", "d"]}
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("deny", [[], {}, {"u0": []}, {"u1": ["a"]}, {"visitor": ["a"]}])
def test_a_list_that_is_empty_or_for_someone_else_is_in_order(model, deny):
    with warnings.catch_warnings(action="error"):
        assert lists(model.recommend(["u0", "visitor"], n=1, deny=deny)) == {"u0": ["c"], "visitor": ["b"]}


@pytest.mark.parametrize("limits", [(None, None), ([5, 9], None), (None, [5, 9]), ([5, 9], [5])])
def test_one_request_s_lists_cost_their_own_size(limits):
    items = Listable("item", Vocabulary(np.arange(10**6)), np.arange(10**6, dtype=np.int32))
    Restrictions(items, None, dict(zip(["allow", "deny"], limits, strict=True)))
    tracemalloc.start()
    Restrictions(items, None, dict(zip(["allow", "deny"], limits, strict=True))).eligibility(slice(0, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000
