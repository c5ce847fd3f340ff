"""implicit's ALS, as the races run it, and the ids that go around a model of implicit's."""

from copy import copy

import numpy as np
import pandas as pd
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits
from timing import N, timed

ITERATIONS = 15  # Its default.


def with_short_indices(matrix):
    parts = matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return sp.csr_matrix(parts, shape=matrix.shape, copy=True)


class Numbered:
    """A log as implicit takes it: a matrix with a one for each pair."""

    def __init__(self, rows):
        (users, self.users), (items, self.items) = (rows[name].factorize(sort=True) for name in ("user_id", "item_id"))
        self.matrix = with_short_indices(sp.csr_matrix((np.ones(len(rows), np.float32), (users, items))).sign())

    def __str__(self):
        return f"{len(self.users):,} users, {len(self.items):,} items, {self.matrix.nnz:,} pairs"

    def frame(self, users, lists):
        """Return lists of item indices, which end in -1 where short, as `recommend` would."""
        rows, places = np.nonzero(lists >= 0)
        ids = {"user_id": self.users[users[rows]], "item_id": self.items[lists[rows, places]]}
        return pd.DataFrame(ids | {"rank": places + 1})


def fit_als(user_items, iterations=ITERATIONS, callback=None):
    with threadpool_limits(1, "blas"):  # As implicit asks: it runs threads of its own.
        model = AlternatingLeastSquares(factors=256, regularization=30, alpha=20, iterations=iterations, random_state=0)
        model.fit(user_items, show_progress=False, callback=callback)
    return model


def run_als(matrix):
    """Return the seconds to fit, the seconds to list for everyone, the lists and the model."""
    user_items = with_short_indices(matrix)
    fit_seconds, model = timed(fit_als, user_items)
    seconds, (lists, _) = timed(model.recommend, np.arange(matrix.shape[0]), user_items, N)
    return fit_seconds, seconds, lists, model


def recalculating(model):
    """Return what lists for one new row of the matrix. It is quickest on one thread, with BLAS held to one too."""
    alone = copy(model)
    alone.num_threads = 1
    return lambda row: alone.recommend(0, row, N, recalculate_user=True)
