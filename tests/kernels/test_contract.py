"""What every back end must compute, against NumPy in float64."""

import numpy as np
import pytest
import scipy.sparse as sp
from devices import DEVICES, INTERPRETED, using
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from chebycf.kernels.arrays import BLOCK, Eligibility, ItemRows, LowRank, SparseRows, as_floats, frozen, tail_lengths
from chebycf.model.machine import Machine

either_width = pytest.mark.parametrize("lanes", [1, BLOCK])
either_weighting = pytest.mark.parametrize("weighted", [False, True])


@pytest.fixture(scope="module", params=DEVICES)
def backend(request):
    with using(request.param) as device, Machine(3, Machine.choose(device, 1).device).backend() as backend:
        yield backend


def flat(blocks):
    return blocks.transpose(1, 0, 2).reshape(blocks.shape[1], -1).astype(float)


def sparse(rng, shape, weighted, density=1.0):
    """Return rows from empty to full, and the same as a dense array."""
    dense = (rng.random(shape) < density * np.linspace(1, 0, shape[0])[:, None] ** 3).astype(np.float32)
    dense *= rng.integers(1, 9, shape) / 4 if weighted else 1
    return rows_of(dense, weighted), dense.astype(float)


def rows_of(dense, weighted=False):
    matrix = sp.csr_array(dense)
    return SparseRows.of(matrix.indptr, matrix.indices, matrix.data if weighted else None)


def largest(lines, width):
    """Return the lines with all but their largest entries set to zero."""
    ranks = np.argsort(-np.abs(lines), axis=1, kind="stable").argsort(axis=1)
    return np.where(ranks < width, lines, 0)


def table_of(lines, width):
    if width == lines.shape[1]:
        return ItemRows.whole(*lines.shape)._replace(values=lines.astype(np.float32)).frozen()
    table = ItemRows.zeros(len(lines), width, lines.shape[1])
    for row, line in enumerate(largest(lines, width)):
        table.lengths[row] = len(kept := np.flatnonzero(line))
        table.columns[row, : len(kept)], table.values[row, : len(kept)] = kept, line[kept]
    return table.frozen()


def some_eligibility(rng, n_requests, n_items):
    """Return restrictions of every kind, and which items they leave to each request."""
    wanted, denied, allowed = (rng.random(shape) < 0.7 for shape in (n_items, *[(n_requests, n_items)] * 2))
    restricted = rng.random(n_requests) < 0.5
    eligible = Eligibility(np.flatnonzero(wanted).astype(np.int32), rows_of(~denied), rows_of(allowed), restricted)
    return eligible, wanted & denied & (allowed | ~restricted[:, None])


def assert_best(lists, scores, is_open, indices, n):
    assert lists.items.shape == (len(scores), n)
    for items, served, own, open_to_it in zip(*lists, scores, is_open & (scores != 0), strict=True):
        best = sorted(zip(-own[open_to_it], indices[open_to_it], strict=True))[:n]
        assert items.tolist() == [index for _, index in best] + [-1] * (n - len(best))
        assert served.tolist() == [-cost for cost, _ in best] + [-np.inf] * (n - len(best))


@either_width
@either_weighting
def test_a_hop_is_a_scaled_sparse_product(backend, lanes, weighted):
    rng, n_rows = np.random.default_rng(0), 12 if INTERPRETED else 700
    edges, matrix = sparse(rng, (n_rows, 900), weighted)
    source, before = rng.random((900, lanes), np.float32), rng.random((n_rows, lanes), np.float32)
    scale, finish = as_floats(rng.random(n_rows)), as_floats(rng.random(n_rows))
    product, target = scale[:, None] * (matrix @ source), backend.put(before.copy())
    backend.hop(edges, backend.put(source), target, scale, gain=3, keep=0.5, finish=finish)
    assert_allclose(backend.fetch(target), finish[:, None] * (3 * product + 0.5 * before), rtol=3e-6)
    target[:] = np.nan
    backend.hop(edges, backend.put(source), target, scale)
    assert_allclose(backend.fetch(target), product, rtol=3e-6)


def test_a_hub_keeps_its_digits(backend):
    degree = 10**5 if INTERPRETED else 10**6
    edges, target = SparseRows.of(np.array([0, degree]), np.zeros(degree)), backend.empty(1, 1)
    backend.hop(edges, backend.put(np.full((1, 1), 0.1, np.float32)), target, as_floats(np.ones(1)))
    assert backend.fetch(target).item() == pytest.approx(degree / 10, rel=1e-4)


