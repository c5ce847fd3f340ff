"""What a branch may read from a history as a whole. This is all that keeps a filter from being linear."""

from dataclasses import dataclass

import numpy as np

from chebycf.kernels.arrays import Doubles, Panel, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.homophily import linked_shares
from chebycf.spectral.graph import Graph

_SETS_PER_TASK = 256


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Tilts a branch's low-rank weights by a history's homophily, and then divides the branch by a size.

    The weights are multiplied by `exp(tilt * place)`, for the homophily's place within `homophily_range`. The size
    is `(item_probe · history + loading_probe · loadings) ** power`. Where that is zero, the branch gives nothing.
    `tilt` and `loading_probe` are laid out as the weights are.
    """

    power: float
    item_probe: Doubles
    loading_probe: Doubles
    tilt: Doubles
    homophily_range: Doubles

    @classmethod
    def dividing(cls, item_probe: Doubles, power: float, weights: Doubles) -> Adaptation:
        """Only divide by `(item_probe · history) ** power`."""
        return cls(power, item_probe, np.zeros_like(weights), np.zeros_like(weights), np.zeros(2))

    def factors(self, backend: Backend, graph: Graph, signals: SparseRows, loadings: Panel) -> tuple[Doubles, Doubles]:
        """Return each history's factor on the polynomial, and its factors on the loadings, laid out as those are."""
        count = signals.n_rows
        tilts = np.ones((count, self.tilt.size))
        if self.tilt.any():
            shares = homophily(backend, graph.by_item, graph.by_user, signals)
            tilts = np.exp(np.outer(places_within(shares, *self.homophily_range), self.tilt))
        tilted = tilts * np.ascontiguousarray(backend.fetch(loadings)[..., :count].reshape(-1, count).T)
        sizes = signals.scaled(self.item_probe[signals.columns]).sums()
        sizes += (tilted * self.loading_probe.ravel()).sum(axis=1)
        gains = np.sign(sizes) * np.where(sizes == 0, 1, np.abs(sizes)) ** -self.power
        factors = np.zeros(loadings.shape)
        factors[..., :count] = (tilts.T * gains).reshape(*self.tilt.shape, count)
        return gains, factors


def places_within(values: Doubles, low: float, high: float) -> Doubles:
    """Return where each value stands, from 0 at `low` or below to 1 at `high` or above. With no range, it is 1/2."""
    return ((values - low) / (high - low)).clip(0, 1) if low < high else np.full(len(values), 0.5)


def homophily(backend: Backend, edges: SparseRows, back_edges: SparseRows, sets: SparseRows) -> Doubles:
    """Return the share of each history's pairs of items that some other user holds too, or 0 if it has no pair.

    For that, `edges` are by item and `back_edges` by user; the other way round gives the items' homophily. A history
    that has exactly a known user's items is taken for that user's, so that it scores the same by either route.
    """
    shares = np.empty(sets.n_rows)

    def measure(run: slice) -> None:
        some = sets.part(run)
        keys = np.repeat(np.arange(some.n_rows, dtype=np.int64) << 32, some.lengths) | some.columns
        shares[run] = linked_shares(*edges[:2], *back_edges[:2], some.offsets, np.sort(keys).astype(np.int32))

    backend.workers.for_each_run(sets.n_rows, _SETS_PER_TASK, measure)
    return shares
