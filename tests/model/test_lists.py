import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import awkward_matrices, chain, clustered, lists, log
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import chebycf
from chebycf import ChebyCF
from chebycf.model import answers

METHOD = ChebyCF(phi=1.5, eta=2, alpha=0.2, beta=0.4)


def test_a_long_n_gives_only_the_unseen_items(chain_model):
    frame = chain_model.recommend(["u0"], n=6)
    assert list(frame.columns) == ["user_id", "item_id", "score", "rank", "source"]
    assert frame.drop(columns="score").to_numpy().tolist() == [["u0", "c", 1, "filter"], ["u0", "d", 2, "filter"]]


@pytest.mark.parametrize(("n", "expected"), [(1, ["d"]), (2, ["d"]), (10**30, ["d"])])
def test_a_deny_list_shortens_only_what_it_must(chain_model, n, expected):
    assert list(chain_model.recommend("u0", n=n, deny=["c", "unknown"])["item_id"]) == expected


@pytest.mark.parametrize(("allow", "expected"), [(["b", "d"], ["d"]), (["d", "d"], ["d"]), ([], []), ("d", ["d"])])
def test_an_allow_list_leaves_the_scores_alone(chain_model, allow, expected):
    frame, unfiltered = chain_model.recommend(["u0"], allow=allow), chain_model.recommend(["u0"])
    assert list(frame["item_id"]) == expected
    assert list(frame["score"]) == list(unfiltered.set_index("item_id")["score"][expected])
    assert list(frame.dtypes) == list(unfiltered.dtypes)


def test_each_user_may_have_lists_of_their_own(chain_model):
    allow, deny = {"u0": ["d", "a"], "u1": [], "stranger": {"a", "b"}}, {"u2": ["b"], "stranger": ["b"]}
    frame = chain_model.recommend(["u0", "u1", "u2", "stranger", "other"], allow=allow, deny=deny)
    assert lists(frame) == {"u0": ["d"], "u2": ["a"], "stranger": ["a"], "other": ["b", "c", "a", "d"]}


def test_rows_follow_the_request_at_any_batch_size(large_model, monkeypatch):
    users = [*np.random.default_rng(0).integers(1500, size=130), 7, -1, 7]
    singles = pd.concat([large_model.recommend([user], n=20) for user in users], ignore_index=True)
    assert_frame_equal(large_model.recommend(users, n=20), singles, check_exact=True)
    monkeypatch.setattr(answers, "_ROWS_PER_BATCH", 1)
    assert len(list(large_model.recommend_batches(users, n=20))) == 3
    assert_frame_equal(large_model.recommend(users, n=20), singles, check_exact=True)


def test_lists_are_the_top_of_the_scores(large_model):
    scores = large_model.score(large_model.user_ids)
    scores[large_model.events.matrix.nonzero()] = -np.inf
    best = np.argsort(-scores, axis=1, kind="stable")[:, :20]
    frame = large_model.recommend(n=20)
    np.testing.assert_array_equal(frame["item_id"], best.ravel())
    np.testing.assert_array_equal(frame["score"], np.take_along_axis(scores, best, axis=1).ravel())


def test_the_fallback_is_labelled_and_obeys_the_deny_list():
    model = chebycf.fit(log(u0="ab", u1="bc", u2="cd", u3="z"), METHOD)
    frame = model.recommend(["u3", "stranger", "u0"], n=4, deny=["b"])
    assert lists(frame) == {"u3": ["c", "a", "d"], "stranger": ["c", "a", "d", "z"], "u0": ["c", "d", "z"]}
    assert list(frame["source"]) == ["popular"] * 7 + ["filter", "filter", "popular"]
    assert set(frame["score"][frame["source"] == "popular"]) == {0}


@pytest.mark.parametrize("n", [2, 3, 6])
def test_exact_ties_go_to_the_earlier_id(n):
    model = chebycf.fit(log(ann="h", bo="hzqcxa", cy="hk"), METHOD)
    frame = model.recommend("ann", n=n, deny=["k"])
    assert list(frame["item_id"]) == list("acqxz")[:n]
    assert frame["score"].nunique() == 1


