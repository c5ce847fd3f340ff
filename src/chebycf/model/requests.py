"""Turning the raw ids of a request into indices: its users, its history, and its allow and deny lists."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.checks import number
from chebycf.data.ids import Vocabulary, as_plain_integers, spell
from chebycf.errors import SettingError, UnknownIdError
from chebycf.kernels.arrays import Eligibility, Indices, Longs, SparseRows
from chebycf.kernels.cpu.lookup import distinct_places

type Id = str | int | float | np.generic
type Ids = Id | Iterable[Any]
type ItemList = Ids | Mapping[Any, Ids | None] | None

_SHORT_LIST = 256  # Below this, NumPy takes longer to start than to sort.
_FILE_SUFFIXES = ".txt", ".csv", ".tsv", ".jsonl", ".parquet"
_CONTAINERS = frozenset({list, set, dict, np.ndarray})


def as_sequence(name: str, ids: Ids) -> Any:
    """Return ids as a list or a flat array. One id alone, such as a string, is a list of one."""
    if type(ids) is np.ndarray and ids.ndim == 1:
        return ids
    if type(ids) is list and _CONTAINERS.isdisjoint(map(type, ids)):
        return ids
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        return [ids]
    if getattr(ids, "ndim", 1) == 0:
        return [np.asarray(ids).item()]
    if len(shape := getattr(ids, "shape", (0,))) != 1:
        raise SettingError(f"{name} must be a flat list of ids, not a table or an array of shape {shape}.")
    if isinstance(ids, pa.Array | pa.ChunkedArray):
        return ids.to_pylist()
    if hasattr(ids, "dtype"):
        return np.asarray(ids) if isinstance(ids.dtype, np.dtype) else list(ids)
    values = list(ids)
    if not _CONTAINERS.isdisjoint(map(type, values)):
        raise SettingError(f"{name} must be a flat list of ids, not a list of lists.")
    return values


def item_list(name: str, ids: Ids) -> Any:
    """Return an allow or deny list. A file's name would pass for one unknown item, and so be ignored."""
    if isinstance(ids, os.PathLike) or (isinstance(ids, str) and ids.lower().endswith(_FILE_SUFFIXES)):
        raise SettingError(f"{name} takes a list of item ids, not the name of a file. Read {str(ids)!r} into one.")
    return as_sequence(name, ids)


def known_indices(vocabulary: Vocabulary, kind: str, ids: Ids) -> Longs:
    """Return the index of each id, all of which the model has to know."""
    values = as_sequence(f"{kind}s", ids)
    indices = vocabulary.indices(values)
    if len(unknown := np.flatnonzero(indices < 0)):
        others = f", nor {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise UnknownIdError(f"The model does not know the {kind} {spell(values[unknown[0]])!r}{others}.")
    return indices


def stranger_text(value: object) -> str:
    if (text := spell(value)) is None:
        raise SettingError("An id in the request is missing: it is None or NaN.")
    return text


def distinct_indices(vocabulary: Vocabulary, name: str, ids: Ids) -> NDArray[np.integer] | list[int]:
    """Return the indices of the known ids, each once and rising."""
    values = as_sequence(name, ids)
    if len(values) > _SHORT_LIST:
        indices = vocabulary.indices(values)
        return np.unique(indices[indices >= 0])
    if not vocabulary.is_text and (integers := as_plain_integers(values)) is not None:
        return distinct_places(vocabulary.ids, integers)
    return sorted(set(vocabulary.indices(values).tolist()) - {-1})


def _may_hold_weights(items: Vocabulary, ids: Any) -> bool:
    """Tell a pandas Series such as `value_counts` gives from a column of ids, whose index only numbers its rows."""
    if not (hasattr(ids, "iloc") and ids.ndim == 1 and ids.dtype.kind in "iuf" and ids.index.is_unique):
        return False
    numbers_rows = ids.index.name is None and ids.index.dtype.kind == "i"
    return not numbers_rows and ids.index.nlevels == 1 and len(distinct_indices(items, "items", ids.index)) > 0


