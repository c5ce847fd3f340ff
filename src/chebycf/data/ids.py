"""Raw ids and their positions. This is the one place that converts between the two."""

import numbers
import re
import uuid
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.arrays import stored_array, text_from_arrays, text_to_arrays
from chebycf.errors import DataError
from chebycf.kernels.arrays import Longs

_INTEGER = r"0|-?[1-9][0-9]{0,18}"
_WHOLE_NUMBER = re.compile(rf"({_INTEGER})(\.0)?")
_ROUNDED = r"\d[.,]\d+[eE]\+(0?[7-9]|[1-9]\d)|\d[eE]\+[1-9]\d"
_ARROW_ARRAYS = pa.Array, pa.ChunkedArray
_SHORT_LIST = 256  # Below this, a Python loop costs less than a trip through Arrow.


class Vocabulary:
    """Sorted distinct ids, all integers or all text. An id's index is its position here.

    Parameters
    ----------
    ids : pyarrow.Array or numpy.ndarray
        Ids that are already sorted and distinct. `Vocabulary.encode` takes any others.
    """

    def __init__(self, ids: pa.Array | NDArray[np.integer]) -> None:
        values = ids if isinstance(ids, pa.Array) else pa.array(ids)
        self.is_text: bool = not pa.types.is_integer(values.type)
        self._values = values.cast(pa.large_string() if self.is_text else pa.int64())

    @classmethod
    def encode(cls, ids: pa.Array) -> tuple[Vocabulary, Longs]:
        """Return the vocabulary of integers or text in any order, and the index of each of them."""
        order = pc.array_sort_indices(ids).to_numpy()
        ordered = ids.take(order)
        is_new = np.ones(len(ids), dtype=bool)
        is_new[1:] = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy(zero_copy_only=False)
        indices = np.empty(len(ids), dtype=np.int64)
        indices[order] = np.cumsum(is_new) - 1
        return cls(ordered.filter(is_new)), indices

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self._values.equals(other._values)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} {'text' if self.is_text else 'integer'} ids>"

    @cached_property
    def ids(self) -> NDArray[Any]:
        """The ids as a read-only array of int64, or of `str` objects."""
        ids: NDArray[Any] = self._values.to_numpy(zero_copy_only=False)
        ids.flags.writeable = False
        return ids

    def take(self, indices: NDArray[np.integer]) -> pa.Array:
        """Return the ids at `indices`."""
        return self._values.take(indices)

    def indices(self, ids: Iterable[object]) -> Longs:
        """Find ids by their spelling, so that 42, 42.0, "42" and "42.0" are one id and "007" is not 7.

        Parameters
        ----------
        ids : sequence, set, array or Series

        Returns
        -------
        numpy.ndarray of int64
            The index of each id, or -1 where it is unknown.
        """
        if not self.is_text and (integers := as_plain_integers(ids)) is not None:
            return self._find_integers(integers)
        if isinstance(ids, _ARROW_ARRAYS):
            return self._find_array(ids)
        values: Any = ids if hasattr(ids, "dtype") else list(ids)
        if len(values) > _SHORT_LIST and (array := _as_one_type(values)) is not None:
            return self._find_array(array)
        return self._find_each(values.tolist() if hasattr(values, "tolist") else values)

    def index(self, value: object) -> int:
        """Find one id, as `indices` would."""
        if self.is_text:
            return self._find_text(spell(value))
        if (integer := _as_integer(value)) is None:
            return -1
        integers = self.ids.data
        place = bisect_left(integers, integer)
        return place if place < len(integers) and integers[place] == integer else -1

    def echo(self, text: str) -> str | int:
        """Return an unknown id in the type of the known ones, if it can have it."""
        integer = None if self.is_text else _as_integer(text)
        return text if integer is None else integer

    def indices_of(self, other: Vocabulary) -> Longs:
        """Return the index here of each id of `other`, or -1 where it is unknown."""
        return np.arange(len(self)) if other == self else self._find_array(other._values)

    def union(self, other: Vocabulary) -> tuple[Vocabulary, Longs, Longs]:
        """Return the ids of both, then where this vocabulary's ids and the other's stand among them."""
        both, indices = self.encode(pa.concat_arrays([self._spelt_as(other), other._spelt_as(self)]))
        return both, indices[: len(self)], indices[len(self) :]

    def followed_by(self, other: Vocabulary) -> Vocabulary:
        """Return these ids at their indices, and then the other's further ones. Integers are followed by no text."""
        ids = other._values.filter(self.indices_of(other) < 0)
        if other.is_text and not self.is_text:
            ids = pa.array([number for number in map(_as_integer, ids.to_pylist()) if number is not None], pa.int64())
        return _Extended(self, self.encode(ids.cast(self._values.type))[0]) if len(ids) else self

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return plain numeric arrays that `from_arrays` reads back."""
        return text_to_arrays(self._values) if self.is_text else {"integers": self.ids}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Vocabulary:
        """Rebuild a vocabulary without copying. Arrays that do not make one raise `ValueError`."""
        if "integers" in arrays:
            values = pa.array(stored_array(arrays, "integers", np.int64))
        else:
            values = text_from_arrays(arrays)
        if pc.any(pc.less_equal(values[1:], values[:-1])).as_py():
            raise ValueError("the ids are not sorted and distinct")
        return cls(values)

    @cached_property
    def _index_of_text(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))

    def _find_each(self, ids: Iterable[object]) -> Longs:
        if self.is_text:
            return np.array([self._find_text(text if type(text) is str else spell(text)) for text in ids], np.int64)
        return np.array(list(map(self.index, ids)), np.int64)

    def _find_text(self, text: str | None) -> int:
        if text is None:
            return -1
        index = self._index_of_text.get(text, -1)
        if index < 0 and (whole := _WHOLE_NUMBER.fullmatch(text)):
            return self._index_of_text.get(whole[1] if whole[2] else f"{text}.0", -1)
        return index

    def _find_integers(self, integers: Longs) -> Longs:
        ids = self.ids
        if not len(ids):
            return np.full(len(integers), -1)
        nearest = ids[:-1].searchsorted(integers)
        nearest[ids[nearest] != integers] = -1
        return nearest

    def _find_array(self, ids: pa.Array | pa.ChunkedArray) -> Longs:
        ids = plain_ids(ids)
        if self.is_text:
            text = ids.cast(pa.large_string())
            found = pc.index_in(text, value_set=self._values).fill_null(-1).to_numpy().astype(np.int64)
            # Only a whole number has a second spelling.
            retry = np.flatnonzero((found < 0) & _matches(text, _WHOLE_NUMBER.pattern))
            other = pc.replace_substring_regex(text.take(retry), r"^(-?\d+)$", r"\1.0.0")
            other = pc.utf8_slice_codeunits(other, 0, -2)
            found[retry] = pc.index_in(other, value_set=self._values).fill_null(-1).to_numpy()
            return np.asarray(found)
        if not pa.types.is_integer(ids.type):
            try:
                ids = _parse_integers(pc.if_else(_matches(ids, _WHOLE_NUMBER.pattern), ids, None))
            except pa.ArrowInvalid:  # A number beyond int64.
                return self._find_each(ids.to_pylist())
        found = self._find_integers(ids.fill_null(0).to_numpy())
        found[ids.is_null().to_numpy(zero_copy_only=False)] = -1
        return found

    def _spelt_as(self, other: Vocabulary) -> pa.Array:
        """Return these ids in a type that also holds `other`'s. An integer keeps its spelling there."""
        if self.is_text or not other.is_text:
            return self._values
        found = other.indices_of(self)
        return pc.coalesce(other.take(pa.array(found, mask=found < 0)), self._values.cast(pa.large_string()))


