"""Histories from events that come with a request, weighed as the model's own were."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.pairs import AMOUNTS_PER_WEIGHT, Codes, Pairs, to_amounts
from chebycf.data.times import epoch_seconds
from chebycf.errors import DataError
from chebycf.kernels.arrays import Doubles, SparseRows
from chebycf.model.model import Model


def histories_of(
    model: Model, n_rows: int, rows: Codes, items: Codes, weights: NDArray[Any] | None, times: NDArray[Any] | None
) -> tuple[SparseRows, SparseRows]:
    """Return each row's weighted history, and all its items whatever their weight. Items of index -1 are ignored."""
    known, weighting = items >= 0, model.filter.weighting
    amounts = None if weights is None or not model.events.is_weighted else to_amounts(weights[known])
    if amounts is not None and not np.isfinite(amounts).all():
        raise DataError("A history holds a weight of NaN or infinity.")
    seconds = None if times is None or weighting.half_life is None else as_seconds(times[known])
    pairs = Pairs(rows[known].astype(np.int32), items[known].astype(np.int32), amounts, seconds).distinct()
    liked = pairs if amounts is None else pairs[pairs.is_positive()]
    return weighting.apply(_by_row(liked, n_rows), liked.times), _by_row(pairs, n_rows)


def as_seconds(times: NDArray[Any]) -> Doubles:
    """Return dates, or counts since 1970 in any usual unit, as seconds since 1970."""
    if times.dtype.kind == "M":
        seconds: Doubles = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return seconds
    if times.dtype.kind not in "iuf":
        raise DataError(f"Timestamps must be dates or numbers, not {times.dtype}. Convert them, or pass times=False.")
    return epoch_seconds(times.astype(np.float64))


def _by_row(pairs: Pairs, n_rows: int) -> SparseRows:
    weights = None if pairs.amounts is None else pairs.amounts / AMOUNTS_PER_WEIGHT
    return SparseRows.of(pairs.users.searchsorted(np.arange(n_rows + 1, dtype=np.int32)), pairs.items, weights)
