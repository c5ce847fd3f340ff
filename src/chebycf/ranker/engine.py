"""A fitted ranker: the graphs of the whole log, and what rehearsals taught."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Floats, Indices, Longs, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.ranker.neighbours import MOST_ITEMS
from chebycf.kernels.memory import require_memory
from chebycf.progress import Reporter
from chebycf.ranker import storage
from chebycf.ranker.clock import Clock
from chebycf.ranker.content.cold import ColdAlternatives, ColdScorer
from chebycf.ranker.content.description import Content, Description
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.content.matching import Profiles
from chebycf.ranker.content.placing import placed, placed_baskets
from chebycf.ranker.content.views import by_column
from chebycf.ranker.content.worth import worth_of
from chebycf.ranker.gathering import Gatherer
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.items import vectors
from chebycf.ranker.items.alternatives import Alternatives
from chebycf.ranker.items.audience import Audience
from chebycf.ranker.items.baskets import LARGEST_BASKET, Baskets
from chebycf.ranker.learning import Knowledge, rehearse
from chebycf.ranker.log import Log, Shard, shuffled_ties
from chebycf.ranker.scorer import RankerScorer
from chebycf.ranker.setting import Holdout, Setting
from chebycf.ranker.signals.alike import WIDTH
from chebycf.ranker.signals.family import Survey
from chebycf.scoring.evidence import evidence_lines
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Ranking, Scorer

_GROWTH_TO_LEARN_AGAIN = 1.1
_BYTES_PER_EVENT = 80  # In one shard, while its tables are built.
_BYTES_PER_ENTRY = 8  # A table is held twice while the tables are stacked.
_ENTRIES_PER_ITEM = 512


@dataclass(frozen=True, eq=False)
class RankerEngine:
    setting: Setting
    graphs: Graphs
    knowledge: Knowledge
    baskets: Baskets | None
    content: Content

    @classmethod
    def of(
        cls,
        log: Log,
        description: Description,
        *,
        targets: tuple[int, ...],
        holdout: Holdout | None,
        users_are_baskets: bool,
        rank: int | None,
        seed: int,
        reporter: Reporter,
        earlier: RankerEngine | None = None,
    ) -> Self:
        """Fit to a log. What an `earlier` engine learned stays, if the log is of the same kind and has hardly grown."""
        n_events, n_users = log.size
        clock = Clock.of(log)

        def in_order(shard: Shard) -> History:
            if clock is None:
                return shard.history._replace(times=None)
            return shuffled_ties(clock.cleaned(shard.history), seed)

        log = log.changed(in_order)
        setting, knowledge = Setting.of(log, clock, targets, holdout), None
        worth = worth_of(description.views, log, setting.ordered, seed) if description.views else {}
        setting, likeness = replace(setting, described=bool(worth)), description.likeness(worth)
        if earlier is not None and n_events < _GROWTH_TO_LEARN_AGAIN * earlier.knowledge.n_events:
            kept = replace(earlier.setting, clock=clock)
            if setting.is_like(earlier.setting):
                setting, knowledge, rank = kept, earlier.knowledge, earlier.knowledge.rank
        rank = min(rank or _usual_rank(setting, n_events, n_users), max(min(n_users, log.n_items) // 2, 1))
        _require_room(log, rank)
        if clock is not None and clock.doubtful:
            reporter.remark(
                f"These times look like placeholders or imports, and count as unknown: {clock.spelt_doubts()}."
            )
        survey = Survey(log, setting, clock.now if clock else 0, rank, seed)
        logged = None if likeness is None else likeness.first(log.n_items)
        if logged is not None and worth:
            with reporter.stage("Comparing attributes"):
                alike = logged.nearest(log.backend.workers, np.arange(log.n_items), survey.counts, WIDTH)
            survey = replace(survey, alike=alike)
        if knowledge is None:
            knowledge = rehearse(survey, logged, reporter)
            for line in evidence_lines(knowledge.evidence):
                reporter.remark(line)
        else:
            reporter.remark(
                "The log has grown by less than a tenth since the ranker learned, so only its graphs are new."
            )
        with reporter.stage("Building the graphs"):
            baskets = Baskets.of(log, setting, seed, users_are_baskets=users_are_baskets)
            engine = cls(setting, Graphs.of(survey), knowledge, baskets, Content(worth, None))
            return engine._placed(description, likeness, log.backend)

    def described(self, description: Description, backend: Backend) -> Self:
        """Return the engine with another catalogue's cold items. No other item's score changes."""
        return self._placed(description, description.likeness(self.content.worth), backend)

    def _placed(self, description: Description, likeness: Likeness | None, backend: Backend) -> Self:
        n_logged, n_items, _ = description
        if likeness is None or (n_logged == n_items and self.graphs.counts[:n_logged].all()):
            if self.content.profiles is None:
                return self
            likeness = None
        if n_items > MOST_ITEMS:
            raise DataError(f"The catalogue has {n_items:,} items, and the ranker takes up to {MOST_ITEMS:,}.")
        return replace(
            self,
            graphs=placed(self.graphs, n_logged, n_items, likeness, backend),
            baskets=None if self.baskets is None else placed_baskets(self.baskets, n_logged, n_items),
            content=self.content._replace(profiles=None if likeness is None else Profiles.of(likeness, backend)),
        )

    @cached_property
    def gatherer(self) -> Gatherer:
        return Gatherer(self.setting, self.graphs)

    @cached_property
    def scorer(self) -> Scorer:
        known, profiles = RankerScorer(self.gatherer, self.knowledge.networks), self.content.profiles
        return known if profiles is None else ColdScorer(known, self.gatherer, profiles, self.knowledge.odds)

    @cached_property
    def similarity(self) -> Ranking:
        known, profiles = Alternatives(self.graphs, self.baskets), self.content.profiles
        return known if profiles is None else ColdAlternatives(known, self.gatherer, profiles)

    @property
    def complements(self) -> Ranking:
        if self.baskets is None:
            raise SettingError(
                f"The log has no baskets of 2 to {LARGEST_BASKET} items, so the model cannot say what is bought "
                "together. Fit on a log with an order or basket column (basket_column names it), or with times at "
                "which a user bought several items at once. Similar items need neither."
            )
        return self.baskets.complements

    @property
    def fallback(self) -> Indices:
        return self.graphs.order_by(self.knowledge.trend)

    @property
    def item_counts(self) -> Longs:
        return self.graphs.counts

    @property
    def is_personal(self) -> bool:
        return True

    @property
    def uses_times(self) -> bool:
        return self.setting.clock is not None

    @property
    def validation(self) -> dict[str, Any] | None:
        return self.knowledge.evidence

    def seen(self, histories: History) -> SparseRows:
        return histories.rows.where(self.setting.is_done(histories))

    def audience(self, users: History) -> Ranking:
        return Audience(self.similarity, users, self.seen(users), self.graphs.n_items)

    def item_vectors(self) -> Floats:
        return vectors.item_vectors(self.graphs)

    def user_vectors(self, histories: History) -> Floats:
        return vectors.user_vectors(self.graphs, histories)

    def facts(self) -> dict[str, Any]:
        return {
            "rank": self.graphs.bands.rank,
            "form": "ranker",
            "weighted": self.setting.typical_weight is not None,
            "signals": [family.title for family in self.gatherer.layout.families],
            "horizon": self.setting.questions[0].horizon,
            "repeats": self.setting.repeats,
            "baskets": self.baskets is not None,
            "attribute_weights": by_column(self.content.worth),
        }

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return storage.stored(
            self.setting, self.graphs, self.knowledge, self.baskets, self.content, self.gatherer.layout
        )


def _usual_rank(setting: Setting, n_events: int, n_users: int) -> int:
    """Fine bands need many users, and matter less beside order and trends."""
    return 512 if n_events > 400_000 and n_users > 5000 and not setting.ordered else 256


def _require_room(log: Log, rank: int) -> None:
    way_out = "Drop the items with few users, or fit on a shorter period."
    if log.n_items > MOST_ITEMS:
        raise DataError(f"The log has {log.n_items:,} items, and the ranker takes up to {MOST_ITEMS:,}. {way_out}")
    n_events, n_users = log.size
    bands = 4 * rank * (2 * min(n_users, log.n_items) + log.n_items)
    tables = _BYTES_PER_ENTRY * min(_ENTRIES_PER_ITEM * log.n_items, n_events * n_events // n_users * 2)
    needed = max(bands, tables) + rank * log.n_items + _BYTES_PER_EVENT * n_events // log.n_shards
    require_memory(needed, f"A ranker of {log.n_items:,} items and {n_events:,} events", way_out)
