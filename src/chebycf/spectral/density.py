"""How many eigenvalues lie above a given level, estimated without finding any of them."""

from math import sqrt

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles
from chebycf.spectral.gram import Operator

_STEPS = 24
_BISECTIONS = 24
_EXHAUSTED = 1e-5


class Density:
    """Lanczos on a panel of random probes gives a Gauss-Radau rule with a node at any chosen level.

    But for sampling noise, the weights of the nodes above that one are a lower bound on the share of the
    eigenvalues there, and with its own weight they are an upper bound.
    """

    def __init__(self, gram: Operator, rng: np.random.Generator, steps: int = _STEPS) -> None:
        self._size = gram.size
        self._diagonal, self._couplings = _lanczos_coefficients(gram, rng, steps)

    def most_above(self, level: float) -> int:
        return int(np.ceil(self._size * self._weights_from(level).sum()))

    def count_above(self, level: float) -> float:
        """Return the midpoint of the two bounds."""
        weights = self._weights_from(level)
        return float(self._size * (weights.sum() - weights[0] / 2))

    def level_below(self, count: int) -> float:
        """Return a level that at least `count` eigenvalues exceed."""
        share = (count + 4 * np.sqrt(2 * count / BLOCK)) / self._size
        low, high = 0.0, 1.0
        for _ in range(_BISECTIONS):
            level = (low + high) / 2
            low, high = (level, high) if self._weights_from(level)[1:].sum() >= share else (low, level)
        return low

    def _weights_from(self, level: float) -> Doubles:
        pivot, square = 1.0, 0.0
        for entry, coupling in zip(self._diagonal, self._couplings, strict=True):
            pivot, square = (entry - level - square / pivot) or 1e-12, coupling**2
        # This last diagonal entry makes `level` an eigenvalue of the Jacobi matrix.
        jacobi = np.diag([*self._diagonal, level + square / pivot]) + np.diag(self._couplings, -1)
        nodes, vectors = np.linalg.eigh(jacobi)
        weights: Doubles = vectors[0, np.abs(nodes - level).argmin() :] ** 2
        return weights


def _lanczos_coefficients(gram: Operator, rng: np.random.Generator, steps: int) -> tuple[Doubles, Doubles]:
    backend = gram.backend
    previous, current, following = (backend.zeros(gram.size, BLOCK) for _ in range(3))
    current[:] = backend.put(rng.random((gram.size, BLOCK), np.float32) < 0.5)
    current -= 0.5
    current /= sqrt(gram.size * BLOCK) / 2
    diagonal: list[float] = []
    couplings = [0.0]
    for _ in range(steps):
        gram.apply(current, following)
        previous *= couplings[-1]
        following -= previous
        diagonal.append(backend.dot(current, following))
        previous[:] = current
        previous *= diagonal[-1]
        following -= previous
        couplings.append(sqrt(backend.dot(following, following)))
        if couplings[-1] < _EXHAUSTED:
            break
        following *= 1 / couplings[-1]
        previous, current, following = current, following, previous
    return np.array(diagonal), np.array(couplings[1:])
