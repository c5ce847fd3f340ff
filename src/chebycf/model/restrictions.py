"""What a request lets its lists hold. Allow and deny lists come in any container, and none switches off unseen."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain, compress
from typing import Any, NamedTuple, TypedDict

import numpy as np

from chebycf.checks import whole_number
from chebycf.data.ids import Vocabulary, spell
from chebycf.data.options import Rules
from chebycf.data.reading.columns import usual_columns
from chebycf.data.reading.id_lists import read_id_list
from chebycf.errors import SettingError, warn_unmatched
from chebycf.kernels.arrays import Eligibility, Indices, Longs, SparseRows
from chebycf.model.conditions import caps_by_column, conditions
from chebycf.model.listing import Rank
from chebycf.model.requests import Ids, Subjects, as_sequence, is_collection, may_hold_weights
from chebycf.model.sifting import Sieve
from chebycf.model.stock import Stock

type ItemList = Ids | Mapping[Any, Ids | None] | None

_FILE_SUFFIXES = ".txt", ".csv", ".tsv", ".jsonl", ".parquet"
_FEW_REQUESTS = 8
# A selection of so many items, with such a share of the log's pairs, is sifted from a deeper list.
_MANY_ITEMS, _BROAD_SHARE = 4096, 0.25
_IDS_TO_DIAGNOSE = 32

_no_lists = lru_cache(4)(SparseRows.empty)


class Limits(TypedDict, total=False):
    """The options of every call that lists. `Model.recommend` describes them, and `Restrictions` applies them."""

    n: int
    allow: ItemList
    deny: ItemList
    where: Mapping[str, Any] | None
    limit_per: Mapping[str, int] | None
    include_cold: bool


class Listable(NamedTuple):
    """What lists are made of: a model's items or, for an audience, its users. `every` holds all their indices."""

    kind: str
    ids: Vocabulary
    every: Indices
    stock: Stock | None = None
    rules: Rules | None = None


def plain_list(
    name: str,
    lists: ItemList,
    items: Vocabulary,
    *,
    of_users: bool = False,
    owners: Vocabulary | None = None,
    rules: Rules | None = None,
) -> Any:
    """Return None, a sequence of ids that holds for everyone, or a dict of each user's own sequence.

    In a dict, the key `...` holds a list for everyone as well.
    """
    given: Any = lists
    if given is None:
        return None
    if hasattr(given, "columns"):
        return read_id_list(given, users=owners, of_users=of_users, rules=rules)
    if isinstance(given, Mapping):
        return {owner: _ids(name, ids) for owner, ids in given.items() if ids is not None}
    if hasattr(given, "iloc") and given.dtype.kind == "O" and any(map(is_collection, given)):
        own: dict[Any, list[Any]] = defaultdict(list)
        for owner, ids in given.dropna().items():
            own[owner].extend(_ids(name, ids))
        return dict(own)
    if may_hold_weights(items, given):
        raise SettingError(f"{name} is a Series of numbers with items in its index. Pass its .index or its .tolist().")
    if hasattr(given, "iloc") and usual_columns([str(level) for level in given.index.names], "user"):
        raise SettingError(
            f"{name} is a Series with users in its index. Pass its .groupby(level=0).agg(list) for each user's own "
            "items, or its .tolist() for items that hold for everyone."
        )
    return _ids(name, given)


def _ids(name: str, ids: Ids) -> Any:
    """Return a flat list. A file's name, a test or a mask would pass for unknown items, and so be ignored."""
    if isinstance(ids, os.PathLike) or (isinstance(ids, str) and ids.lower().endswith(_FILE_SUFFIXES)):
        raise SettingError(f"{name} takes a list of item ids, not the name of a file. Read {str(ids)!r} into one.")
    values = as_sequence(name, ids)
    if len(values) and (callable(values[0]) or isinstance(values[0], bool | np.bool_)):
        raise SettingError(f"{name} takes item ids, not a function or a mask. Pass the ids that it selects.")
    return values


