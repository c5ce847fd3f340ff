"""Exact lists for a sample of users, on a sharded graph."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chebycf.kernels.arrays import BLOCK, Floats, LowRank, Panel, SparseRows, as_floats, count_blocks
from chebycf.kernels.backend import Backend
from chebycf.spark.gram import blocks_per_job
from chebycf.spectral.chebyshev import power_series
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm

Finish = Callable[[Backend, slice, Panel, LowRank], None]


class ShardedForm(GraphForm):
    """A pass over the edges is a job here, so the polynomials take many panels at once. The rest is as ever."""

    def __init__(self, graph_filter: Filter) -> None:
        self._with_polynomials = [branch for branch in graph_filter.branches if branch.polynomial.coef.any()]
        low_rank = tuple(replace(branch, polynomial=power_series(0)) for branch in graph_filter.branches)
        super().__init__(replace(graph_filter, branches=low_rank))

    def for_each_panel(self, backend: Backend, histories: SparseRows, biased: bool, finish: Finish) -> None:
        size = BLOCK * blocks_per_job(self._graph.n_items)
        for first in range(0, histories.n_rows, size):
            some = histories.part(slice(first, first + size))
            super().for_each_panel(backend, some, biased, _adding(self._polynomials(backend, some), first, finish))

    def _polynomials(self, backend: Backend, histories: SparseRows) -> Floats:
        """Return the polynomials' share of the scores, as slots x histories."""
        graph = self._graph
        signals = np.zeros((1, graph.n_items, BLOCK * count_blocks(histories.n_rows)), np.float32)
        signals[0, :, : histories.n_rows] = histories.to_scipy(graph.n_items).T.toarray()
        scores = np.zeros(signals.shape[1:], np.float32)
        for branch in self._with_polynomials:
            gram = graph.item_gram(backend, branch.user_weights, branch.item_scale)
            scores += as_floats(branch.post)[:, None] * gram.filtered(branch.polynomial, signals, branch.pre)[0]
        return scores


def _adding(scores: Floats, first: int, finish: Finish) -> Finish:
    def add_and_finish(backend: Backend, run: slice, panel: Panel, term: LowRank) -> None:
        panel[:, : run.stop - run.start] += scores[:, run]
        finish(backend, slice(first + run.start, first + run.stop), panel, term)

    return add_and_finish
