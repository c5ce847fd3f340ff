"""Similar items for a model whose own filter follows trends."""

import numpy as np

from chebycf.kernels.arrays import SparseRows
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph, degree_power

_BETA = 0.3
_SAMPLED_ITEMS = 256


def timeless_filter(graph: Graph) -> Filter:
    """Return D^-beta (2G - G²) D^beta. Its response flattens as the plateau's does, and it needs no eigenvectors."""
    pre, post = (degree_power(graph.item_degrees, power) for power in (-_BETA, _BETA))
    return Filter(graph, (Branch.of(graph, 0, 2, -1, pre=pre, post=post),))


def single_items(n_items: int) -> SparseRows:
    """Return the histories that a table of similar items is measured on."""
    slots = np.random.default_rng(0).permutation(n_items)[:_SAMPLED_ITEMS]
    return SparseRows.one_each(slots)
