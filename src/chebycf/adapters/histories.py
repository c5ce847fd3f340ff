"""Histories from events that come with a request, weighed as the model's own were."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chebycf.data.reading.times import epoch_seconds
from chebycf.errors import DataError
from chebycf.kernels.arrays import Doubles, SparseRows, as_floats, frozen
from chebycf.model.model import Model
from chebycf.scoring.history import History

_ROUNDING = 1e-6


def histories_of(
    model: Model,
    n_rows: int,
    rows: NDArray[np.integer],
    items: NDArray[np.integer],
    weights: NDArray[Any] | None,
    times: NDArray[Any] | None,
) -> tuple[History, SparseRows]:
    """Return each row's history, and all its items whatever their weight. Items of index -1 are ignored."""
    order, seconds = np.flatnonzero(items >= 0), None
    if times is not None and model.engine.uses_times:
        seconds = as_seconds(times)
        order = order[np.argsort(np.nan_to_num(seconds[order], nan=-np.inf), kind="stable")]
    order = order[np.argsort(rows[order], kind="stable")]
    amounts = None if weights is None or not model.events.is_weighted else as_floats(weights[order])
    if amounts is not None and not np.isfinite(amounts).all():
        raise DataError("A history holds a weight of NaN or infinity.")
    offsets = frozen(rows[order].searchsorted(np.arange(n_rows + 1)), np.int64)
    moments = None if seconds is None else frozen(seconds[order], np.float64)
    histories = History(offsets, frozen(items[order], np.int32), moments, amounts)
    pairs, _ = histories.pairs()
    if amounts is not None and amounts.min(initial=1) <= 0:
        # Returns are netted off their pair's events in proportion.
        _, pair = np.unique(histories.owners.astype(np.int64) << 32 | histories.items, return_inverse=True)
        net, gross = np.bincount(pair, amounts)[pair], np.bincount(pair, amounts.clip(0))[pair]
        is_kept = (amounts > 0) & (net > _ROUNDING * gross)
        histories = histories._replace(weights=as_floats(amounts * net / np.where(is_kept, gross, 1))).where(is_kept)
    return histories, pairs


def as_seconds(times: NDArray[Any]) -> Doubles:
    """Return dates, or counts since 1970 in any usual unit, as seconds since 1970."""
    if times.dtype.kind == "M":
        seconds: Doubles = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return seconds
    if times.dtype.kind not in "iuf":
        raise DataError(f"Timestamps must be dates or numbers, not {times.dtype}. Convert them, or pass times=False.")
    return epoch_seconds(times.astype(np.float64))
