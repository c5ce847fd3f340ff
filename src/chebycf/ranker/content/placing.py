"""Giving items with no events a place in the graphs, by way of the known items that are most like them."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chebycf.kernels.arrays import BLOCK, Floats, Longs, as_floats, frozen
from chebycf.kernels.backend import Backend
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.items.baskets import Baskets
from chebycf.ranker.items.complements import Complements
from chebycf.spectral.bands import Bands, quantised
from chebycf.tables.neighbours import Neighbours

NEAREST = 128
_FEWEST_NEAREST, _ENTRIES = 24, 10_000_000
_TABLES = "together", "alike"


def placed(graphs: Graphs, n_logged: int, n_items: int, likeness: Likeness | None, backend: Backend) -> Graphs:
    """Return the graphs of the log's items, and then of others up to `n_items`.

    An item with no events leads to its nearest known items as if it were held with them. Nothing leads to it.
    """
    counts = _resized(graphs.counts, n_logged, n_items)
    cold, bands = np.flatnonzero(counts == 0), _resized_bands(graphs.bands, n_logged, n_items)
    tables = [own.resized(n_logged, n_items) for own in graphs.tables.unstacked(len(graphs.table_names))]
    if len(cold):
        width = min(max(_ENTRIES // len(cold), _FEWEST_NEAREST), NEAREST)
        near = Neighbours.empty(n_items) if likeness is None else likeness.nearest(backend.workers, cold, counts, width)
        bands = predicted(bands, near, cold, backend)
        for place in (graphs.table_names.index(name) for name in _TABLES if name in graphs.table_names):
            tables[place] = tables[place].with_rows(counts == 0, near.normalised())
    traits, lifts = (_resized(own, n_logged, n_items) for own in (graphs.traits, graphs.lifts))
    return replace(
        graphs,
        tables=Neighbours.stacked(tables, backend.workers),
        bands=bands,
        traits=traits,
        counts=counts,
        lifts=lifts,
    )


def placed_baskets(baskets: Baskets, n_logged: int, n_items: int) -> Baskets:
    (table, *weights), bands = baskets
    reaches, merits = (_resized(own, n_logged, n_items) for own in weights)
    return Baskets(
        Complements(table.resized(n_logged, n_items), reaches, merits), _resized_bands(bands, n_logged, n_items)
    )


def predicted(bands: Bands, near: Neighbours, items: Longs, backend: Backend) -> Bands:
    """Give some items the mean direction of their neighbours among the eigenvectors, and those neighbours' length."""
    weights, norms = sp.csr_array(near.to_scipy(len(bands.basis))[items].power(2)), row_norms(bands)
    sizes = weights @ (norms * bands.lengths) / weights.sum(axis=1).clip(1e-30)
    weights.data /= norms[weights.indices].clip(1)
    blocks = np.empty((bands.basis.shape[1] // BLOCK, len(items), BLOCK), np.float32)

    def average(run: slice) -> None:
        blocks[run.start] = weights @ bands.basis[:, run.start * BLOCK : run.stop * BLOCK].astype(np.float32)

    backend.workers.for_each_run(len(blocks), 1, average)
    own = Bands(*quantised(backend, blocks), bands.values)
    basis, lengths = bands.basis.copy(), bands.lengths.copy()
    basis[items], lengths[items] = own.basis, sizes / row_norms(own).clip(1)
    return Bands(frozen(basis, np.int8), as_floats(lengths), bands.values)


def row_norms(bands: Bands) -> Floats:
    """Return the length of each row of bytes."""
    return as_floats(np.sqrt(np.einsum("ik,ik->i", bands.basis, bands.basis, dtype=np.int32)))


def _resized(array: NDArray[Any], n_kept: int, n_rows: int) -> NDArray[Any]:
    return frozen(np.pad(array[:n_kept], [(0, n_rows - n_kept)] + [(0, 0)] * (array.ndim - 1)), array.dtype)


def _resized_bands(bands: Bands, n_kept: int, n_rows: int) -> Bands:
    return Bands(_resized(bands.basis, n_kept, n_rows), _resized(bands.lengths, n_kept, n_rows), bands.values)
