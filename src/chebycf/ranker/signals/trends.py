"""What is popular lately, and how long ago each event of a history happened."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from chebycf.kernels.arrays import Doubles, Floats, as_floats
from chebycf.ranker.log import Shard, larger
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Asking, Family, Named, Survey
from chebycf.tables.neighbours import Neighbours

# Half-lives are shares of the log's span.
TRENDS = {f"trend{parts}": 1 / parts for parts in (1024, 256, 64, 16, 4)}
_WAYS = {"days": 1 / 64, "weeks": 1 / 8}
_LATELY = 1 / 20
_WIDTH = 128
_UNKNOWN_AGE, _OLDEST = 0.5, 2


class Trends(Family):
    title = "trends"
    readings: ClassVar = {"lately": ("all", "weeks")}
    depths: ClassVar = {"lately": 32}
    trait_names = *TRENDS, "age"
    prior: ClassVar = {"trend64": 0.3, "trend16": 0.3, "lately:weeks": 0.2}

    def applies(self, setting: Setting) -> bool:
        return setting.clock is not None

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        now, span = survey.now, _span(survey.setting)

        def recency(shard: Shard) -> Floats:
            return np.exp2(_ages(shard, now, span) / -_LATELY)

        return {"lately": survey.held_together(_WIDTH, 1.0, recency, recency)}

    def traits(self, survey: Survey) -> Named:
        now, span = survey.now, _span(survey.setting)

        def recent(shard: Shard) -> Doubles:
            ages = _ages(shard, now, span)
            return np.array([shard.by_items(shard.pairs.items, _faded(ages, life)) for life in TRENDS.values()])

        def oldest(shard: Shard) -> Floats:
            ages = np.zeros(shard.n_items, np.float32)
            np.maximum.at(ages, shard.pairs.items, _ages(shard, now, span))
            return ages

        # One user alone makes neither a trend nor a launch.
        counts = survey.log.total(recent) * ~survey.is_lone
        ages = np.where(survey.is_lone, _UNKNOWN_AGE, survey.log.total(oldest, larger))
        means = counts.sum(axis=1, keepdims=True) / max(int(np.count_nonzero(survey.counts)), 1) + 1e-30
        return dict(zip(TRENDS, np.log(counts / means + 0.05), strict=True)) | {"age": np.log(ages + 0.01)}

    def ways(self, asking: Asking) -> Named:
        history, ages = asking.history, np.zeros(len(asking.history.items), np.float32)
        if history.times is not None and len(ages):
            latest = _latest(asking)
            ends = (np.maximum(latest, asking.now) if asking.from_now else latest).repeat(history.lengths)
            ages = _known((ends - history.times) / _span(asking.setting))
        return {name: _faded(ages, life) for name, life in _WAYS.items()}

    def habits(self, asking: Asking) -> Named:
        idle = np.zeros(asking.history.n_users, np.float32)
        if asking.history.times is not None and len(asking.history.items):
            idle = _known((asking.now - _latest(asking)) / _span(asking.setting))
        return {"idle": np.log(idle + 0.002)}


def fallback_traits(setting: Setting) -> tuple[str, ...]:
    """Return the traits by which a list for everyone could be ordered."""
    return "users", *(TRENDS if setting.holdout == "time" else ())


def _span(setting: Setting) -> float:
    assert setting.clock is not None
    return setting.clock.span


def _latest(asking: Asking) -> Doubles:
    """Return the time of each history's last event. One that is later than the whole log counts as at its end."""
    assert asking.history.times is not None
    latest = asking.history.times.take(asking.history.offsets[1:] - 1, mode="clip")
    return np.where(latest == np.inf, asking.now, latest)


def _ages(shard: Shard, now: float, span: float) -> Floats:
    times = shard.pairs.times
    return _known(np.full(len(shard.pairs.items), np.nan) if times is None else (now - times) / span)


def _known(ages: Doubles) -> Floats:
    return as_floats(np.where(ages != ages, _UNKNOWN_AGE, np.minimum(np.maximum(ages, 0), _OLDEST)))


def _faded(ages: Floats, half_life: float) -> Floats:
    return as_floats(np.exp2(np.maximum(ages / -half_life, -40)))
