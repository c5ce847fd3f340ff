"""How often an item is bought again, and how much of it a user took."""

import numpy as np

from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Asking, Family, Named, Survey


class Repeats(Family):
    title = "how often items are bought again"
    trait_names = ("again",)

    def applies(self, setting: Setting) -> bool:
        return setting.repeats

    def traits(self, survey: Survey) -> Named:
        again = survey.log.total(lambda shard: shard.by_items(shard.history.items[~shard.is_first]))
        return {"again": 2 * np.log1p(again / (survey.counts + 1))}

    def ways(self, asking: Asking) -> Named:
        return {"count": np.ones(len(asking.history.items), np.float32)}


class Amounts(Family):
    """Weights are one more signal, and the graphs do without them. So a column of odd quantities does no harm."""

    title = "weights"

    def applies(self, setting: Setting) -> bool:
        return setting.typical_weight is not None

    def ways(self, asking: Asking) -> Named:
        weights, typical = asking.history.weights, asking.setting.typical_weight or 1
        shares = np.ones(len(asking.history.items)) if weights is None else weights / typical
        return {"amount": np.log2(1 + shares.clip(0, 30))}