class _Extended(Vocabulary):
    """Two sorted runs of ids, one after the other."""

    def __init__(self, first: Vocabulary, later: Vocabulary) -> None:
        super().__init__(pa.concat_arrays([first._values, later._values]))
        self._first, self._later = first, later

    def index(self, value: object) -> int:
        if self.is_text:
            return super().index(value)
        if (index := self._first.index(value)) >= 0:
            return index
        return index + len(self._first) if (index := self._later.index(value)) >= 0 else -1

    def _find_integers(self, integers: Longs) -> Longs:
        first, later = self._first._find_integers(integers), self._later._find_integers(integers)
        return np.where(later < 0, first, later + len(self._first))


def spell(value: object) -> str | None:
    """Return an id as text, a whole number without its decimal point. None and NaN give None."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            if (text := value.decode()).isprintable():
                return text
        return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return None
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def plain_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return ids of any Arrow type as int64 where they are all whole numbers that fit, else as text."""
    if isinstance(ids, pa.ChunkedArray):
        ids = ids.combine_chunks()
    if pa.types.is_dictionary(ids.type):
        return plain_ids(ids.dictionary).take(ids.indices)
    if ids.type in (pa.string(), pa.large_string(), pa.string_view()):
        return ids.cast(pa.large_string())
    if pa.types.is_floating(ids.type):
        ids = pc.if_else(pc.is_nan(ids), None, ids)
    if pa.types.is_integer(ids.type) or pa.types.is_floating(ids.type) or pa.types.is_decimal(ids.type):
        with suppress(pa.ArrowInvalid):
            return ids.cast(pa.int64())
    return pa.array([spell(value) for value in ids.to_pylist()], pa.large_string())


