"""One or many users' events, as every scorer takes them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs, SparseRows, frozen
from chebycf.kernels.cpu.weights import fold

JUST_NOW = np.inf
UNKNOWN_KIND = 255

_NO_TIMES, _NO_WEIGHTS = frozen([], np.float64), frozen([], np.float32)


class History(NamedTuple):
    """A known user, a fresh basket, recent clicks and a partition of a cluster's log all become one of these.

    User u has the events from `offsets[u]` up to `offsets[u + 1]`, oldest first, with one entry an event.

    Attributes
    ----------
    items
        Item indices. An item that was bought twice stands twice.
    times
        Seconds since 1970. NaN is unknown, and such events come first. `JUST_NOW` is later than the whole log.
    weights
        Those of one user and item add up to the pair's weight, which is positive. None where each pair counts once.
    kinds
        Each event's type, as a place among the types of the model's log, or else `UNKNOWN_KIND`.
    baskets
        A user's events with the same number were bought in one go. None where only their moments tell.
    ordered
        Whether events of one moment, or with no times, stand in the order in which they happened.
    """

    offsets: Longs
    items: Indices
    times: Doubles | None = None
    weights: Floats | None = None
    kinds: NDArray[np.uint8] | None = None
    baskets: Indices | None = None
    ordered: bool = False

    @classmethod
    def of_rows(cls, rows: SparseRows, *, ordered: bool = False) -> Self:
        """Return a history for each row of items, with no times."""
        return cls(rows.offsets, rows.columns, weights=rows.values, ordered=ordered)

    @classmethod
    def empty(cls, n_users: int) -> Self:
        return cls.of_rows(SparseRows.empty(n_users))

    @classmethod
    def one_each(cls, items: NDArray[np.integer]) -> Self:
        """Return a history for each of these items, which holds it alone."""
        return cls.of_rows(SparseRows.one_each(items))

    @property
    def n_users(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> SparseRows:
        """Each user's items, an entry an event."""
        return SparseRows(self.offsets, self.items, None)

    @property
    def owners(self) -> Indices:
        """Each event's user."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), self.lengths)

    def take(self, users: NDArray[np.integer]) -> Self:
        """Return these users' histories, where -1 is a stranger."""
        if len(users) == 1 and (user := users.item()) >= 0:
            return self if len(self.offsets) == 2 else self.part(slice(user, user + 1))
        return self.of_events(*self.rows.locate(users))

    def part(self, users: slice) -> Self:
        """Return the histories of a run of users."""
        offsets = self.offsets[users.start : users.stop + 1]
        return self.of_events(offsets - offsets[0], slice(offsets[0], offsets[-1]))

    def where(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the same users with only some of their events."""
        return self.of_events(np.append(0, is_kept.cumsum())[self.offsets], is_kept)

    def followed_by(self, later: Self) -> Self:
        """Return each history with the same user's `later` events at its end. Those need its columns, but baskets."""
        columns: list[Any] = [
            None if own is None else frozen(np.concatenate([own, more]), own.dtype)
            for own, more in zip(self[1:5], later[1:5], strict=True)
        ]
        both = type(self)(frozen(self.offsets + later.offsets, np.int64), *columns, ordered=self.ordered)  # type: ignore[misc]
        if self.n_users == 1:
            return both
        return both.of_events(both.offsets, np.append(self.owners, later.owners).argsort(kind="stable"))

    def sample(self, count: int) -> Self:
        """Return so many random histories that are not empty, or all of them."""
        return self.take(np.random.default_rng(0).permutation(np.flatnonzero(self.lengths))[:count])

    def pairs(self, *, timed: bool = False) -> tuple[SparseRows, Doubles | None]:
        """Return each user's distinct items, rising, with their weights. If `timed`, add each one's latest time."""
        times = self.times if timed else None
        given = _NO_TIMES if times is None else times, _NO_WEIGHTS if self.weights is None else self.weights
        offsets, items, latest, weights = fold(self.offsets, self.items, *given)
        return SparseRows.of(
            offsets, items, None if self.weights is None else weights
        ), None if times is None else latest

    def of_events(self, offsets: Longs, events: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Self:
        """Return histories made of some of these events."""
        columns: list[Any] = [None if column is None else frozen(column[events], column.dtype) for column in self[1:-1]]
        return type(self)(frozen(offsets, np.int64), *columns, ordered=self.ordered)  # type: ignore[misc]
