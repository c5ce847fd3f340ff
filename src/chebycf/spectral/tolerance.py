"""Choosing the cheapest filter that keeps the exact filter's lists."""

from collections.abc import Callable

import numpy as np

from chebycf.kernels.arrays import Eligibility, Lists, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.spectral.filter import Filter
from chebycf.spectral.scorer import GraphScorer

_FEWEST_EDGES = 5000  # On a smaller graph the hops cost too little to give up any accuracy for.
_SAMPLED_USERS = 128
# Averaging over cut-offs around 20 gets a steady estimate from few users.
_CUTOFFS = np.arange(10, 31)
_EXACT_LENGTH = 64
_TIE = 1e-5
_TIGHTENINGS = 3.0 ** -np.arange(5)


# Gives a filter's scorer, and the unweighted histories of about so many users, in slots.
Trial = Callable[[Filter, int], tuple[GraphScorer, SparseRows]]


def on_own_graph(graph_filter: Filter, count: int) -> tuple[GraphScorer, SparseRows]:
    graph = graph_filter.graph
    users = np.unique(np.linspace(0, graph.user_bounds[-1] - 1, count, dtype=np.int64))
    return GraphScorer(graph_filter), graph.by_user.take(users)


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
            reference = reference or _sample_lists(backend, trial, exact, _EXACT_LENGTH)
            if _share_changed(_sample_lists(backend, trial, candidate, _CUTOFFS[-1]), reference) <= tolerance:
                return candidate
    return exact


def _sample_lists(backend: Backend, trial: Trial, graph_filter: Filter, n: int) -> Lists:
    scorer, histories = trial(graph_filter, _SAMPLED_USERS)
    unseen = Eligibility.anything(graph_filter.graph.n_items, histories.n_rows).without(histories)
    return scorer.top(backend, histories, unseen, n, lambda steps: None, biased=False)


def _share_changed(lists: Lists, exact: Lists) -> float:
    """Return the share of the exact lists' places that are taken by an item which is truly worse, or by none."""
    matches = lists.items[:, :, None] == exact.items[:, None, :]
    true_scores = np.where(matches, exact.scores[:, None, :], -np.inf).max(axis=2)
    changed = total = 0
    for cutoff in _CUTOFFS:
        bars, places = exact.scores[:, cutoff - 1, None], exact.items[:, :cutoff] >= 0
        worse = (true_scores[:, :cutoff] < bars - _TIE * np.abs(bars)) | (lists.items[:, :cutoff] < 0)
        changed += int(np.sum(worse & places))
        total += int(places.sum())
    return changed / max(total, 1)