def typed_ids(text: pa.Array) -> pa.Array:
    """Return the ids of a text file: trimmed, and as integers only when nothing is lost by it."""
    text = pc.utf8_trim_whitespace(text)
    for pattern in (_INTEGER, rf"({_INTEGER})\.0"):
        if _matches(text[:16], pattern).all() and _matches(text, pattern).all():
            with suppress(pa.ArrowInvalid):
                return _parse_integers(text)
    return text


def refuse_rounded(ids: pa.Array, where: str) -> None:
    """Refuse ids that have passed through floating point and lost digits, so that different ones have merged."""
    rounded: list[Any] = []
    if pa.types.is_floating(ids.type):
        limit = 2.0 ** (np.finfo(ids.type.to_pandas_dtype()).nmant + 1)
        rounded = ids.filter(pc.greater_equal(pc.abs(ids), limit))[:1].to_pylist()
    elif ids.type in (pa.string(), pa.large_string()):
        signed = ids.filter(pc.match_substring(ids, "+"))
        rounded = signed.filter(_matches(signed, _ROUNDED))[:1].to_pylist()
    if rounded:
        raise DataError(
            f"{where} holds ids such as {rounded[0]}. A spreadsheet or a column of floats has rounded them, so "
            "different ids may have merged. Export them again from their source, as text or as integers."
        )


def is_blank(text: pa.Array) -> NDArray[np.bool_]:
    """Tell which values are null or nothing but white space."""
    if pa.types.is_integer(text.type):
        return np.asarray(text.is_null().to_numpy(zero_copy_only=False))
    blank = pc.or_(pc.equal(pc.binary_length(text), 0), pc.utf8_is_space(text)).fill_null(True)
    return np.asarray(blank.to_numpy(zero_copy_only=False))


def as_plain_integers(ids: Iterable[object]) -> Longs | None:
    """Return an array or a list of nothing but integers as int64, which is the usual request and the quickest."""
    if type(ids) is np.ndarray:
        return ids.astype(np.int64) if ids.dtype.kind == "i" else None
    if type(ids) is list and set(map(type, ids)) == {int}:
        try:
            return np.array(ids, np.int64)
        except OverflowError:
            return None
    return None


def _as_integer(value: object) -> int | None:
    if not isinstance(value, (str, bool)) and isinstance(value, (int, numbers.Integral)):
        integer = int(value)
    elif whole := _WHOLE_NUMBER.fullmatch(spell(value) or ""):
        integer = int(whole[1])
    else:
        return None
    return integer if -(2**63) <= integer < 2**63 else None


def _as_one_type(values: Any) -> pa.Array | pa.ChunkedArray | None:
    """Return the values in Arrow, or None where they mix types or Arrow has no type for them."""
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        return None


def _matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    matched = pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False)
    return np.asarray(matched.to_numpy(zero_copy_only=False))


def _parse_integers(text: pa.Array) -> pa.Array:
    return pc.replace_substring(text, ".0", "").cast(pa.int64())
