"""Number the ids of a column as they stream past."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.arrays import text_to_arrays
from chebycf.kernels.memory import require_memory

_WORD = 8
_ROWS_BEFORE_NUMBA = 1 << 18  # Arrow starts afresh with each batch, but a small log is done before Numba has loaded.


class IdCoder:
    """Gives each distinct id a code from 0, in the order of their first appearance."""

    def __init__(self) -> None:
        self._new_ids: list[pa.Array] = []
        self._table: _Table | None = None
        self._n_rows = 0

    @property
    def values(self) -> pa.Array:
        """The id of each code."""
        return pa.concat_arrays(self._new_ids or [pa.array([], pa.large_string())])

    def codes(self, ids: pa.Array) -> NDArray[np.int32]:
        """Return the code of each id. They are all int64 or all large strings, and none is null."""
        self._n_rows += len(ids)
        if self._n_rows <= _ROWS_BEFORE_NUMBA:
            encoded = pc.dictionary_encode(pa.concat_arrays([*self._new_ids, ids]))
            self._new_ids = [encoded.dictionary]
            return np.asarray(encoded.indices.to_numpy()[len(encoded) - len(ids) :])
        self._new_ids = self._new_ids or [ids[:0]]
        if self._table is None or not self._table.has_room_for(ids):
            self._table, known = None, self.values
            self._table = _Table(known, ids)
        n_known, codes = self._table.n_codes, self._table.codes(ids)
        if self._table.n_codes > n_known:
            rows = np.flatnonzero(codes >= n_known)
            highest = np.maximum.accumulate(codes[rows])
            self._new_ids.append(ids.take(rows[np.diff(highest, prepend=-1) > 0]))
        return codes


class _Table:
    """A hash table of the `known` ids, with room for more."""

    def __init__(self, known: pa.Array, coming: pa.Array) -> None:
        n_buckets, n_words = (
            1 << (3 * len(known) + 2 * len(coming)).bit_length(),
            3 * (_words(known) + _words(coming)) + 1,
        )
        require_memory(_WORD * (n_buckets + n_words), f"Numbering {len(known):,} ids", "Read a part of the log.")
        self._buckets, self._entries = np.zeros(n_buckets, np.uint64), np.empty(n_words, np.uint64)
        self._used = np.array([0, 1])
        self.codes(known)

    @property
    def n_codes(self) -> int:
        return int(self._used[0])

    def has_room_for(self, ids: pa.Array) -> bool:
        n_codes, n_words = self._used.tolist()
        return bool(2 * (n_codes + len(ids)) <= len(self._buckets) and n_words + _words(ids) <= len(self._entries))

    def codes(self, ids: pa.Array) -> NDArray[np.int32]:
        from chebycf.kernels.cpu.ids import code_strings

        if pa.types.is_integer(ids.type):
            content, offsets = ids.to_numpy().view(np.uint8), _WORD * np.arange(len(ids) + 1)
        else:
            text = text_to_arrays(ids)
            content, offsets = text["utf8"], text["offsets"]
        padded = np.concatenate([content, np.zeros(2 * _WORD, np.uint8)])
        words = np.ndarray(len(content) + _WORD + 1, "<u8", padded, strides=1)
        hashes, codes = np.empty(len(ids), np.uint64), np.empty(len(ids), np.int32)
        code_strings(words, offsets, hashes, self._buckets, self._entries, self._used, codes)
        return codes


def _words(ids: pa.Array) -> int:
    """Return a bound on the words that these ids' entries take."""
    return int(ids.nbytes // _WORD + 2 * len(ids))
