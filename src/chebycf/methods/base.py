"""What a method is, what it is given, and what it builds."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from numpy.typing import NDArray

from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Floats, Indices, Longs, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.progress import Reporter
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Ranking, Scorer


@dataclass(frozen=True)
class Training:
    """One fit's log and the options of `fit`. What the method tells the `reporter` stays in the model's remarks."""

    events: Events
    catalogue: Catalogue | None
    tolerance: float
    seed: int
    table: bool | None
    backend: Backend
    reporter: Reporter


class Engine(Protocol):
    """What a method builds, and all that a model knows of it. It never changes, and its items are indices."""

    @property
    def scorer(self) -> Scorer: ...

    @property
    def similarity(self) -> Ranking:
        """What ranks the items that are like the only item of a history."""

    @property
    def complements(self) -> Ranking:
        """What ranks the items that are bought with the only item of a history. `SettingError` says what is missing."""

    @property
    def fallback(self) -> Indices:
        """Every item, in the order in which short lists are filled."""

    @property
    def item_counts(self) -> Longs:
        """Each item's number of users."""

    @property
    def is_personal(self) -> bool:
        """False where every list is the fallback."""

    @property
    def uses_times(self) -> bool:
        """Whether the times of a history change its scores."""

    @property
    def validation(self) -> dict[str, Any] | None:
        """The held-out evidence from its own fit, as `Model.validation` gives it."""

    def seen(self, histories: History) -> SparseRows:
        """Return the items that `exclude_seen` hides from each history, in any order and with any repeats."""

    def audience(self, users: History) -> Ranking:
        """Index some users, and return what ranks them, as if they were items, for the only item of a history."""

    def item_vectors(self) -> Floats:
        """Return items x rank. `SettingError` says why there are none."""

    def user_vectors(self, histories: History) -> Floats:
        """Return histories x rank. The dot product with an item's vector scores that item."""

    def facts(self) -> dict[str, Any]:
        """Return its entries of `Model.info`. Among them are `rank`, `form` and `weighted`."""

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return its entries of the model file's manifest, and its arrays. `Method.restore` undoes this."""


@dataclass(frozen=True, kw_only=True)
class Method[Built: Engine = Any](ABC):
    """Frozen settings. The fields are plain JSON values, because a model file stores them under `name`.

    `grid` holds the values that `tune` tries for each setting, unless it is given others.
    """

    name: ClassVar[str]
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {}

    @abstractmethod
    def fit(self, training: Training) -> Built: ...

    @abstractmethod
    def restore(
        self, manifest: dict[str, Any], arrays: Mapping[str, NDArray[Any]], n_users: int, n_items: int
    ) -> Built:
        """Check all that the kernels will trust, and raise `ValueError` or `KeyError` for a damaged file."""

    def update(self, earlier: Built, training: Training, new_indices: Longs | None) -> Built:
        """Return the engine of a changed log.

        `new_indices` says where each earlier item now stands. It is None where events were erased, and so nothing
        that was learned from the earlier log may stay.
        """
        return self.fit(training)

    def every_item(self, logged: Vocabulary, catalogue: Catalogue | None) -> Vocabulary:
        """Return the ids of its engine's items: the log's, and then any others of the catalogue that it can rank."""
        return logged

    def with_catalogue(
        self, engine: Built, logged: Vocabulary, old: Catalogue | None, new: Catalogue | None, backend: Backend
    ) -> Built:
        """Return the engine for another catalogue, without fitting again."""
        return engine

    def compile(self, engine: Built, training: Training, neighbours: int | None) -> Built:
        """Return the engine in the form that answers single requests soonest."""
        training.reporter.remark(f"{self!r} needs no compiling, so the model stays as it is.")
        return engine

    def _settle(self, **checked: object) -> None:
        """Store the checked form of some fields, from `__post_init__`."""
        for field, value in checked.items():
            object.__setattr__(self, field, value)
