"""The largest eigenpairs of a Gram operator, by block Lanczos on a Chebyshev polynomial of it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles, Panel, count_blocks
from chebycf.progress import Advance
from chebycf.spectral.chebyshev import leja_roots
from chebycf.spectral.density import Density
from chebycf.spectral.gram import Operator
from chebycf.spectral.krylov import Krylov, RitzPairs

RESOLUTION = 1e-6

_SEED = 0
_TIGHTEST_RESIDUAL = 1e-6
_LOOSEST_RESIDUAL = 1e-2
_MOST_DEGREE = 128
# How far eigenvalue 1 may be amplified, which sets the degree. Rounding grows with it, so each is tried in turn.
_PEAKS = (3e6, 3e4, 3e2)
_LEAST_AMPLIFICATION = 2


@dataclass(frozen=True)
class Goal:
    """Find each eigenpair that is among the largest `count` of this component's together with the `rivals`.

    `n_known` is 1 where the largest is the stationary vector with eigenvalue 1, and else 0.
    """

    count: int
    rivals: Doubles
    tolerance: float
    n_known: int = 1

    @property
    def residual(self) -> float:
        return min(max(self.tolerance, _TIGHTEST_RESIDUAL), _LOOSEST_RESIDUAL)

    def last_place(self, values: Doubles) -> float:
        """Return the lowest of the largest `count` values and rivals, or zero if they are fewer."""
        contenders = np.sort(np.concatenate([values, self.rivals]))
        return float(contenders[-self.count]) if len(contenders) >= self.count else 0.0


class _Amplifier(NamedTuple):
    """T_degree on [0, cut], which keeps the eigenvalues below the cut within ±1 and spreads out those above.

    A hop costs far less than orthogonalising its result, so Lanczos on this finishes sooner than on the operator.
    Degree 1 stands for the operator itself.
    """

    cut: float
    degree: int

    @classmethod
    def from_level(cls, level: float, peak: float) -> Self:
        """Cut a little below `level`, so that an eigenvalue right at it still stands out."""
        level = min(max(level, 1e-9), 1 - 1e-9)
        degree = min(max(int(np.arccosh(peak) / np.arccosh(2 / level - 1)), 1), _MOST_DEGREE)
        return cls(2 * level / (1 + np.cosh(np.arccosh(_LEAST_AMPLIFICATION) / degree)), degree)

    def operator(self, gram: Operator) -> Callable[[Panel, Panel], None]:
        if self.degree == 1:
            return gram.apply
        gain = 4 / self.cut * 0.5 ** (1 / self.degree)
        return partial(gram.apply, roots=leja_roots(self.degree, self.cut), gain=gain)

    def invert(self, amplified: Doubles) -> Doubles:
        """Return the operator's eigenvalues. All that lie below the cut come back as the cut."""
        if self.degree == 1:
            return amplified.clip(0, 1)
        values: Doubles = self.cut / 2 * (1 + np.cosh(np.arccosh(amplified.clip(1)) / self.degree))
        return values.clip(0, 1)

    def count_converged(self, pairs: RitzPairs, residual: float) -> int:
        """Count the pairs, from the largest, that are above the cut and accurate enough."""
        if self.degree == 1:
            converged = pairs.residuals <= residual * pairs.values + RESOLUTION / 2
        else:
            converged = (pairs.residuals <= residual * pairs.values) & (pairs.values > 1)
        return int(np.cumprod(converged).sum())


class _Ending(Enum):
    COMPLETE = auto()
    CUT_TOO_HIGH = auto()
    # An eigenvalue came up once for each start vector, and Lanczos finds no more copies than that.
    BLOCK_TOO_NARROW = auto()


def solve(gram: Operator, goal: Goal, advance: Advance) -> tuple[Doubles, Panel] | None:
    """Return eigenvalues and their blocks of vectors, or None where the basis would fill the whole space."""
    for peak in _PEAKS if goal.tolerance else _PEAKS[1:]:
        if (found := _Search(gram, goal, advance).complete(peak)) is None:
            return None
        values, blocks = found
        corrections = _rayleigh_corrections(gram, values, blocks)
        if np.abs(corrections).max() < RESOLUTION + goal.tolerance / 200:
            break
    corrections[: goal.n_known] = 0
    return -np.sort(-(values + corrections).clip(0, 1)), blocks


