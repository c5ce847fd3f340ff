"""Items that the catalogue describes alike."""

from collections.abc import Mapping
from typing import ClassVar

from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Family, Survey
from chebycf.tables.neighbours import Neighbours

WIDTH = 128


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
        return {"alike": survey.alike.among(survey.counts > 0)}
