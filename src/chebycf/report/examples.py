"""A few users' histories beside their explained recommendations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chebycf.data.events import Events
from chebycf.model.model import Model

_HISTORY_SHOWN = 12
_RECOMMENDATIONS = 5
_REASONS = 2


class Item(NamedTuple):
    id: Any
    title: str | None


class Reason(NamedTuple):
    """`source` is an item of the history, or words. `length` is the share of the largest amount in its list."""

    source: Item | str
    amount: float
    length: float


class Recommendation(NamedTuple):
    """`score` is None for a row of the fallback. It is a hit if the user has the item in the test events."""

    item: Item
    score: float | None
    is_hit: bool
    reasons: list[Reason]


class Example(NamedTuple):
    """`number_format` shows all of the list's scores and amounts to the same place."""

    user: Any
    n_items: int
    history: list[Item]
    recommendations: list[Recommendation]
    number_format: str


def typical_users(events: Events, test: Events | None, count: int) -> list[Any]:
    """Return users at evenly spaced places in the order of activity, whatever their lists are like."""
    activity = np.diff(events.matrix.indptr)
    users = np.flatnonzero(activity)
    if test is not None:
        tested = np.intersect1d(users, events.users.indices_of(test.users)[np.diff(test.matrix.indptr) > 0])
        users = tested if len(tested) else users
    count = min(count, len(users))
    places = (2 * np.arange(count) + 1) * len(users) // max(2 * count, 1)
    return list(events.users.ids[users[activity[users].argsort(kind="stable")[places]]])


def examples_of(model: Model, test: Events | None, users: Sequence[Any]) -> list[Example]:
    events = model.events
    titles = None if model.catalogue is None else model.catalogue.titles_for(events.items)
    popularity = model.item_counts

    def item(item_id: Any) -> Item:
        return Item(item_id, None if titles is None else titles[events.items.indices([item_id])[0]].as_py())

    def example(user: Any) -> Example:
        entries = _entries(events, user)
        own = events.matrix.indices[entries]
        order = np.lexsort([-popularity[own], *([] if events.times is None else [-events.times[entries]])])
        history = [item(item_id) for item_id in events.items.ids[own[order[:_HISTORY_SHOWN]]]]
        held = () if test is None else test.matrix.indices[_entries(test, user)]
        rows = model.recommend([user], n=_RECOMMENDATIONS)
        parts = [
            _largest_parts(model.explain(user, item_id)) if source == "filter" else []
            for item_id, source in zip(rows["item_id"], rows["source"], strict=True)
        ]
        largest = max((abs(amount) for some in parts for *_, amount in some), default=0) or 1
        recommendations = [
            Recommendation(
                item(item_id),
                score if source == "filter" else None,
                test is not None and test.items.indices([item_id])[0] in held,
                [Reason(words or item(cause), amount, abs(amount) / largest) for cause, words, amount in some],
            )
            for item_id, score, source, some in zip(rows["item_id"], rows["score"], rows["source"], parts, strict=True)
        ]
        decimals = max(2 - int(np.floor(np.log10(largest))), 0)
        return Example(user, len(own), history, recommendations, f",.{decimals}f" if 1e-7 < largest < 1e7 else ".2e")

    return [example(user) for user in users]


def _entries(events: Events, user: Any) -> slice:
    [index] = events.users.indices([user])
    return slice(0, 0) if index < 0 else slice(*events.matrix.indptr[index : index + 2])


def _largest_parts(explanation: pd.DataFrame) -> list[tuple[Any, str | None, float]]:
    """Return (item, words in its place, amount) for the largest contributions and the rest. They add up."""
    sources = explanation.get("source", pd.Series("history", explanation.index))
    personal, shared = explanation[sources == "history"], explanation[sources != "history"]
    shown = _REASONS + (len(personal) == _REASONS + 1)
    first, rest = personal[:shown], personal[shown:]
    parts = [(item, None, amount) for item, amount in zip(first["item_id"], first["contribution"], strict=True)]
    others = {f"{len(rest):,} other items": rest} | {
        f"{cause} with everyone": rows for cause, rows in shared.groupby(sources)
    }
    return [*parts, *((None, words, rows["contribution"].sum()) for words, rows in others.items() if len(rows))]