def history(items: Vocabulary, ids: Ids | Mapping[Any, float]) -> SparseRows:
    """Return one row of the known items. In a list each counts once; a mapping gives their weights."""
    if type(ids) is list or not isinstance(ids, Mapping):
        if _may_hold_weights(items, ids):
            raise SettingError(
                "items is a Series of numbers with items in its index. Pass its .to_dict() if the numbers are their "
                "weights, or its .tolist() if the numbers are the items."
            )
        return SparseRows.row(distinct_indices(items, "items", ids))
    indices = items.indices(as_sequence("items", ids))
    columns, places = np.unique(indices[indices >= 0], return_inverse=True)
    given = np.array([number(f"The weight of {item!r}", weight, 0, 1e30) for item, weight in ids.items()])
    weights = np.bincount(places, given[indices >= 0], len(columns))
    return SparseRows.row(columns[weights > 0], weights[weights > 0])


@dataclass(frozen=True)
class Subjects:
    """Whom or what the lists are for, in request order. An index of -1 is a stranger, spelt out in `strangers`."""

    vocabulary: Vocabulary
    indices: Longs
    strangers: dict[int, str]

    @classmethod
    def of(cls, vocabulary: Vocabulary, ids: Ids | None) -> Self:
        if ids is None:
            return cls(vocabulary, np.arange(len(vocabulary)), {})
        values = as_sequence("users", ids)
        indices = vocabulary.indices(values)
        strangers = {int(place): stranger_text(values[place]) for place in np.flatnonzero(indices < 0)}
        return cls(vocabulary, indices, strangers)

    def __len__(self) -> int:
        return len(self.indices)

    def keys(self) -> list[int | str]:
        """Return what tells each subject from the others, however its id was written."""
        return [self.strangers.get(place, index) for place, index in enumerate(self.indices.tolist())]


class Restrictions:
    """A request's allow and deny lists. Each is shared, or maps a subject's id to a list of its own."""

    def __init__(self, items: Vocabulary, subjects: Subjects, allow: ItemList, deny: ItemList) -> None:
        self._items = items
        self._subjects = subjects
        wanted = np.ones(len(items), np.bool_)
        if allow is not None and not isinstance(allow, Mapping):
            wanted[:] = False
            wanted[self._known("allow", allow)] = True
        if deny is not None and not isinstance(deny, Mapping):
            wanted[self._known("deny", deny)] = False
        self._candidates: Indices = np.arange(len(items), dtype=np.int32)[wanted]
        self._allowed, self._allowed_rows = self._own_lists("allow", allow)
        self._denied, self._denied_rows = self._own_lists("deny", deny)

    def eligibility(self, run: slice) -> Eligibility:
        allowed_rows = self._allowed_rows[run]
        denied = self._denied.take(self._denied_rows[run])
        return Eligibility(self._candidates, denied, self._allowed.take(allowed_rows), allowed_rows >= 0)

    def _known(self, name: str, ids: Ids) -> Longs:
        indices = self._items.indices(item_list(name, ids))
        return indices[indices >= 0]

    def _own_lists(self, name: str, lists: ItemList) -> tuple[SparseRows, Longs]:
        """Return the lists of a mapping, and the row of each subject among them or -1."""
        if not isinstance(lists, Mapping):
            return SparseRows.empty(0), np.full(len(self._subjects), -1)
        by_key: dict[int | str, list[Any]] = defaultdict(list)
        owners = Subjects.of(self._subjects.vocabulary, list(lists))
        for key, ids in zip(owners.keys(), lists.values(), strict=True):
            if ids is not None:
                by_key[key].extend(as_sequence(name, ids))
        indices = self._items.indices(list(chain.from_iterable(by_key.values())))
        ends = np.cumsum([0, *map(len, by_key.values())])
        offsets = np.concatenate([[0], np.cumsum(indices >= 0)])[ends]
        row_of = {key: row for row, key in enumerate(by_key)}
        rows = np.array([row_of.get(key, -1) for key in self._subjects.keys()], np.int64)  # noqa: SIM118
        return SparseRows.of(offsets, indices[indices >= 0]), rows
