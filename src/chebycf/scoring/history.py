"""One or many users' events, as every scorer takes them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs, SparseRows, frozen

JUST_NOW = np.inf
UNKNOWN_KIND = 255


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
        Each event's type, as a place among the types of the model's log.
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

    @property
    def n_users(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Indices:
        """Each event's user."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), self.lengths)

    def take(self, users: NDArray[np.integer]) -> Self:
        """Return these users' histories, where -1 is a stranger."""
        return self.of_events(*SparseRows(self.offsets, self.items, None).locate(users))

    def part(self, users: slice) -> Self:
        """Return the histories of a run of users."""
        offsets = self.offsets[users.start : users.stop + 1]
        return self.of_events(offsets - offsets[0], slice(offsets[0], offsets[-1]))

    def where(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the same users with only some of their events."""
        return self.of_events(np.append(0, is_kept.cumsum())[self.offsets], is_kept)

    def of_events(self, offsets: Longs, events: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Self:
        """Return histories made of some of these events."""
        columns = [None if column is None else frozen(column[events], column.dtype) for column in self[1:-1]]
        return self._make([frozen(offsets, np.int64), *columns, self.ordered])
