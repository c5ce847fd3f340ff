"""Taking events into a model, and telling the user what came in."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from chebycf.data.catalogue import Catalogue
from chebycf.data.events import ALREADY_KNOWN, Events, ReadReport, counted
from chebycf.data.ids import spell
from chebycf.data.options import option
from chebycf.data.padding import refuse_other_padding
from chebycf.data.reading.columns import listed_names
from chebycf.errors import DataError, warn, warn_unmatched
from chebycf.model.machine import Machine
from chebycf.progress import Reporter

_NEARLY = 0.9  # A matrix that was given no shape ends at its last entry.
_WORDS_FOR_NOTHING = "NULL", "null", "None", "NaN", "nan", "NA", "N/A", "\\N"


def read_reported(
    reader: Callable[..., Events], options: Mapping[str, Any], machine: Machine, reporter: Reporter
) -> Events:
    with reporter.stage("Reading"):
        events = reader(**{"threads": machine.threads, **options})
    remark_on_reading(events.report, doubtful_ids(events), reporter)
    return events


def doubtful_ids(events: Events) -> Counter[tuple[str, str]]:
    """Count the pairs of each kind and id that is a word for nothing."""
    pairs: Counter[tuple[str, str]] = Counter()
    for kind, ids, axis in (("user", events.users, 1), ("item", events.items, 0)):
        found = ids.indices(list(_WORDS_FOR_NOTHING)) if ids.is_text else np.empty(0, np.int64)
        for index in found[found >= 0]:
            pairs[kind, ids.ids[index]] = int(np.asarray(events.matrix.count_nonzero(axis=axis))[index])
    return pairs


def remark_on_reading(report: ReadReport, doubtful: Counter[tuple[str, str]], reporter: Reporter) -> None:
    reporter.remark(str(report))
    for (kind, word), pairs in doubtful.items():
        reporter.remark(f"{word} counts as one {kind}, with {counted(pairs, 'pair')}. If it means none, blank it out.")


def merged_reported(old: Events, new: Events, reporter: Reporter) -> Events:
    refuse_other_padding(old, new)
    merged = old.merged(new)
    sides = ("user", old.users, new.users, merged.users), ("item", old.items, new.items, merged.items)
    turned = " and ".join(kind for kind, before, _, after in sides if after.is_text and not before.is_text)
    if turned and all(np.all(before.indices_of(added) < 0) for _, before, added, _ in sides):
        raise DataError(
            f"The new events share no user and no item with the model, and their {turned} ids are text where its "
            "own are numbers. Check that they come from the same log."
        )
    gains = " and ".join(counted(len(after) - len(before), f"new {kind}") for kind, before, _, after in sides)
    reporter.remark(f"The model gains {gains}." + f" Not all are numbers, so {turned} ids are now text." * bool(turned))
    if n_known := merged.report.dropped.get(ALREADY_KNOWN, 0) - old.report.dropped.get(ALREADY_KNOWN, 0):
        reporter.remark(f"The model had {n_known:,} of these events already, and counts them once.")
    _report_kinds(old, new, merged, reporter)
    return merged


def suggest_target(events: Events, reporter: Reporter) -> None:
    if len(events.kinds) > 1 and not events.targets:
        reporter.remark(
            f"None of the event types {listed_names(events.kinds)} is a usual word for a purchase, so all are "
            f"predicted alike. Name the one that matters with {option('target')}."
        )


def _report_kinds(old: Events, new: Events, merged: Events, reporter: Reporter) -> None:
    """A purchase that has been renamed would count as a mere view, and its item be recommended again."""
    added, targets = [kind for kind in merged.kinds if kind not in old.kinds], old.report.targets
    news = f"The new events bring {counted(len(added), 'new event type')}: {listed_names(added)}. " if added else ""
    if targets and new.kinds and set(targets).isdisjoint(new.kinds):
        news += f"None of the new events is of the target type {listed_names(targets)}. "
    if merged.report.targets != targets:
        warn(f"{news}The target is now {listed_names(merged.report.targets)}. To choose, fit with {option('target')}.")
    elif added and targets and set(targets).isdisjoint(new.kinds):
        warn(f"{news}If it was renamed, give it its old name, or fit again with both names in {option('target')}.")
    elif news:
        reporter.remark(news.strip())


def without_ids(events: Events, catalogue: Catalogue | None, users: Any, items: Any) -> tuple[Events, str]:
    """Return the events that are left, and what went. One mistyped id leaves someone in the model, so it warns."""
    has_user, has_item = events.users.indices(users) >= 0, events.items.indices(items) >= 0
    if catalogue is not None:
        has_item |= catalogue.items.indices(items) >= 0
    for kind, ids, is_known in ("user", users, has_user), ("item", items, has_item):
        if len(unknown := np.flatnonzero(~is_known)):
            warn_unmatched(
                f"{len(unknown):,} of {len(ids):,} {kind}s are not in the model; the first is "
                f"{spell(ids[unknown[0]])!r}." + f" It has none of the {kind}s to forget." * (not is_known.any())
            )
    left = events.without(users, items)
    n_users, n_items = (
        len({spell(ids[place]) for place in np.flatnonzero(is_known)})
        for ids, is_known in ((users, has_user), (items, has_item))
    )
    return left, (
        f"Erased {counted(n_users, 'user')} and {counted(n_items, 'item')}, with "
        f"{counted(events.report.n_rows - left.report.n_rows, 'event')}."
    )


def check_orientation(events: Events, source: Any) -> None:
    """Refuse a matrix that is about as large as the log's only when it is turned round."""
    if not sp.issparse(source) or len(shape := getattr(source, "shape", ())) != 2:
        return
    own = events.matrix.shape
    straight, turned = (all(np.greater_equal(each, _NEARLY * np.array(own))) for each in (shape, shape[::-1]))
    if shape != own and (shape[::-1] == own or (turned and not straight)):
        raise DataError(
            f"The matrix has shape {shape}, and the model has {own[0]:,} users and {own[1]:,} items. "
            "It must be users x items, so pass its transpose."
        )
