"""Users of one item. They link nothing, and only add to that item's entry on the diagonal of G."""

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import SparseRows
from chebycf.spectral.gram import Side


def with_leaves_merged(items: Side, users: Side) -> tuple[Side, Side]:
    """Return sides with the same G in which one user stands for all of an item's, if that halves the users."""
    is_leaf, n_items = users.edges.lengths == 1, items.edges.n_rows
    if 2 * (np.count_nonzero(~is_leaf) + n_items) > len(is_leaf):
        return items, users
    matrix = users.edges.to_scipy(n_items)
    leaves = matrix[is_leaf]
    diagonal = np.bincount(leaves.indices, (users.scale[is_leaf] * leaves.data) ** 2, n_items)
    merged = sp.vstack([matrix[~is_leaf], sp.eye_array(n_items)], format="csr")
    by_item, by_user = (
        SparseRows.of(side.indptr, side.indices, None if users.edges.values is None else side.data)
        for side in (merged.tocsc(), merged)
    )
    return Side(by_item, items.scale), Side(by_user, np.append(users.scale[~is_leaf], np.sqrt(diagonal)))