class Restrictions:
    """A request's `Limits`. An allow or deny list is shared, or maps a subject's id to a list of its own.

    For a few requests, each list costs its own size and not the catalogue's. `n_known` is n, or less where the caps
    leave no room for so many of the model's items.
    """

    def __init__(self, listable: Listable, subjects: Subjects | None, limits: Limits) -> None:
        if not limits.keys() <= Limits.__optional_keys__:
            raise TypeError(f"This call takes no option {min(limits.keys() - Limits.__optional_keys__)!r}.")
        self.n = self.n_known = whole_number("n", limits.get("n", 10), 1)
        self._kind, self._items, every_item, self._stock, self._rules = listable
        self._catalogue = None if self._stock is None else self._stock.catalogue
        self._read_attributes(limits)
        self._subjects, self._count = subjects, 1 if subjects is None else len(subjects.indices)
        self._own: dict[str, tuple[SparseRows, Longs]] = {}
        self._given: dict[str, list[Any]] = {"allow": [], "deny": []}
        wanted, barred = self._read("allow", limits.get("allow")), self._read("deny", limits.get("deny"))
        self.include_cold = bool(limits.get("include_cold")) or wanted is not None
        self._candidates, self._to_sift = every_item if wanted is None else wanted, None
        if self._stock and (selection := self._selection):
            if wanted is not None:
                self._candidates = wanted[selection.rows[self._stock.rows[wanted]]]
            elif len(selection.candidates) >= _MANY_ITEMS and selection.share >= _BROAD_SHARE:
                self._to_sift = selection
            else:
                self._candidates = selection.candidates
        if barred is not None and wanted is None and "deny" not in self._own and self._count <= _FEW_REQUESTS:
            self._own["deny"] = SparseRows.row(barred), np.zeros(self._count, np.int64)
        elif barred is not None:
            selected = self._candidates if self._to_sift is None else self._to_sift.candidates
            self._candidates, self._to_sift = np.setdiff1d(selected, barred, assume_unique=True), None

    def eligibility(self, run: slice) -> Eligibility:
        count = len(range(self._count)[run])
        denied = allowed = _no_lists(count)
        restricted = np.zeros(count, np.bool_)
        if "deny" in self._own:
            lists, rows = self._own["deny"]
            denied = lists.take(rows[run])
        if "allow" in self._own:
            lists, rows = self._own["allow"]
            allowed, restricted = lists.take(rows[run]), rows[run] >= 0
        return Eligibility(self._candidates, denied, allowed, restricted)

    def kept_by(self, rank: Rank) -> Rank:
        """Return a ranking that also keeps to what the `eligibility` cannot say."""
        if self._stock is None or (self._to_sift is None and self._caps is None):
            return rank
        return Sieve(rank, self._stock.rows, self._to_sift, self._caps)

    def permitted(self, unknown: list[str], known: Indices) -> list[str]:
        """Return those of some ids that the model lacks which may follow the `known` items in a request's one list."""
        for name, lists in self._given.items() if unknown else ():
            for listed in (set(map(spell, ids)) for ids in lists):
                unknown = [text for text in unknown if (text in listed) == (name == "allow")]
        if self._stock is None or not unknown:
            return unknown
        rows = np.append(self._stock.rows[known], self._stock.catalogue.items.indices(unknown))[None]
        is_kept = np.ones(rows.shape, np.bool_) if self._selection is None else self._selection.rows[rows]
        if self._caps is not None:
            self._caps.apply(rows, is_kept)
        return list(compress(unknown, is_kept[0, len(known) :]))

    def _read_attributes(self, limits: Limits) -> None:
        where, limit_per, stock = limits.get("where"), limits.get("limit_per"), self._stock
        self._selection, self._caps = None if stock is None else stock.available, None
        if where is None and limit_per is None:
            return
        if self._kind == "user" and (where or limit_per):
            raise SettingError("where and limit_per go by the columns of items, and an audience lists users.")
        wanted, caps = conditions(where, self._catalogue), caps_by_column(limit_per, self._catalogue)
        if stock and wanted:
            self._selection = stock.selection(wanted)
        if stock and caps:
            self._caps = stock.caps(caps)
            self.n_known = min(self.n, max(stock.longest(caps, wanted), 1))

    def _read(self, name: str, given: ItemList) -> Indices | None:
        """Return the rising indices of a shared list. Keep any lists of the subjects' own."""
        if given is None:
            return None
        owners = None if self._subjects is None else self._subjects.vocabulary
        shared = lists = plain_list(
            name, given, self._items, of_users=self._kind == "user", owners=owners, rules=self._rules
        )
        if isinstance(lists, dict):
            shared = lists.pop(..., None)
            self._own[name] = self._own_lists(name, lists)
        if shared is None:
            return None
        self._given[name].append(shared)
        indices = self._indices(name, shared)
        return np.unique(indices[indices >= 0]).astype(np.int32)

    def _own_lists(self, name: str, lists: dict[Any, Any]) -> tuple[SparseRows, Longs]:
        """Return the lists of a mapping, and each subject's row among them or -1."""
        if self._subjects is None:
            raise SettingError(f"{name} must be one list of items here, as there is no user to look up.")
        by_key: dict[int | str, list[Any]] = defaultdict(list)
        owners = Subjects.of(self._subjects.vocabulary, as_sequence(f"The keys of {name}", list(lists)))
        for key, ids in zip(owners.keys(), lists.values(), strict=True):
            by_key[key].extend(ids)
        row_of = {key: row for row, key in enumerate(by_key)}
        rows = np.array([row_of.get(key, -1) for key in self._subjects.keys()], np.int64)  # noqa: SIM118
        if lists and (owners.indices < 0).all() and (rows < 0).all():
            self._no_owner(name, list(owners.strangers.values()), list(chain.from_iterable(by_key.values())))
        if self._count == 1 and rows[0] >= 0:
            self._given[name].append(list(by_key.values())[rows[0]])
        indices = self._indices(name, list(chain.from_iterable(by_key.values())))
        offsets = np.append(0, np.cumsum(indices >= 0))[np.cumsum([0, *map(len, by_key.values())])]
        return SparseRows.of(offsets, indices[indices >= 0]), rows

    def _indices(self, name: str, ids: Any) -> Longs:
        indices = self._items.indices(ids)
        if len(indices) and indices.max() < 0:
            self._no_item(name, [text for text in map(spell, ids[:_IDS_TO_DIAGNOSE]) if text is not None])
        return indices

    def _no_item(self, name: str, texts: list[str]) -> None:
        """A list may well hold only items that never sold. It is an error where it names known items in another way."""
        for text in texts:
            if (self._items.indices([piece.strip() for piece in re.split("[,;\t\n]", text)]) >= 0).any():
                raise SettingError(
                    f"{name} holds {text!r}, which is no {self._kind}. Pass each id alone, without spaces."
                )
        catalogue = self._catalogue
        if texts and catalogue and catalogue.items.index(texts[0]) < 0 <= catalogue.titles.index(texts[0]).as_py():
            raise SettingError(f"{name} takes ids, and {texts[0]!r} is a title.")
        effect = "denies nothing" if name == "deny" else "allows nothing"
        warn_unmatched(
            f"The model knows none of the {self._kind}s in {name}, so it {effect}. Check how its ids are written."
        )

    def _no_owner(self, name: str, owners: list[str], ids: list[Any]) -> None:
        if len(owners) > 1 and usual_columns(owners, "user") and usual_columns(owners, "item"):
            raise SettingError(f"{name} is a dict of columns. Pass it as a frame, or map each user to their items.")
        if self._items.is_text and (self._items.indices(owners) >= 0).any() and (self._items.indices(ids) < 0).all():
            listed, keys = ("items", "users") if self._kind == "item" else ("users", "items")
            raise SettingError(
                f"{name} has {listed} where the {keys} belong. Pass a list of them, or map {keys} to {listed}."
            )
        warn_unmatched(f"{name} has lists only for ids that neither the model nor the request has, so it does nothing.")
