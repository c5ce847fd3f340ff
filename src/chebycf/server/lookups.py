"""What a model holds, as the page shows it: its users, their histories and the titles of items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import chebycf
from chebycf.data.ids import Vocabulary
from chebycf.model.requests import known_indices
from chebycf.server.served import Rows


def find_users(model: chebycf.Model, query: str, n: int) -> Rows:
    """Return the first n users whose id contains the query, in any case. The shortest, so an exact one, come first."""
    users = model.events.users
    ids = users.take(np.arange(len(users)))
    text = ids.cast(pa.large_string())
    found = np.flatnonzero(pc.match_substring(text, query.strip(), ignore_case=True))
    lengths = np.asarray(pc.utf8_length(text.take(found)))
    return [{"user_id": user} for user in ids.take(found[lengths.argsort(kind="stable")[:n]]).to_pylist()]


def history_of(model: chebycf.Model, user: str, n: int) -> tuple[Rows, int]:
    """Return a user's n latest items, and how many they have in all."""
    history = model.events.histories.take(known_indices(model.events.users, "user", [user]))
    items, places, counts = np.unique(history.items[::-1], return_index=True, return_counts=True)
    latest = places.argsort()[:n]
    times = np.full(len(latest), np.nan) if history.times is None else history.times[::-1][places[latest]]
    ids = model.items.take(items[latest]).to_pylist()
    columns = zip(ids, _titles(model, ids), counts[latest].tolist(), times.tolist(), strict=True)
    return [dict(zip(("item_id", "title", "count", "time"), row, strict=True)) for row in columns], len(items)


def titles_of(model: chebycf.Model, ids: Sequence[str | int]) -> Rows:
    """Return a row for each id. An item is known if the log or the catalogue has it."""
    vocabularies: list[Vocabulary] = [model.items, *([model.catalogue.items] if model.catalogue else [])]
    known = np.any([items.indices(ids) >= 0 for items in vocabularies], axis=0).tolist()
    columns = zip(ids, _titles(model, ids), known, strict=True)
    return [dict(zip(("item_id", "title", "known"), row, strict=True)) for row in columns]


def _titles(model: chebycf.Model, ids: Sequence[str | int]) -> list[Any]:
    if model.catalogue is None:
        return [None] * len(ids)
    places = model.catalogue.items.indices(ids)
    return list(model.catalogue.titles.take(pa.array(places, mask=places < 0)).to_pylist())
