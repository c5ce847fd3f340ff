"""Figure 6's experiment: filters that keep only a share of the whole spectrum."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from chebycf.errors import SettingError
from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs, SparseRows
from chebycf.kernels.memory import require_memory
from chebycf.methods.chebycf import ChebyCF
from chebycf.reproduce.datasets import Dataset
from chebycf.scoring.metrics import accuracy
from chebycf.spectral.chebyshev import in_eigenvalues
from chebycf.spectral.graph import degree_power

FILTERS = "ChebyCF", "ideal pass"
N_BANDS = 10

_MOST_BYTES, _MOST_SECONDS = 20e9, 3600
_LARGEST_FOR_LAPACK = 32_000  # Its workspace of 2n² is counted in 32 bits.
# On two cores with AVX-512, and rounded up.
_SECONDS_PER_CUBE, _SECONDS_PER_PRODUCT = 7e-11, 3e-11
_ROWS_AT_ONCE = 1024
_GROUPS_PER_PLACE = 16
_BARRED = -1e30
_ZERO = 1e-5  # Below this, float32 cannot tell an eigenvalue from zero.


class Cost(NamedTuple):
    bytes: float
    seconds: float


def cost(n_users: int, n_items: int) -> Cost:
    """Estimate the dense eigendecomposition of the smaller side, and two products with all of its vectors."""
    side = min(n_users, n_items)
    floats = max(3 * side**2, side**2 + 1.2 * side * n_items) + 8 * _ROWS_AT_ONCE * n_items
    return Cost(4 * floats, _SECONDS_PER_CUBE * side**3 + _SECONDS_PER_PRODUCT * side * n_users * n_items)


def affordable_users(n_users: int, n_items: int) -> int:
    """Return the most users whose graph fits in 20 GB and an hour."""

    def is_too_many(users: int) -> bool:
        memory, seconds = cost(users, n_items)
        return memory > _MOST_BYTES or seconds > _MOST_SECONDS or min(users, n_items) > _LARGEST_FOR_LAPACK

    most = bisect_right(range(1, n_users + 1), False, key=is_too_many)
    return most if most == n_users or most < 1000 else most - most % 1000


class Subgraph(NamedTuple):
    """Some users with all of their items, and what those who are `tested` should find."""

    matrix: sp.csr_array
    tested: Longs
    truth: SparseRows


def subgraph(data: Dataset, n_users: int) -> Subgraph:
    """Take a seeded random sample of the users. Test items that none of them has stay, as misses."""
    matrix, (tested, truth, _) = data.train.matrix, data.truth
    if n_users >= matrix.shape[0]:
        return Subgraph(matrix, tested, truth)
    users = np.sort(np.random.default_rng(0).choice(matrix.shape[0], n_users, replace=False))
    items, kept = np.unique(matrix[users].indices), np.flatnonzero(np.isin(tested, users))
    numbers = np.full(matrix.shape[1] + 1, -1, np.int32)
    numbers[items] = np.arange(len(items))
    return Subgraph(matrix[users][:, items], users.searchsorted(tested[kept]), truth.take(kept).renumbered(numbers))


def truncated_accuracy(graph: Subgraph, method: ChebyCF, n: int, threads: int) -> list[dict[str, float | str]]:
    """Measure both filters with each further tenth of the singular vectors, from the lowest frequency."""
    matrix = graph.matrix
    require_memory(cost(*matrix.shape).bytes, "Figure 6", "Give --spectrum-users a lower number, or skip it.")
    if min(matrix.shape) > _LARGEST_FOR_LAPACK:
        raise SettingError(f"Figure 6 can take at most {_LARGEST_FOR_LAPACK:,} users of a graph with so many items.")
    post = degree_power(matrix.sum(axis=0), method.beta).astype(np.float32)
    response, sums = in_eigenvalues(method.series()), np.zeros((N_BANDS, len(FILTERS), 2))
    with threadpool_limits(threads, "blas"):
        eigenvalues, bands = _spectrum(matrix, post)
        weights = response(eigenvalues) + method.alpha * (np.arange(len(eigenvalues)) < method.eta)
        band_weights = np.split(weights.astype(np.float32), np.cumsum([band.shape[1] for band in bands[:-1]]))
        # The bands carry the output scale, which the input undoes. An unknown user has the empty last row.
        signals = sp.vstack([matrix @ sp.diags_array(post**-2), sp.csr_array((1, len(post)))], "csr", np.float32)
        for first in range(0, len(graph.tested), _ROWS_AT_ONCE):
            run = slice(first, first + _ROWS_AT_ONCE)
            histories, truth = signals[graph.tested[run]], graph.truth.part(run)
            ours, ideal = scores = np.zeros((len(FILTERS), *histories.shape), np.float32)
            for number, (band, own) in enumerate(zip(bands, band_weights, strict=True)):
                loadings = histories @ band
                ours += (loadings * own) @ band.T
                ideal += loadings @ band.T
                if number == N_BANDS - 1:
                    # The null space has no singular vector. Of the unseen items' scores, it holds minus all the rest.
                    ours -= np.float32(response(0)) * ideal
                sums[number] += [_summed_metrics(some, histories, truth, n) for some in scores]
    means = sums / max(len(graph.tested), 1)
    return [
        {"filter": name, "share": (number + 1) / N_BANDS, f"recall@{n}": recall, f"ndcg@{n}": ndcg}
        for name, rows in zip(FILTERS, means.transpose(1, 0, 2), strict=True)
        for number, (recall, ndcg) in enumerate(rows)
    ]


def _spectrum(matrix: sp.csr_array, post: Floats) -> tuple[Doubles, list[Floats]]:
    """Return G's eigenvalues from the largest, and each band's eigenvectors times `post`, as items x band."""
    user_scale, item_scale = (sp.diags_array(degree_power(matrix.sum(axis=axis), -0.5)) for axis in (1, 0))
    normalised = sp.csr_array(user_scale @ matrix @ item_scale, dtype=np.float32)
    on_users = matrix.shape[0] < matrix.shape[1]
    near, far = (normalised, normalised.T.tocsr())[:: 1 if on_users else -1]
    gram = np.empty((near.shape[0],) * 2, np.float32)
    for first in range(0, len(gram), _ROWS_AT_ONCE):
        gram[first : first + _ROWS_AT_ONCE] = (near[first : first + _ROWS_AT_ONCE] @ far).toarray()
    values, vectors = scipy.linalg.eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    values, vectors = values[::-1], vectors[:, ::-1]
    edges = np.rint(np.linspace(0, len(values), N_BANDS + 1)).astype(int).clip(max=np.sum(values > _ZERO))
    bands = []
    for first, end in pairwise(edges):
        band = np.array(vectors[:, first:end], np.float32, order="C")
        bands.append(far @ (band / np.sqrt(values[first:end])) if on_users else band)
        bands[-1] *= post[:, None]
    return values[: edges[-1]].astype(np.float64), bands


def _summed_metrics(scores: Floats, seen: sp.csr_array, truth: SparseRows, n: int) -> list[float]:
    scores[seen.nonzero()] = _BARRED
    scores[np.diff(seen.indptr) == 0] = _BARRED
    hits = truth.contains(np.arange(len(scores))[:, None], _best(scores, n))
    metrics = accuracy(hits, truth.lengths, n)
    return [metrics["recall"].sum(), metrics["ndcg"].sum()]


def _best(scores: Floats, n: int) -> Indices:
    """Return each row's best n columns that are not barred, and then -1. `argpartition` takes ten times as long."""
    n_rows, n_columns = scores.shape
    n_groups = min(n_columns, _GROUPS_PER_PLACE * n)
    # No column of the best n is below the nth best of some groups' maxima, and few others reach it.
    maxima = scores[:, : n_columns - n_columns % n_groups].reshape(n_rows, -1, n_groups).max(axis=1)
    bars = np.sort(maxima)[:, -min(n, n_groups), None].clip(min=_BARRED / 2)
    rows, columns = np.divmod(np.flatnonzero(scores >= bars), n_columns)
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    lists = np.full((n_rows, n), -1, np.int32)
    lists[rows[places < n], places[places < n]] = columns[places < n]
    return lists
