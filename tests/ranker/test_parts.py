"""The ranker's kernels and parts, against dense arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp
from graphs import clustered, drifting
from hypothesis import given, settings
from hypothesis import strategies as st

import chebycf
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.kernels.cpu.ranker.neighbours import HEAD, keep_best
from chebycf.kernels.cpu.ranker.network import UNITS, forward
from chebycf.kernels.threads import Workers
from chebycf.ranker.clock import Clock
from chebycf.ranker.gathering import POOL
from chebycf.ranker.lessons import STEP, Lessons
from chebycf.ranker.log import LocalLog, steps_back
from chebycf.ranker.network import learned
from chebycf.scoring.history import JUST_NOW, History
from chebycf.scoring.scorer import Question
from chebycf.spectral.bands import Bands
from chebycf.tables.neighbours import Neighbours, Paths

DAY = 86_400


def log_of(matrix):
    history = History(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
    return LocalLog(history, matrix.shape[1], CpuBackend(1))


@settings(max_examples=40)
@given(st.integers(0, 300), st.integers(0, 80), st.sampled_from([2, 50, 10**6]), st.integers(0, 99))
def test_the_best_are_kept(count, room, distinct, seed):
    values = (2.0 ** (np.random.default_rng(seed).integers(distinct, size=count) / distinct * 40 - 20)).astype("f4")
    items, moved = np.arange(count, dtype=np.int32), values.copy()
    kept = items[: keep_best(items, moved, count, room)]
    assert len(set(kept)) == len(kept) == min(count, room)
    assert list(moved[: len(kept)]) == list(values[kept])
    assert np.delete(values, kept).max(initial=0) <= 1.01 * values[kept].min(initial=np.inf)


def test_neighbours_are_the_largest_entries_of_a_product_with_the_head_first():
    rng, ones = np.random.default_rng(0), np.ones(700, np.float32)
    left, right = (sp.random_array(shape, density=0.05, rng=rng, format="csr") for shape in ((700, 200), (200, 700)))
    merits, lifts = rng.uniform(0.5, 2, (2, 700)).astype("f4")
    merited = (left @ right).toarray() * merits * (1 - np.eye(700))
    table = Neighbours.of(Workers(2), Paths.product(left, right), 100, merits, lifts).to_scipy(700)
    for row, (first, end) in enumerate(zip(table.indptr[:-1], table.indptr[1:], strict=True)):
        columns, exact = table.indices[first:end], merited[row] * lifts
        assert len(set(columns)) == len(columns) == min(100, np.count_nonzero(exact))
        assert np.delete(merited[row], columns).max() <= 1.01 * merited[row, columns].min(initial=np.inf)
        np.testing.assert_allclose(table.data[first:end], exact[columns], atol=exact.max() / 250)
        assert exact[columns[HEAD:]].max(initial=0) <= 1.02 * np.sort(exact[columns])[-HEAD:].min(initial=np.inf)
    assert not Neighbours.of(Workers(1), Paths.product(left, right), 0, ones, ones).entries.size


def test_what_follows_an_item_counts_by_one_over_its_distance():
    model = chebycf.fit([("u", item) for item in "abcad"], ordered=True)
    graphs = model.engine.graphs
    rows = graphs.tables.to_scipy(4).toarray().reshape(-1, 4, 4)
    after, before = (rows[graphs.table_names.index(name)] for name in ("next", "previous"))
    np.testing.assert_allclose(after[0] / after[0, 1], [0, 1, 1 / 2, 1 / 4 + 1], atol=0.01)
    np.testing.assert_allclose(before[3] / before[3, 2], [(1 + 1 / 4) * 2, 2 / 3, 1, 0], atol=0.02)


@pytest.mark.parametrize("shape", [(600, 900), (900, 600)])
def test_the_bands_span_the_leading_eigenvectors(shape):
    matrix = clustered(*shape, per_user=20)
    scale = matrix.sum(axis=0).clip(1) ** -0.35
    bands = Bands.of(log_of(matrix).gram(0.35, scale), 64, 0)
    basis = bands.basis * bands.lengths[:, None]
    graph = matrix.toarray() * scale * matrix.sum(axis=1)[:, None] ** -0.35
    _, singular, exact = np.linalg.svd(graph, full_matrices=False)
    assert np.linalg.norm(exact[:6] @ basis[:, :6]) ** 2 > 0.995 * 6
    assert np.linalg.norm(graph @ basis) ** 2 > 0.95 * np.sum(singular[:64] ** 2)
    np.testing.assert_allclose(basis.T @ basis, np.eye(64), atol=0.05)


def test_the_bands_stop_at_the_graph_s_rank():
    matrix = sp.csr_array(np.kron(np.eye(3), np.ones((40, 30))))
    bands = Bands.of(log_of(matrix).gram(0.35, np.ones(90)), 32, 0)
    basis = bands.basis * bands.lengths[:, None]
    assert bands.rank == 3
    np.testing.assert_allclose(basis @ basis.T, np.kron(np.eye(3), np.ones((30, 30))) / 30, atol=1e-3)


def test_signals_are_the_history_s_products_with_the_tables_and_the_bands():
    model = chebycf.fit(drifting(150, 300, 1200))
    gatherer, histories = model.engine.gatherer, model.events.histories.take(np.arange(9))
    graphs, layout, n_items = gatherer.graphs, gatherer.layout, len(model.items)
    pairs = gatherer.fold(histories, Question(True, "period")).pairs
    items = np.array([np.random.default_rng(user).permutation(n_items)[:48] for user in range(9)], np.int32)
    found = gatherer.signals(pairs, items)
    tables = graphs.tables.to_scipy(n_items).toarray().reshape(-1, n_items, n_items)
    basis = graphs.bands.basis * graphs.bands.lengths[:, None]
    for user in range(9):
        own = slice(*pairs.offsets[user : user + 2])
        assert sorted(pairs.items[own]) == sorted(set(histories.part(slice(user, user + 1)).items))
        for signal, name in enumerate(layout.signals):
            source, way = name.split(":")
            weights = np.bincount(pairs.items[own], pairs.weights[own, layout.ways.index(way)], n_items)
            if source.startswith("band"):
                low = basis[:, : 16 * layout.edges[int(source[4:])]]
                exact = weights @ low @ low.T * graphs.lifts
            elif source == "own":
                exact = weights
            else:
                table = graphs.table_names.index(source)
                weights[pairs.items[own][pairs.tiers[own] < layout.least_tiers[table]]] = 0
                exact = weights @ tables[table]
            np.testing.assert_allclose(found[user, signal], exact[items[user]], rtol=1e-3, atol=3e-3)


def test_a_network_is_a_linear_scorer_and_a_rectified_layer():
    rng = np.random.default_rng(0)
    inputs, members = rng.standard_normal((3, 7, 16), "f4"), rng.standard_normal((2, 9, UNITS), "f4")
    units = np.einsum("lic,miu->mlcu", inputs, members[:, :-2]) + members[:, None, None, -2]
    units[..., 1:] = units[..., 1:].clip(0)
    np.testing.assert_allclose(forward(inputs, members), np.einsum("mlcu,mu->lc", units, members[:, -1]), atol=1e-4)


@pytest.mark.parametrize(("n_lists", "least", "most"), [(3000, 0.5, 1), (0, 0, 0.05)])
def test_it_learns_what_no_linear_scorer_can(n_lists, least, most):
    rng = np.random.default_rng(0)
    stored = (16 * rng.standard_normal((3200, 3, POOL))).astype(np.int8)
    best = np.abs(stored[:, 0].astype(int) - stored[:, 1]).argmax(axis=1) % (POOL - 4)
    goals = np.eye(POOL, dtype="f4")[best]
    goals[:, -4:] = -1
    network = learned(Lessons(stored, goals, best, best), np.arange(n_lists), np.array([0, 0, 1], "f4"), 0)
    assert least <= np.mean(forward(stored[3000:] * STEP, network[None]).argmax(axis=1) == best[3000:]) <= most


def test_a_basket_is_one_step_unless_the_log_is_ordered():
    times = np.array([np.nan, np.nan, 5, 5, 9, 9, JUST_NOW, JUST_NOW])
    history = History(np.array([0, 5, 5, 8]), np.arange(8, dtype=np.int32), times)
    assert list(steps_back(history)) == [2, 2, 1, 1, 0, 2, 1, 0]
    assert list(steps_back(history._replace(ordered=True))) == [4, 3, 2, 1, 0, 2, 1, 0]


def clock_of(times):
    return Clock.of(LocalLog(History(np.array([0, len(times)]), np.zeros(len(times), np.int32), times), 1, None))


@pytest.mark.parametrize(
    ("share", "start", "width"),
    [(0.02, 4.1e9, 3e7), (0.02, 0, 0), (0.0002, 4.1e9, 0), (0.3, 0, 0), (0.2, 1.731e9, 600), (0.05, 1.71e9, 0)],
)
def test_placeholders_and_imports_do_not_move_the_clock(share, start, width):
    rng = np.random.default_rng(0)
    clean, odd = 1.7e9 + 3e7 * rng.random(20_000), start + width * rng.random(round(20_000 * share))
    clock, times = clock_of(np.append(clean, odd)), np.append(clean, odd)
    assert clock.now == clean.max()
    assert clock.span == pytest.approx(3e7, rel=0.02)
    cleaned = clock.cleaned(History(np.array([0, len(times)]), np.arange(len(times), dtype=np.int32), times))
    unknown = cleaned.items[np.isnan(cleaned.times)]
    assert np.isnan(cleaned.times[: len(unknown)]).all()
    assert set(range(20_000, len(times))) <= set(unknown)
    assert len(unknown) <= len(odd) + 20


@pytest.mark.parametrize("kind", ["dates alone", "fast growth", "a counter", "a sale"])
def test_ordinary_times_are_all_trusted(kind):
    rng = np.random.default_rng(0)
    times = {
        "dates alone": 1.7e9 + DAY * rng.integers(14, size=20_000),
        "fast growth": 1.7e9 + 3e8 * rng.random(20_000) ** 0.2,
        "a counter": rng.geometric(0.1, 20_000).clip(1, 40).astype(float),
        "a sale": 1.7e9 + DAY * np.append(365 * rng.random(19_000), 330 + rng.random(1000)),
    }[kind]
    clock = clock_of(times)
    assert (clock.doubtful, clock.now) == ((), times.max())


def test_one_moment_is_no_clock():
    assert clock_of(np.full(500, 1.7e9)) is clock_of(np.full(5, np.nan)) is None
