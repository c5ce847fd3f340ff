"""`fit` with no method."""

import numpy as np
import pandas as pd
import pytest
from graphs import chain, clustered, drifting, lists
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import chebycf
from chebycf.scoring.evidence import evidence_lines


@pytest.fixture(scope="module")
def parts():
    return chebycf.split(drifting(), test_fraction=0.1)


@pytest.fixture(scope="module")
def model(parts):
    return chebycf.fit(parts.train, threads=2)


def test_on_later_events_it_beats_the_baselines_and_the_papers_model(parts, model):
    rivals = chebycf.Popular(), chebycf.Trending(), chebycf.tune(parts.train, grid={"eta": [4, 16, 64]}).best
    ours, *theirs = (
        chebycf.evaluate(fitted, parts.test, n=20, reachable_only=True)["ndcg@20"]
        for fitted in (model, *(chebycf.fit(parts.train, method) for method in rivals))
    )
    assert ours > 1.3 * max(theirs)
    assert model.validation["beats_baseline"]


def test_it_is_the_ranker_and_needs_no_compiling(parts, model, capsys):
    assert model.compile(progress=True).engine is model.engine
    assert "needs no compiling" in capsys.readouterr().err
    with pytest.raises(chebycf.SettingError, match="builds no graph filter"):
        _ = model.filter
    assert_frame_equal(model.recommend(), chebycf.fit(parts.train, chebycf.Ranker()).recommend(), check_exact=True)


def test_neither_the_threads_nor_the_order_of_rows_changes_the_evidence(parts, model):
    log = drifting()
    again = chebycf.fit(log[log["timestamp"] < parts.cutoff].sample(frac=1, random_state=0), threads=1)
    assert (again.method, again.validation) == (model.method, model.validation)


def test_the_seed_decides_a_random_hold_out():
    first, again, other = (chebycf.fit(clustered(300, 200), seed=seed).validation for seed in (1, 1, 2))
    assert first == again != other


def test_the_evidence_is_printed_saved_and_kept_by_a_small_update(run, tmp_path):
    drifting(n_events=4000).to_csv(tmp_path / "log.csv", index=False)
    printed = run("fit", tmp_path / "log.csv", "-o", tmp_path / "m").err
    model = chebycf.load(tmp_path / "m")
    assert list(model.validation["scores"]) == ["most popular", "trending", "ranker"]
    shown = run("info", tmp_path / "m").out
    for line in evidence_lines(model.validation):
        assert line in printed
        assert shown.count(line) == 1
    updated = model.update(drifting(n_events=40, seed=1))
    assert (updated.method, updated.validation) == (model.method, model.validation)


def test_it_says_so_where_histories_tell_nothing():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(1500, size=9000), "item": (rng.random(9000) ** 3 * 300).astype(int)})
    model = chebycf.fit(log)
    assert "do not beat the most popular list" in "".join(evidence_lines(model.validation))
    assert len(model.similar_items([0], n=5)) == 5


def test_a_log_too_small_to_validate_gets_fixed_weights():
    model = chebycf.fit(chain())
    assert (type(model.method), model.validation) == (chebycf.Ranker, None)
    assert lists(model.recommend(["u0"], n=1)) == {"u0": ["c"]}


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([2, 3, 8, 40]), st.sampled_from([1, 2, 5, 1000]), st.booleans())
def test_any_shape_of_log_gets_whole_lists(seed, n_items, n_moments, weighted):
    rng, size = np.random.default_rng(seed), 1500
    moments = np.where(rng.random(size) < rng.choice([0, 0.5]), np.nan, rng.integers(n_moments, size=size))
    users = rng.integers(400, size=size)
    items = rng.integers(n_items, size=size) + users % rng.choice([1, 3, 100]) * n_items
    log = pd.DataFrame({"user": users, "item": items, "timestamp": moments, "w": rng.lognormal(0, 8, size)})
    model = chebycf.fit(log, weight_column="w" if weighted else None)
    unseen = len(model.item_ids) - np.diff(model.events.matrix.indptr)
    served = model.recommend(n=3)
    assert len(served) == np.minimum(unseen, 3).sum()
    assert np.isfinite(served["score"]).all()


@pytest.mark.parametrize("options", [["--method", "ranker"], []])
def test_the_commands_take_its_settings_and_keep_them(run, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    log = drifting(100, 60, 1500)
    log[:1000].to_csv("log.csv", index=False)
    log[1000:].to_csv("more.csv", index=False)
    run("fit", "log.csv", "-o", "m", *options, "--set", "rank=8", "--set", "holdout=random")
    assert "needs no compiling" in run("compile", "m", "-o", "compiled").err
    assert (tmp_path / "compiled").read_bytes() == (tmp_path / "m").read_bytes()
    assert "ndcg" in run("evaluate", "m", "more.csv").out
    run("update", "m", "more.csv", "-o", "m")
    expected = chebycf.fit(log, chebycf.Ranker(rank=8, holdout="random"))
    assert_frame_equal(chebycf.load("m").recommend(), expected.recommend())
