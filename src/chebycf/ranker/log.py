"""A log as the ranker learns from it: through sums over shards of its users, wherever those are."""

from collections.abc import Callable
from functools import cached_property
from operator import add
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs, SparseRows, frozen
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.pairs import number_pairs
from chebycf.scoring.history import History
from chebycf.spectral.gram import Gram, Operator, Side
from chebycf.tables.neighbours import Neighbours, Paths


class Shard:
    """Some users with all their events. A *pair* is a user's first event with an item.

    Counted from `first_user`, its users have numbers that those of no other shard have.
    """

    def __init__(self, history: History, n_items: int, first_user: int = 0) -> None:
        self.history, self.n_items, self.first_user = history, n_items, first_user

    @cached_property
    def pair_numbers(self) -> Longs:
        """The place in `pairs` of each event's pair."""
        return number_pairs(self.history.offsets, self.history.items, self.n_items)

    @cached_property
    def is_first(self) -> NDArray[np.bool_]:
        return np.diff(np.maximum.accumulate(self.pair_numbers), prepend=-1) > 0

    @cached_property
    def pairs(self) -> History:
        return self.history if self.is_first.all() else self.history.where(self.is_first)

    @cached_property
    def activity(self) -> Floats:
        """Each user's number of items, or 1."""
        return self.pairs.lengths.clip(1).astype(np.float32)

    @cached_property
    def by_item(self) -> sp.csr_array:
        """Items x users. Each value is the pair's place in `pairs`."""
        offsets, items = self.pairs[:2]
        places: NDArray[Any] = np.arange(len(items), dtype=np.int32 if len(items) < 2**31 else np.int64)
        matrix = sp.csr_array((places, items, offsets.astype(places.dtype)), shape=(len(offsets) - 1, self.n_items))
        return matrix.tocsc().T

    def by_items(self, items: Indices, weights: NDArray[Any] | None = None) -> Doubles:
        """Count each item's events, or add up their weights."""
        return np.bincount(items, weights, self.n_items).astype(np.float64)

    def sides(self) -> tuple[SparseRows, SparseRows]:
        """Return the pairs by user and by item."""
        return SparseRows.of(*self.pairs[:2]), SparseRows.of(self.by_item.indptr, self.by_item.indices)


class Log(Protocol):
    """A function that is given here may run on any machine, and more than once. It must not hold a log or a survey."""

    n_items: int
    n_shards: int
    backend: Backend

    @property
    def size(self) -> tuple[int, int]:
        """Its numbers of events and of users."""

    def changed(self, change: Callable[[Shard], History], n_items: int | None = None) -> Log:
        """Return the log with other histories in each shard. Given `n_items`, those number their items anew."""

    def total[T](self, measure: Callable[[Shard], T], combine: Callable[[T, T], T] = add) -> T:
        """Combine what each shard measures, in a fixed order."""

    def neighbours(
        self, paths: Callable[[Shard], Paths], width: int | Indices, merits: Floats, lifts: Floats
    ) -> Neighbours:
        """Do as `Neighbours.of`, for the paths of all shards together."""

    def gram(self, user_exponent: float, item_scale: Doubles) -> Operator:
        """Return the Gram operator of the pairs, with each user scaled by their activity to minus the exponent."""


class LocalLog:
    """A log of one shard, in this process."""

    n_shards = 1

    def __init__(self, history: History, n_items: int, backend: Backend) -> None:
        self._shard, self.n_items, self.backend = Shard(history, n_items), n_items, backend

    @property
    def size(self) -> tuple[int, int]:
        return len(self._shard.history.items), self._shard.history.n_users

    def changed(self, change: Callable[[Shard], History], n_items: int | None = None) -> Log:
        history = change(self._shard)
        return self if history is self._shard.history else LocalLog(history, n_items or self.n_items, self.backend)

    def total[T](self, measure: Callable[[Shard], T], combine: Callable[[T, T], T] = add) -> T:
        return measure(self._shard)

    def neighbours(
        self, paths: Callable[[Shard], Paths], width: int | Indices, merits: Floats, lifts: Floats
    ) -> Neighbours:
        return Neighbours.of(self.backend.workers, paths(self._shard), width, merits, lifts)

    def gram(self, user_exponent: float, item_scale: Doubles) -> Operator:
        by_user, by_item = self._shard.sides()
        users = Side(by_user, self._shard.activity.astype(np.float64) ** -user_exponent)
        items = Side(by_item, item_scale)
        if by_user.n_rows <= self.n_items:
            return Gram(self.backend, users, items, on_users=True)
        return Gram(self.backend, items, users)


def starts_of_moments(history: History) -> NDArray[np.bool_]:
    """Mark the events that come after the one before them, and not with it. Without times, each event does."""
    starts = np.ones(len(history.items) + 1, np.bool_)
    if history.times is not None and not history.ordered:
        later, earlier = history.times[1:], history.times[:-1]
        starts[1:-1] = (later > earlier) | (later == np.inf) | (np.isnan(earlier) & ~np.isnan(later))
        starts[history.offsets] = True
    return starts[:-1]


def shuffled_ties(history: History, seed: int) -> History:
    """Put the events of each moment in a random order, as that of their items would pass for a pattern."""
    if (starts := starts_of_moments(history)).all():
        return history
    lots = np.random.default_rng(seed).integers(1 << 24, size=len(starts))
    return history.of_events(history.offsets, np.argsort(starts.cumsum() << 24 | lots, kind="stable"))


def steps_back(history: History) -> Longs:
    """Count the moments that follow each event in its history."""
    moments = starts_of_moments(history).cumsum()
    return (
        frozen(moments.take(history.offsets[1:] - 1, mode="clip").repeat(history.lengths) - moments, np.int64)
        if len(moments)
        else moments
    )


def larger[Values: NDArray[Any]](some: Values, others: Values) -> Values:
    """Combine two shards' measures by the larger of each."""
    both: Values = np.maximum(some, others)
    return both
