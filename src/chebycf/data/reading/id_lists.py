"""Lists of items to allow or deny, for everyone or for each user."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from chebycf.data.ids import Vocabulary
from chebycf.data.options import FileOptions, Rules, check_options
from chebycf.data.read_report import counted
from chebycf.data.reading import Source
from chebycf.data.reading.columns import header_test, item_columns, key_of, listed_names, named_columns, usual_columns
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table
from chebycf.errors import DataError, EmptySourceError

type Lists = list[Any] | dict[Any, list[Any]]

# A list's first line is a header only if it could hardly be an id, as "book" or "song" could.
_LIST_HEADER = re.compile(r"(items?|products?|sku|asin|isbn|.*(id|no|nr|number|code))")
# Small numbers under such names are no users, though users may be numbered from 1.
_MEASURE = re.compile(r"stock$|qty|quantity|^count|count$|price|cost|amount|units|inventory|onhand|available|size|year")
_OTHER_ROLES = "title", "category", "time", "weight", "rating", "rank", "prediction"
_SAMPLED_IDS, _TELLING_LENGTH = 50, 4
_JOINTS = ",", ", ", ";", "; ", "|", " | ", "::"
_NO_SEPARATOR = "\x1f"


class _WholeLinesError(Exception):
    """What looked like a separator is part of the ids."""


def read_id_list(
    path: Source,
    *,
    encoding: str | None = None,
    users: Vocabulary | None = None,
    items: Vocabulary | None = None,
    of_users: bool = False,
    rules: Rules | None = None,
    by_target: bool = True,
) -> Lists:
    """Read a file or a table of items to allow or deny.

    Parameters
    ----------
    users, items : Vocabulary, optional
        A model's ids. They tell what the columns are where no header does.
    of_users : bool, default False
        Whether the lists are of users, for everyone or for each item. Users and items then change places throughout.
    rules : Rules, optional
        A model's. The names of its log's user and item columns count as usual ones.
    by_target : bool, default True
        False reads an audience as one list of users, whatever its `target_item_id`.

    Returns
    -------
    list or dict
        The ids of a file with one item a line, or with an item column and no user column. For a table of
        users and items, each user's items. An empty file gives an empty list.
    """
    check_options({"encoding": encoding})
    logged = {"user": rules.user_column, "item": rules.item_column} if rules else {"user": None, "item": None}
    names_roles = header_test({**logged, "id": None})

    def names_list(cells: Sequence[str]) -> int:
        n_roles = names_roles(cells)
        if n_roles == 1 and items is not None and (items.indices(cells) >= 0).any():
            return 0
        return n_roles if n_roles > 1 or any(_LIST_HEADER.fullmatch(key_of(cell)) for cell in cells) else 0

    def read(table: Table) -> Lists:
        if not table.has_header:
            columns = _unnamed_columns(table, users, items)
        elif of_users:
            columns = _user_list_columns(table.names, table.label, rules, by_target)
        else:
            columns = list_columns(table.names, table.label, rules)
        if table.has_header and "user" not in columns and users is not None:
            _refuse_unnamed_owners(table, columns["item"], users, "item" if of_users else "user")
        listed = table.with_ids(table.read(columns), {"item": columns["item"]})
        if "user" not in columns:
            return list(listed["item"].to_pylist())
        if len(rows := table.with_ids(listed, {"user": columns["user"]})) < len(listed):
            raise DataError(
                f"{table.label} has {counted(len(listed) - len(rows), 'item')} with no user. Name the user, or put "
                "items that hold for everyone in a file of one item a line."
            )
        lists = rows.group_by("user", use_threads=False).aggregate([("item", "list")])
        return dict(zip(lists["user"].to_pylist(), lists["item_list"].to_pylist(), strict=True))

    options: FileOptions = {"encoding": encoding}
    try:
        return read_table(path, options, names_list, read, is_list=True)
    except _WholeLinesError:
        return read_table(path, {**options, "separator": _NO_SEPARATOR}, names_list, read, is_list=True)
    except EmptySourceError:
        return []


def list_columns(names: Sequence[str], label: str, rules: Rules | None = None) -> dict[str, int]:
    """Return the positions of an allow or deny list's `item` column, and of its `user` column if it has one."""
    items = _as_logged(names, rules, "item")
    items = items or item_columns(names, usual_columns(names, "title")) or item_columns(names, [])
    items = [0] if len(names) == 1 else items
    users = [place for place in _as_logged(names, rules, "user") if place not in items] or usual_columns(names, "user")
    if len(items) != 1 or len(users) > 1 or users == items:
        raise DataError(
            f"{label} must hold one item id a line, or a user_id and an item_id column. "
            f"Its columns are {listed_names(names)}."
        )
    return {"user": users[0], "item": items[0]} if users else {"item": items[0]}


