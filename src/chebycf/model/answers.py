"""Every question that a model answers, from raw ids to results. `Model` and `Single` only give them their form."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from chebycf.data.events import Events
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Floats, SparseRows
from chebycf.kernels.memory import require_memory
from chebycf.model.fitted import Fitted
from chebycf.model.listing import Lister, Rank, Ranked
from chebycf.model.machine import Machine
from chebycf.model.recent import Recent, RecentEvents
from chebycf.model.requests import (
    Basket,
    Id,
    Ids,
    Subjects,
    as_sequence,
    history,
    known_indices,
    question,
    warn_if_unknown,
)
from chebycf.model.restrictions import Limits, Listable, Restrictions
from chebycf.model.results import Result, Results
from chebycf.model.stock import Stock
from chebycf.progress import Reporter, no_progress
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon, Question

_ROWS_PER_BATCH = 1 << 20
_FEWEST_LISTS_PER_BATCH = 64
_LISTS_WORTH_A_BAR = 1000
_SCORES_PER_BATCH = 1 << 24


class Whom(NamedTuple):
    """Whom or what a request is for, what gives the histories of a run of them, and the horizon that suits those.

    `subjects` is None for one history that is nobody's.
    """

    subjects: Subjects | None
    histories: Callable[[slice], History]
    horizon: Horizon | None = None

    @property
    def count(self) -> int:  # type: ignore[override]
        return 1 if self.subjects is None else len(self.subjects.indices)

    def question(self, exclude_seen: bool, horizon: Horizon | None) -> Question:
        return question(exclude_seen, self.horizon if horizon is None else horizon)


class Answers:
    """A call that lists checks its request at once, and ranks as its batches are asked for."""

    def __init__(self, fitted: Fitted, machine: Machine) -> None:
        self._fitted = fitted
        catalogue = fitted.catalogue
        stock = None if catalogue is None else Stock(catalogue, fitted.every_item, fitted.engine.item_counts)
        available = stock.available.candidates if stock and stock.available else None
        self.lister = Lister(fitted.engine, machine, len(fitted.items), available)
        self.results = Results(fitted.every_item, fitted.catalogue)
        self._items = Listable("item", fitted.every_item, self.lister.every_item, stock, fitted.rules)

    def users(
        self,
        ids: Ids | None,
        recent: RecentEvents | None = None,
        *,
        must_know: bool = False,
        encoding: str | None = None,
    ) -> Whom:
        """With no ids, it is for the users in `recent`, or else for everyone. `encoding` is that of its files."""
        log = self._fitted.required_events()
        if recent is not None:
            return self._with_recent(ids, Recent.read(self._log, recent, encoding), must_know)
        subjects = Subjects.of(log.users, ids)
        if must_know:
            known_indices(log.users, "user", list(subjects.strangers.values()))
        return Whom(subjects, lambda run: log.histories.take(subjects.indices[run]))

    def users_of(self, events: Events, ids: Ids | None) -> Whom:
        """Take the users and their histories from another log."""
        subjects, histories = (
            Subjects.of(events.users, ids),
            events.over(self._fitted.every_item, self._fitted.kinds).histories,
        )
        return Whom(subjects, lambda run: histories.take(subjects.indices[run]))

    def one(self, user: Id | None, items: Basket | None, *, must_know: bool = False) -> Whom:
        """It is for a user, for a history, or for a user who has just had these items."""
        if user is None:
            if items is None:
                raise SettingError("Give a user, a history or both.")
            fresh = history(self._fitted.every_item, items)
            if not len(fresh.items):
                warn_if_unknown(self._fitted.every_item, [items], "the history")
            return Whom(None, lambda _: fresh, "next")
        if items is None:
            return self.users([user], must_know=must_know)
        return self._with_recent([user], Recent.of_baskets(self._log, {user: items}), must_know)

    def best(
        self,
        whom: Whom,
        *,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> Iterator[Result]:
        return self._for_users(self.lister.best, whom, whom.question(exclude_seen, horizon), limits, progress)

    def again(
        self, whom: Whom, *, horizon: Horizon | None = None, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> Iterator[Result]:
        return self._for_users(self.lister.again, whom, whom.question(False, horizon), limits, progress)

    def similar(self, items: Ids | None, *, progress: bool | None = None, **limits: Unpack[Limits]) -> Iterator[Result]:
        return self._for_items(self.lister.similar, items, limits, progress)

    def together(
        self, items: Ids | None, *, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> Iterator[Result]:
        return self._for_items(self.lister.together(), items, limits, progress)

    def audience(
        self, items: Ids | None, *, exclude_seen: bool = True, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> Iterator[Result]:
        (rank, users), targets = self._audience, self._targets(items)
        batches, first = self._ranked(rank, targets, Question(exclude_seen), users, limits, progress), _column(targets)
        return (self.results.of_audience(ranked, first("target_item_id", run), users.ids) for run, ranked in batches)

    def rerank(
        self,
        items: Ids,
        whom: Whom,
        *,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        **limits: Unpack[Limits],
    ) -> Result:
        given = Subjects.of(self._fitted.every_item, as_sequence("items", items)).distinct()
        restrictions = Restrictions(self._items, whom.subjects, {"n": max(len(given.indices), 1), **limits})
        run, known = slice(0, 1), SparseRows.row(given.indices[given.indices >= 0])
        asked, eligible = (
            whom.question(exclude_seen, horizon)._replace(include_cold=True),
            restrictions.eligibility(run),
        )
        rank = restrictions.kept_by(partial(self.lister.among, known))
        ranked = rank(whom.histories(run), asked, eligible, min(restrictions.n, len(known.columns) + 1), no_progress)
        unknown = restrictions.permitted(list(given.strangers.values()), ranked.items[ranked.items >= 0])
        return self.results.of_reranking(ranked, unknown, restrictions.n)

    def explain(self, whom: Whom, item: Id, *, exclude_seen: bool = True, horizon: Horizon | None = None) -> Result:
        target, asked = (
            known_indices(self._fitted.every_item, "item", [item]).item(),
            whom.question(exclude_seen, horizon),
        )
        parts = self.lister.explain(whom.histories(slice(0, 1)), asked, target, self._fitted.kinds)
        return self.results.of_explanation(parts)

    def scores(self, whom: Whom, *, exclude_seen: bool, horizon: Horizon | None) -> Floats:
        asked, every_item = whom.question(exclude_seen, horizon), self.lister.every_item[: len(self._fitted.items)]
        n_users, n_items = whom.count, len(every_item)
        job = f"Scoring every item for {n_users:,} users"
        require_memory(4 * n_users * n_items, job, "Ask for fewer at a time, or use `recommend`.")
        scores = np.empty((n_users, n_items), np.float32)
        size = max(_SCORES_PER_BATCH // n_items, _FEWEST_LISTS_PER_BATCH)
        for first in range(0, n_users, size):
            some = whom.histories(run := slice(first, first + size))
            items = SparseRows.of(np.arange(some.n_users + 1) * n_items, np.tile(every_item, some.n_users))
            scores[run] = self.lister.scores(some, asked, items).reshape(-1, n_items)
        return scores

    def ranked(self, whom: Whom, asked: Question, n: int, progress: bool | None) -> Iterator[tuple[slice, Ranked]]:
        """Yield the lists of `best` as indices."""
        return self._ranked(self.lister.best, whom, asked, self._items, {"n": n}, progress)

    @cached_property
    def _log(self) -> Events:
        """The log, with a number for every item that recent events may name."""
        log, items = self._fitted.required_events(), self._fitted.every_item
        return log if len(items) == len(log.items) else replace(log, items=items)

    @cached_property
    def _audience(self) -> tuple[Rank, Listable]:
        log = self._fitted.required_events()
        users = Listable("user", log.users, np.arange(len(log.users), dtype=np.int32), rules=log.rules)
        return self.lister.audience(log.histories), users

    def _with_recent(self, ids: Ids | None, recent: Recent, must_know: bool) -> Whom:
        subjects = recent.users if ids is None else Subjects.of(recent.log.users, ids)
        places = recent.places_of(subjects)
        if must_know:
            known_indices(recent.log.users, "user", [id for at, id in subjects.strangers.items() if places[at] < 0])
        return Whom(subjects, lambda run: recent.whole(subjects.indices[run], places[run]), "next")

    def _targets(self, ids: Ids | None) -> Whom:
        items = self._fitted.every_item
        indices = np.arange(len(self._fitted.items)) if ids is None else known_indices(items, "item", ids)
        return Whom(Subjects(items, indices, {}), lambda run: History.one_each(indices[run]))

    def _for_users(
        self, rank: Rank, whom: Whom, asked: Question, limits: Limits, progress: bool | None
    ) -> Iterator[Result]:
        batches, first = self._ranked(rank, whom, asked, self._items, limits, progress), _column(whom)
        return (self.results.of_lists(ranked, first("user_id", run), sources=True) for run, ranked in batches)

    def _for_items(self, rank: Rank, items: Ids | None, limits: Limits, progress: bool | None) -> Iterator[Result]:
        targets = self._targets(items)
        batches, first = self._ranked(rank, targets, Question(), self._items, limits, progress), _column(targets)
        return (self.results.of_lists(ranked, first("target_item_id", run), sources=False) for run, ranked in batches)

    def _ranked(
        self, rank: Rank, whom: Whom, asked: Question, listable: Listable, limits: Limits, progress: bool | None
    ) -> Iterator[tuple[slice, Ranked]]:
        restrictions, count = Restrictions(listable, whom.subjects, limits), whom.count
        n, asked = (
            min(restrictions.n_known, len(listable.every)),
            asked._replace(include_cold=restrictions.include_cold),
        )
        rank, size = restrictions.kept_by(rank), max(_ROWS_PER_BATCH // max(n, 16), _FEWEST_LISTS_PER_BATCH)

        def batches(advance: Callable[[int], None]) -> Iterator[tuple[slice, Ranked]]:
            for first in range(0, max(count, 1), size):
                run = slice(first, first + size)
                yield run, rank(whom.histories(run), asked, restrictions.eligibility(run), n, advance)

        def shown() -> Iterator[tuple[slice, Ranked]]:
            with Reporter(progress).stage("Ranking", count) as advance:
                yield from batches(advance)

        return batches(no_progress) if count < _LISTS_WORTH_A_BAR else shown()


def _column(whom: Whom) -> Callable[[str, slice], dict[str, Any]]:
    """Return what gives the first column of a run's results, under a name. One history has none."""
    ids = None if whom.subjects is None else whom.subjects.labels()
    return lambda name, run: {} if ids is None else {name: ids[run]}
