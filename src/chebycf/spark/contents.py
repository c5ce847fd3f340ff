"""Making one log of shards that were read apart, each with its own items and event types."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from pyspark import RDD, StorageLevel

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import Vocabulary
from chebycf.data.kinds import MOST_KINDS, target_places
from chebycf.data.options import Rules, option
from chebycf.errors import DataError
from chebycf.model.intake import doubtful_ids, remark_on_reading
from chebycf.progress import Reporter
from chebycf.spark.jobs import Holdings, combined


class Contents(NamedTuple):
    """What reading made of some shards."""

    items: Vocabulary
    kinds: tuple[str, ...]
    report: ReadReport
    rules: Rules
    doubtful: Counter[tuple[str, str]]

    @classmethod
    def of(cls, events: Events) -> Self:
        return cls(events.items, events.kinds, events.report, events.rules, doubtful_ids(events))

    def joined(self, other: Self) -> Self:
        """Return what reading would have made of both together."""
        if not (self.report.n_rows and other.report.n_rows):
            return self if self.report.n_rows else other
        if {self.rules.day_first, other.rules.day_first} >= {True, False}:
            raise DataError(
                f"The times could be day-first or month-first. Pass {option('day_first', True)} or "
                f"{option('day_first', False)}."
            )
        items, kinds = self.items.union(other.items)[0], tuple(sorted({*self.kinds, *other.kinds}))
        if len(kinds) > MOST_KINDS:
            raise DataError(f"The log holds more than {MOST_KINDS} event types, which is the limit.")
        fuller = max(self, other, key=lambda own: (len(own.report.columns), own.rules.day_first is not None))
        counts: Any = {
            name: getattr(self.report, name) + getattr(other.report, name)
            for name in ("n_rows", "n_users", "n_pairs", "n_cancelled")
        }
        report = replace(
            fuller.report,
            dropped=dict(Counter(self.report.dropped) + Counter(other.report.dropped)),
            n_items=len(items),
            targets=tuple(kinds[place] for place in target_places(kinds, fuller.rules.target)),
            **counts,
        )
        return type(self)(items, kinds, report, fuller.rules, self.doubtful + other.doubtful)

    def without_users(self) -> Events:
        """Return the log with all but its users and their events."""
        nobody = np.empty(0, np.int32)
        rows = EventRows(nobody, nobody)
        events = Events.from_rows(Vocabulary(nobody), self.items, rows, self.report, self.rules, self.kinds)
        return replace(events, report=self.report)


def united(parts: RDD[Events], holdings: Holdings, reporter: Reporter) -> tuple[RDD[Events], Events]:
    """Return shards that all number items and types as the whole log does, and that log without its users."""
    with reporter.stage("Reading"):
        parts = holdings.kept(parts, StorageLevel.DISK_ONLY)
        contents: Contents = combined(parts.map(Contents.of), Contents.joined)
    remark_on_reading(contents.report, contents.doubtful, reporter)
    if not contents.report.n_pairs:
        raise DataError(f"There are no events to use. {contents.report}")
    shared = holdings.shared((contents.items, contents.kinds))
    return parts.map(lambda events: events.over(*shared.value)), contents.without_users()
