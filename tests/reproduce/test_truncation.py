import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval

import chebycf
from chebycf.progress import Reporter
from chebycf.reproduce import truncation
from chebycf.reproduce.datasets import open_dataset
from chebycf.scoring.metrics import accuracy

METHOD = chebycf.ChebyCF(phi=8, eta=7, alpha=0.3, beta=0.3)


@pytest.fixture(params=[(90, 150), (150, 90)], ids=["fewer users", "fewer items"])
def data(request, tmp_path, write_split):
    return open_dataset(write_split(tmp_path / "split", shape=request.param), 1, Reporter(False))


def measured(graph):
    return {
        (row["filter"], row["share"]): row["ndcg@20"] for row in truncation.truncated_accuracy(graph, METHOD, 20, 1)
    }


def test_each_share_is_the_filter_of_a_dense_svd(data):
    graph = truncation.subgraph(data, 10**6)
    weighted = graph.matrix.copy()
    weighted.data *= np.random.default_rng(0).uniform(1, 2, weighted.nnz)  # Leaves no twin items to tie.
    graph = graph._replace(matrix=weighted)
    matrix, found = graph.matrix.toarray().astype(float), measured(graph)
    degrees = matrix.sum(axis=0)
    _, singular, vectors = np.linalg.svd(matrix / np.sqrt(np.outer(matrix.sum(axis=1), degrees)), full_matrices=False)
    ours = chebval(1 - 2 * singular**2, METHOD.series()) + METHOD.alpha * (np.arange(len(singular)) < METHOD.eta)
    for share in (0.1, 0.3, 0.7):
        kept = np.arange(len(singular)) < round(share * len(singular))
        for name, weights in {"ChebyCF": ours * kept, "ideal pass": kept}.items():
            scores = matrix * degrees**-METHOD.beta @ (vectors.T * weights) @ vectors * degrees**METHOD.beta
            lists = np.where(matrix, np.inf, -scores)[graph.tested].argsort()[:, :20]
            hits = graph.truth.contains(np.arange(len(lists))[:, None], lists)
            assert found[name, share] == pytest.approx(accuracy(hits, graph.truth.lengths, 20)["ndcg"].mean(), abs=2e-4)


def test_the_whole_spectrum_is_chebycf_itself(data, tmp_path):
    expected = chebycf.evaluate(chebycf.fit(data.train, METHOD, tolerance=0), tmp_path / "split/test.txt")["ndcg@20"]
    assert measured(truncation.subgraph(data, 10**6))["ChebyCF", 1] == pytest.approx(expected, abs=1e-4)


def test_a_subgraph_is_a_split_of_its_own(data, tmp_path):
    graph = truncation.subgraph(data, 40)
    users = np.sort(np.random.default_rng(0).choice(data.train.users.ids, 40, replace=False))
    train, test = (
        chebycf.read_events(tmp_path / "split" / file).to_table().to_pandas() for file in ("train.txt", "test.txt")
    )
    model = chebycf.fit(train[train["user_id"].isin(users)], METHOD, tolerance=0)
    assert graph.matrix.shape == model.events.matrix.shape
    expected = chebycf.evaluate(model, test[test["user_id"].isin(users)])["ndcg@20"]
    assert measured(graph)["ChebyCF", 1] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("n_items", [3, 20, 321, 2000])
def test_the_best_columns_are_those_of_a_stable_sort(n_items):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(40, n_items)).round(1).astype(np.float32)
    scores[rng.random(scores.shape) < np.linspace(0, 1, 40)[:, None]] = truncation._BARRED
    order = np.argsort(-scores, kind="stable")[:, :20]
    expected = np.where(np.take_along_axis(scores, order, axis=1) < -1e29, -1, order)
    assert (
        truncation._best(scores, 20) == np.pad(expected, ((0, 0), (0, 20 - order.shape[1])), constant_values=-1)
    ).all()


def test_a_graph_is_cut_down_only_as_far_as_20_gb_and_an_hour_need():
    assert truncation.affordable_users(29_858, 40_981) == 29_858
    users = truncation.affordable_users(52_643, 91_599)
    for count, fits in {users: True, users + 1000: False}.items():
        memory, seconds = truncation.cost(count, 91_599)
        assert (memory <= 20e9 and seconds <= 3600) == fits