def _rayleigh_corrections(gram: Operator, values: Doubles, blocks: Panel) -> Doubles:
    """Return what turns the values into Rayleigh quotients. Those are right to second order, so this is rounding."""
    backend, residuals = gram.backend, gram.backend.empty(1, gram.size, BLOCK)
    corrections = []
    for number, some in enumerate(np.pad(values, (0, -len(values) % BLOCK)).reshape(-1, BLOCK)):
        block = blocks[number : number + 1]
        gram.apply(block[0], residuals[0])
        backend.add_combinations(block, -np.diag(some), residuals)
        corrections.append(backend.inner_products(block, residuals[0]).diagonal())
    return np.concatenate(corrections)[: len(values)]


class _Search:
    """Runs Lanczos until no pair can be missing. One run usually does; each further one avoids the pairs found."""

    def __init__(self, gram: Operator, goal: Goal, advance: Advance) -> None:
        self._gram = gram
        self._goal = goal
        self._advance = advance
        self._rng = np.random.default_rng(_SEED)
        self._values = np.ones(goal.n_known)
        self._blocks = gram.backend.zeros(goal.n_known, gram.size, BLOCK)
        self._blocks[:, :, 0] = gram.backend.put(gram.stationary())

    def complete(self, peak: float) -> tuple[Doubles, Panel] | None:
        density = Density(self._gram, self._rng)
        expected = min(self._goal.count, density.most_above(self._goal.last_place(self._values)) + 1)
        amplifier, width = _Amplifier.from_level(density.level_below(expected + 1), peak), 1
        while True:
            steps = count_blocks(3 * max(expected - len(self._values), 0) // 2) + 4 * width + 2
            match self._run(amplifier, width, steps):
                case None:
                    return None
                case _Ending.COMPLETE:
                    return self._values, self._blocks
                case _Ending.CUT_TOO_HIGH:
                    amplifier = _Amplifier.from_level(amplifier.cut / 2, peak)
                case _Ending.BLOCK_TOO_NARROW:
                    width *= 2

    def _run(self, amplifier: _Amplifier, width: int, steps: int) -> _Ending | None:
        gram, goal = self._gram, self._goal
        if not self._has_room(len(self._blocks) + width + steps):
            return None
        krylov = Krylov(
            gram.backend, amplifier.operator(gram), self._blocks, width=width, room=2 * steps, rng=self._rng
        )
        while self._has_room(len(krylov.blocks) + steps):
            for _ in range(steps):
                krylov.step()
                self._advance(1)
            pairs = krylov.ritz_pairs(goal.count)
            values = amplifier.invert(pairs.values)
            last_place = goal.last_place(np.concatenate([self._values, values]))
            # One pair beyond the last place has to converge too, or it might still rise into the places.
            needed = min(int(np.sum(values >= last_place)) + 1, goal.count)
            done = min(amplifier.count_converged(pairs, goal.residual), needed)
            placed = pairs.values[:done][values[:done] > last_place + RESOLUTION]
            if _has_cluster(placed, width * BLOCK, max(goal.residual, 1e-4)):
                ending = _Ending.BLOCK_TOO_NARROW
            elif done == needed:
                ending = _Ending.COMPLETE
            elif amplifier.degree > 1 and done < len(values) and pairs.values[done] <= 1:
                ending = _Ending.CUT_TOO_HIGH
            else:
                # A check costs several steps, so aim past the likely end.
                steps = max(count_blocks(3 * (needed - done) // 2) + 1, krylov.steps // 12)
                continue
            self._keep(krylov.blocks, values[:done], pairs.coordinates[:, :done])
            return ending
        return None

    def _has_room(self, n_blocks: int) -> bool:
        return n_blocks * BLOCK < 0.9 * self._gram.size

    def _keep(self, basis: Panel, values: Doubles, coordinates: Doubles) -> None:
        """Keep the largest of the known pairs, which the basis starts with, and these new ones."""
        backend, both = self._gram.backend, np.concatenate([self._values, values])
        order = np.argsort(-both, kind="stable")[: self._goal.count]
        factors = np.hstack([np.eye(len(coordinates), len(self._values)), coordinates])[:, order]
        self._values, self._blocks = both[order], backend.zeros(count_blocks(len(order)), *basis.shape[1:])
        padded = np.pad(factors, ((0, 0), (0, -len(order) % BLOCK)))
        backend.add_combinations(basis[: count_blocks(len(factors))], padded, self._blocks)


def _has_cluster(values: Doubles, size: int, spread: float) -> bool:
    """Say whether some `size` of the falling values in a row lie within a relative `spread`."""
    highest, lowest = values[: max(len(values) - size + 1, 0)], values[size - 1 :]
    return bool(np.any(highest - lowest <= spread * lowest))
