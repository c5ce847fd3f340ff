"""Events as flat arrays, with numbers in place of ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.pairs import AMOUNTS_PER_WEIGHT, Codes, Pairs, to_amounts
from chebycf.data.sorting import sort_order, starts_of_runs
from chebycf.kernels.arrays import Doubles, Indices, Longs
from chebycf.scoring.history import UNKNOWN_KIND

NO_BASKET = -1

_STAND_INS = {
    "times": np.nan,
    "weights": np.float32(1),
    "kinds": np.uint8(UNKNOWN_KIND),
    "baskets": np.int32(NO_BASKET),
}


@dataclass(frozen=True, eq=False)
class EventRows:
    """One entry an event, returns included. A column that the log lacks is None.

    Attributes
    ----------
    times
        Seconds since 1970, NaN where unknown.
    weights
        Each event's own, which is negative for a return.
    kinds
        Each event's type, as a place among the log's types.
    baskets
        A number made from the basket's id alone, so that it is the same in every log, or `NO_BASKET`.
    """

    users: Codes
    items: Codes
    times: Doubles | None = None
    weights: NDArray[np.floating] | None = None
    kinds: NDArray[np.uint8] | None = None
    baskets: Indices | None = None

    @classmethod
    def of_pairs(cls, pairs: Pairs) -> EventRows:
        """Give each pair an event, and one that began before its latest time a weightless one for when it did."""
        weights = None if pairs.amounts is None else pairs.amounts / AMOUNTS_PER_WEIGHT
        latest = cls(pairs.users, pairs.items, pairs.times, weights)
        if pairs.times is None or pairs.first_times is None:
            return latest
        began = pairs[pairs.first_times < pairs.times]
        weightless = None if weights is None else np.zeros(len(began))
        return cls.joined([cls(began.users, began.items, began.first_times, weightless), latest])

    @classmethod
    def joined(cls, parts: Sequence[EventRows]) -> EventRows:
        """Put parts end to end. Beside a part that has them, missing weights are 1 and the rest is unknown."""

        def join(name: str) -> NDArray[Any]:
            columns = [
                part.columns[name] if name in part.columns else np.full(len(part), _STAND_INS[name]) for part in parts
            ]
            return np.concatenate(columns)

        return cls(**{name: join(name) for name in {name for part in parts for name in part.columns}})

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: NDArray[Any] | slice) -> EventRows:
        return EventRows(**{name: column[rows] for name, column in self.columns.items()})

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The arrays that these rows have."""
        return {name: column for name, column in vars(self).items() if column is not None}

    def renumbered(self, **numbers: Codes) -> EventRows:
        """Given, say, ``items=numbers``, return the same rows with item i called ``numbers[i]``."""
        own = self.columns
        changed: Any = {name: new.astype(own[name].dtype).take(own[name]) for name, new in numbers.items()}
        return replace(self, **changed)

    def order(self, *, ordered: bool | None) -> Longs:
        """Return each user's events oldest first. Unless they are `ordered`, their values settle ties."""
        ties = () if ordered else (self.baskets, self.items, self.kinds, self.weights)
        return sort_order(self.users, self.times, *ties)

    def pairs(self) -> Pairs:
        """Return each pair once, sorted by user and then item, whatever its weight."""
        amounts = None if self.weights is None else to_amounts(self.weights)
        return Pairs(self.users, self.items, amounts, self.times).distinct()

    def pair_numbers(self) -> tuple[Longs, Longs]:
        """Return each event's place among `pairs`, and each pair's last event."""
        order = sort_order(self.users, self.items)
        bounds = np.append(starts_of_runs(self.users[order], self.items[order]), len(self))
        numbers = np.empty(len(self), np.int64)
        numbers[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        return numbers, order[bounds[1:] - 1]

    def are_among(self, known: EventRows) -> NDArray[np.bool_]:
        """Mark the events that `known` has too, at the same time. Each of its events accounts for one."""
        is_known = np.zeros(len(self), np.bool_)
        if self.times is None or known.times is None or np.isnan(self.times).all():
            return is_known
        known = known[(known.times >= np.nanmin(self.times)) & (known.times <= np.nanmax(self.times))]
        both = self.joined([known, self])
        shared = [both.columns[name] for name in self.columns if name in known.columns and name != "weights"]
        if both.weights is not None and self.weights is not None and known.weights is not None:
            shared.append(to_amounts(both.weights))
        order = sort_order(*shared)
        starts = starts_of_runs(*(column[order] for column in shared))
        # Among equal events the known ones stand first.
        is_new = order >= len(known)
        ends = starts + 2 * np.add.reduceat(~is_new, starts, dtype=np.int64)
        is_matched = np.arange(len(both)) < np.repeat(ends, np.diff(starts, append=len(both)))
        is_known[order[is_new & is_matched] - len(known)] = True
        return is_known
