"""How alike items are by all their attributes together, and each one's nearest."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import Doubles, Floats, Longs, as_floats
from chebycf.kernels.threads import Workers, serial_blas
from chebycf.ranker.content.views import View
from chebycf.tables.neighbours import Neighbours, Paths

_POPULARITY = 0.1  # Among equally alike items, those with more users come first.
_FEWEST_PATHS, _PATHS_PER_ROW = 200_000_000, 512
_CAPS = 8 * 2 ** np.arange(20)
_CELL = 256
_FEWEST_COMPARED, _COMPARISONS = 1024, 200_000_000
_MOST_CELLS = 1024
_ROWS_AT_ONCE = 1024


class Likeness(NamedTuple):
    """Two items' likeness is the dot product of their `terms` plus that of their `vectors`. It is at most 1."""

    terms: sp.csr_array
    vectors: Floats

    @classmethod
    def of(cls, views: Mapping[str, View], worth: Mapping[str, float], n_items: int) -> Self:
        """Where no view is of known worth, all count alike."""
        weights = {name: worth[name] for name in views if name in worth} or dict.fromkeys(views, 1.0)
        parts = [views[name] * np.float32((weight / sum(weights.values())) ** 0.5) for name, weight in weights.items()]
        terms = [sp.csr_array((n_items, 1), dtype=np.float32), *(own for own in parts if sp.issparse(own))]
        vectors = [np.empty((n_items, 0), np.float32), *(own for own in parts if isinstance(own, np.ndarray))]
        return cls(sp.csr_array(sp.hstack(terms, "csr")), np.hstack(vectors))

    def first(self, n_items: int) -> Self:
        return type(self)(self.terms[:n_items], self.vectors[:n_items])

    def nearest(self, workers: Workers, rows: Longs, counts: Doubles | Longs, width: int) -> Neighbours:
        """Return a table of all items, in which these `rows` lead to the most alike among those with users.

        It is exact for a small catalogue. The cost of a larger one is kept linear, so some neighbours are missed.
        """
        n_items, known = len(counts), np.flatnonzero(counts)
        merits = as_floats(np.maximum(counts, 1) ** _POPULARITY)
        inward = sp.csr_array(_placed(rows, n_items) @ self.terms[rows])
        outward = _postings(sp.csr_array(_placed(known, n_items) @ self.terms[known]), merits, inward, len(rows))
        if self.vectors.shape[1] and len(rows) and len(known):
            inward = sp.csr_array(sp.hstack([inward, _placed(rows, n_items)], "csr"))
            with serial_blas():
                near = _near_vectors(workers, self.vectors, rows, known, width)
            outward = sp.csr_array(sp.vstack([outward, near], "csr"))
        return Neighbours.of(workers, Paths.product(inward, outward), width, merits, as_floats(1 / merits))


def _placed(rows: Longs, n_items: int) -> sp.csr_array:
    """Return what puts the rows of a matrix at these places."""
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, np.arange(len(rows)))), shape=(n_items, len(rows)))


def _postings(terms: sp.csr_array, merits: Floats, inward: sp.csr_array, n_rows: int) -> sp.csr_array:
    """Return terms x items. A common term leads only to as many of its strongest items as the budget pays for."""
    postings, visits = sp.csr_array(terms.T), np.bincount(inward.indices, minlength=terms.shape[1])
    lengths, budget = np.diff(postings.indptr), max(_FEWEST_PATHS, _PATHS_PER_ROW * n_rows)
    cap = max((cap for cap in _CAPS if visits @ np.minimum(lengths, cap) <= budget), default=_CAPS[0])
    for term in np.flatnonzero(lengths > cap):
        own = slice(*postings.indptr[term : term + 2])
        postings.data[own][np.argpartition(-postings.data[own] * merits[postings.indices[own]], cap)[cap:]] = 0
    postings.eliminate_zeros()
    return postings


def _near_vectors(workers: Workers, vectors: Floats, rows: Longs, known: Longs, width: int) -> sp.csr_array:
    """Return rows x items. Each falls into the cell of its nearest centre, and meets the items of the cells around."""
    room = max(_FEWEST_COMPARED, _COMPARISONS // len(rows))
    known = known[vectors[known].any(axis=1)]
    n_cells = 1 if len(known) <= room else min(len(known) // _CELL, _MOST_CELLS)
    width = min(width + 1, len(known))
    items, cosines = np.zeros((len(rows), width), np.int32), np.zeros((len(rows), width), np.float32)
    centres, cells = vectors[known[:: max(len(known) // n_cells, 1)]], np.zeros(len(vectors), np.int64)

    def assign(run: slice) -> None:
        cells[run] = (vectors[run] @ centres.T).argmax(axis=1)

    def compare(run: slice) -> None:
        cell = run.start
        around = np.argsort(-(centres @ centres[cell]), kind="stable")
        around = around[: 1 + np.diff(members.indptr)[around].cumsum().searchsorted(room)]
        others = known[members[around].indices[: 2 * room]]
        own, targets = askers.indices[slice(*askers.indptr[cell : cell + 2])], vectors[others].T
        for first in range(0, len(own), size := max(_ROWS_AT_ONCE * _FEWEST_COMPARED // room, 1)):
            products = vectors[rows[some := own[first : first + size]]] @ targets
            best = np.argpartition(products, -width, axis=1)[:, -width:]
            items[some], cosines[some] = others[best], np.take_along_axis(products, best, axis=1).clip(0)

    if width:
        workers.for_each_run(len(vectors), _ROWS_AT_ONCE, assign)
        members, askers = (_placed(cells[own], len(centres)) for own in (known, rows))
        workers.for_each_run(len(centres), 1, compare)
    offsets = np.arange(len(rows) + 1) * width
    return sp.csr_array((cosines.ravel(), items.ravel(), offsets), shape=(len(rows), len(vectors)))
