import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from graphs import awkward_matrices, chain, clustered, drifting, lists
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import chebycf
from chebycf import ChebyCF, ModelFileError, SettingError
from chebycf.kernels import memory
from chebycf.kernels.arrays import ItemRows, SparseRows
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.model import container
from chebycf.progress import no_progress
from chebycf.spectral.form import GraphForm
from chebycf.tables import building, tabulator
from chebycf.tables.costs import Costs
from chebycf.tables.rows import gram_form, tabulate


@pytest.fixture(scope="module")
def pruned(large_model):
    return large_model.compile(200)


@pytest.fixture(scope="module")
def timed_log():
    pairs = clustered(900, 600, per_user=12).tocoo()
    times = np.random.default_rng(0).integers(1_600_000_000, 1_630_000_000, pairs.nnz)
    return pd.DataFrame({"user": pairs.row, "item": pairs.col, "time": times})


@pytest.fixture(scope="module")
def learned(timed_log):
    """Three branches, a bias and a weighting."""
    method = chebycf.LearnedFilter(
        polynomial=(1, -0.4),
        neighbours=(0.1, 0.3, 0.1),
        band_edges=(8, 40),
        bands=(0.3, 0.2),
        inputs=(0.2, 0.5, 0.9),
        outputs=np.random.default_rng(0).normal(0, 0.2, (3, 9)).tolist(),
        trending=(-2, *[0.1] * 9),
        history_half_life=0.2,
    )
    return chebycf.fit(timed_log, method, table=False)


def share_kept(model, reference, **request):
    ours, theirs = model.recommend(n=20, **request), reference.recommend(n=20, **request)
    return len(ours.merge(theirs, on=["user_id", "item_id"])) / len(theirs)


def test_whole_rows_give_the_graph_s_scores(large_model, learned):
    for model in (large_model, learned):
        table, users = model.compile(), model.user_ids[:100]
        exact = model.score(users)
        np.testing.assert_allclose(table.score(users), exact, atol=1e-5 * np.abs(exact).max())
        assert (model.info()["form"], table.info()["form"]) == ("graph", "table")
        assert table.info()["neighbours"] == len(model.item_ids)
        assert table.info()["agreement"] > 0.9999


def test_cut_rows_are_the_largest_entries_of_the_whole_filter(large_model, pruned):
    whole, cut = (model.engine.table.rows for model in (large_model.compile(), pruned))
    largest = np.sort(np.argsort(-np.abs(whole.values), axis=1, kind="stable")[:, :200], axis=1)
    full = cut.lengths == 200
    np.testing.assert_array_equal(cut.columns[full], largest[full])
    np.testing.assert_array_equal(cut.values[full], np.take_along_axis(whole.values, largest, axis=1)[full])
    np.testing.assert_array_equal(cut.lengths, np.count_nonzero(whole.values, axis=1).clip(max=200))
    assert full.mean() > 0.9


def test_the_stored_agreement_is_what_users_get(large_model, pruned):
    assert 0.5 < pruned.info()["agreement"] < 0.99
    assert pruned.info()["agreement"] == pytest.approx(share_kept(pruned, large_model), abs=0.003)


def test_the_chosen_width_keeps_99_percent(monkeypatch):
    monkeypatch.setattr(tabulator, "MOST_WHOLE_ITEMS", 0)
    model = chebycf.fit(clustered(3000, 3000, per_user=12, n_topics=30), ChebyCF(eta=40), table=False)
    table = model.compile()
    assert table.info()["neighbours"] < 1500
    assert min(table.info()["agreement"], share_kept(table, model)) >= 0.99


def test_a_narrow_allow_list_gets_the_filter_s_ranking(large_model, pruned):
    allow = np.random.default_rng(0).choice(1800, 60, replace=False)
    ours, theirs = (model.recommend(n=10, allow=allow) for model in (pruned, large_model))
    assert list(ours["source"]) == list(theirs["source"])
    assert (ours["item_id"] == theirs["item_id"]).mean() > 0.99


