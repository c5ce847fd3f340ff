import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from graphs import chain, clustered, shop
from numpy.testing import assert_allclose, assert_array_equal

import chebycf
from chebycf.comparison.contest import contest
from chebycf.model.machine import Machine
from chebycf.progress import Reporter

pytest.importorskip("implicit")

from implicit.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k, train_test_split
from implicit.recommender_base import RecommenderBase

from chebycf.adapters.implicit import ImplicitRecommender

METHOD = chebycf.ChebyCF(eta=6)
USERS = np.array([7, 3, 7, 120])


@pytest.fixture(scope="module")
def matrix():
    """Weighted, with a last user and a last item that have no events."""
    matrix = sp.csr_matrix(clustered(200, 90))
    matrix.data = np.random.default_rng(0).integers(1, 4, matrix.nnz).astype(float)
    matrix.resize(201, 91)
    return matrix


def fitted(matrix, method=METHOD, **options):
    recommender = ImplicitRecommender(method, **options)
    recommender.fit(matrix, show_progress=False)
    return recommender


@pytest.fixture(
    scope="module", params=[(METHOD, False), (METHOD, True), (None, False)], ids=["graph", "table", "ranker"]
)
def recommender(request, matrix):
    method, table = request.param
    return fitted(matrix, method, table=table)


def assert_lists(result, frame):
    ids, scores = result
    assert (ids.dtype, scores.dtype) == (np.int32, np.float32)
    assert_array_equal(ids[ids >= 0], frame["item_id"])
    assert_allclose(scores[ids >= 0], frame["score"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("users", [5, np.int32(5), [5], USERS, USERS.tolist(), memoryview(USERS.astype(np.int32))])
@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"filter_already_liked_items": False}, {"exclude_seen": False}),
        ({"recalculate_user": True}, {}),
        ({"filter_items": [0, 1, 2, 500]}, {"deny": [0, 1, 2]}),
        ({"items": np.arange(40)[::-1], "filter_items": {3, 4}}, {"allow": range(40), "deny": [3, 4]}),
    ],
)
def test_lists_are_the_models_own(recommender, matrix, users, theirs, ours):
    result = recommender.recommend(users, matrix[np.asarray(users).reshape(-1)], N=6, **theirs)
    assert result[0].shape == result[1].shape == (*np.shape(users), 6)
    assert_lists(result, recommender.model.recommend(np.asarray(users), n=6, **ours))


def test_a_row_only_filters_unless_the_user_is_recalculated_or_new(recommender):
    model, row = recommender.model, sp.csr_matrix(([2.0, 1.0], [11, 17], [0, 2]), (1, 91))
    stored, fresh = model.recommend([5], deny=[11, 17], exclude_seen=False), model.recommend_for({11: 2, 17: 1})
    assert_lists(recommender.recommend(5, row), stored)
    assert_lists(recommender.recommend(5, row, recalculate_user=True), fresh)
    assert_lists(recommender.recommend(10**6, row), fresh)
    ids, scores = recommender.recommend([200, 5, 201], sp.vstack([row] * 3))
    for place, frame in enumerate([fresh, stored, fresh]):
        assert_lists((ids[place], scores[place]), frame)
    assert_lists(
        recommender.recommend(5, None, filter_already_liked_items=False), model.recommend(5, exclude_seen=False)
    )
    assert_lists(recommender.recommend(10**6, row * 0), model.recommend_for([], deny=[11, 17]))


def test_repeats_add_up_and_dislikes_only_filter(recommender):
    parts = [1.0, -1.0, 1.0, 1.0], [17, 5, 11, 17], [0, 4]
    expected = recommender.model.recommend_for({17: 2, 11: 1}, deny=[5], n=91)
    for row in (sp.csr_matrix(parts, (1, 91)), sp.csr_array(parts, (1, 91)).tocoo()):
        assert_lists(recommender.recommend(0, row, N=91, recalculate_user=True), expected)
        assert row.nnz == 4


@pytest.mark.parametrize("change", [-1, 1])
def test_a_row_of_another_width_is_refused(recommender, matrix, change):
    row, column = (sp.csr_array(np.ones((1, width + change))) for width in matrix.shape[::-1])
    for ask in (
        lambda: recommender.recommend(0, row),
        lambda: recommender.recommend(0, row, recalculate_user=True),
        lambda: recommender.explain(0, row, 3),
        lambda: recommender.similar_items(0, recalculate_item=True, item_users=column),
    ):
        with pytest.raises(chebycf.DataError, match="columns, and the model has"):
            ask()