@either_weighting
def test_every_signal_gets_a_lane_that_hops_right(backend, weighted):
    """The panels are as wide as the back end likes, and the last is not full."""
    rng, count = np.random.default_rng(1), 70 if INTERPRETED else 2100
    (by_item, matrix), (signals, dense) = sparse(rng, (9, 600), weighted), sparse(rng, (count, 9), weighted, 0.5)
    items, users, scores = as_floats(rng.random(9)), as_floats(rng.random(600)), np.full((count, 9), np.nan)

    def start(backend, lanes):
        across, back = backend.empty(600, lanes), backend.empty(9, lanes)

        def score(run):
            backend.hop_from_signals(by_item, signals.part(run), items, across, users)
            backend.hop(by_item, across, back, items)
            backend.add_signals(signals.part(run), items, -2, back)
            backend.scale_rows(back, items, back)
            scores[run] = backend.fetch(back).T[: run.stop - run.start]

        return score

    backend.for_each_panel(count, 609, start)
    assert_allclose(scores, ((dense * items) @ matrix * users @ matrix.T - 2 * dense) * items**2, rtol=1e-5, atol=1e-6)


@either_width
@either_weighting
@pytest.mark.parametrize("blocks", [0, 3])
def test_a_low_rank_term_is_projected_and_multiplied_out(backend, lanes, weighted, blocks):
    rng = np.random.default_rng(2)
    signals, dense = sparse(rng, (min(lanes, 5), 70), weighted)
    basis, weights = as_floats(rng.standard_normal((blocks, 70, BLOCK))), as_floats(rng.random((blocks, BLOCK)))
    scale, rows = as_floats(rng.random(70)), np.arange(3, 70, 2, dtype=np.int32)
    expected = np.ones((70, lanes))
    expected[:, : len(dense)] += np.einsum("i,bik,bk,bjk,lj->il", scale, basis, weights, basis, dense * scale)
    term = LowRank(basis, backend.project(signals, scale, basis, weights, lanes), scale, as_floats(np.empty((0, 0))))
    whole, part = (backend.put(np.ones((70, lanes), np.float32)) for _ in range(2))
    backend.add_low_rank(term, whole)
    backend.add_low_rank(term, part, rows)
    assert_allclose(backend.fetch(whole), expected, atol=2e-4)
    assert_allclose(backend.fetch(part)[rows], expected[rows], atol=2e-4)
    assert_array_equal(np.delete(backend.fetch(part), rows, axis=0), 1)


def test_a_hop_reads_and_writes_one_of_several_blocks(backend):
    rng = np.random.default_rng(3)
    (edges, matrix), before = sparse(rng, (20, 20), False), rng.random((3, 20, BLOCK), np.float32)
    blocks = backend.put(before.copy())
    backend.hop(edges, blocks[2], blocks[1], as_floats(np.ones(20)))
    assert_allclose(backend.fetch(blocks), [before[0], matrix @ before[2], before[2]], rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 67, 5003])
def test_tall_products_match_numpy(backend, rows):
    rng = np.random.default_rng(rows)
    blocks, targets = (rng.standard_normal((count, rows, BLOCK), np.float32) for count in (3, 2))
    factors, both = rng.standard_normal((3 * BLOCK, 2 * BLOCK)), backend.put(np.concatenate([blocks, targets]))
    assert_allclose(backend.inner_products(both[:3], both[3]), flat(blocks).T @ targets[0], atol=3e-4)
    assert backend.dot(both[0], both[0]) == pytest.approx(np.sum(flat(blocks[:1]) ** 2), rel=1e-5)
    backend.add_combinations(both[:3], factors, both[3:])
    assert_allclose(flat(backend.fetch(both[3:])), flat(targets) + flat(blocks) @ factors, atol=3e-5)


