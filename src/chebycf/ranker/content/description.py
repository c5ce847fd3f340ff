"""A catalogue as the ranker takes it, and what a model keeps of it."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.kernels.threads import serial_blas
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.content.matching import Profiles
from chebycf.ranker.content.views import View, views_of


class Description(NamedTuple):
    """The views of a model's items: the `n_logged` of its log, and then the catalogue's others."""

    n_logged: int
    n_items: int
    views: dict[str, View]

    @classmethod
    def of(cls, n_logged: int, items: Vocabulary, catalogue: Catalogue | None) -> Self:
        if catalogue is None:
            return cls(n_logged, len(items), {})
        with serial_blas():
            return cls(n_logged, len(items), dict(views_of(catalogue, catalogue.items.indices_of(items))))

    def likeness(self, worth: Mapping[str, float]) -> Likeness | None:
        return Likeness.of(self.views, worth, self.n_items) if self.views or self.n_items > self.n_logged else None


class Content(NamedTuple):
    """`worth` has the weight of each view that proved of use. `profiles` are kept only where some items are cold."""

    worth: dict[str, float]
    profiles: Profiles | None
