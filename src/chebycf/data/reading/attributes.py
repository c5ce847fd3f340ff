"""Telling what a column of a catalogue holds, and giving it the type that `Catalogue` keeps."""

from collections import defaultdict
from string import digits

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.catalogue import LABELS, blanks_as_null, taken
from chebycf.data.database import Workspace
from chebycf.data.ids import plain_ids
from chebycf.data.reading.numbers import number_sql
from chebycf.data.reading.table import is_text
from chebycf.errors import DataError

_YES = pa.array(["yes", "y", "true", "in stock", "in_stock", "instock", "available"])
_NO = pa.array(["no", "n", "false", "out of stock", "out_of_stock", "outofstock", "sold out", "unavailable"])
_NOTHING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n"])
_CURRENCIES = r"(?i)^(USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|SEK|US|R)\b|(USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|SEK|kr|zł)$"
_NUMBER = r"^[^\pL|/:]*\d[^\pL|/:]*([eE][-+]?\d+)?$"
_CODE = r"^0\d+$|^\d{16,}$"  # As a number it would lose its zeros or its last digits.
_VECTOR = r"^(array\(|[\[({])\[?\s*[-+]?\d*\.?\d[^\pL]*([eE][^\pL]+)*(,\s*dtype=\w+\))?$|^([-+\d.eE]+[\s,;|]+){8}"
_FRACTION = r"\.|[eE]-"
_SHORTEST_VECTOR = 8  # Shorter lists of differing lengths may be prices or sizes.
_FEWEST_JOINED = 16
_MOSTLY = 0.9
_SAMPLE = 200
_ROWS_AT_ONCE = 1 << 13