def test_eigenpairs_come_from_the_lower_triangle(backend):
    lower = np.tril(np.random.default_rng(4).standard_normal((40, 40)))
    values, vectors = backend.eigenpairs(lower.copy())
    assert_array_equal(values, np.sort(values))
    assert_allclose(vectors * values @ vectors.T, lower + np.tril(lower, -1).T, atol=1e-12)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    lanes=st.sampled_from([1, BLOCK]),
    rows=st.integers(1, 300),
    blocks=st.integers(0, 5),
    n=st.sampled_from([1, 3, 20, 400]),
    offset=st.sampled_from([0, -50]),
)
def test_selection_equals_sorting_every_score(backend, seed, lanes, rows, blocks, n, offset):
    # Small whole numbers make every sum exact, and give many ties and zeros.
    rng = np.random.default_rng(seed)
    panel = (rng.integers(-9, 10, (rows, lanes)) + offset).astype(np.float32)
    basis = as_floats(rng.integers(-2, 3, (blocks, rows, BLOCK)) * (rng.random((blocks, rows, BLOCK)) < 0.05))
    loadings = rng.integers(-1, 2, (blocks, BLOCK, lanes)).astype(np.float32)
    scale, indices = as_floats(rng.integers(1, 3, rows)), frozen(rng.permutation(rows), np.int32)
    term = LowRank(basis, backend.put(loadings), scale, as_floats(tail_lengths((basis**2).sum(axis=2)) * scale))
    scores = panel + scale[:, None] * np.einsum("bik,bkl->il", basis, loadings)
    eligible, is_open = some_eligibility(rng, rng.integers(1, lanes + 1), rows)
    lists = backend.select(backend.put(panel), term, eligible, indices, frozen(indices.argsort(), np.int32), n)
    assert_best(lists, scores.T[: len(is_open)], is_open, indices, n)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), n_items=st.integers(1, 200), share=st.floats(0, 1), density=st.floats(0, 1))
def test_rows_keep_the_largest_entries(backend, seed, n_items, share, density):
    rng, width = np.random.default_rng(seed), max(round(share * n_items), 1)
    lines = (rng.integers(-4, 5, (BLOCK, n_items)) * (rng.random((BLOCK, n_items)) < density)).astype(np.float32)
    table = ItemRows.whole(9, n_items) if width == n_items else ItemRows.zeros(9, width, n_items)
    backend.keep_largest(backend.transposed(backend.put(lines.T.copy())), table, slice(2, 9))
    for found, expected in zip(table, table_of(np.vstack([0 * lines[:2], lines[:7]]), width), strict=True):
        assert_array_equal(found, expected)


@settings(max_examples=6 if INTERPRETED else 60)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from([(1, 1), (30, 30), (30, 7), (700, 600)]),
    n=st.sampled_from([1, 5, 800]),
    weighted=st.booleans(),
    biased=st.booleans(),
)
def test_a_table_s_lists_are_the_best_of_its_summed_rows(backend, seed, shape, n, weighted, biased):
    rng, (n_items, width) = np.random.default_rng(seed), shape
    lines = largest(rng.integers(-9, 10, (12, n_items)), width)
    signals, dense = sparse(rng, (rng.integers(1, 8), 12), weighted)
    bias, indices = as_floats(rng.integers(-2, 3, n_items)), frozen(rng.permutation(n_items), np.int32)
    eligible, is_open = some_eligibility(rng, len(dense), n_items)
    lists = backend.top_from_rows(table_of(lines, width), bias if biased else None, signals, eligible, indices, n)
    assert_best(lists, dense @ lines + bias * biased, is_open, indices, n)


@pytest.mark.parametrize("n_items", [40_000, 70_000])
def test_columns_beyond_15_and_16_bits_are_found(backend, n_items):
    lines = np.zeros((2, n_items))
    lines[:, [5, -1]] = [[1, 2], [3, 4]]
    sums = backend.zeros(1, n_items)
    backend.add_rows(table_of(lines, 3), SparseRows.row([0, 1]), sums)
    assert_array_equal(backend.fetch(sums), [lines.sum(axis=0)])


@either_weighting
def test_two_hops_give_rows_of_the_gram_matrix(backend, weighted):
    rng = np.random.default_rng(5)
    (by_user, matrix), (signals, dense) = sparse(rng, (14, 20), weighted), sparse(rng, (4, 20), True, 0.3)
    weights, lines = as_floats(rng.random(14)), backend.put(np.ones((6, 20), np.float32))
    backend.add_two_hops(rows_of(matrix.T, weighted), by_user, weights, signals, lines)
    assert_allclose(backend.fetch(lines), 1 + np.pad(dense @ matrix.T * weights @ matrix, [(0, 2), (0, 0)]), rtol=1e-6)


@pytest.mark.parametrize("coefficients", [[2], [2, -1], [2, -1, 3]])
def test_powers_of_a_table_are_cut_between_products(backend, coefficients):
    rng = np.random.default_rng(6)
    table, (signals, dense) = largest(rng.integers(-3, 4, (16, 16)), 5), sparse(rng, (3, 16), True, 0.3)
    horner, lines = coefficients[-1] * table, backend.zeros(4, 16)
    for coefficient in coefficients[-2::-1]:
        horner = largest(horner @ table + coefficient * table, 5)
    backend.add_powers(table_of(table, 5), as_floats(coefficients), signals, lines)
    assert_array_equal(backend.fetch(lines)[:3], dense @ horner @ table)