@pytest.mark.parametrize("shape", [(700, 900), (1500, 700)])
def test_items_with_the_same_users_tie_exactly_after_lanczos(shape):
    matrix = clustered(*shape, per_user=15)
    scores = chebycf.fit(sp.hstack([matrix, matrix[:, :30]]), ChebyCF(eta=40)).score(range(64))
    np.testing.assert_array_equal(scores[:, :30], scores[:, -30:])


def test_an_empty_row_a_negative_id_and_unknown_items_get_the_fallback():
    model = chebycf.fit(sp.csr_array([[0, 0, 0], [0, 1, 1], [1, 0, 1]]), METHOD)
    frames = [model.recommend([0]), model.recommend([-1]), model.recommend_for([-1, 3]), model.recommend_for([])]
    for frame in frames:
        assert list(zip(frame["item_id"], frame["source"], strict=True)) == [(i, "popular") for i in (2, 0, 1)]
    assert list(frames[1]["user_id"]) == [-1] * 3
    with pytest.raises(chebycf.UnknownIdError, match="user '-1'"):
        model.score([-1])


def test_ids_match_by_spelling_and_come_back_as_the_model_has_them():
    model = chebycf.fit(pd.DataFrame({"user": [42, 42, 2**53 + 1], "item": ["007", "7", "7"]}), METHOD)
    frame = model.recommend(["42", "guest", 2**53 + 1], n=1, exclude_seen=False, allow=[7])
    assert frame[["user_id", "item_id"]].to_numpy().tolist() == [[42, "7"], ["guest", "7"], [2**53 + 1, "7"]]


def test_an_empty_column_changes_no_score_and_comes_last():
    matrix = chebycf.read_events(chain()).matrix
    narrow, wide = (chebycf.fit(m, METHOD) for m in (matrix, sp.hstack([matrix, sp.csr_array((3, 1))])))
    np.testing.assert_array_equal(wide.score(range(3)), np.pad(narrow.score(range(3)), ((0, 0), (0, 1))))
    assert lists(wide.recommend([0, 2])) == {0: [2, 3, 4], 2: [1, 0, 4]}


def test_repeat_purchases_get_the_filter_s_own_scores(large_model):
    frame = large_model.recommend([5], n=30, exclude_seen=False)
    assert set(frame["item_id"]) & set(large_model.events.matrix[[5]].indices)
    np.testing.assert_array_equal(frame["score"], np.sort(large_model.score([5])[0])[::-1][:30])


def test_a_new_history_is_scored_like_a_known_one(large_model):
    items = large_model.events.matrix[[9]].indices
    expected = large_model.recommend([9]).drop(columns="user_id")
    for history in (
        items,
        pd.Series(items[::-1], index=items + 9),
        [*map(str, items), items[0], "unknown"],
        set(items),
    ):
        assert_frame_equal(large_model.recommend_for(history), expected, check_exact=True)
    doubled = large_model.recommend_for(dict.fromkeys(items, 2))
    assert list(doubled["score"]) == list(2 * expected["score"])


def test_the_planted_taste_is_found():
    tastes = np.kron(np.eye(2), np.ones((12, 12))) - np.eye(24)
    tastes[0, 13] = 1
    assert list(chebycf.fit(sp.csr_array(tastes)).recommend(n=1)["item_id"]) == list(range(24))


def test_popular_gives_everyone_the_items_with_most_users():
    frame = chebycf.fit(chain(), chebycf.Popular()).recommend(n=1)
    assert lists(frame) == {"u0": ["c"], "u1": ["a"], "u2": ["b"]}


def test_titles_follow_the_items():
    model = chebycf.fit(chain(), METHOD, catalogue={"a": "Apple", "c": "Cake"})
    assert model.recommend("u0")["title"].fillna("?").tolist() == ["Cake", "?"]
    assert model.explain("u0", "c").set_index("item_id")["title"]["a"] == "Apple"