class Typing:
    """Types the columns of one table. `notes` tell of those that are not what they seem."""

    def __init__(self, space: Workspace, decimal: str | None) -> None:
        self._space, self._decimal = space, decimal
        self.notes: list[str] = []

    def attribute(self, column: pa.Array, where: str) -> pa.Array | None:
        """Return None for a column that holds nothing of use. `where` names it in messages."""
        kind = column.type
        if pa.types.is_boolean(kind):
            return column
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_integer(kind):
            numbers = column.cast(pa.float64(), safe=False)
            if not pa.types.is_integer(kind) or (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:
                return pc.if_else(pc.is_finite(numbers), numbers, None)
        if hasattr(kind, "value_type") and not pa.types.is_nested(kind.value_type):
            return _of_lists(column.cast(pa.large_list(kind.value_type)), where)
        if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            self.notes.append(f"{where} holds records or bytes, and is left out.")
            return None
        return self.of_text(trimmed(column), where)

    def of_text(self, text: pa.Array, where: str) -> pa.Array:
        sample = text.drop_null()[:_SAMPLE]
        if _holds(sample, _VECTOR) > 0.5 and _holds(sample, _FRACTION):
            return _vectors_of_text(text, where)
        distinct = text.dictionary_encode()
        return self._of_distinct(distinct.dictionary, where).take(distinct.indices)

    def availability(self, column: pa.Array, where: str) -> pa.Array:
        """Return yes or no for each row. A number, such as the stock, is yes if it is positive."""
        text = trimmed(column).dictionary_encode()
        words = pc.utf8_lower(text.dictionary)
        numbers = pc.if_else(pc.match_substring_regex(words, r"^-?\d+(\.\d*)?$"), words, None).cast(pa.float64())
        flags = pc.coalesce(flags_of(words), pc.greater(numbers, 0))
        if len(odd := text.dictionary.filter(pc.and_not(flags.is_null(), pc.is_in(words, _NOTHING)))):
            raise DataError(f"{where} holds {odd[0].as_py()!r}. Write yes or no, true or false, or a number in stock.")
        return flags.take(text.indices)

    def _of_distinct(self, text: pa.Array, where: str) -> pa.Array:
        words = pc.utf8_lower(text)
        is_given = pc.invert(pc.is_in(words, _NOTHING))
        flags = flags_of(words)
        if 0 < len(flags) - flags.null_count == is_given.true_count:
            return flags
        if _holds(text[:_SAMPLE], r"\d") and not _holds(text, _CODE):
            numbers = self._numbers(pc.if_else(is_given, text, None), where)
            if numbers is not None:
                return numbers
        if _holds(text[:_SAMPLE], r"""^\[(["'\d].*)?\]$""") > _MOSTLY:  # A list, as JSON or Python writes it.
            text = pc.replace_substring_regex(text, r"""^\[["']?|["']?\]$""", "")
            return _labels(pc.split_pattern_regex(text, r"""["'], ?["']|\b, ?\b"""))
        return _labels(pc.split_pattern(text, "|"))

    def _numbers(self, text: pa.Array, where: str) -> pa.Array | None:
        if _holds(pc.replace_substring_regex(text[:_SAMPLE].drop_null(), _CURRENCIES, ""), _NUMBER) < _MOSTLY / 2:
            return None
        bare = pc.replace_substring_regex(text, _CURRENCIES, "")
        relation = self._space.database.from_arrow(pa.table({"value": bare}))
        try:
            sql = number_sql(relation, self._decimal, where)
        except DataError as doubt:
            self.notes.append(f"{doubt} Until then it counts as labels.")
            return None
        numbers = relation.select(sql).to_arrow_table()[0].combine_chunks()
        odd = text.filter(pc.is_inf(numbers))
        if 0 < len(odd) <= max(1, (1 - _MOSTLY) * len(text)):
            self.notes.append(f"{where} counts as labels, as {odd[0].as_py()!r} is no number.")
        return None if len(odd) else pc.if_else(pc.is_nan(numbers), None, numbers)


def trimmed(column: pa.Array) -> pa.Array:
    """Return any plain values as text, with null for a blank."""
    is_spelt = is_text(column.type) or pa.types.is_boolean(column.type) or pa.types.is_temporal(column.type)
    return blanks_as_null(pc.utf8_trim_whitespace((column if is_spelt else plain_ids(column)).cast(pa.large_string())))


def with_vectors_joined(attributes: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Make one vector of many numbered columns of numbers, such as `emb_0` to `emb_383`."""
    runs, joined = defaultdict(list), dict(attributes)
    for name, column in attributes.items():
        if name[-1:].isdecimal() and column.type == pa.float64():
            runs[name.rstrip(digits).rstrip("_ .") or "vector"].append(name)
    for stem, names in runs.items():
        if len(names) >= _FEWEST_JOINED and stem not in attributes:
            cells = np.stack([joined.pop(name).to_numpy(zero_copy_only=False) for name in names], axis=1)
            joined[stem] = _vectors(pa.FixedSizeListArray.from_arrays(cells.ravel(), len(names)), stem)
    return joined


def _grouped(values: pa.Array, owners: NDArray[np.integer], n_items: int) -> pa.Array:
    """Return a list of labels for each item, or null. The owners of the values rise, and none has a value twice."""
    lengths = np.bincount(owners, minlength=n_items)
    return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), values, LABELS, mask=pa.array(lengths == 0))


def joined_labels(lists: pa.Array, owners: NDArray[np.integer], n_items: int) -> pa.Array:
    """Give each item the distinct labels of all the lists that it owns."""
    values = trimmed(lists.flatten()).dictionary_encode()
    owners = owners.repeat(pc.list_value_length(lists).fill_null(0).to_numpy()).astype(np.int64)
    codes = values.indices.fill_null(-1).to_numpy()
    keys, firsts = np.unique((owners << 32 | codes)[codes >= 0], return_index=True)
    keys = keys[np.lexsort((firsts, keys >> 32))]
    return _grouped(values.dictionary.take(keys & 0xFFFFFFFF), keys >> 32, n_items)


def _labels(lists: pa.Array) -> pa.Array:
    return joined_labels(lists, np.arange(len(lists)), len(lists))


def flags_of(words: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(words, _YES), True, pc.if_else(pc.is_in(words, _NO), False, None))


def _holds(text: pa.Array, pattern: str) -> float:
    """Return the share of the values that match."""
    return float(pc.match_substring_regex(text, pattern).true_count / max(len(text), 1))


def _of_lists(lists: pa.Array, where: str) -> pa.Array:
    if not pa.types.is_floating(lists.type.value_type):
        lengths = _lengths(lists)
        is_quantised = lists.type.value_type.equals(pa.int8()) and lengths[0] == lengths[-1]
        return _vectors(lists, where) if is_quantised else _labels(lists)
    lengths = _lengths(lists)
    return _labels(lists) if lengths[0] < lengths[-1] < _SHORTEST_VECTOR or lengths[-1] < 2 else _vectors(lists, where)


def _lengths(lists: pa.Array) -> list[int]:
    """Return the distinct lengths of the lists that are not empty, rising."""
    return sorted(filter(None, pc.list_value_length(lists).unique().to_pylist())) or [0]


def _vectors_of_text(text: pa.Array, where: str) -> pa.Array:
    if _holds(text, r"\.\.\."):
        raise DataError(f"{where} holds vectors that were cut short with '...'. Save them as lists, or in Parquet.")
    parts = []
    for first in range(0, len(text), _ROWS_AT_ONCE):
        some = text[first : first + _ROWS_AT_ONCE]
        some = pc.if_else(pc.is_in(pc.utf8_lower(some), _NOTHING), None, some)
        some = pc.replace_substring_regex(some, r"^array\(|,\s*dtype=\w+\)$", "")
        for mark in ",;|":
            some = pc.replace_substring(some, mark, " ")
        try:
            cells = pc.ascii_split_whitespace(blanks_as_null(pc.ascii_trim(some, "[](){} \r\n\t")))
            parts.append(cells.cast(pa.large_list(pa.float32())))
        except pa.ArrowInvalid as error:
            raise DataError(f"{where} holds vectors, and something else too. {error}.") from None
    return _of_lists(pa.concat_arrays(parts), where)


def _vectors(lists: pa.Array, where: str) -> pa.Array:
    """Scale each vector to length 1. One of zeros, or with a gap, counts as blank."""
    *others, size = _lengths(lists)
    if others:
        raise DataError(f"{where} holds vectors of {others[0]} and of {size} numbers. Make all with one encoder.")
    rows = np.flatnonzero(pc.list_value_length(lists).fill_null(0).to_numpy())
    given = lists.flatten().to_numpy(zero_copy_only=False).reshape(len(rows), size)
    vectors, places = np.zeros(given.shape, np.float16), np.full(len(lists), -1)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = given[first : first + _ROWS_AT_ONCE].astype(np.float64)
        norms = np.linalg.norm(some, axis=1)
        sound = np.flatnonzero(np.isfinite(norms) & (norms > 0))
        vectors[first + sound], places[rows[first + sound]] = some[sound] / norms[sound, None], first + sound
    return taken(pa.FixedSizeListArray.from_arrays(vectors.ravel(), size), places)
