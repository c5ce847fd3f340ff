"""What comes after and before an item, and how far back in a history each event lies."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from chebycf.kernels.arrays import Floats, as_floats
from chebycf.ranker.log import Shard
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Asking, Family, Named, Survey
from chebycf.tables.neighbours import Neighbours, Paths

_WIDTH = 128
_NEAR_WIDTH = 24
_WINDOW = 20
_USER_EXPONENT = 0.25
_HALF_LIVES = {"few": 1.5, "some": 8}


class Order(Family):
    title = "what follows what"
    readings: ClassVar = {
        "next": ("all", "last", "few", "some"),
        "previous": ("last", "few", "some"),
        "onward": ("last", "few"),
    }
    depths: ClassVar = {"next": 32, "previous": 12, "onward": 12}
    trait_names = ("place",)
    prior: ClassVar = {"next:few": 0.3, "together:few": 0.2, "together:some": 0.2}

    def applies(self, setting: Setting) -> bool:
        return setting.ordered

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        roots, workers, n_items = as_floats(survey.degrees**-0.5), survey.log.backend.workers, survey.log.n_items
        widths = survey.widths(_WIDTH)
        after, before = (
            survey.log.neighbours(partial(_steps, roots, direction), widths, roots, survey.lifts)
            for direction in (1, -1)
        )
        ones, identity = np.ones(n_items, np.float32), sp.eye_array(n_items, dtype=np.float32, format="csr")
        either = Paths.product(
            sp.hstack([identity, identity], "csr"), Neighbours.stacked([after, before], workers).to_scipy(n_items)
        )
        near = Neighbours.of(workers, either, _NEAR_WIDTH, as_floats(1 / survey.lifts), ones).to_scipy(n_items)
        onward = Neighbours.of(workers, Paths.product(near, near), widths, ones, survey.lifts)
        return {"next": after, "previous": before, "onward": onward}

    def traits(self, survey: Survey) -> Named:
        def places(shard: Shard) -> Floats:
            offsets, items = shard.pairs[:2]
            lengths = shard.pairs.lengths
            return as_floats((np.arange(len(items)) + 0.5 - offsets[:-1].repeat(lengths)) / lengths.repeat(lengths))

        return {"place": 8 * survey.typical(places)}

    def ways(self, asking: Asking) -> Named:
        back = asking.steps_back.astype(np.float32)
        return {"last": back == 0} | {
            name: np.exp2(np.maximum(back / -life, -40)) for name, life in _HALF_LIVES.items()
        }


def _steps(roots: Floats, direction: int, shard: Shard) -> Paths:
    """Lead from each event to those within the window after it, by one over their distance."""
    history = shard.history
    items, lengths = history.items[::direction], history.lengths[::direction]
    places = np.arange(len(items) + 1)
    events = sp.csr_array((np.ones(len(items), np.int8), items, places), shape=(len(items), shard.n_items)).tocsc()
    strengths = (shard.activity[::direction] ** -_USER_EXPONENT).repeat(lengths) * roots[items]
    ends = np.minimum(places[1:] + _WINDOW, lengths.cumsum().repeat(lengths))
    nearness = as_floats(1 / np.arange(1, _WINDOW + 1))
    return Paths(events.indptr, events.indices, strengths[events.indices], places[1:], ends, items, nearness, True)
