"""Every feature on the PyTorch back end, against the CPU's."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import clustered, drifting, with_pendants
from numpy.testing import assert_allclose
from oracle import GOWALLA_FIGURES
from pandas.testing import assert_frame_equal

import chebycf
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.tables import building, rows, tabulator
from chebycf.tables.costs import Costs

METHOD = chebycf.ChebyCF(phi=1.5, eta=40, alpha=0.2, beta=0.4)
MATRIX = clustered(700, 900)


def shared(frame, reference, key="user_id"):
    assert len(frame) == len(reference) > 0
    return len(frame.merge(reference, on=[key, "item_id"])) / len(reference)


def assert_same_scores(model, reference, tolerance=2e-4):
    scores, expected = (each.score(each.user_ids[:150]) for each in (model, reference))
    assert_allclose(scores, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    "method",
    [
        METHOD,
        chebycf.ChebyCF(eta=0),
        chebycf.GFCF(eta=20),
        chebycf.BSPM(eta=20),
        chebycf.PGSP(eta=20),
        chebycf.SGFCF(eta=20),
        chebycf.LinkProp(),
        chebycf.GTE(),
        chebycf.LinearFilter(),
        chebycf.Popular(),
    ],
    ids=repr,
)
def test_every_method_gives_the_cpu_s_lists(device, method):
    model, reference = (chebycf.fit(MATRIX, method, table=False, device=name) for name in (device, "cpu"))
    assert_same_scores(model, reference)
    assert shared(model.recommend(n=20), reference.recommend(n=20)) >= 0.995


@pytest.mark.parametrize(
    "matrix",
    [
        sp.block_diag([clustered(600, 500), clustered(30, 40), sp.eye_array(5)], "csr"),
        with_pendants(clustered(500, 500), 70),
        MATRIX * np.linspace(1, 4, 900),
        sp.csr_array([[1]]),
    ],
    ids=["components", "a repeated eigenvalue", "weights", "one pair"],
)
@pytest.mark.parametrize("eta", [3, 110])
def test_awkward_graphs_give_the_cpu_s_scores(device, matrix, eta):
    method = chebycf.ChebyCF(eta=eta)
    model, reference = (chebycf.fit(matrix, method, tolerance=0, table=False, device=name) for name in (device, "cpu"))
    assert model.rank == reference.rank
    assert_same_scores(model, reference)


@pytest.mark.parametrize("neighbours", [0, 60, 900])
def test_one_file_serves_both_devices(device, tmp_path, neighbours):
    fitted = chebycf.fit(MATRIX, METHOD, table=False, device=device)
    (fitted.compile(neighbours) if neighbours else fitted).save(tmp_path / "m")
    model, reference = (chebycf.load(tmp_path / "m", device=name) for name in (device, "cpu"))
    assert_same_scores(model, reference, 1e-5)
    requests = [
        {"users": [*range(40), 10**6], "n": 200},
        {"allow": range(0, 900, 7), "deny": {3: range(300)}},
        {"allow": {0: [5, 6], 1: []}, "exclude_seen": False},
        {"users": [7]},
    ]
    for request in requests:
        assert shared(model.recommend(**request), reference.recommend(**request)) >= 0.998
    assert model.recommend(allow=[]).empty
    assert shared(model.similar_items(), reference.similar_items(), "target_item_id") >= 0.995
    history = {4: 1, 10: 3.5, 400: 1}
    assert_frame_equal(model.recommend_for(history), reference.recommend_for(history), atol=1e-5)
    item = model.recommend([0])["item_id"][0]
    assert_frame_equal(model.explain(0, item), reference.explain(0, item), atol=1e-5)


def test_a_table_through_the_gram_matrix_is_the_cpu_s(device, monkeypatch):
    monkeypatch.setattr(tabulator, "MOST_WHOLE_ITEMS", 0)
    monkeypatch.setattr(tabulator, "LEAST_WIDE", 128)
    monkeypatch.setattr(rows, "GRAM_WIDTH", 200)
    monkeypatch.setattr(Costs, "rows_by_gram", lambda costs: 0)
    matrix, scorers = clustered(6000, 900), []
    monkeypatch.setattr(building, "gram_form", lambda *given: scorers.append(rows.gram_form(*given)) or scorers[-1])
    model, reference = (chebycf.fit(matrix, METHOD, table=True, device=name) for name in (device, "cpu"))
    assert len(scorers) == 2
    assert 128 <= model.info()["neighbours"] == reference.info()["neighbours"] < 900
    assert shared(model.recommend(range(500), n=20), reference.recommend(range(500), n=20)) >= 0.995


def test_tuning_measures_what_the_cpu_does(device):
    grid = {"phi": [1.5, 8], "eta": [8, 40], "beta": [0, 0.4], "alpha": [0, 0.3]}
    trials, reference = (chebycf.tune(drifting(), grid=grid, device=name) for name in (device, "cpu"))
    both = trials.merge(reference, on=list(grid))
    assert len(both) == 16
    assert_allclose(both["ndcg@20_x"], both["ndcg@20_y"], atol=5e-4)


@pytest.mark.parametrize("by", ["time", "random"])
def test_the_ranker_finds_the_cpu_s_eigenvectors_on_the_device_and_is_as_accurate(device, by, monkeypatch):
    train, test = chebycf.split(drifting(1200, 600, 24_000), by=by)
    reference = chebycf.fit(train)
    monkeypatch.setattr(CpuBackend, "hop", lambda *given, **named: pytest.fail("The CPU's kernel was used."))
    model = chebycf.fit(train, device=device)
    ndcg, expected = (chebycf.evaluate(each, test)["ndcg@20"] for each in (model, reference))
    assert ndcg > 0.97 * expected  # On a log this small, rounding alone moves the learning by a few per cent.
    bands = (each.engine.graphs.bands for each in (model, reference))
    ours, theirs = ((own.basis * own.lengths[:, None])[:, :16] for own in bands)
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=0.02 * (theirs @ theirs.T).max())


def test_the_commands_run_no_cpu_kernel_in_the_device_s_place(device, run, tmp_path, monkeypatch):
    log, model, on = tmp_path / "log.csv", tmp_path / "m", ("--device", device)
    drifting(n_events=6000).to_csv(log, index=False)
    run("split", log, "--train", tmp_path / "train.csv", "--test", tmp_path / "test.csv")
    monkeypatch.setattr(CpuBackend, "__enter__", lambda backend: pytest.fail("The CPU back end was used."))
    run("fit", tmp_path / "train.csv", "-o", model, "--eta", 16, "--no-table", *on)
    run("compile", model, "-o", model, *on)
    run("recommend", model, "-o", tmp_path / "lists.csv", *on)
    figures = json.loads(run("evaluate", model, tmp_path / "test.csv", "--json", *on).out)
    run("update", model, tmp_path / "test.csv", "-o", model, *on)
    run("similar", model, "--item", 6, *on)
    run("tune", log, *on)
    assert set(pd.read_csv(tmp_path / "lists.csv").groupby("user_id").size()) == {10}
    assert figures["recall@20"] > 0.1


@pytest.mark.real_data
def test_gowalla_gives_the_cpu_s_lists_and_the_figures_of_table_2(device, data_folder):
    train, method = chebycf.read_events(data_folder / "gowalla/train.txt"), chebycf.preset("chebycf-gowalla")
    model, reference = (chebycf.fit(train, method, device=name) for name in (device, "cpu"))
    figures = chebycf.evaluate(model, data_folder / "gowalla/test.txt")
    assert {name: figures[name] for name in GOWALLA_FIGURES} == pytest.approx(GOWALLA_FIGURES, abs=2e-4)
    users = model.user_ids[::8]
    assert shared(model.recommend(users, n=20), reference.recommend(users, n=20)) >= 0.995
