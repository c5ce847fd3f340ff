"""Numbering byte strings by a hash table that lasts from one batch to the next.

An *entry* is a word that holds a string's length and code, followed by the string in at least two whole words, so that
most ids take no branch on their length. A *bucket* is 0, or the high bits of a hash above the place of an entry.
"""

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Indices, Longs
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.vector import prefetch

Words = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_ONE, _TWO, _HALF = np.uint64(1), np.uint64(2), np.uint64(32)
_PLACE = np.uint64((1 << 40) - 1)
_MASKS = np.array([(1 << 8 * n_bytes) - 1 for n_bytes in range(9)], np.uint64)
_AHEAD = np.uint64(16)


@inlined
def _word(words: Words, start: int, end: int) -> np.uint64:
    word: np.uint64 = words[np.uint64(start)] & _MASKS[np.uint64(min(max(end - start, 0), 8))]
    return word


@inlined
def _mixed(state: np.uint64, word: np.uint64) -> np.uint64:
    state = (state ^ word) * _ODD
    return state ^ state >> _HALF


@kernel
def code_strings(
    words: Words, offsets: Longs, hashes: Words, buckets: Words, entries: Words, used: Longs, codes: Indices
) -> None:
    """Give each string the code of its first appearance, from 0.

    `words[k]` is the eight bytes from byte k on, and `hashes` is scratch. `used` counts the codes and the words of
    `entries` so far. There has to be room for every string to be new.
    """
    n_rows, last_row, last = np.uint64(len(codes)), np.uint64(len(codes) - 1), np.uint64(len(buckets) - 1)
    for row in range(n_rows):
        first, end = offsets[row], offsets[row + _ONE]
        state = _mixed(_mixed(np.uint64(end - first) * _ODD, _word(words, first, end)), _word(words, first + 8, end))
        for start in range(first + 16, end, 8):
            state = _mixed(state, _word(words, start, end))
        hashes[row] = _mixed(state, _ODD)
    for row in range(n_rows):
        # A row waits for its bucket and then for its entry, so later rows send for theirs now.
        prefetch(buckets[hashes[min(row + _TWO * _AHEAD, last_row)] & last :], 0, 8)
        entry = buckets[hashes[min(row + _AHEAD, last_row)] & last] & _PLACE
        prefetch(entries[entry:], 0, 8)
        prefetch(entries[entry + _TWO :], 0, 8)
        first, end = offsets[row], offsets[row + _ONE]
        head, second, length = _word(words, first, end), _word(words, first + 8, end), np.uint64(end - first)
        bucket, tag = hashes[row] & last, hashes[row] & ~_PLACE
        while buckets[bucket]:
            entry = buckets[bucket] & _PLACE
            if buckets[bucket] & ~_PLACE == tag and entries[entry] >> _HALF == length:
                difference, place = entries[entry + _ONE] ^ head | entries[entry + _TWO] ^ second, entry + _TWO
                for start in range(first + 16, end, 8):
                    place += _ONE
                    difference |= entries[place] ^ _word(words, start, end)
                if not difference:
                    codes[row] = entries[entry]
                    break
            bucket = bucket + _ONE & last
        else:
            codes[row], buckets[bucket] = used[0], tag | np.uint64(used[1])
            entries[used[1]] = length << _HALF | np.uint64(used[0])
            for start in range(first, max(end, first + 16), 8):
                used[1] += 1
                entries[used[1]] = _word(words, start, end)
            used[0] += 1
            used[1] += 1