@pytest.mark.parametrize(
    "request_", [{"n": 5}, {"n": 60}, {"n": 4, "allow": range(0, 600, 37)}, {"exclude_seen": False}]
)
def test_batches_singles_scores_and_explanations_all_agree(pruned, learned, request_):
    for model in (pruned, learned.compile(100), learned.compile()):
        frame = model.recommend(model.user_ids[:300], **request_)
        for user in model.user_ids[[3, 70, 299]]:
            rows = frame[frame["user_id"] == user].reset_index(drop=True)
            assert_frame_equal(model.recommend([user], **request_), rows, check_exact=True)
            scores = pd.Series(model.score([user])[0], model.item_ids)
            assert list(rows["score"]) == list(scores[rows["item_id"]])
            for row in rows.iloc[[0, -1]].itertuples():
                parts = model.explain(user, row.item_id)["contribution"]
                assert parts.sum() == pytest.approx(row.score, abs=1e-4 * float(parts.abs().sum()))


@pytest.mark.filterwarnings("ignore::chebycf.UnmatchedIdsWarning")
@settings(max_examples=60)
@given(awkward_matrices(), st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 60), st.booleans())
def test_any_table_lists_the_eligible_items_in_order(matrix, seed, n, neighbours, exclude_seen):
    rng, (n_users, n_items) = np.random.default_rng(seed), matrix.shape
    graph = chebycf.fit(sp.csr_array(matrix), ChebyCF(eta=seed % 5))
    table, users = graph.compile(neighbours), rng.permutation(n_users + 1)[:7].tolist()
    own = {user: rng.integers(n_items, size=n_items).tolist() for user in users[::2]}
    allow, deny = [(own, [0]), (own[users[0]], own), (None, None)][seed % 3]
    request = {"n": n, "allow": allow, "deny": deny, "exclude_seen": exclude_seen}
    frame, everything = table.recommend(users, **request), lists(graph.recommend(users, **request | {"n": n_items}))
    assert lists(frame).keys() == everything.keys()
    for user, rows in frame.groupby("user_id"):
        assert len(set(rows["item_id"]) & set(everything[user])) == len(rows) == min(n, len(everything[user]))
        scores = table.score([user])[0] if user < n_users else np.zeros(n_items)
        assert list(rows["score"]) == list(scores[rows["item_id"]])
        filtered = rows[rows["source"] == "filter"]
        assert list(filtered["item_id"]) == sorted(filtered["item_id"], key=lambda item: (-scores[item], item))


def test_similar_items_are_the_graph_s(large_model, pruned):
    assert_frame_equal(pruned.similar_items(range(200)), large_model.similar_items(range(200)), check_exact=True)


def test_a_model_that_follows_trends_gets_a_table_for_its_similar_items(tmp_path, monkeypatch):
    log = drifting(600, 900)
    model = chebycf.fit(log, chebycf.ExtendedChebyCF(eta=8, trend_half_life=0.1, trend=0.5), table=False)
    expected = model.similar_items()
    model.compile().update(log[:1]).save(tmp_path / "model")
    monkeypatch.setattr(GraphForm, "top", None)
    found = chebycf.load(tmp_path / "model").similar_items()
    assert found["target_item_id"].equals(expected["target_item_id"])
    np.testing.assert_allclose(found["score"], expected["score"], rtol=1e-4)


