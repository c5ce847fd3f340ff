"""ChebyCF's signal: a history's low-pass response at several cut-offs, so that the network learns the filter."""

from typing import ClassVar

import numpy as np

from chebycf.ranker.signals.family import Family, Named, Survey

# The ways of weighing a history that are filtered are the first few of these that the log has.
WAYS, MOST_WAYS = ("all", "target", "few", "weeks", "rare", "last"), 4
EDGES = (16, 64, 128, 256, 512)


class Taste(Family):
    title = "overall taste"
    trait_names = ("leverage",)
    prior: ClassVar = {"band0:all": 0.3, "band1:rare": 0.3}

    def traits(self, survey: Survey) -> Named:
        basis, lengths, _ = survey.bands
        squares = np.einsum("ik,ik->i", basis, basis, dtype=np.int32) * lengths.astype(np.float64) ** 2
        return {"leverage": np.log(squares / max(squares.mean(), 1e-30) + 1e-4) / 2}
