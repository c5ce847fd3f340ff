"""Users' histories, weighted as a filter takes them."""

import numpy as np

from chebycf.data.events import Events
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.spectral.weighting import Weighting


class Histories:
    """Rows of item indices."""

    def __init__(self, events: Events, weighting: Weighting) -> None:
        matrix = events.matrix
        self._rows = SparseRows.of(matrix.indptr, matrix.indices, matrix.data if events.is_weighted else None)
        self._times = None if weighting.half_life is None else events.times
        self._weighting = weighting

    def take(self, users: Longs) -> SparseRows:
        """Return the histories of these users, where -1 is a stranger."""
        times = None if self._times is None else self._times[self._rows.locate(users)[1]]
        return self._weighting.apply(self._rows.take(users), times)

    def one(self, user: int) -> SparseRows:
        """Return what `take` would for one user, sooner."""
        offsets, columns, values = self._rows
        own = slice(offsets.item(user), offsets.item(user + 1)) if user >= 0 else slice(0)
        row = SparseRows.row(columns[own], None if values is None else values[own])
        return self._weighting.apply(row, None if self._times is None else self._times[own])

    def fresh(self, rows: SparseRows) -> SparseRows:
        """Weigh histories that came with a request, and so are all of one moment."""
        return self._weighting.apply(rows, None)

    def sample(self, count: int) -> SparseRows:
        """Return so many random histories that are not empty, or all of them."""
        return self.take(np.random.default_rng(0).permutation(np.flatnonzero(self._rows.lengths))[:count])
