"""A log's end and length, and the times in it that say nothing of when things happened."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chebycf.kernels.arrays import Doubles
from chebycf.ranker.log import Log, Shard, larger
from chebycf.scoring.history import History

_SAMPLED_TIMES = 1 << 17
_INNER = 0.1, 0.9
_GAP = 0.6  # Of the inner times' range. What lies beyond such a silence is a placeholder, such as 1970 or 2099.
_WINDOWS = 8192
_IMPORT_SHARE = 0.01
_IMPORT_RATIO = 10
_SMALLEST_IMPORT = 50
STEPS = 200

type Interval = tuple[float, float]


@dataclass(frozen=True)
class Clock:
    """`doubtful` intervals hold placeholder dates and bulk imports. `steps` cut the other times into equal shares."""

    now: float
    span: float
    doubtful: tuple[Interval, ...]
    steps: tuple[float, ...]

    @classmethod
    def of(cls, log: Log) -> Self | None:
        """Return None where no two trusted times differ."""
        stride = -(-log.size[0] // _SAMPLED_TIMES)
        times = np.sort(np.concatenate(log.total(lambda shard: [_known(shard.history)[::stride]])))
        if not len(times) or times[0] == times[-1]:
            return None
        imports = _imports(times)
        if len(rest := times[~_within(times, imports)]) and rest[0] < rest[-1]:
            times = rest
        else:
            imports = ()
        low, high = _fences(times)
        times = times[(low <= times) & (times <= high)]

        def extremes(shard: Shard) -> Doubles:
            own = _known(shard.history)
            own = own[~_within(own, imports)]
            parts = own[own <= high], own[own < low], -own[own > high], own[own > high]
            return np.array([part.max(initial=-np.inf) for part in parts])

        now, early, late, latest = log.total(extremes, larger).tolist()
        strays = [(-1e300, early)] * (early > -np.inf) + [(-late, latest)] * (latest > -np.inf)
        steps = np.quantile(times, np.linspace(0, 1, STEPS + 1), method="higher").tolist()
        start = steps[STEPS // 100] if steps[STEPS // 100] < now else steps[0]
        return cls(now, now - start, (*imports, *strays), tuple(steps)) if start < now else None

    def after(self, share: float) -> float:
        """Return the time before which this share of the log lies."""
        return self.steps[round(share * STEPS)] if share < 1 else np.inf

    def spelt_doubts(self) -> str:
        return ", ".join(sorted({_day(high if low < self.steps[0] else low) for low, high in self.doubtful}))

    def cleaned(self, history: History) -> History:
        """Return histories whose doubtful times are unknown, which puts those events first."""
        if (
            not self.doubtful
            or history.times is None
            or not (is_doubtful := _within(history.times, self.doubtful)).any()
        ):
            return history
        times = np.where(is_doubtful, np.nan, history.times)
        order = np.argsort(2 * history.owners.astype(np.int64) + ~np.isnan(times), kind="stable")
        return history._replace(times=times).of_events(history.offsets, order)


def _day(seconds: float) -> str:
    return str(np.datetime64(int(np.clip(seconds, -1e15, 1e15)), "s").astype("datetime64[D]"))


def _known(history: History) -> Doubles:
    return np.empty(0) if history.times is None else history.times[np.isfinite(history.times)]


def _within(times: Doubles, intervals: tuple[Interval, ...]) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    marks = np.zeros(len(times), np.bool_)
    for low, high in intervals:
        marks |= (low <= times) & (times <= high)
    return marks


def _imports(times: Doubles) -> tuple[Interval, ...]:
    """Find the short windows that hold far more of the sorted times than a busy one does."""
    width = np.ptp(np.quantile(np.unique(times), [0.25, 0.75])) / _WINDOWS
    windows, firsts, counts = np.unique((times - times[0]) // width, return_index=True, return_counts=True)
    busy = _IMPORT_RATIO * np.quantile(counts, 0.75, method="lower")
    crowded = windows[counts >= max(_IMPORT_SHARE * len(times), busy, _SMALLEST_IMPORT)]
    # An import that ran for a while leaves its first and last rows in the windows on either side.
    places = np.flatnonzero(np.isin(windows, [crowded - 1, crowded, crowded + 1]))
    return tuple((times.item(firsts[place]), times.item(firsts[place] + counts[place] - 1)) for place in places)


def _fences(times: Doubles) -> Interval:
    """Return the bounds of the sorted times that no long silence parts from the middle ones."""
    start, end = np.quantile(times, _INNER)
    if not (gap := _GAP * (end - start)):
        return -np.inf, np.inf
    breaks = np.flatnonzero(np.diff(times) > gap)
    lows, highs = times[breaks + 1], times[breaks]
    return lows[lows <= start].max(initial=times[0]) - gap, highs[highs >= end].min(initial=times[-1]) + gap
