"""The default method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray

from chebycf.checks import one_of, whole_number
from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.data.reading.columns import usual_columns
from chebycf.kernels.arrays import Longs
from chebycf.kernels.backend import Backend
from chebycf.methods.base import Method, Training
from chebycf.ranker.content.description import Description
from chebycf.ranker.content.views import described
from chebycf.ranker.engine import RankerEngine
from chebycf.ranker.log import LocalLog, Log
from chebycf.ranker.setting import Holdout
from chebycf.ranker.storage import restored

_MOST_RANK = 512


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranker(Method[RankerEngine]):
    """Gathers many signals for a few candidates, and learns on held-out events how to weigh them.

    Parameters
    ----------
    rank : int, optional
        The number of eigenvectors behind its signal of taste, up to 512. Left out, it follows the log's size.
    holdout : {"time", "last", "random"}, optional
        Which events it hides to learn from: the log's latest, each user's latest, or some at random. Left out, it
        follows the `split` that the log came from, and else is the first of these that the log allows.
    """

    name: ClassVar[str] = "ranker"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {"rank": (16, 64, 256, _MOST_RANK)}

    rank: int | None = None
    holdout: Holdout | None = None

    def __post_init__(self) -> None:
        self._settle(
            rank=None if self.rank is None else whole_number("rank", self.rank, 1, _MOST_RANK),
            holdout=one_of("holdout", self.holdout, None, "time", "last", "random"),
        )

    def __repr__(self) -> str:
        return f"Ranker({', '.join(f'{name}={value!r}' for name, value in vars(self).items() if value is not None)})"

    def fit(self, training: Training, earlier: RankerEngine | None = None) -> RankerEngine:
        events = training.events
        return self.fit_log(LocalLog(events.histories, len(events.items), training.backend), training, earlier)

    def fit_log(self, log: Log, training: Training, earlier: RankerEngine | None = None) -> RankerEngine:
        """Fit to the users of `log`. On a cluster, the training's events have items and types, but no users."""
        events = training.events
        return RankerEngine.of(
            log,
            Description.of(len(events.items), self.every_item(events.items, training.catalogue), training.catalogue),
            targets=events.targets,
            holdout=self.holdout or events.split_by,
            users_are_baskets=bool(usual_columns([events.report.columns.get("user", "")], "basket")),
            rank=self.rank,
            seed=training.seed,
            reporter=training.reporter,
            earlier=earlier,
        )

    def update(self, earlier: RankerEngine, training: Training, new_indices: Longs | None) -> RankerEngine:
        return self.fit(training, None if new_indices is None else earlier)

    def every_item(self, logged: Vocabulary, catalogue: Catalogue | None) -> Vocabulary:
        return logged if catalogue is None else logged.followed_by(catalogue.items)

    def with_catalogue(
        self, engine: RankerEngine, logged: Vocabulary, old: Catalogue | None, new: Catalogue | None, backend: Backend
    ) -> RankerEngine:
        if old and new and old.items == new.items and described(old) == described(new):
            return engine
        return engine.described(Description.of(len(logged), self.every_item(logged, new), new), backend)

    def restore(
        self, manifest: dict[str, Any], arrays: Mapping[str, NDArray[Any]], n_users: int, n_items: int
    ) -> RankerEngine:
        return RankerEngine(*restored(manifest, arrays, n_items))