def test_no_users_give_an_empty_frame(chain_model):
    assert chain_model.recommend([]).dtypes.equals(chain_model.recommend().dtypes)
    assert len(chain_model.recommend([])) == len(chain_model.score([])) == 0


def test_a_frame_is_the_caller_s_own(chain_model):
    first, before = chain_model.recommend_for(["a"]), chain_model.recommend_for(["a"]).copy()
    first.columns.name = first.index.name = "changed"
    first.loc[0, ["score", "rank", "source"]] = 0, 9, "mine"
    first["extra"] = 1
    assert_frame_equal(chain_model.recommend_for(["a"]), before)
    assert first.loc[0, "source"] == "mine"


@pytest.mark.parametrize("users", [["u0", "stranger"], []])
def test_frames_records_and_arrow_tables_hold_the_same_rows_and_types(users):
    model = chebycf.fit(chain(), METHOD, catalogue={"c": "Cake"})
    [table] = model.recommend_batches(users)
    assert_frame_equal(model.recommend(users), table.to_pandas(), check_exact=True)
    assert [row for user in users for row in model.single.for_user(user).records()] == table.to_pylist()


@pytest.mark.parametrize("history", [[2], (2,), [2.0, True], ["2", 2**70], [2, 2**70], np.int8([2]), pd.Index([2, 2])])
def test_a_history_is_the_same_however_it_is_written(history):
    model = chebycf.fit(log(u0=[1, 2], u1=[2, 3]), ChebyCF(eta=0))
    assert list(model.recommend_for(history)["item_id"]) == [1, 3]


def test_the_calls_have_signatures_where_pandas_is_imported_late(chain_model):
    assert "users" in inspect.signature(chain_model.recommend).parameters


@pytest.mark.filterwarnings("ignore::chebycf.UnmatchedIdsWarning")
@settings(max_examples=100)
@given(awkward_matrices(), st.integers(0, 2**32), st.integers(1, 40), st.booleans(), st.integers(0, 9))
def test_every_list_keeps_the_rules(tmp_path_factory, matrix, seed, n, exclude_seen, eta):
    rng, (n_users, n_items) = np.random.default_rng(seed), matrix.shape
    model = chebycf.fit(sp.csr_array(matrix), ChebyCF(eta=eta))
    users = rng.permutation(n_users + 1)[:7].tolist()
    own = {user: rng.integers(n_items + 1, size=n_items).tolist() for user in users[::2]}
    shared = rng.integers(n_items + 1, size=n_items).tolist()
    allow, deny = [(own, shared[:3]), (shared, own), (None, None)][seed % 3]
    request = {"n": n, "allow": allow, "deny": deny, "exclude_seen": exclude_seen}
    frame = model.recommend(users, **request)

    for user in users:
        allowed, denied = (rule.get(user) if rule is own else rule for rule in (allow, deny))
        eligible = set(range(n_items)) & set(range(n_items) if allowed is None else allowed) - set(denied or ())
        if exclude_seen and user < n_users:
            eligible -= set(np.flatnonzero(matrix[user]))
        scores = model.score([user])[0] if user < n_users else np.zeros(n_items)
        popularity = np.count_nonzero(matrix, axis=0)
        expected = sorted(eligible, key=lambda i: (0, -scores[i], i) if scores[i] else (1, -popularity[i], i))[:n]
        rows = frame[frame["user_id"] == user]
        assert list(rows["item_id"]) == expected
        assert list(rows["score"]) == list(scores[expected])
        assert list(rows["rank"]) == list(range(1, len(expected) + 1))
        assert list(rows["source"]) == ["filter" if scores[item] else "popular" for item in expected]

    path = tmp_path_factory.getbasetemp() / "rules.chebycf"
    model.save(path)
    assert_frame_equal(chebycf.load(path).recommend(users, **request), frame, check_exact=True)
