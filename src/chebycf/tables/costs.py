"""What each way of scoring would cost, in rough nanoseconds of one core.

They are counts of operations times constants, never timings, so a log gets the same form on every machine.
"""

import numpy as np

from chebycf.kernels.arrays import BLOCK
from chebycf.spectral.filter import Filter
from chebycf.tables.rows import GRAM_WIDTH

_EDGE = 2 / BLOCK  # One edge of one hop, for one lane of a panel.
_MULTIPLY_ADD = 1 / 64
_SCATTERED_ADD = 1.0
_STREAMED_ADD = 0.15
_CUTTING = 5.0  # Turning one value of a panel round, and deciding whether to keep it.
_SELECTING = 1.5
_SHARE_MULTIPLIED_OUT = 0.15  # Selection from a panel skips the rest of a low-rank term.


class Costs:
    def __init__(self, graph_filter: Filter) -> None:
        graph = graph_filter.graph
        self._degrees = [branch.polynomial.degree() for branch in graph_filter.branches]
        self._rank = BLOCK * sum(len(branch.basis) for branch in graph_filter.branches)
        self._items, self._users, self._edges = graph.n_items, int(graph.user_bounds[-1]), len(graph.by_user.columns)
        self._paths = float(np.square(graph.by_user.lengths, dtype=np.float64).sum())

    def lists_by_hops(self) -> float:
        """Every user's list, from the graph."""
        per_item = _SELECTING + _SHARE_MULTIPLIED_OUT * self._rank * _MULTIPLY_ADD
        return self._users * (self._hops() + self._items * per_item)

    def lists_by_table(self, width: int) -> float:
        row = self._items * _STREAMED_ADD if width >= self._items else width * _SCATTERED_ADD
        return self._edges * row + self._users * self._items * _STREAMED_ADD

    def rows_by_hops(self) -> float:
        return self._items * self._hops() + self._finishing()

    def rows_by_gram(self) -> float:
        """Each power of G from the second needs a pruned matrix, which costs as much as a table of degree 1."""
        gram = self._paths * _SCATTERED_ADD + self._items**2
        power = self._items * (min(GRAM_WIDTH, self._items) ** 2 * _SCATTERED_ADD + self._items)
        higher = sum(gram + self._finishing() + (degree - 1) * power for degree in self._degrees if degree > 1)
        return self._finishing() + gram * sum(map(bool, self._degrees)) + higher

    def _hops(self) -> float:
        # The first hop is sparse.
        return sum(2 * degree - 1 for degree in self._degrees if degree) * self._edges * _EDGE

    def _finishing(self) -> float:
        return self._items**2 * (self._rank * _MULTIPLY_ADD + _CUTTING)
