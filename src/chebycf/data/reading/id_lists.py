"""Lists of items to allow or deny, for everyone or for each user."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from chebycf.data.ids import Vocabulary
from chebycf.data.options import FileOptions, check_options
from chebycf.data.read_report import counted
from chebycf.data.reading import Source
from chebycf.data.reading.columns import header_test, item_columns, key_of, listed_names, named_columns, usual_columns
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table
from chebycf.errors import DataError, EmptySourceError

type Lists = list[Any] | dict[Any, list[Any]]

# A list's first line is a header only if it could hardly be an id, as "book" or "song" could.
_LIST_HEADER = re.compile(r"(items?|products?|sku|asin|isbn|.*(id|no|nr|number|code))")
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
) -> Lists:
    """Read a file or a table of items to allow or deny.

    Parameters
    ----------
    users, items : Vocabulary, optional
        A model's ids. They tell what the columns are where no header does.
    of_users : bool, default False
        Whether the lists are of users, for everyone or for each item. Users and items then change places throughout.

    Returns
    -------
    list or dict
        The ids of a file with one item a line, or with an item column and no user column. For a table of
        users and items, each user's items. An empty file gives an empty list.
    """
    check_options({"encoding": encoding})
    names_roles = header_test({"user": None, "item": None, "id": None})

    def names_list(cells: Sequence[str]) -> int:
        n_roles = names_roles(cells)
        if n_roles == 1 and items is not None and (items.indices(cells) >= 0).any():
            return 0
        return n_roles if n_roles > 1 or any(_LIST_HEADER.fullmatch(key_of(cell)) for cell in cells) else 0

    def read(table: Table) -> Lists:
        named = _user_list_columns if of_users else list_columns
        columns = named(table.names, table.label) if table.has_header else _unnamed_columns(table, users, items)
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


def list_columns(names: Sequence[str], label: str) -> dict[str, int]:
    """Return the positions of an allow or deny list's `item` column, and of its `user` column if it has one."""
    users = usual_columns(names, "user")
    items = [0] if len(names) == 1 else item_columns(names, usual_columns(names, "title")) or item_columns(names, [])
    if len(items) != 1 or len(users) > 1 or users == items:
        raise DataError(
            f"{label} must hold one item id a line, or a user_id and an item_id column. "
            f"Its columns are {listed_names(names)}."
        )
    return {"user": users[0], "item": items[0]} if users else {"item": items[0]}


def _user_list_columns(names: Sequence[str], label: str) -> dict[str, int]:
    users = [0] if len(names) == 1 else usual_columns(names, "user") or usual_columns(names, "id")
    items = usual_columns(names, "item") or named_columns(names, "target_item_id")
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
