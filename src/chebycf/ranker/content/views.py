"""Each column of a catalogue as rows of length 1, whose dot products say how alike two items are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from chebycf.data.catalogue import AVAILABLE, Catalogue, coded, kind_of, taken
from chebycf.kernels.arrays import Floats, Longs

type View = sp.csr_array | Floats

_MOST_WORDS = 512
_BINS = 4, 16
_DIMENSIONS = 128
_SAMPLED_VECTORS = 8192
_ROWS_AT_ONCE = 1 << 14


def described(catalogue: Catalogue) -> dict[str, pa.Array]:
    """Return the columns that say what an item is. The titles go by an empty name."""
    titles = {"": catalogue.titles} if catalogue.has_titles else {}
    return titles | {name: column for name, column in catalogue.attributes.items() if name != AVAILABLE}


def views_of(catalogue: Catalogue, rows: Longs) -> Iterator[tuple[str, View]]:
    """Yield named views of these rows of the catalogue, where -1 is an item that it lacks."""
    for name, whole in described(catalogue).items():
        column = taken(whole, rows)
        kind = kind_of(column) if name else "labels"
        if kind == "vector":
            yield f"vector:{name}", _reduced(column)
        elif kind == "labels":
            yield f"words:{name}", _weighted(_words(column))
        else:
            yield f"value:{name}", _weighted(_counts(column)[1])
        if kind == "number":  # It may be a category's code or an amount, and the log will tell which.
            yield f"size:{name}", _weighted(_bins(column))


def by_column(worth: Mapping[str, float]) -> dict[str, float]:
    """Add up the weights of each column's views, from the largest."""
    sums: defaultdict[str, float] = defaultdict(float)
    for view, weight in worth.items():
        sums[view.partition(":")[2] or "title"] += weight
    return {name: round(sums[name], 3) for name in sorted(sums, key=sums.__getitem__, reverse=True)}


def _unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    scales = matrix.power(2).sum(axis=1).clip(1e-30) ** -0.5
    values = (matrix.data * scales.repeat(np.diff(matrix.indptr))).astype(np.float32)
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _counts(column: pa.Array) -> tuple[pa.Array, sp.csr_array]:
    values, rows = coded(column)
    return values, rows.to_scipy(len(values))


def _words(column: pa.Array) -> sp.csr_array:
    """Count each item's words, and its labels that are not just one word."""
    labels, by_item = _counts(column)
    pieces, by_label = _counts(pc.utf8_split_whitespace(labels, max_splits=_MOST_WORDS))
    # The pattern is slow, so it meets each piece once.
    words, by_piece = _counts(pc.split_pattern_regex(pc.utf8_lower(pieces), r"[^\pL\pN\pM]+"))
    by_label = by_label @ by_piece[:, pc.not_equal(words, "").to_numpy(zero_copy_only=False)]
    whole = sp.diags_array((by_label.sum(axis=1) != 1).astype(np.float32))
    return sp.csr_array(by_item @ sp.hstack([by_label, whole], "csr"))


def _bins(column: pa.Array) -> sp.csr_array:
    numbers = column.to_numpy(zero_copy_only=False)
    is_blank = np.isnan(numbers)
    shares = np.sort(numbers[~is_blank]).searchsorted(numbers) / max(int((~is_blank).sum()), 1)
    return sp.csr_array(sp.hstack([_counts(pa.array(shares * n // 1, mask=is_blank))[1] for n in _BINS], "csr"))


def _weighted(counts: sp.csr_array) -> sp.csr_array:
    """Weigh terms by their rarity. One that a single item has, or every item, tells no two apart."""
    n_items, holders = counts.shape[0], np.bincount(counts.indices, minlength=counts.shape[1])
    useful = np.flatnonzero((holders > 1) & (holders < n_items))
    terms = counts[:, useful]
    terms.data = np.log1p(terms.data) * np.log(n_items / holders[useful])[terms.indices]
    return _unit_rows(terms)


def _reduced(column: pa.Array) -> Floats:
    """Take out what all the vectors share, and keep their main directions."""
    given = np.flatnonzero(column.is_valid())
    vectors = column.flatten().to_numpy().reshape(len(given), column.type.list_size)
    sample = vectors[:: 1 + len(given) // _SAMPLED_VECTORS].astype(np.float32)
    mean = sample.sum(axis=0) / max(len(sample), 1)
    axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, ::-1][:, :_DIMENSIONS].copy()
    reduced = np.zeros((len(column), axes.shape[1]), np.float32)
    for first in range(0, len(given), _ROWS_AT_ONCE):
        some = (vectors[first : first + _ROWS_AT_ONCE] - mean) @ axes
        reduced[given[first : first + _ROWS_AT_ONCE]] = some / np.linalg.norm(some, axis=1, keepdims=True).clip(1e-3)
    return reduced
