"""Turning the raw ids of a request into indices: its users, and its history."""

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chebycf.checks import number, one_of
from chebycf.data.ids import Vocabulary, spell
from chebycf.errors import SettingError, UnknownIdError, warn_unmatched
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon, Question

type Id = str | int | float | np.generic
type Ids = Id | Iterable[Any]
type Basket = Ids | Mapping[Any, float]

_PLAIN_IDS = frozenset({str, int})


def question(exclude_seen: bool, horizon: Horizon | None) -> Question:
    return Question(exclude_seen, None if horizon is None else one_of("horizon", horizon, "next", "period"))


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) != 0


def as_sequence(name: str, ids: Any) -> Any:
    """Return ids as a list or a flat array. One id alone, such as a string, is a list of one."""
    if type(ids) is np.ndarray and ids.ndim == 1 and not ids.dtype.hasobject:
        return ids
    if type(ids) is not list:
        if not is_collection(ids):
            return [ids.item() if isinstance(ids, np.ndarray) else ids]
        if len(shape := getattr(ids, "shape", (0,))) != 1:
            raise SettingError(f"{name} must be a flat list of ids, not a table or an array of shape {shape}.")
        if isinstance(dtype := getattr(ids, "dtype", None), np.dtype) and dtype.kind != "O":
            return np.asarray(ids)
        ids = ids.to_pylist() if isinstance(ids, pa.Array | pa.ChunkedArray) else list(ids)
    kinds = set(map(type, ids)) - _PLAIN_IDS
    if any(issubclass(kind, Iterable) and not issubclass(kind, str | bytes) for kind in kinds):
        raise SettingError(f"{name} must be a flat list of ids, not a list of lists or of pairs.")
    return ids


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


def may_hold_weights(items: Vocabulary, ids: Any) -> bool:
    """Tell a pandas Series such as `value_counts` gives from a column of ids, whose index only numbers its rows."""
    if not (hasattr(ids, "iloc") and ids.ndim == 1 and ids.dtype.kind in "iuf" and ids.index.is_unique):
        return False
    numbers_rows = ids.index.name is None and ids.index.dtype.kind == "i"
    return not numbers_rows and ids.index.nlevels == 1 and bool((items.indices(ids.index) >= 0).any())


def history(items: Vocabulary, ids: Basket) -> History:
    """Return the known items as one history. A sequence is oldest first, and a mapping gives their weights."""
    if type(ids) is list or not isinstance(ids, Mapping):
        if may_hold_weights(items, ids):
            raise SettingError(
                "items is a Series of numbers with items in its index. Pass its .to_dict() if the numbers are their "
                "weights, or its .tolist() if the numbers are the items."
            )
        indices = items.indices(as_sequence("items", ids))
        known, is_ordered = indices[indices >= 0], type(ids) is list or not isinstance(ids, Set)
        return History.of_rows(SparseRows.row(known if is_ordered else np.sort(known)), ordered=is_ordered)
    indices = items.indices(as_sequence("items", ids))
    columns, places = np.unique(indices[indices >= 0], return_inverse=True)
    given = np.array([number(f"The weight of {item!r}", weight, 0, 1e30) for item, weight in ids.items()])
    weights = np.bincount(places, given[indices >= 0], len(columns))
    return History.of_rows(SparseRows.row(columns[weights > 0], weights[weights > 0]))


def warn_if_unknown(items: Vocabulary, baskets: Iterable[Basket], name: str) -> None:
    """Say why histories came out empty, unless they were given so."""
    ids = [item for basket in baskets for item in as_sequence("items", basket)]
    if ids and items.indices(ids).max() < 0:
        warn_unmatched(f"The model knows none of the items in {name}, such as {spell(ids[0])!r}, and ignores them.")


class Subjects(NamedTuple):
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
        strangers = {place: stranger_text(values[place]) for place in (indices < 0).nonzero()[0].tolist()}
        return cls(vocabulary, indices, strangers)

    def distinct(self) -> Self:
        """Keep each one where it first stands."""
        keys = list(dict.fromkeys(self.keys()))
        indices = np.array([-1 if isinstance(key, str) else key for key in keys], np.int64)
        return type(self)(self.vocabulary, indices, {at: key for at, key in enumerate(keys) if isinstance(key, str)})

    def labels(self) -> Any:
        """Return each one's id, as a column of a `Result`. Integers become text only beside a stranger's text."""
        if not self.strangers:
            return (self.vocabulary if self.vocabulary.is_text else self.vocabulary.ids).take(self.indices)
        unknown = self.indices < 0
        known = self.vocabulary.take(pa.array(self.indices, mask=unknown))
        texts = list(self.strangers.values())
        echoes = list(map(self.vocabulary.echo, texts))
        strangers = pa.array(texts, pa.large_string()) if str in map(type, echoes) else pa.array(echoes, pa.int64())
        labels = pc.replace_with_mask(known.cast(strangers.type), unknown, strangers)
        return labels.to_numpy(zero_copy_only=False) if strangers.type == pa.int64() else labels

    def keys(self) -> list[int | str]:
        """Return what tells each subject from the others, however its id was written."""
        return [self.strangers.get(place, index) for place, index in enumerate(self.indices.tolist())]
