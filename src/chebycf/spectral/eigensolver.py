"""The largest eigenpairs of one connected component."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles, Panel
from chebycf.kernels.memory import require_memory
from chebycf.progress import Advance
from chebycf.spectral import lanczos
from chebycf.spectral.gram import Operator

_DENSE_RESOLUTION = 1e-11


class Eigenpairs(NamedTuple):
    """Eigenvalues from the largest. Two that differ by less than `resolution` count as equal.

    `item_block(b)` gives the items x BLOCK eigenvectors of G for the values from b * BLOCK on. They always come
    from a last hop out of the users, so items with the same users get the same rows, to the bit, and tie exactly.
    """

    values: Doubles
    resolution: float
    item_block: Callable[[int], Panel]


def largest_eigenpairs(gram: Operator, goal: lanczos.Goal, advance: Advance) -> Eigenpairs:
    backend, on_users = gram.backend, gram.on_users
    # Below this size Lanczos' own projected matrix would be nearly as large as the operator.
    found = lanczos.solve(gram, goal, advance) if gram.size > 2 * goal.count + 12 * BLOCK else None
    if found is None:
        return _solve_densely(gram, goal.count)
    values, blocks = found

    def item_block(number: int) -> Panel:
        block = backend.empty(gram.n_items, BLOCK)
        gram.to_items(blocks[number], block)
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


def _solve_densely(gram: Operator, count: int) -> Eigenpairs:
    require_room(32 * gram.size**2, min(count - 1, gram.size))
    values, vectors = gram.backend.eigenpairs(gram.dense())
    values, vectors = values[::-1][:count].clip(0, 1), vectors[:, ::-1][:, :count]
    vectors = np.pad(vectors, ((0, 0), (0, -len(values) % BLOCK)))

    def item_block(number: int) -> Panel:
        lengths = _inverse_lengths(values, number, gram.on_users, _DENSE_RESOLUTION)
        block = gram.doubles_to_items(vectors[:, number * BLOCK :][:, :BLOCK] * lengths)
        return gram.backend.put(block.astype(np.float32))

    return Eigenpairs(values, _DENSE_RESOLUTION, item_block)
