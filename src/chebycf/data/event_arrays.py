"""Checking the arrays of events that a model file holds. What does not fit raises `ValueError`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.arrays import nested_arrays, stored_array
from chebycf.data.pairs import Pairs
from chebycf.kernels.arrays import Longs
from chebycf.scoring.history import UNKNOWN_KIND

type Arrays = Mapping[str, NDArray[Any]]

_TYPES: dict[str, tuple[type, ...]] = {
    "times": (np.float64,),
    "weights": (np.float32, np.float64),
    "kinds": (np.uint8,),
    "baskets": (np.int32,),
}
_PAIR_TYPES: dict[str, tuple[type, ...]] = dict.fromkeys(("amounts", "times", "first_times"), (np.float64,))


def checked_columns(arrays: Arrays, n_users: int, n_items: int, n_kinds: int) -> tuple[Longs, Arrays]:
    """Return where each user's events start, and the events' columns."""
    items = _places(arrays, "items", n_items, np.int32)
    columns = {"items": items} | _values(arrays, _TYPES, len(items))
    if (kinds := columns.get("kinds")) is not None and np.any((kinds >= n_kinds) & (kinds != UNKNOWN_KIND)):
        raise ValueError("the types of the events are out of range")
    return _offsets(stored_array(arrays, "offsets", np.int64), n_users, len(items)), columns


def released_pairs(arrays: Arrays, n_users: int, n_items: int) -> list[Pairs]:
    """Return the pairs that formats 1 and 2 hold in place of events, and then any that returns cancelled."""
    items = _places(arrays, "indices", n_items, np.int32, np.int64)
    offsets = _offsets(stored_array(arrays, "indptr", np.int32, np.int64), n_users, len(items))
    users = np.repeat(np.arange(n_users, dtype=np.int32), np.diff(offsets))
    parts = [Pairs(users, items, **_values(arrays, _PAIR_TYPES, len(items)))]
    if part := nested_arrays("cancelled", arrays):
        users = _places(part, "users", n_users, np.int32, np.int64)
        items = _places(part, "items", n_items, np.int32, np.int64)
        if len(users) != len(items) or "amounts" not in part:
            raise ValueError("the cancelled pairs of the events are incomplete")
        parts.append(Pairs(users, items, **_values(part, _PAIR_TYPES, len(items))))
    return parts


def _offsets(offsets: Longs, n_users: int, n_entries: int) -> Longs:
    if len(offsets) != n_users + 1 or offsets[0] or offsets[-1] != n_entries or np.any(offsets[1:] < offsets[:-1]):
        raise ValueError("the users of the events do not match their entries")
    return offsets


def _places(arrays: Arrays, name: str, limit: int, *dtypes: type) -> NDArray[Any]:
    places = stored_array(arrays, name, *dtypes)
    if len(places) and not 0 <= places.min() <= places.max() < limit:
        raise ValueError(f"the {name} of the events are out of range")
    return places


def _values(arrays: Arrays, types: Mapping[str, tuple[type, ...]], length: int) -> dict[str, NDArray[Any]]:
    values = {name: stored_array(arrays, name, *dtypes) for name, dtypes in types.items() if name in arrays}
    for name, column in values.items():
        if len(column) != length or (name in ("weights", "amounts") and not np.isfinite(column).all()):
            raise ValueError(f"the {name} of the events are incomplete")
    return values