def _as_logged(names: Sequence[str], rules: Rules | None, role: str) -> list[int]:
    """Return the column that has the name which a model's log gave this role, unless one has our own name for it."""
    column = getattr(rules, f"{role}_column", None)
    if not isinstance(column, str) or column.isdecimal():
        return []
    return named_columns(names, f"{role}_id") or named_columns(names, column)


def _refuse_unnamed_owners(table: Table, listed: int, owners: Vocabulary, kind: str) -> None:
    """Passing over a column of users would make each one's list hold for everyone."""
    for place, (name, head) in enumerate(zip(table.names, table.head, strict=False)):
        is_other = _MEASURE.search(key_of(name)) or any(usual_columns([name], role) for role in _OTHER_ROLES)
        cells = [cell for cell in head if cell]
        if place != listed and not is_other and cells and _share_like(owners, cells) >= 0.5:
            raise DataError(
                f"Cannot be sure how to read {table.label}: its column {name!r} holds ids like the model's. If it "
                f"says whom each row is for, call it {kind}_id. If the list holds for everyone, remove it."
            )


def _share_like(ids: Vocabulary, cells: list[str]) -> float:
    """Return the share of cells that are known ids, or differ from those only in their digits, as a new user's does."""
    sample = ids.take(np.linspace(0, len(ids) - 1, min(len(ids), _SAMPLED_IDS), dtype=int)).to_pylist()
    shapes = {re.sub(r"\d", "0", text) for text in map(str, sample) if len(text) >= _TELLING_LENGTH}
    return float(np.mean((ids.indices(cells) >= 0) | [re.sub(r"\d", "0", cell) in shapes for cell in cells]))


def _user_list_columns(names: Sequence[str], label: str, rules: Rules | None, by_target: bool) -> dict[str, int]:
    users = _as_logged(names, rules, "user") or usual_columns(names, "user") or usual_columns(names, "id")
    users = [0] if len(names) == 1 else users
    items = [place for place in _as_logged(names, rules, "item") if place not in users] or usual_columns(names, "item")
    items = items or (named_columns(names, "target_item_id") if by_target else [])
    if len(users) != 1 or len(items) > 1 or users == items:
        raise DataError(
            f"{label} must hold one user id a line, or an item_id and a user_id column. "
            f"Its columns are {listed_names(names)}."
        )
    return {"user": items[0], "item": users[0]} if items else {"item": users[0]}


def _unnamed_columns(table: Table, users: Vocabulary | None, items: Vocabulary | None) -> dict[str, int]:
    """Tell ``ann,mug`` from ``mug,recalled``, and both from ``Mug, tall``."""
    rows = table.read({f"c{place}": place for place in range(len(table.head))})
    cells = [table.with_ids(rows.select([name]), {name: place})[0] for place, name in enumerate(rows.column_names)]
    filled = [place for place, own in enumerate(cells) if len(own)]
    if len(filled) < 2:
        return {"item": min(filled, default=0)}
    first, second = filled[:2]
    is_table = len(filled) == 2 and len(cells[first]) == len(cells[second])

    def share(ids: Vocabulary | None, place: int) -> float:
        return 0.0 if ids is None else float((ids.indices(cells[place]) >= 0).mean())

    if items is not None and table.is_text:
        lines = [[joint.join(filter(None, row)) for row in zip(*table.head, strict=True)] for joint in _JOINTS]
        is_split = [bool(cell) for cell in table.head[second]]
        if any((items.indices(own) >= 0)[is_split].any() for own in lines):
            raise _WholeLinesError
    listing = [place for place in filled if share(items, place) > 0]
    may_be_users = is_table and share(users, first) == 1 and pa.types.is_integer(cells[second].type)
    if listing == [first] and not (may_be_users or any(share(users, place) for place in filled[1:])):
        return {"item": first}
    # Numbers may be users and items at once. One a line, beside one same number, they may be items and their stock.
    may_be_stock = len(cells[first].unique()) == len(cells[first]) > 1 == len(cells[second].unique())
    may_be_items = users is not None and share(items, first) > share(users, first)
    may_be_items |= share(items, first) == 1 and may_be_stock
    if is_table and not may_be_items and (items is None or share(items, second) >= share(items, first) / 2):
        return {"user": first, "item": second}
    raise DataError(
        f"Cannot be sure how to read {table.label}: it has no header, and its first line holds "
        f"{listed_names([own[0] for own in table.head])}. Give one item id a line, or add a header that calls the "
        "items item_id and any users user_id."
    )