def test_a_table_is_saved_and_loaded(tmp_path, pruned, learned):
    for model in (pruned, learned.compile()):
        model.save(tmp_path / "m")
        loaded = chebycf.load(tmp_path / "m")
        assert loaded.info() == model.info()
        assert_frame_equal(loaded.recommend(), model.recommend(), check_exact=True)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("table.columns", lambda array: array + 1),
        ("table.columns", lambda array: array - 1),
        ("table.columns", lambda array: array[:, ::-1]),
        ("table.columns", lambda array: array[:, :0]),
        ("table.lengths", lambda array: array + 1),
        ("table.lengths", lambda array: -array),
        ("table.values", lambda array: array[1:]),
    ],
)
def test_a_table_that_would_send_a_kernel_out_of_bounds_is_refused(tmp_path, pruned, name, change):
    pruned.save(tmp_path / "m")
    manifest, arrays = container.read(tmp_path / "m")
    container.write(tmp_path / "forged", manifest, arrays)
    assert chebycf.load(tmp_path / "forged").info() == pruned.info()
    container.write(tmp_path / "forged", manifest, arrays | {name: change(arrays[name])})
    with pytest.raises(ModelFileError, match="damaged"):
        chebycf.load(tmp_path / "forged")


@pytest.mark.parametrize("neighbours", [None, 50])
def test_an_update_keeps_the_form(timed_log, neighbours):
    old, whole = (chebycf.fit(events, ChebyCF(eta=8), table=False) for events in (timed_log[:-200], timed_log))
    updated = old.compile(neighbours).update(timed_log[-200:])
    assert updated.info()["neighbours"] == (neighbours or len(whole.item_ids))
    assert_frame_equal(updated.recommend(), whole.compile(neighbours).recommend(), check_exact=True)
    assert old.update(timed_log[-200:]).info()["form"] == "graph"


@pytest.mark.parametrize("neighbours", [0, -1, 2.5, True, "all"])
def test_a_bad_width_is_named(chain_model, neighbours):
    with pytest.raises(SettingError, match="neighbours"):
        chain_model.compile(neighbours)


