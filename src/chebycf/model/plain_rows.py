"""A request's few rows, where reading has nothing to do for them: no text to parse, no row to drop and no doubt.

Setting the reader up costs several lists' time. Whatever is not plain is left to it, with all its rules and messages.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events
from chebycf.data.kinds import kind_named
from chebycf.data.options import Column, Rules
from chebycf.data.reading.columns import named_columns, usual_columns
from chebycf.data.reading.times import ISO_TIME, epoch_seconds
from chebycf.kernels.arrays import Doubles
from chebycf.scoring.history import UNKNOWN_KIND

MOST_ROWS = 256

_PAIR = "user", "item"
_ROLES = *_PAIR, "time", "weight", "event", "rating", "basket"
_TEXT, _INTEGERS = {str, np.str_}, {int, np.int64, np.int32}
_NUMBERS = {*_INTEGERS, float, np.float64, np.float32}
_LARGEST_NUMBER = 1e30

_kind_named = lru_cache(256)(kind_named)


def names_items(log: Events, source: Mapping[Any, Any]) -> bool:
    """Tell a mapping of columns from one of users."""
    return any(
        isinstance(key, str) and _names_item_column(key, log.rules.item_column) and log.users.index(key) < 0
        for key in source
    )


def plain_rows(log: Events, source: Any) -> tuple[list[Any], EventRows] | None:
    """Return the sorted ids of the users, and the rows with the log's numbers for their items and types."""
    rules, columns = log.rules, _by_role(log, source)
    if columns is None or not (_are_ids(users := columns["user"]) and _are_ids(columns["item"])):
        return None
    if rules.guest is not None and any(str(user).removesuffix(".0") == rules.guest for user in users):
        return None
    if "rating" in columns and not _are_numbers(columns["rating"], rules.min_rating or 0):
        return None
    times = weights = kinds = None
    if "time" in columns and (times := _seconds(columns["time"], rules)) is None:
        return None
    if "weight" in columns:
        if not _are_numbers(columns["weight"], -_LARGEST_NUMBER):
            return None
        weights = np.array(columns["weight"], np.float64)
    if "event" in columns:
        if not _are_ids(columns["event"]):
            return None
        names = list(map(_kind_named, columns["event"]))
        kinds = np.array([log.kinds.index(name) if name in log.kinds else UNKNOWN_KIND for name in names], np.uint8)
        if rules.event_weights:
            worth = {_kind_named(name): weight for name, weight in rules.event_weights.items()}
            if not worth.keys() >= set(names):
                return None
            weights = np.array([worth[name] for name in names]) * (1 if weights is None else weights)
    items = log.items.indices(columns["item"])
    if items.max() < 0 and log.users.indices(users).max() < 0:
        return None
    places = {user: place for place, user in enumerate(sorted(set(users)))}
    return list(places), EventRows(np.array([places[user] for user in users]), items, times, weights, kinds)


def _by_role(log: Events, source: Any) -> dict[str, list[Any]] | None:
    if (table := _columns_of(source)) is None:
        return None
    names, columns = table
    rules = log.rules
    used = tuple(getattr(rules, f"{role}_column") for role in _ROLES)
    if names is _PAIR and isinstance(used[0], int) and used[:2] != (0, 1):
        return None
    positions = _positions(names, used, rules.times is not False, log.report.header)
    return None if positions is None else {role: columns[position] for role, position in positions.items()}


def _columns_of(source: Any) -> tuple[tuple[Any, ...], list[list[Any]]] | None:
    """Return the names and the values of a small table's columns."""
    if isinstance(source, list | tuple):
        if not 0 < len(source) <= MOST_ROWS:
            return None
        if all(type(row) is dict and row.keys() == source[0].keys() for row in source):
            return tuple(source[0]), [[row[name] for row in source] for name in source[0]]
        if all(type(row) in (tuple, list) and len(row) == 2 for row in source):
            return _PAIR, list(map(list, zip(*source, strict=True)))
    elif isinstance(source, Mapping):
        lengths = {len(own) if isinstance(own, list | tuple | np.ndarray) else 0 for own in source.values()}
        if len(lengths) == 1 and 0 < lengths.pop() <= MOST_ROWS:
            return tuple(source), list(map(list, source.values()))
    elif len(shape := getattr(source, "shape", (0,))) == 2 and 0 < shape[0] <= MOST_ROWS and hasattr(source, "columns"):
        if hasattr(source, "iloc"):
            is_flat = not any(source.index.names)  # A named index is a column too.
            return (tuple(source.columns.tolist()), source.to_numpy(object).T.tolist()) if is_flat else None
        table = pa.table(source)
        if not any(getattr(kind, "unit", None) == "ns" for kind in table.schema.types):  # Too fine for a datetime.
            return tuple(table.column_names), [column.to_pylist() for column in table.columns]
    return None


@lru_cache(256)
def _names_item_column(name: str, used: Column | None) -> bool:
    return bool(usual_columns([name], "item") or (isinstance(used, str) and named_columns([name], used)))


@lru_cache(64)
def _positions(
    names: tuple[Any, ...], used: tuple[Column | None, ...], takes_times: bool, header: tuple[str, ...]
) -> dict[str, int] | None:
    """Find the columns that the log `used`, or else those of the usual names. Any other has to be in its `header`."""
    if not all(isinstance(name, str) for name in names):
        return None
    positions: dict[str, int] = {}
    for role, column in zip(_ROLES, used, strict=True):
        if role in ("user", "item") or (takes_times if role == "time" else column is not None):
            found = (named_columns(names, column) if isinstance(column, str) else []) or usual_columns(names, role)
            if len(found) > 1 or (found and found[0] in positions.values()):
                return None
            positions |= dict.fromkeys([role], found[0]) if found else {}
    is_strange = any(name not in header for place, name in enumerate(names) if place not in positions.values())
    may_be_renamed = any(
        column is not None and role not in positions for role, column in zip(_ROLES, used, strict=True)
    )
    return None if (is_strange and may_be_renamed) or not {"user", "item"} <= positions.keys() else positions


def _are_ids(values: list[Any]) -> bool:
    """A plus sign may be that of an id that a spreadsheet has rounded."""
    kinds = set(map(type, values))
    return kinds <= _INTEGERS or (
        kinds <= _TEXT and all(map(str.strip, values)) and "E+" not in "".join(values).upper()
    )


def _are_numbers(values: list[Any], least: float) -> bool:
    return all(type(value) in _NUMBERS and least <= value <= _LARGEST_NUMBER for value in values)


def _seconds(values: list[Any], rules: Rules) -> Doubles | None:
    """Numbers of five, eight or fourteen digits may be dates, and so are not plain."""
    if all(type(value) in _NUMBERS and (1e8 <= value < 1e13 or 1e14 <= value < 1e19) for value in values):
        return epoch_seconds(np.array(values, np.float64)) if rules.date_format is None else None
    if rules.date_format is None and all(type(value) is str and ISO_TIME.fullmatch(value) for value in values):
        try:
            values = list(map(datetime.fromisoformat, values))
        except ValueError:
            return None
    if all(isinstance(value, datetime) and value == value for value in values):
        return np.array([datetime.timestamp(own) if own.tzinfo else _as_utc(own) for own in values])
    return None


def _as_utc(moment: datetime) -> float:
    return datetime.combine(moment, moment.time(), UTC).timestamp()
