"""What users have done since the fit, and their histories with that at the end."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, ReadReport, retyped
from chebycf.data.ids import Vocabulary
from chebycf.data.options import Rules
from chebycf.data.reading import Source, read_events_like
from chebycf.errors import EmptySourceError, SettingError, warn_unmatched
from chebycf.kernels.arrays import Longs, frozen
from chebycf.model.plain_rows import names_items, plain_rows
from chebycf.model.requests import Basket, Subjects, history, warn_if_unknown
from chebycf.scoring.history import JUST_NOW, UNKNOWN_KIND, History

type RecentEvents = Source | Mapping[Any, Basket]


class Recent(NamedTuple):
    """The recent events of some `users`, numbered by a log's items and types, with the columns that the log has.

    Unlike any other histories, these may hold returns.
    """

    log: Events
    users: Subjects
    histories: History

    @classmethod
    def read(cls, log: Events, source: RecentEvents, encoding: str | None = None) -> Self:
        if isinstance(source, Mapping) and not names_items(log, source):
            return cls.of_baskets(log, source)
        if isinstance(source, list | tuple) and source and log.items.index(source[0]) >= 0:
            raise SettingError("recent is a list of items, which does not say whose they are. Pass {user: items}.")
        users, rows = plain_rows(log, source) or _read_rows(log, source, encoding)
        recent = cls._of(log, users, rows)
        if len(users) and not len(recent.histories.items):
            warn_unmatched("The model knows no item in recent, so it does nothing. Check how ids are written.")
        return recent

    @classmethod
    def of_baskets(cls, log: Events, baskets: Mapping[Any, Basket]) -> Self:
        """Take each user's items as `recommend_for` does."""
        each = [history(log.items, basket) for basket in baskets.values()] or [History.empty(0)]
        users = np.arange(len(each)).repeat([len(own.items) for own in each])
        if not len(users):
            is_reversed = log.items.is_text and (log.items.indices(list(baskets)) >= 0).any()
            warn_if_unknown(log.items, baskets.values(), "recent" + " (which maps users to items)" * bool(is_reversed))
        weights: Any = None
        if log.is_weighted:
            weights = np.concatenate([np.ones(len(own.items)) if own.weights is None else own.weights for own in each])
        return cls._of(log, list(baskets), EventRows(users, np.concatenate([own.items for own in each]), None, weights))

    @classmethod
    def of_log(cls, log: Events, later: Events) -> Self:
        """Take the histories of a later log as they stand, event for event but for its unknown items."""
        own = later.histories
        rows = EventRows(own.owners, own.items, None, own.weights, own.kinds)
        rows = retyped(rows.renumbered(items=log.items.indices_of(later.items)), later.kinds, log.kinds)
        times = None if own.times is None else np.nan_to_num(own.times)  # Those of no time stay first.
        return cls._of(log, later.users.ids, replace(rows, times=times))

    def places_of(self, users: Subjects) -> Longs:
        """Return where each of these stands among its own users, or -1."""
        places = {key: place for place, key in enumerate(self.users.keys())}
        if len(places) < len(self.users.indices):
            raise SettingError("recent has one user under two spellings, such as 42 and '42'. Give each user once.")
        found = [places.get(key, -1) for key in users.keys()]  # noqa: SIM118
        if places and len(self.users.strangers) == len(places) and max(found, default=0) < 0:
            warn_unmatched("recent has only users whom neither the model nor the request has, so it does nothing.")
        return np.array(found, np.int64)

    def whole(self, indices: Longs, places: Longs) -> History:
        """Return the histories of users who stand at `indices` in the log and at `places` here."""
        earlier, later = self.log.histories.take(indices), self.histories.take(places)
        has_returns = later.weights is not None and bool((later.weights <= 0).any())
        if has_returns or _overlap(earlier, later):
            return self._merged(earlier, later)
        return earlier.followed_by(later)

    @classmethod
    def _of(cls, log: Events, users: Any, rows: EventRows) -> Self:
        """Gather rows whose users are places in `users`. An item of -1 is unknown."""
        like, count = log.histories, len(rows)
        times = np.full(count, JUST_NOW) if rows.times is None else np.where(np.isnan(rows.times), JUST_NOW, rows.times)
        order = np.lexsort((times, rows.users))
        order = order[rows.items[order] >= 0]
        weights = np.ones(count) if rows.weights is None else rows.weights
        kinds = np.full(count, UNKNOWN_KIND) if rows.kinds is None else rows.kinds
        histories = History(
            frozen(rows.users[order].searchsorted(np.arange(len(users) + 1)), np.int64),
            frozen(rows.items[order], np.int32),
            None if like.times is None else frozen(times[order], np.float64),
            None if like.weights is None else frozen(weights[order], np.float32),
            None if like.kinds is None else frozen(kinds[order], np.uint8),
        )
        return cls(log, Subjects.of(log.users, users), histories)

    def _merged(self, earlier: History, later: History) -> History:
        """As `update` would: an event that the log has already counts once, and a return cancels its purchase."""
        old, new = (EventRows(own.owners, own.items, own.times, own.weights, own.kinds) for own in (earlier, later))
        is_known = replace(new, weights=None).are_among(old)
        if new.kinds is not None and (is_untyped := new.kinds == UNKNOWN_KIND).any():
            is_known |= is_untyped & replace(new, weights=None, kinds=None).are_among(replace(old, kinds=None))
        users, rows = Vocabulary(np.arange(earlier.n_users)), EventRows.joined([old, new[~is_known]])
        both = Events.from_rows(users, self.log.items, rows, ReadReport(len(rows)), Rules(ordered=True), self.log.kinds)
        return both.histories._replace(ordered=earlier.ordered)


def _read_rows(log: Events, source: Any, encoding: str | None) -> tuple[Any, EventRows]:
    """Return the ids of a source's users, and its rows with the log's numbers for their items and types."""
    try:
        events = read_events_like(log, source, encoding=encoding, ordered=None if isinstance(source, Events) else True)
    except EmptySourceError:
        return [], EventRows(np.empty(0, np.int32), np.empty(0, np.int32))
    return events.users.ids, events.over(log.items, log.kinds).rows()


def _overlap(earlier: History, later: History) -> bool:
    """Say whether any user's recent events start before their earlier ones have ended."""
    if earlier.times is None or later.times is None or not (len(earlier.items) and len(later.items)):
        return False
    ends, starts = earlier.times.take(earlier.offsets[1:] - 1), later.times.take(later.offsets[:-1], mode="clip")
    is_early = starts <= ends
    return bool(is_early.any() and (is_early & (earlier.lengths > 0) & (later.lengths > 0)).any())
