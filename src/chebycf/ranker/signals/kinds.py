"""What each type of event, such as a view or a cart, says about what comes of it."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats
from chebycf.ranker.log import Shard
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Asking, Family, Named, Survey
from chebycf.scoring.history import UNKNOWN_KIND, History
from chebycf.tables.neighbours import Neighbours

_WIDTH = 128
_NAMES = "target", "kind0", "kind1", "kind2", "kind3"


class Kinds(Family):
    title = "event types"
    readings: ClassVar = {f"from {name}": (name,) for name in _NAMES}
    trait_names = tuple(f"users by {name}" for name in _NAMES)
    prior: ClassVar = {"from target:target": 0.2}

    def applies(self, setting: Setting) -> bool:
        return bool(setting.kinds)

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        groups = _groups(survey.setting).items()
        return {f"from {name}": survey.held_together(_WIDTH, 1.0, partial(_has, kinds)) for name, kinds in groups}

    def traits(self, survey: Survey) -> Named:
        return {
            f"users by {name}": np.log1p(survey.log.total(partial(_count, kinds))) / 2
            for name, kinds in _groups(survey.setting).items()
        }

    def ways(self, asking: Asking) -> Named:
        return {name: _is_among(asking.history, kinds) for name, kinds in _groups(asking.setting).items()}


def _groups(setting: Setting) -> dict[str, tuple[int, ...]]:
    """An event of no known type is weighed as one of the commonest."""
    commonest, *others = setting.kinds
    groups = setting.targets, (commonest, UNKNOWN_KIND), *((kind,) for kind in others)
    return {name: kinds for name, kinds in zip(_NAMES, groups, strict=False) if kinds}


def _is_among(history: History, kinds: tuple[int, ...]) -> NDArray[np.bool_]:
    marks = np.zeros(UNKNOWN_KIND + 1, np.bool_)
    marks[list(kinds)] = True
    return marks[np.full(len(history.items), UNKNOWN_KIND) if history.kinds is None else history.kinds]


def _has(kinds: tuple[int, ...], shard: Shard) -> Floats:
    """Return 1 for each pair that has an event of these types."""
    marks = np.zeros(len(shard.pairs.items), np.float32)
    marks[shard.pair_numbers[_is_among(shard.history, kinds)]] = 1
    return marks


def _count(kinds: tuple[int, ...], shard: Shard) -> NDArray[np.float64]:
    return shard.by_items(shard.pairs.items, _has(kinds, shard))
