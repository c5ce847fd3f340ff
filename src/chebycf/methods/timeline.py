"""What a log's times say about its items."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from chebycf.checks import number
from chebycf.errors import DataError
from chebycf.kernels.arrays import Doubles
from chebycf.spectral.graph import Graph

_OUTLYING_SHARE = 0.01
_FENCE = 0.1  # A time this share of the span beyond the bulk of the log is taken for a mistake.
_PRIOR = 0.1  # Of the mean item's share. It keeps a rare item's trend near 1.


class Clock(NamedTuple):
    now: float
    span: float


def clock_of(times: Doubles | None, latest_until: Callable[[float], float] | None = None) -> Clock | None:
    """Return a log's end and length, unmoved by a few stray dates. None if it has no two times that differ.

    Where `times` are only a sample, `latest_until` finds the whole log's last time up to a limit.
    """
    known = np.empty(0) if times is None else times[~np.isnan(times)]
    if not len(known) or known.min() == known.max():
        return None
    start, end = np.quantile(known, [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE], method="inverted_cdf")
    if start == end:
        start, end = known.min(), known.max()
    limit = end + _FENCE * (end - start)
    now = known[known <= limit].max() if latest_until is None else latest_until(limit)
    return Clock(float(now), float(now - start))


def checked_half_life(name: str, value: float | None) -> float | None:
    # The upper bound refuses a number of days or seconds.
    return None if value is None else number(f"{name}, a share of the log's span,", value, 1e-9, 1)


class PairTimes(NamedTuple):
    """The item index and the first time of each pair."""

    items: NDArray[np.integer]
    times: Doubles | None

    def clock(self) -> Clock | None:
        return clock_of(self.times)

    def recent_counts(self, n_items: int, clock: Clock, half_life: float) -> Doubles:
        """Count each item's pairs, where a pair counts half for each half-life of its age."""
        if self.times is None:
            return np.zeros(n_items)
        # A time beyond the end is as good as unknown.
        ages = np.where(self.times <= clock.now, clock.now - self.times, np.inf)
        return np.bincount(self.items, np.exp2(-ages / (half_life * clock.span)), n_items).astype(np.float64)


class Times(Protocol):
    """What `PairTimes` answers, wherever the pairs are."""

    def clock(self) -> Clock | None: ...

    def recent_counts(self, n_items: int, clock: Clock, half_life: float) -> Doubles: ...


class Timeline:
    """Takes half-lives as shares of the log's span, and returns one value a slot.

    A pair counts at its first time, because the task is to foresee new pairs.
    """

    def __init__(self, graph: Graph, times: Times) -> None:
        self._graph, self._times = graph, times
        self._shares: dict[float | None, Doubles] = {None: graph.item_counts / graph.n_edges}

    @cached_property
    def _clock(self) -> Clock:
        if (clock := self._times.clock()) is None:
            raise DataError("A half-life needs a log with times that differ. Name them with time_column.")
        return clock

    def seconds(self, half_life: float | None) -> float | None:
        return None if half_life is None else half_life * self._clock.span

    def shares(self, half_life: float | None) -> Doubles:
        """Return each item's share of the pairs, where a pair counts half for each half-life of its age."""
        if half_life not in self._shares:
            assert half_life is not None
            counts = self._times.recent_counts(self._graph.n_items, self._clock, half_life)
            self._shares[half_life] = counts[self._graph.item_indices] / counts.sum()
        return self._shares[half_life]

    def trend(self, half_life: float | None) -> Doubles:
        """Return each item's recent share over its share of all time."""
        prior = _PRIOR / np.count_nonzero(self.shares(None))
        return (self.shares(half_life) + prior) / (self.shares(None) + prior)

    def fallback(self, half_life: float | None) -> Doubles | None:
        """Return the order of trending items. Those with no recent pair follow by their number of users."""
        return None if half_life is None else self.shares(half_life) + 1e-20 * (self._graph.item_counts + 1)
