"""From histories to finished lists: the scorer's best items, and then the fallback. Items are indices here."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from chebycf.errors import SettingError
from chebycf.kernels.arrays import Eligibility, Floats, Indices, Lists, Longs, SparseRows, frozen
from chebycf.kernels.cpu.fallback import fill_lists
from chebycf.methods.base import Engine
from chebycf.model.machine import Machine
from chebycf.progress import Advance, no_progress
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Explanation, Question, Ranking


class Ranked(NamedTuple):
    """Lists of item indices, requests x n, that end in -1 where short. The first `n_filtered` are the scorer's."""

    items: Indices
    scores: Floats
    n_filtered: Longs


type Rank = Callable[[History, Question, Eligibility, int, Advance], Ranked]


class Lister:
    """Asks an engine's scorers on a machine, for one history or for many."""

    def __init__(
        self, engine: Engine, machine: Machine, n_logged: int | None = None, available: Indices | None = None
    ) -> None:
        """The items from `n_logged` on are those that only the catalogue has. Left out, all are `available`."""
        self._engine, self._machine, self._n_logged = engine, machine, n_logged or len(engine.item_counts)
        self.every_item = np.arange(len(engine.item_counts), dtype=np.int32)
        self._available = self.every_item if available is None else available

    def eligibility(self, count: int, candidates: Indices | None = None) -> Eligibility:
        """Leave each of so many requests these rising candidates, or else every item, as far as they are available."""
        if candidates is not None and self._available is not self.every_item:
            candidates = np.intersect1d(candidates, self._available, assume_unique=True)
        nothing = SparseRows.empty(count)
        return Eligibility(
            self._available if candidates is None else candidates, nothing, nothing, np.zeros(count, bool)
        )

    def best(
        self, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance = no_progress
    ) -> Ranked:
        """Return full lists, unless too few items are eligible."""
        ranked = self._top(self._engine.scorer, histories, question, eligible, n, advance)
        if np.count_nonzero(ranked.items < 0):
            unseen = eligible.without(self._engine.seen(histories)) if question.exclude_seen else eligible
            fill_lists(ranked.items, *self._fallback, unseen)
            if self._n_logged < len(self.every_item) and not question.include_cold:  # They end the fallback.
                ranked.items[(ranked.items >= self._n_logged) & ~eligible.restricted[:, None]] = -1
        return ranked

    @cached_property
    def again(self) -> Rank:
        """What lists only each history's own items."""
        has_repeats = self._engine.facts().get("repeats")
        if has_repeats is None:
            raise SettingError("A graph filter does not learn what is bought again. Fit a Ranker.")
        if not has_repeats:
            raise SettingError(
                "Hardly any user of the model's log has an item twice, so it cannot say what they will want again. "
                "Fit it on a log with a row for every purchase, and not one for each user and item."
            )

        def rank(histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance) -> Ranked:
            own = History.of_rows(self._engine.seen(histories)).pairs()[0]
            return self.among(own, histories, question, eligible, n, advance)

        return rank

    def among(
        self,
        items: SparseRows,
        histories: History,
        question: Question,
        eligible: Eligibility,
        n: int,
        advance: Advance = no_progress,
    ) -> Ranked:
        """Put the eligible ones of each history's own row of distinct items in the order that `best` would."""
        owners = np.arange(items.n_rows).repeat(items.lengths)
        is_kept = eligible.allows(items.columns, owners) if len(eligible.candidates) else owners < 0
        items, owners = items.where(is_kept), owners[is_kept]
        scores = self.scores(histories, question, items) if len(owners) else np.empty(0, np.float32)
        is_filled = scores == 0
        ties = np.where(is_filled, self._fallback[1][items.columns], items.columns)
        order = np.lexsort((ties, -scores, is_filled, owners))
        places = np.arange(len(order)) - items.offsets[owners]
        shape, is_listed = (items.n_rows, min(n, int(items.lengths.max(initial=1)))), places < n
        n_scored = np.bincount(owners[~is_filled], minlength=items.n_rows)
        ranked = Ranked(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), n_scored)
        cells, listed = (owners[is_listed], places[is_listed]), order[is_listed]
        ranked.items[cells], ranked.scores[cells] = items.columns[listed], scores[listed]
        advance(histories.n_users)
        return ranked

    def similar(
        self, targets: History, question: Question, eligible: Eligibility, n: int, advance: Advance = no_progress
    ) -> Ranked:
        """Return the items that are like the one item of each history. There is no fallback."""
        return self._top(self._engine.similarity, targets, question, eligible, n, advance)

    def together(self) -> Rank:
        """Return what lists, as `similar` does, the items that are bought with the one item of each history."""
        return partial(self._top, self._engine.complements)

    def audience(self, users: History) -> Rank:
        """Index these users, and return what lists them for the one item of each history. It is worth keeping.

        Its eligibility and its lists hold places among the users.
        """
        return partial(self._top, self._engine.audience(users))

    def scores(self, histories: History, question: Question, items: SparseRows) -> Floats:
        with self._machine.backend() as backend:
            return self._engine.scorer.scores(backend, histories, question, items)

    def explain(self, history: History, question: Question, item: int, kinds: tuple[str, ...] = ()) -> Explanation:
        """Return the parts of a score, largest first. `kinds` are the names of the log's event types."""
        with self._machine.backend() as backend:
            items, parts, *causes = self._engine.scorer.explain(backend, history, question, item, kinds)
        order = np.argsort(-parts, kind="stable")
        return Explanation(items[order], parts[order], *(None if own is None else own[order] for own in causes))

    def _top(
        self, scorer: Ranking, histories: History, question: Question, eligible: Eligibility, n: int, advance: Advance
    ) -> Ranked:
        n = min(n, len(eligible.candidates))
        with self._machine.backend() as backend:
            lists = scorer.top(backend, histories, question, eligible, n, advance) if n else None
        items, scores = lists or Lists.empty(histories.n_users, 1)
        is_listed = items >= 0
        scores[~is_listed] = 0
        return Ranked(items, scores, np.add.reduce(is_listed, axis=1))

    @cached_property
    def _fallback(self) -> tuple[Indices, Indices]:
        """The fallback's order, and each item's place in it."""
        order = frozen(self._engine.fallback, np.int32)
        return order, frozen(np.argsort(order), np.int32)
