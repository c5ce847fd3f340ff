import numpy as np
import pytest
import pytrec_eval
import scipy.sparse as sp
from graphs import clustered, log

import chebycf
from chebycf.kernels.arrays import SparseRows
from chebycf.scoring.metrics import Tally


def measure(lists, truths, n):
    """Items are letters. Letter k has k + 1 users."""
    tally = Tally([n], np.arange(1, 27))
    indices = [[ord(item) - ord("a") for item in items] + [-1] * (5 - len(items)) for items in lists]
    truth = SparseRows.of(np.cumsum([0, *map(len, truths)]), [ord(item) - ord("a") for item in "".join(truths)])
    tally.add(np.array(indices, np.int32), truth)
    return [{name.partition("@")[0]: value for name, value in part.items()} for part in tally.results()]


@pytest.mark.parametrize(
    ("items", "truth", "n", "expected"),
    [
        ("cd", "c", 2, {"precision": 0.5, "recall": 1, "popularity": 3.5, "coverage": 2 / 26}),
        ("xay", "ab", 3, {"ndcg": 0.38685, "mrr": 0.5, "map": 0.25, "recall": 0.5, "hit_rate": 1}),
        ("abc", "abc", 2, {"ndcg": 1, "mrr": 1, "map": 1, "recall": 2 / 3}),
        ("a", "abcdefgh", 7, {"ndcg": 1 / 3.638, "precision": 1 / 7, "map": 1 / 7}),
        ("xya", "a", 2, {"ndcg": 0, "mrr": 0, "hit_rate": 0}),
    ],
)
def test_worked_examples(items, truth, n, expected):
    means, _ = measure([items], [truth], n)
    assert {name: means[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_short_and_empty_lists_stay_in_the_mean():
    means, errors = measure(["a", ""], ["ab", "a"], 3)
    assert (means["recall"], means["precision"], means["hit_rate"]) == pytest.approx((0.25, 1 / 6, 0.5))
    assert (errors["recall"], errors["hit_rate"]) == pytest.approx((0.25, 0.5))
    assert means["popularity"] == 1


@pytest.mark.parametrize("n", [3, 20])
def test_agreement_with_trec_eval(n):
    train, test = chebycf.split(clustered(300, 240, per_user=14), test_fraction=0.3)
    model = chebycf.fit(train)
    truth, run = {}, {}
    for user, item in zip(*test.matrix.nonzero(), strict=True):
        truth.setdefault(str(user), {})[str(item)] = 1
    for row in model.recommend(n=n).itertuples():
        run.setdefault(str(row.user_id), {})[str(row.item_id)] = -float(row.rank)
    names = {"recall": f"recall_{n}", "ndcg": f"ndcg_cut_{n}", "precision": f"P_{n}", "map": f"map_cut_{n}"}
    names |= {"mrr": "recip_rank", "hit_rate": f"success_{n}"}
    theirs = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run)

    ours = chebycf.evaluate(model, test, n=[n, 25])

    sizes = np.array([len(truth[user]) for user in theirs])
    assert ours.counts["users"] == len(theirs)
    for name, their_name in names.items():
        values = np.array([measures[their_name] for measures in theirs.values()])
        if name == "map":  # trec_eval divides by the size of the truth even where n is smaller.
            values *= sizes / np.minimum(sizes, n)
        assert ours[f"{name}@{n}"] == pytest.approx(values.mean())
        assert ours.standard_errors[f"{name}@{n}"] == pytest.approx(values.std(ddof=1) / len(values) ** 0.5)


def test_test_only_ids_are_counted_and_an_empty_truth_is_left_out(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"0 1 2 \n1 \n\n3 0\r\n")
    (tmp_path / "test.txt").write_bytes(b"0 5\n4 1\n3\n")
    model = chebycf.fit(tmp_path / "train.txt")
    result = chebycf.evaluate(model, tmp_path / "test.txt", n=3)
    assert model.user_ids.tolist() == [0, 1, 3]
    assert result["recall@3"] == 0.5
    assert result.counts == {
        "users": 2,
        "empty_users": 1,
        "unknown_users": 1,
        "pairs": 2,
        "unknown_item_pairs": 1,
        "seen_pairs": 0,
    }


def test_a_test_set_of_new_items_alone_is_counted_too(chain_model):
    result = chebycf.evaluate(chain_model, log(u0="x"), n=2)
    assert (result["recall@2"], result.counts["unknown_item_pairs"]) == (0, 1)


def test_pairs_that_no_list_can_hold_are_misses_unless_left_out(chain_model):
    test = log(u0="acx", stranger="x")
    assert chebycf.evaluate(chain_model, test, n=4)["recall@4"] == pytest.approx(1 / 6)
    assert chebycf.evaluate(chain_model, test, n=4, exclude_seen=False)["recall@4"] == pytest.approx(1 / 3)
    reachable = chebycf.evaluate(chain_model, test, n=4, reachable_only=True)
    assert (reachable["recall@4"], reachable.counts["users"], reachable.counts["seen_pairs"]) == (1, 1, 1)


def test_a_width_mismatch_names_both_shapes():
    with pytest.raises(chebycf.DataError, match=r"\(3, 5\).*\(3, 4\)"):
        chebycf.evaluate(chebycf.fit(sp.eye_array(3, 4)), sp.eye_array(3, 5))


def test_logs_with_nothing_in_common_are_refused(chain_model):
    with pytest.raises(chebycf.DataError, match="No user or item"):
        chebycf.evaluate(chain_model, log(a="xy"))