def test_short_lists_never_hold_a_liked_item(recommender, matrix):
    unseen = np.setdiff1d(np.arange(91), matrix[5].indices)
    assert_array_equal(np.sort(recommender.recommend(5, matrix[5], N=200)[0]), unseen)
    ids, scores = recommender.recommend([5], matrix[5], N=200)
    assert_array_equal(np.sort(ids[0]), [-1] * (200 - len(unseen)) + unseen.tolist())
    assert_array_equal(scores[0, len(unseen) :], np.finfo(np.float32).min)
    assert recommender.recommend([5], matrix[5], items=[matrix[5].indices[0], unseen[0]])[0].tolist() == [
        [unseen[0], -1]
    ]
    assert recommender.recommend(5, matrix[5], items=[])[0].shape == (0,)
    assert recommender.recommend([], matrix[:0])[0].shape == (0, 10)


def test_implicits_evaluator_gives_our_ndcg_and_prefers_us_to_its_als():
    train, test = train_test_split(sp.csr_matrix(clustered(600, 240, per_user=12)), random_state=0)
    ours = fitted(train, None)
    assert isinstance(ours, RecommenderBase)
    assert ours.model.validation is not None
    ndcg = ranking_metrics_at_k(ours, train, test, K=10, show_progress=False)["ndcg"]
    assert ndcg == pytest.approx(chebycf.evaluate(ours.model, test, n=10)["ndcg@10"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("implicit.cpu.als.check_blas_config", lambda: None)
        als = AlternatingLeastSquares(factors=16, random_state=0, use_gpu=False, num_threads=1)
    als.fit(train, show_progress=False)
    assert ndcg > ranking_metrics_at_k(als, train, test, K=10, show_progress=False)["ndcg"]


def test_similar_items_begin_with_the_item_unless_it_is_barred(recommender):
    ids, scores = recommender.similar_items([4, 9], N=5)
    assert ids[:, 0].tolist() == [4, 9]
    assert (np.diff(scores) <= 0).all()
    assert_lists((ids[:, 1:], scores[:, 1:]), recommender.model.similar_items([4, 9], n=4))
    assert_lists(recommender.similar_items(4, N=5, filter_items=[4]), recommender.model.similar_items(4, n=5))
    ids, _ = recommender.similar_items([4, 10], N=2, items=[10, 16, 22])
    assert ids[0].tolist() == recommender.model.similar_items(4, n=2, allow=[10, 16, 22])["item_id"].tolist()
    assert ids[1, 0] == 10
    assert recommender.similar_items(90)[0].tolist() == recommender.similar_items(90, N=1)[0].tolist() == [90]


def cosines(rows):
    units = rows.toarray() / np.maximum(sp.linalg.norm(rows, axis=1), 1e-9)[:, None]
    return units @ units.T


def test_similar_users_and_recalculated_items_go_by_the_cosine(matrix, monkeypatch):
    monkeypatch.setattr("chebycf.adapters.cosines._COSINES_PER_BLOCK", 300)
    recommender, targets = fitted(matrix), np.array([3, 8, 3, 50])
    for rows, (ids, scores) in (
        (matrix, recommender.similar_users(targets, N=5)),
        (
            matrix.T,
            recommender.similar_items(targets, N=5, recalculate_item=True, item_users=matrix.T.tocsr()[targets]),
        ),
    ):
        expected = cosines(rows)[targets]
        assert_array_equal(ids[:, 0], targets)
        assert_allclose(scores, -np.sort(-expected)[:, :5], rtol=1e-5)
        assert_allclose(scores, np.take_along_axis(expected, ids, axis=1), rtol=1e-5)
    ids, _ = recommender.similar_users(3, N=500, users=range(100), filter_users=[3, 9])
    assert set(ids) == set(np.flatnonzero(cosines(matrix)[3, :100])) - {3, 9}
    assert recommender.similar_users(200)[0].tolist() == [200]


def test_an_explanation_adds_up_to_the_served_score(recommender, matrix):
    ids, scores = recommender.recommend(7, matrix[7])
    total, parts, _ = recommender.explain(7, matrix, ids[0], N=2)
    expected = recommender.model.explain(7, ids[0]).query("item_id != @ids[0]")[:2]
    assert total == pytest.approx(scores[0], rel=1e-4)
    assert parts == list(zip(expected["item_id"], expected["contribution"], strict=True))
    assert recommender.explain(200, matrix, 0)[:2] == (0, [])


@pytest.mark.parametrize("method", [METHOD, None])
def test_partial_fits_equal_one_fit_of_the_changed_matrix(matrix, method):
    recommender, changed = fitted(matrix, method), np.pad(matrix.toarray(), [(0, 2), (0, 2)])
    recommender.similar_users(0)
    changed[[5, 202]] = changed[[8, 9]]
    recommender.partial_fit_users([5, 202, 5], sp.csr_matrix(changed[[0, 202, 5], :91]))
    changed[:, [92, 1]] = changed[:, [2, 3]]
    recommender.partial_fit_items([92, 1], sp.csr_matrix(changed.T[[92, 1]]))
    changed = sp.csr_matrix(changed)
    assert_lists(recommender.recommend(np.arange(203), changed), chebycf.fit(changed, method).recommend())
    assert recommender.similar_users(202, N=2)[0].tolist() == [202, 9]


def test_paths_open_files_and_pickles_keep_the_lists(recommender, matrix, tmp_path):
    recommender.save(str(tmp_path / "model"))
    recommender.save(file := io.BytesIO())
    file.seek(0)
    copies = [ImplicitRecommender.load(place) for place in (tmp_path / "model", file)]
    for copy in (*copies, pickle.loads(pickle.dumps(recommender))):
        assert (copy.method or chebycf.Ranker(), copy.table) == (recommender.model.method, recommender.table)
        assert_lists(copy.recommend(USERS, matrix[USERS]), chebycf.load(tmp_path / "model").recommend(USERS))
    assert pickle.loads(pickle.dumps(ImplicitRecommender(METHOD, seed=3))).seed == 3


def test_a_model_of_a_log_is_refused_because_its_ids_are_not_row_numbers(tmp_path):
    chebycf.fit(chain(), chebycf.Popular()).save(tmp_path / "model")
    with pytest.raises(chebycf.ModelFileError, match=r"chebycf\.load"):
        ImplicitRecommender.load(tmp_path / "model")


def test_fit_reports_to_its_callback(matrix):
    calls = []
    ImplicitRecommender(METHOD).fit(matrix.tocoo(), show_progress=False, callback=lambda *call: calls.append(call))
    assert [(epoch, elapsed > 0, loss) for epoch, elapsed, loss in calls] == [(0, True, None)]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda r, m: r.recommend(0, m), ValueError, "one row for each id"),
        (lambda r, m: r.recommend(0, m[0].toarray()), ValueError, "sparse"),
        (lambda r, m: r.recommend(0, None), ValueError, "sparse"),
        (lambda r, m: r.recommend(-1, m[0]), IndexError, "userid"),
        (lambda r, m: r.recommend("ann", m[0]), ValueError, "whole numbers"),
        (lambda r, m: r.recommend(0, m[0], N=0), ValueError, "N must"),
        (lambda r, m: r.recommend([0], m[0], N=10**15), MemoryError, "Lower N"),
        (lambda r, m: r.recommend(0, m[0], items=[91]), IndexError, "items holds 91"),
        (lambda r, m: r.recommend(0, m[0] * np.nan, recalculate_user=True), ValueError, "nan"),
        (lambda r, m: r.recommend(0, m[0] * 1j), ValueError, "real numbers"),
        (lambda r, m: r.similar_items(91), IndexError, "itemid"),
        (lambda r, m: r.similar_users([0, 201]), IndexError, "userid"),
        (lambda r, m: r.explain(5, m[5], 0), IndexError, "userid"),
        (lambda r, m: r.partial_fit_users([0], m[0] * np.inf), ValueError, "inf"),
        (lambda r, m: r.fit(chain()), ValueError, "sparse"),
        (lambda r, m: ImplicitRecommender().recommend(0, m[0]), ValueError, "not fitted"),
    ],
)
def test_mistakes_raise_our_errors_of_the_kinds_that_implicit_raises(recommender, matrix, call, kind, words):
    with pytest.raises(kind, match=words) as raised:
        call(recommender, matrix)
    assert isinstance(raised.value, chebycf.ChebyCFError)


def test_an_argument_of_als_is_named_and_refused():
    with pytest.raises(chebycf.SettingError, match="does not take factors, alpha"):
        ImplicitRecommender(factors=64, alpha=2)


def test_als_joins_a_comparison_and_beats_the_bestsellers():
    train, test = chebycf.split(shop())
    [played] = contest(train, test, {}, 10, 0, Machine(1), Reporter(False))
    recalls = played.table["recall@10"]
    assert recalls["ALS"] > 2 * recalls["most popular"] > 0
