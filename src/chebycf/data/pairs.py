"""User-item pairs as flat arrays, and the rule for repeats: weights add up, and the first and last times stay."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.sorting import sort_order, starts_of_runs
from chebycf.kernels.arrays import Doubles

Codes = NDArray[np.integer]

AMOUNTS_PER_WEIGHT = 1e6
_AMOUNT_BITS = 36


def to_amounts(weights: NDArray[Any]) -> Doubles:
    """Return weights as millionths, rounded so that float64 has bits to spare when it adds them.

    Sums are then exact, so they do not depend on the order of the rows, and 0.1 + 0.2 - 0.3 is zero.
    """
    fractions, exponents = np.frexp(np.multiply(weights, AMOUNTS_PER_WEIGHT, dtype=np.float64))
    amounts: Doubles = np.ldexp(np.rint(fractions * 2.0**_AMOUNT_BITS), exponents - _AMOUNT_BITS)
    return amounts


def to_weights(amounts: Doubles) -> NDArray[np.float32]:
    """Return sums of amounts as a matrix holds them. One that is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return (amounts / AMOUNTS_PER_WEIGHT).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs with numbers in place of ids.

    Attributes
    ----------
    users, items : numpy.ndarray of int32
    amounts : numpy.ndarray or None
        Weights as `to_amounts` gives them. None where the log has no weights.
    times : numpy.ndarray or None
        Seconds since 1970, NaN where unknown. None where the log has no times.
    first_times : numpy.ndarray or None
        Where a pair stands for several events, the earliest of their times; `times` is the latest.
    """

    users: Codes
    items: Codes
    amounts: Doubles | None = None
    times: Doubles | None = None
    first_times: Doubles | None = None

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Pairs:
        values = (None if column is None else column[rows] for column in (self.amounts, self.times, self.first_times))
        return Pairs(self.users[rows], self.items[rows], *values)

    @property
    def earliest(self) -> Doubles | None:
        """The first time of each pair, whether or not it is kept apart."""
        return self.times if self.first_times is None else self.first_times

    def is_positive(self) -> NDArray[np.bool_]:
        """Tell which pairs have a weight above zero."""
        return np.ones(len(self), dtype=bool) if self.amounts is None else to_weights(self.amounts) > 0

    def distinct(self) -> Pairs:
        """Return each pair once, sorted by user and then item."""
        rows = self[sort_order(self.users, self.items)]
        if len(starts := starts_of_runs(rows.users, rows.items)) == len(rows):
            return rows
        rules = (rows.amounts, np.add), (rows.times, np.fmax), (rows.earliest, np.fmin)
        values = (None if column is None else rule.reduceat(column, starts) for column, rule in rules)
        return Pairs(rows.users[starts], rows.items[starts], *values)
