"""Taking events into a model, and telling the user what came in."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from chebycf.data.events import ALREADY_KNOWN, Events, ReadReport, counted
from chebycf.errors import DataError, warn_unmatched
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
    return merged


def without_reported(events: Events, users: Any, items: Any, reporter: Reporter) -> Events:
    for kind, known, ids in ("user", events.users, users), ("item", events.items, items):
        found = known.indices(ids)
        if len(found):
            reporter.remark(
                f"The log has {np.count_nonzero(found >= 0):,} of the {counted(len(found), kind)} to forget."
            )
        if len(found) and found.max() < 0:
            warn_unmatched(f"The model has events of none of the {kind}s to forget. Check how their ids are written.")
    return events.without(users, items)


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
