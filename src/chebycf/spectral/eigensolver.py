"""The largest eigenpairs of one connected component."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles, Panel
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import require_memory
from chebycf.progress import Advance
from chebycf.spectral import lanczos
from chebycf.spectral.gram import Gram
from chebycf.spectral.graph import Side

_DENSE_RESOLUTION = 1e-11


class Eigenpairs(NamedTuple):
    """Eigenvalues from the largest. Two that differ by less than `resolution` count as equal.

    `item_block(b)` gives the items x BLOCK eigenvectors of G for the values from b * BLOCK on. They always come
    from a last hop out of the users, so items with the same users get the same rows, to the bit, and tie exactly.
    """

    values: Doubles
    resolution: float
    item_block: Callable[[int], Panel]


def largest_eigenpairs(backend: Backend, users: Side, items: Side, goal: lanczos.Goal, advance: Advance) -> Eigenpairs:
    on_users = users.edges.n_rows <= items.edges.n_rows
    gram = Gram(backend, users, items) if on_users else Gram(backend, items, users)
    # Below this size Lanczos' own projected matrix would be nearly as large as the operator.
    found = lanczos.solve(gram, goal, advance) if gram.size > 2 * goal.count + 12 * BLOCK else None
    if found is None:
        return _solve_densely(gram, goal.count, on_users)
    values, blocks = found

    def item_block(number: int) -> Panel:
        block = backend.empty(items.edges.n_rows, BLOCK)
        (gram.cross if on_users else gram.apply)(blocks[number], block)
        block *= backend.put(_inverse_lengths(values, number, on_users, lanczos.RESOLUTION).astype(np.float32))
        return block

    return Eigenpairs(values, lanczos.RESOLUTION, item_block)


def require_room(n_bytes: int, count: int) -> None:
    job = f"Finding {count:,} eigenvectors of this graph"
    require_memory(n_bytes, job, "Lower eta, or fit on fewer items or a shorter period.")


def _inverse_lengths(values: Doubles, block: int, on_users: bool, resolution: float) -> Doubles:
    """Return what restores unit length after one hop from the users, or after two from the items."""
    some = np.maximum(values[block * BLOCK :][:BLOCK], resolution)
    return np.pad(some ** (-0.5 if on_users else -1.0), (0, BLOCK - len(some)))


def _solve_densely(gram: Gram, count: int, on_users: bool) -> Eigenpairs:
    require_room(32 * gram.size**2, min(count - 1, gram.size))
    matrix = gram.normalised_matrix()
    values, vectors = gram.backend.eigenpairs((matrix @ matrix.T).toarray())
    values, vectors = values[::-1][:count].clip(0, 1), vectors[:, ::-1][:, :count]
    vectors = np.pad(vectors, ((0, 0), (0, -len(values) % BLOCK)))

    def item_block(number: int) -> Panel:
        lengths = _inverse_lengths(values, number, on_users, _DENSE_RESOLUTION)
        across = matrix.T @ (vectors[:, number * BLOCK :][:, :BLOCK] * lengths)
        return gram.backend.put(np.asarray(across if on_users else matrix @ across, np.float32))

    return Eigenpairs(values, _DENSE_RESOLUTION, item_block)
