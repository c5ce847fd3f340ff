"""Items that the same users hold, and how many users an item has."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from chebycf.ranker.signals.family import Asking, Family, Named, Survey
from chebycf.tables.neighbours import Neighbours

_WIDTH = 256
_FLAT_EXPONENT = 0.2
_RARE_EXPONENT = 0.4


class Together(Family):
    title = "items held together"
    readings: ClassVar = {
        "together": (
            "all",
            "rare",
            "last",
            "few",
            "some",
            "weeks",
            "amount",
            "target",
            "kind0",
            "kind1",
            "kind2",
            "kind3",
        ),
        "flat": ("all", "last", "few"),
    }
    trait_names = "users", "activity"
    prior: ClassVar = {"together:rare": 0.5, "flat:all": 0.4, "users": 0.1}

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        tables = {"together": survey.held_together(_WIDTH, 1.0)}
        # With times, the items that were held together lately give the second view.
        return tables if survey.setting.clock else tables | {"flat": survey.held_together(_WIDTH, _FLAT_EXPONENT)}

    def traits(self, survey: Survey) -> Named:
        activity = survey.typical(lambda shard: np.log(shard.activity).repeat(shard.pairs.lengths))
        return {"users": np.log(survey.degrees) / 2, "activity": 2 * activity}

    def ways(self, asking: Asking) -> Named:
        return {"rare": asking.degrees[asking.history.items] ** np.float32(-_RARE_EXPONENT)}
