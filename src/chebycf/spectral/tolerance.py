"""Choosing the cheapest filter that keeps the exact filter's lists."""

from collections.abc import Callable

import numpy as np

from chebycf.kernels.arrays import Eligibility, Lists, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import no_progress
from chebycf.spectral.agreement import EXACT_LENGTH, agreement
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm

DEFAULT_TOLERANCE = 1e-3

_FEWEST_EDGES = 5000  # On a smaller graph the hops cost too little to give up any accuracy for.
_SAMPLED_USERS = 128
# Averaging over cut-offs around 20 gets a steady estimate from few users.
_CUTOFFS = range(10, 31)
_TIGHTENINGS = 3.0 ** -np.arange(5)


# Gives a filter's form, and the unweighted histories of about so many users, in slots.
Trial = Callable[[Filter, int], tuple[GraphForm, SparseRows]]


def on_own_graph(graph_filter: Filter, count: int) -> tuple[GraphForm, SparseRows]:
    graph = graph_filter.graph
    users = np.unique(np.linspace(0, graph.user_bounds[-1] - 1, count, dtype=np.int64))
    return GraphForm(graph_filter), graph.by_user.take(users)


def cheapest_filter(
    backend: Backend, build: Callable[[float], Filter], tolerance: float, trial: Trial = on_own_graph
) -> Filter:
    """Return `build(tolerance)`, or a tighter one if that changes more than this share of a sample's lists.

    The response's error is known beforehand, but how many list entries it moves depends on the graph.
    """
    exact = build(0)
    if exact.graph.n_edges < _FEWEST_EDGES:
        return exact
    reference, hops_tried = None, {exact.hops}
    for candidate in map(build, tolerance * _TIGHTENINGS):
        if candidate.hops not in hops_tried:
            hops_tried.add(candidate.hops)
            reference = reference or _sample_lists(backend, trial, exact, EXACT_LENGTH)
            if 1 - agreement(_sample_lists(backend, trial, candidate, _CUTOFFS[-1]), reference, _CUTOFFS) <= tolerance:
                return candidate
    return exact


def _sample_lists(backend: Backend, trial: Trial, graph_filter: Filter, n: int) -> Lists:
    form, histories = trial(graph_filter, _SAMPLED_USERS)
    unseen = Eligibility.unseen(graph_filter.graph.n_items, histories)
    return form.top(backend, histories, unseen, n, no_progress, biased=False)
