"""Recognise columns by their usual names."""

import re
from collections.abc import Callable, Mapping, Sequence

from chebycf.data.options import Column, option
from chebycf.errors import DataError

_ID_ENDINGS = ("id", "no", "nr", "num", "number", "code", "key", "uuid", "idx", "index")


def _ids(words: str) -> set[str]:
    names = {word + ending for word in words.split() for ending in ("", *_ID_ENDINGS)}
    return names | {f"id{word}" for word in words.split()}


def _names(words: str) -> set[str]:
    return {word + ending for word in words.split() for ending in ("name", "title")}


_USERS = "user customer cust client visitor member shopper buyer reviewer reader listener viewer person"
_WORKS = "movie film book track song video game anime business venue content"
_ITEMS = f"item product prod sku article {_WORKS}"
_GROUPS = "category categories subcategory department aisle brand manufacturer genre genres tags"
_CATEGORIES = _ids(_GROUPS) | _names(_GROUPS)

# For each role, the usual names in tiers. A later tier counts only when no column is in an earlier one.
_USUAL = {
    "user": (
        _ids(_USERS) | {"uid"},
        _ids("account profile player student subscriber contact"),
        _names(_USERS) | {"email", "customeremail", "useremail"},
        _ids("session"),
        _ids("household") | {"hhid", "hshdnum"},
        _ids("userpseudo anonymous cookie fullvisitor loyaltycard loyalty") - {"anonymous", "loyalty"},
    ),
    "item": (
        _ids(_ITEMS) | {"iid", "stockcode", "asin", "isbn", "lineitemsku"},
        _ids("artist recipe course listing post poi place variant") | {"ean", "upc", "gtin", "barcode"},
        _names(_ITEMS) | {"lineitemname", "title"},
    ),
    "time": (
        {"timestamp", "datetime", "ts", "unixtime", "epoch", "eventtime", "eventtimestamp", "unixreviewtime"},
        {
            word + ending
            for word in ("invoice", "order", "purchase", "transaction", "event", "rating", "review", "sale")
            for ending in ("date", "time", "datetime", "timestamp")
        }
        | {"timestampms", "timems", "occurredat", "orderedat", "purchasedat", "ratedat", "viewedat"},
        {"date", "createdat", "created", "tdat"},
        {"time"},
        *({name} for name in ("datecreated", "createddate", "createdon", "dateadded")),
    ),
    "basket": (_ids("basket order invoice receipt") - {"order"}, _ids("transaction cart") - {"transaction", "cart"}),
    "id": ({"id"},),
    "weight": ({"weight"},),
    "event": ({"event", "eventtype", "eventname", "interactiontype"}, {"action", "behaviortype"}, {"type"}),
    "rating": ({"rating", "bookrating", "stars"}, {"score", "overall"}),
    "rank": ({"rank", "ranking", "rnk", "recrank", "itemrank"}, {"position", "pos", "slot"}, {"distance", "dist"}),
    "prediction": (
        {"score", "scores"},
        {"prediction", "pred", "predicted", "predictedscore", "predictedrating", "est", "probability", "prob"},
        {"relevance", "confidence", "similarity"},
        {"rating"},
    ),
    "title": (_names(_ITEMS) | {"title", "name"}, {"description", "productdescription", "itemdescription", "label"}),
    "category": ({owner + name for owner in ("", "item", "product") for name in _CATEGORIES} | {"producttype"},),
}
_LESSER_NAMES = {
    "user": rf".*({'|'.join(_USERS.split())}|anon\w*|cookie|device|distinct|session)({'|'.join(_ID_ENDINGS)})|.*email",
    "item": rf".*(sku|({'|'.join(_ITEMS.split())}|material|part|style|model)({'|'.join(_ID_ENDINGS)}|name))"
    "|material",
}


def key_of(name: str) -> str:
    """Reduce a column's name to its letters and digits, without a RecBole type such as ``:token``."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def header_test(wanted: Mapping[str, Column | None]) -> Callable[[Sequence[str]], int]:
    """Return a function that counts how many of the `wanted` roles a row of cells names."""
    keys = [
        set().union(*_USUAL[role]) | ({key_of(column)} if isinstance(column, str) and not column.isdigit() else set())
        for role, column in wanted.items()
    ]

    def count(cells: Sequence[str]) -> int:
        named = {key for key in map(key_of, cells) if key and any(key in names for names in keys)}
        return min(len(named), sum(not names.isdisjoint(named) for names in keys))

    return count


def named_columns(names: Sequence[str], column: Column) -> list[int]:
    """Return the positions that a name, in any case and spacing, or a position from 0 could mean."""
    if isinstance(column, str):
        exact = [position for position, name in enumerate(names) if name == column]
        alike = [position for position, name in enumerate(names) if key_of(name) == key_of(column) != ""]
        if exact or alike or not column.strip().isdecimal():
            return exact or alike
    return [int(column)] if int(column) < len(names) else []


def usual_columns(names: Sequence[str], role: str, taken: Sequence[int] = ()) -> list[int]:
    """Return the positions, apart from those `taken`, whose names best fit `role`."""
    keys = {position: key_of(name) for position, name in enumerate(names) if position not in taken}
    for tier in _USUAL[role]:
        if found := [position for position, key in keys.items() if key in tier]:
            # Beside product_id, a column called product holds the name.
            with_ending = {keys[position] + ending for position in found for ending in _ID_ENDINGS}
            longer = with_ending.intersection(keys.values())
            found = [p for p in found if not any(keys[p] + ending in longer for ending in _ID_ENDINGS)] or found
            # So does one called track or movie.
            return [p for p in found if keys[p] not in _WORKS.split()] or found
    return []


def item_columns(names: Sequence[str], taken: Sequence[int]) -> list[int]:
    """In a table about items, a column called "id" will do."""
    return usual_columns(names, "item", taken) or usual_columns(names, "id", taken)


def could_name(name: str, role: str) -> bool:
    """Tell whether a column of this name could hold the ids of users or items, if the best-named one does not."""
    key = key_of(name)
    return bool(usual_columns([name], role) or re.fullmatch(_LESSER_NAMES[role], key))


def only_column(found: Sequence[int], names: Sequence[str], role: str, label: str, asked: Column | None) -> int:
    """Return the one position found, or explain that there are none or several."""
    if len(found) == 1:
        return found[0]
    fix = option(f"{role}_column")
    if found:
        listed = " or ".join(f"{names[position]!r} (position {position})" for position in found)
        raise DataError(f"In {label}, the {role} column could be {listed}. Choose one with {fix}.")
    raise DataError(f"{no_column(names, role, label, asked)} Give a name, or a position from 0, with {fix}.")


def no_column(names: Sequence[str], role: str, label: str, asked: Column | None) -> str:
    problem = f"Found no {role} column in {label}" if asked is None else f"{label} has no column {asked!r}"
    return f"{problem}. Its columns are {listed_names(names)}."


def listed_names(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:30])) + (", ..." if len(names) > 30 else "")
