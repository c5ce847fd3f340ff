"""Neighbours by the cosine of sparse rows, for the questions that a filter on items does not answer."""

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import Indices, Lists

_COSINES_PER_BLOCK = 1 << 24


class Cosines:
    """Finds the rows of a matrix that are nearest to other rows."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self._columns = _unit_rows(matrix).T.tocsr()

    def nearest(self, queries: sp.csr_array, n: int, candidates: Indices | None, own: Indices | None) -> Lists:
        """Return at most n candidates that overlap each query, other than its `own`. Ties go to the earlier one."""
        n_rows = self._columns.shape[1]
        wanted = np.ones(n_rows, np.bool_) if candidates is None else np.bincount(candidates, minlength=n_rows) > 0
        lists, size = Lists.empty(queries.shape[0], min(n, n_rows)), max(_COSINES_PER_BLOCK // n_rows, 1)
        units = _unit_rows(queries)
        for first in range(0, queries.shape[0], size):
            block = (units if size >= queries.shape[0] else units[first : first + size]) @ self._columns
            for query, (start, end) in enumerate(zip(block.indptr, block.indptr[1:], strict=False), first):
                rows, cosines = block.indices[start:end], block.data[start:end]
                kept = wanted[rows] if own is None else wanted[rows] & (rows != own[query])
                rows, cosines = rows[kept], cosines[kept]
                if len(rows) > n:
                    kept = cosines >= np.partition(cosines, -n)[-n]
                    rows, cosines = rows[kept], cosines[kept]
                best = np.lexsort((rows, -cosines))[:n]
                lists.items[query, : len(best)], lists.scores[query, : len(best)] = rows[best], cosines[best]
        return lists


def _unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    lengths = np.sqrt(np.bincount(rows, np.square(matrix.data, dtype=np.float64)))
    return sp.csr_array(((matrix.data / lengths[rows]).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
