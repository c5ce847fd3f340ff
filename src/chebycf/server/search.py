"""Finding items by title or id, as people type them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import chebycf
from chebycf.kernels.arrays import Longs

_PLAIN_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}
_PUNCTUATION = r"[\pP`\x{2bc}]+"
_YEAR = r" \(\d{4}\)$"
_SPACE, _NOTHING = pa.scalar(" ", pa.large_string()), pa.scalar("", pa.large_string())
_ITEMS_AT_ONCE = 1 << 15


class ItemSearch:
    """The items of one model, most popular first."""

    def __init__(self, model: chebycf.Model) -> None:
        items, order = model.every_item, np.argsort(-model.engine.item_counts, kind="stable")
        columns = {"item_id": items.take(order)}
        if model.catalogue is not None and model.catalogue.has_titles:
            columns["title"] = model.catalogue.titles_for(items).take(order)
        self._items = pa.table(columns)
        self._names = [_folded(column.cast(pa.large_string()).fill_null("")) for column in columns.values()]
        self._bare = _squeezed(pc.replace_substring_regex(self._names[-1], _YEAR, ""))
        text = pc.binary_join_element_wise(_NOTHING, *self._names, _NOTHING, _SPACE)
        # "T-shirt" is "tshirt", and also "t" and "shirt".
        self._joined = pc.replace_substring_regex(text, _PUNCTUATION, "")
        self._words = pc.binary_join_element_wise(self._joined, _parted(text), _NOTHING)

    def find(self, query: str, n: int) -> pa.Table:
        """Return the n best matches. Among equally good ones, the most popular come first."""
        found: dict[int, None] = {}
        for matches in self._matches(_folded(pa.array([query], pa.large_string())), n):
            found |= dict.fromkeys(matches[:n].tolist())
            if len(found) >= n:
                break
        return self._items.take(np.array(list(found)[:n], np.int64))

    def _matches(self, query: pa.Array, n: int) -> Iterator[Longs]:
        """Yield the whole title or id, then whole words, then the starts of words, and then any part of them."""
        typed, bare = query[0].as_py(), _squeezed(query)[0].as_py()
        words = sorted(set(_parted(query)[0].as_py().split()), key=len, reverse=True)
        if not typed:
            yield np.arange(min(n, len(self._items)))
            return
        for names in self._names:
            yield _places(pc.equal(names, typed))
        if not words:
            yield _holding(self._names[-1], [typed])
            return
        yield _places(pc.equal(self._bare, bare))
        starts, parts = [], []
        for first in range(0, len(self._items), _ITEMS_AT_ONCE):  # A common word is found long before the end.
            parts.append(first + _holding(self._joined[first : first + _ITEMS_AT_ONCE], words))
            some = self._words.take(parts[-1])
            yield parts[-1][_holding(some, [f" {word} " for word in words])]
            starts.append(parts[-1][_holding(some, [f" {word}" for word in words])])
        yield from starts + parts
        if not any(map(len, parts)):  # "teapot" for "Tea pot"
            yield _holding(self._bare, [bare])


def _holding(texts: pa.Array, pieces: list[str]) -> Longs:
    places = np.arange(len(texts))
    for piece in pieces:
        holds = _places(pc.match_substring(texts, piece))
        texts, places = texts.take(holds), places[holds]
    return places


def _places(marks: pa.Array) -> Longs:
    return np.flatnonzero(marks)


def _folded(text: pa.Array) -> pa.Array:
    """Return text in lower case, without accents and with single spaces."""
    text = pc.utf8_lower(pc.utf8_normalize(pc.replace_substring(text, "\xb4", "'"), "NFKD"))
    text = pc.replace_substring_regex(text, r"[\x{300}-\x{36f}]", "")
    for letter, plain in _PLAIN_LETTERS.items():
        text = pc.replace_substring(text, letter, plain)
    return pc.binary_join(pc.utf8_split_whitespace(pc.utf8_trim_whitespace(text)), _SPACE)


def _parted(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, _PUNCTUATION, " ")


def _squeezed(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring_regex(text, _PUNCTUATION, ""), " ", "")
