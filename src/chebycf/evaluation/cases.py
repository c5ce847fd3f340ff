"""The lists that a test set asks for: the history of each, and the items that it should find."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events
from chebycf.data.options import option
from chebycf.data.sorting import starts_of_runs
from chebycf.errors import DataError
from chebycf.kernels.arrays import Longs, SparseRows, frozen
from chebycf.model.recent import Recent
from chebycf.scoring.history import UNKNOWN_KIND, History

_EVENTS_PER_BATCH = 1 << 22
_LEAST_ROOM = 64


class Cases(NamedTuple):
    """A case's history is the first `lengths` events of one of the `users` of `whole`.

    `truth` has each case's distinct items, as the test set numbers them.
    """

    whole: History
    users: Longs
    lengths: Longs
    truth: SparseRows

    @classmethod
    def by_user(cls, train: Events, test: Events, past: History) -> Self:
        """Ask once for each of the test set's users, whose histories are `past`."""
        truth = test.histories.where(is_target(train, test)).pairs()[0]
        return cls(past, np.arange(past.n_users), past.lengths, truth)

    @classmethod
    def by_step(cls, train: Events, test: Events, past: History) -> Self:
        """Ask before each moment that has an event to predict. The test events before it have joined the history."""
        later, owners = test.histories, test.histories.owners
        if later.times is None and not later.ordered:
            raise DataError(
                f"{option('stepwise', True)} needs the test events' order. Give them times, or pass "
                f"{option('ordered', True)} if their rows stand oldest first."
            )
        moments = np.arange(len(owners)) if later.ordered or later.times is None else np.nan_to_num(later.times)
        starts, is_done = starts_of_runs(owners, moments), is_target(train, test)
        truth = History(frozen(np.append(starts, len(owners)), np.int64), later.items).where(is_done).pairs()[0]
        items = train.items.indices_of(test.items)[later.items]
        n_known = np.append(0, (items >= 0).cumsum())
        asked = np.flatnonzero(truth.lengths)
        users = owners[starts[asked]].astype(np.int64)
        lengths = past.lengths[users] + n_known[starts[asked]] - n_known[later.offsets[users]]
        return cls(past.followed_by(Recent.of_log(train, test).histories), users, lengths, truth.take(asked))

    def batches(self, chosen: Longs, n: int) -> Iterator[tuple[slice, History]]:
        """Yield runs of the chosen cases with their histories, in bounded memory for lists of n."""
        sizes = self.lengths[chosen] + max(n, _LEAST_ROOM)
        starts = starts_of_runs(sizes.cumsum() // _EVENTS_PER_BATCH).tolist()
        for run in map(slice, starts, [*starts[1:], len(chosen)], strict=True):
            firsts, lengths = self.whole.offsets[self.users[chosen[run]]], self.lengths[chosen[run]]
            offsets = np.append(0, lengths.cumsum())
            yield run, self.whole.of_events(offsets, (firsts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1]))


def is_target(train: Events, test: Events) -> NDArray[np.bool_]:
    """Mark the events of the test set's histories that are to be predicted. One of no type is taken for such."""
    names, kinds = test.rules.target or train.report.targets, test.histories.kinds
    if not names or kinds is None:
        return np.ones(len(test.histories.items), np.bool_)
    marks: NDArray[np.bool_] = np.isin(
        kinds, [UNKNOWN_KIND, *(at for at, kind in enumerate(test.kinds) if kind in names)]
    )
    if not marks.any():
        raise DataError(f"The test set has no event of the type to predict, which is {' or '.join(map(repr, names))}.")
    return marks


def only_targets(events: Events, train: Events | None = None) -> Events:
    """Return the events of the type that `train`, or else their own log, has for its target."""
    if (is_kept := is_target(train or events, events)).all():
        return events
    kept = events.histories.where(is_kept)
    return events.with_rows(EventRows(kept.owners, kept.items, kept.times, kept.weights, kept.kinds, kept.baskets))