def test_a_table_that_cannot_fit_is_refused_with_its_size_and_a_way_out(large_model, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_THERE", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 10e6)
    with pytest.raises(chebycf.ChebyCFError, match=r"about 1\d MB of memory, and 10 MB is free.*fewer neighbours"):
        large_model.compile()
    assert large_model.compile(100).info()["neighbours"] == 100


def test_a_model_without_a_filter_needs_no_table():
    assert chebycf.fit(chain(), chebycf.Popular()).compile().info()["form"] == "graph"


def test_the_command_compiles_a_file_in_place(run, tmp_path, large_model, pruned):
    large_model.save(path := tmp_path / "m")
    assert "200 entries an item" in run("compile", path, "-o", path, "--neighbours", 200).err
    assert json.loads(run("info", path, "--json").out)["agreement"] == pruned.info()["agreement"]
    assert "neighbours must be" in run("compile", path, "-o", path, "--neighbours", 0, fails=True).err


def test_a_filter_that_is_not_linear_is_refused_and_never_chosen(monkeypatch):
    monkeypatch.setattr(building, "_OVERHEAD", -np.inf)
    model = chebycf.fit(clustered(200, 60), chebycf.PGSP(eta=8))
    assert model.info()["form"] == "graph"
    with pytest.raises(SettingError, match=r"PGSP.*adapts its filter to each history"):
        model.compile()


@pytest.mark.parametrize("method", [chebycf.GFCF(eta=8), chebycf.BSPM(eta=8), chebycf.LinkProp(), chebycf.GTE()])
def test_the_other_linear_methods_compile_to_their_own_scores(method):
    model = chebycf.fit(clustered(300, 120), method)
    exact = model.score(range(40))
    np.testing.assert_allclose(model.compile().score(range(40)), exact, atol=1e-4 * np.abs(exact).max())


def test_the_gram_matrix_gives_the_rows_of_the_hops(timed_log, learned, monkeypatch):
    """It is exact where it is kept whole, for weighted edges and for a branch that borrows eigenvectors too."""
    monkeypatch.setattr("chebycf.tables.rows.GRAM_WIDTH", 600)
    weighted = chebycf.fit(timed_log.assign(w=timed_log["time"] % 3 + 1), ChebyCF(eta=40), weight_column="w")
    for model in (weighted, learned):
        exact = model.compile().engine.table.rows.values
        with model.machine.backend() as backend:
            scorer, slots = gram_form(backend, model.filter, no_progress), np.arange(len(exact))
            found = tabulate(backend, scorer, slots, ItemRows.whole(*exact.shape), no_progress)
        np.testing.assert_allclose(found.values, exact, atol=1e-3 * np.abs(exact).max())


@pytest.fixture(scope="module")
def many_users():
    return chebycf.read_events(clustered(30_000, 2000, per_user=12, n_topics=20))


@pytest.fixture
def pruning(monkeypatch):
    """Treat a small log as a large one."""
    monkeypatch.setattr(tabulator, "MOST_WHOLE_ITEMS", 0)
    monkeypatch.setattr(building, "_SAVING_WORTH_PRUNING", 0)


def test_fit_takes_whole_rows_where_users_far_outnumber_items(many_users, large_model):
    assert large_model.info()["form"] == "graph"
    assert chebycf.fit(many_users, ChebyCF(eta=0), tolerance=0).info()["neighbours"] == 2000
    assert chebycf.fit(many_users, ChebyCF(eta=0), tolerance=0, table=False).info()["form"] == "graph"


@pytest.mark.usefixtures("pruning")
def test_fit_cuts_rows_of_the_gram_matrix_unless_the_tolerance_is_tight(many_users, monkeypatch):
    monkeypatch.setattr(Costs, "rows_by_gram", lambda _: 0)
    method, users = ChebyCF(eta=20), range(0, 30_000, 15)
    model, other = (chebycf.fit(many_users, method, threads=threads) for threads in (None, 1))
    assert model.info()["neighbours"] < 1000
    assert share_kept(model, chebycf.fit(many_users, method, table=False), users=users) >= 0.99
    assert_frame_equal(model.recommend(users), other.recommend(users), check_exact=True)
    assert chebycf.fit(many_users, method, tolerance=0).info()["form"] == "graph"


@pytest.mark.usefixtures("pruning")
def test_a_gram_matrix_that_strays_gives_way_to_the_hops(large_model, monkeypatch):
    by_hops = large_model.compile()
    monkeypatch.setattr(Costs, "rows_by_gram", lambda _: 0)
    monkeypatch.setattr("chebycf.tables.rows.GRAM_WIDTH", 2)
    assert_frame_equal(large_model.compile().recommend(), by_hops.recommend(), check_exact=True)


def test_fit_stays_on_the_graph_where_the_table_cannot_fit(many_users, monkeypatch, capsys):
    monkeypatch.setattr(tabulator, "require_memory", lambda n_bytes, *texts: memory.require_memory(1e18, *texts))
    assert chebycf.fit(many_users, ChebyCF(eta=0), progress=True).info()["form"] == "graph"
    assert "stays on the graph" in capsys.readouterr().err


def test_a_graph_or_scores_that_cannot_fit_are_refused(many_users, large_model, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_THERE", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 5e6)
    with pytest.raises(memory.NotEnoughMemoryError, match=r"The graph of .* needs about 1\d MB.*shorter period"):
        chebycf.fit(many_users, ChebyCF())
    with pytest.raises(memory.NotEnoughMemoryError, match=r"1,500 users needs about 11 MB.*fewer at a time"):
        large_model.score(large_model.user_ids)


def test_a_catalogue_beyond_16_bits_keeps_its_last_items():
    rows, line = ItemRows.zeros(1, 2, 70_000), np.zeros((1, 70_000), np.float32)
    with CpuBackend(1) as backend:
        backend.keep_largest(np.arange(70_000, dtype=np.float32)[None], rows, slice(0, 1))
        backend.add_rows(rows.frozen(), SparseRows.row([0]), line)
    assert np.flatnonzero(line).tolist() == line[0, -2:].tolist() == [69_998, 69_999]
