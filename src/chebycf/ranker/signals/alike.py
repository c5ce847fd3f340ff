"""Items that the catalogue describes alike."""

from collections.abc import Mapping
from typing import ClassVar

import scipy.sparse as sp

from chebycf.kernels.arrays import as_floats
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Family, Survey
from chebycf.tables.neighbours import Neighbours, Paths

WIDTH = 128
_LIFT = 1


class Alike(Family):
    title = "the catalogue's attributes"
    readings: ClassVar = {"alike": ("all", "last", "few", "weeks")}
    depths: ClassVar = {"alike": 32}
    prior: ClassVar = {"alike:all": 0.1, "alike:few": 0.1}

    def applies(self, setting: Setting) -> bool:
        return setting.described

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        """The neighbours were found once, in the whole log. Those that a rehearsal does not know would give it away."""
        assert survey.alike is not None
        n_items = survey.log.n_items
        alike = survey.alike.to_scipy(n_items)
        alike.data *= (survey.counts > 0)[alike.indices]
        alike.eliminate_zeros()
        paths = Paths.product(sp.eye_array(n_items, format="csr"), alike)
        return {
            "alike": Neighbours.of(
                survey.log.backend.workers, paths, WIDTH, as_floats(survey.degrees**0.1), survey.lifts**_LIFT
            )
        }
