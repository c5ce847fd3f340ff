"""All that one log says about its items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chebycf.kernels.arrays import Floats, Indices, Longs, as_floats, frozen
from chebycf.ranker.signals import families_for
from chebycf.ranker.signals.family import Survey
from chebycf.spectral.bands import Bands
from chebycf.tables.neighbours import Neighbours

LARGEST_INPUT = 127 / 16

_NEIGHBOURHOODS = 256


@dataclass(frozen=True, eq=False)
class Graphs:
    """`tables` has each of the `table_names`' rows in turn, and `traits` is items x `trait_names`."""

    table_names: tuple[str, ...]
    tables: Neighbours
    bands: Bands
    trait_names: tuple[str, ...]
    traits: Floats
    counts: Longs
    lifts: Floats
    now: float

    @classmethod
    def of(cls, survey: Survey) -> Self:
        families = families_for(survey.setting)
        traits = {name: values for family in families for name, values in family.traits(survey).items()}
        tables = {name: table.normalised() for family in families for name, table in family.tables(survey).items()}
        return cls(
            tuple(tables),
            Neighbours.stacked(list(tables.values()), survey.log.backend.workers),
            survey.bands,
            tuple(traits),
            as_floats(np.column_stack(list(traits.values())).clip(-LARGEST_INPUT, LARGEST_INPUT)),
            frozen(survey.counts, np.int64),
            survey.lifts,
            survey.now,
        )

    @property
    def n_items(self) -> int:
        return len(self.counts)

    @cached_property
    def degrees(self) -> Floats:
        return as_floats(self.counts.clip(1))

    @cached_property
    def neighbourhoods(self) -> Indices:
        """Each item's strongest leading eigenvector. Items that share one tend to share their users."""
        return frozen(np.abs(self.bands.basis[:, :_NEIGHBOURHOODS]).argmax(axis=1), np.int32)

    def order_by(self, trait: str) -> Indices:
        """Return all items from the highest in a trait, with ties by number of users. Those with none come last."""
        values = np.where(self.counts > 0, self.traits[:, self.trait_names.index(trait)], -np.inf)
        return frozen(np.lexsort((-self.counts, -values)), np.int32)
