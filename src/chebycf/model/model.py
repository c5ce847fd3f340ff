"""The model that users hold, and how to open a saved one."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, replace
from functools import cached_property, partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.checks import whole_number
from chebycf.data.catalogue import Catalogue, read_catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.options import ReadOptions, Rules
from chebycf.data.reading import Source, read_events_like
from chebycf.errors import EmptySourceError, SettingError
from chebycf.kernels.arrays import Eligibility, Floats, Longs, SparseRows
from chebycf.kernels.memory import require_memory
from chebycf.methods.base import Engine, Method
from chebycf.model import storage
from chebycf.model.container import Place
from chebycf.model.fitted import Fitted
from chebycf.model.intake import check_orientation, merged_reported, read_reported, without_reported
from chebycf.model.listing import Lister, Ranked
from chebycf.model.machine import Machine
from chebycf.model.requests import Id, Ids, Subjects, as_sequence, history, known_indices, question
from chebycf.model.restrictions import ItemList, Restrictions
from chebycf.model.results import Result, Results, frame_of
from chebycf.model.single import Single
from chebycf.progress import Advance, Reporter
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon, Question
from chebycf.spectral.filter import Filter

if TYPE_CHECKING:
    import pandas as pd

_ROWS_PER_BATCH = 1 << 20
_FEWEST_LISTS_PER_BATCH = 64
_LISTS_WORTH_A_BAR = 1000
_SCORES_PER_BATCH = 1 << 24


class Model:
    """What a method made of a log, with the log's ids and histories. `fit` and `load` return one.

    It never changes, and any number of threads may call it at once.
    """

    def __init__(self, fitted: Fitted, machine: Machine) -> None:
        self._fitted = fitted
        self._machine = machine

    def __repr__(self) -> str:
        return f"<Model: {self.method!r}, {self._fitted.report.n_users:,} users, {len(self.items):,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file, which later releases open too."""
        self.save(file := BytesIO())
        return _unpickled, (file.getvalue(), self._machine.device, self._machine.threads)

    @property
    def user_ids(self) -> NDArray[Any]:
        """The ids of the users whose histories it holds, sorted."""
        return self.events.users.ids if self.has_histories else np.empty(0, np.int64)

    @property
    def item_ids(self) -> NDArray[Any]:
        """The items' ids, sorted."""
        return self.items.ids

    @property
    def events(self) -> Events:
        """The events that the model was fitted on. Without `has_histories` this raises `SettingError`."""
        return self._fitted.required_events()

    @property
    def has_histories(self) -> bool:
        """Whether it holds its log's users and events. One that was fitted on Spark does not."""
        return self._fitted.events is not None

    @property
    def items(self) -> Vocabulary:
        """What finds items by their ids."""
        return self._fitted.items

    @property
    def item_counts(self) -> Longs:
        """Each item's number of users, in the order of `item_ids`."""
        return self.engine.item_counts.copy()

    @property
    def rules(self) -> Rules:
        """The options that its log was read with."""
        return self._fitted.rules

    @property
    def catalogue(self) -> Catalogue | None:
        """The items' titles, if it was given any."""
        return self._fitted.catalogue

    @property
    def method(self) -> Method:
        """The settings that it was fitted with."""
        return self._fitted.method

    @property
    def filter(self) -> Filter:
        """The graph filter that the method built, whatever the model's form. From Spark it has no edges or branches."""
        graph_filter: Filter | None = getattr(self.engine, "filter", None)
        if graph_filter is None:
            raise SettingError(f"{type(self.method).__name__} builds no graph filter. Fit ChebyCF for one.")
        return graph_filter

    @property
    def engine(self) -> Engine:
        """What the method built."""
        return self._fitted.engine

    @cached_property
    def lister(self) -> Lister:
        """Its lists, scores and explanations for histories of item indices, which is what the adapters need."""
        return Lister(self.engine, self._machine)

    @cached_property
    def single(self) -> Single:
        """One list at a time, also without pandas: `model.single.for_history(["mug"], n=5).records()`."""
        return Single(self._for_users, self._for_history, self._for_items)

    @property
    def machine(self) -> Machine:
        """Where its work runs."""
        return self._machine

    @property
    def validation(self) -> dict[str, Any] | None:
        """The ranker's accuracy on held-out events, and which signals mattered. None for a filter or a tiny log."""
        return deepcopy(self._fitted.validation)

    @property
    def rank(self) -> int:
        """The number of eigenvectors in use. It is below `eta` where the graph has fewer to give."""
        return int(self.engine.facts()["rank"])

    def recommend(
        self,
        users: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
    ) -> "pd.DataFrame":
        """Return each user's best items.

        Parameters
        ----------
        users : ids, optional
            Left out, every user. An unknown user gets the most popular items.
        n : int, default 10
            A list is this long unless fewer items are eligible.
        allow, deny : item ids, or each user's own as a mapping, a Series of lists or a frame, optional
            Applied before the best n are taken. Users who have no list of their own are not restricted. Unknown
            ids are ignored, with an `UnmatchedIdsWarning` if that leaves none.
        exclude_seen : bool, default True
            False lets a user's own items come back, for repeat purchases.
        horizon : "period" or "next", optional
            Whether the list is for the coming weeks or for the very next item. A graph filter has one list for both.
        progress : bool, optional
            Whether to show a bar. Left out, it shows on a terminal.

        Returns
        -------
        pandas.DataFrame
            `user_id`, `item_id`, `score`, `rank` and `source`, in the order of the request. Ties go to the
            earlier item id. `source` is "popular", and the score 0, for a row filled in because the filter
            reached too few items; otherwise it is "filter".
        """
        frame = frame_of(self._for_users(users, n, allow, deny, exclude_seen, horizon, progress))
        if not self.events.users.is_text and frame["user_id"].dtype != np.int64:
            # A stranger's id was text, which made the whole Arrow column text. A frame can hold both kinds.
            indices = self.events.users.indices(frame["user_id"])
            frame["user_id"] = np.where(indices < 0, frame["user_id"], self.user_ids[indices].astype(object))
        return frame

    def recommend_batches(
        self,
        users: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        events: Events | None = None,
    ) -> Iterator[pa.Table]:
        """Yield the rows of `recommend` as Arrow tables of about a million rows, so that memory stays bounded.

        Given `events`, the users and their histories are those, and not the model's. Unknown items are ignored.
        """
        return map(Result.table, self._for_users(users, n, allow, deny, exclude_seen, horizon, progress, events))

    def recommend_for(
        self,
        items: Ids | Mapping[Any, float],
        *,
        n: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
    ) -> "pd.DataFrame":
        """Return the best items for one history, as `recommend` does but without the `user_id` column.

        `items` are ids, oldest first, or a mapping from id to weight. Unknown ones are ignored. The horizon is "next"
        unless another is given.
        """
        return frame_of(self._for_history(items, n, allow, deny, exclude_seen, horizon))

    def similar_items(
        self,
        items: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        progress: bool | None = None,
    ) -> "pd.DataFrame":
        """Return the items that score highest for a history of each item alone. Left out, `items` is every item.

        The columns are `target_item_id`, `item_id`, `score` and `rank`. A list never holds its own target, nor an
        item that the filter does not reach. An unknown target raises `UnknownIdError`. A model that follows trends
        answers from a filter without them.
        """
        return frame_of(self._for_items(items, n, allow, deny, progress))

    def similar_batches(
        self,
        items: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        progress: bool | None = None,
    ) -> Iterator[pa.Table]:
        """Yield the rows of `similar_items` as Arrow tables of about a million rows."""
        return map(Result.table, self._for_items(items, n, allow, deny, progress))

    def explain(self, user: Id, item: Id, *, horizon: Horizon | None = None) -> "pd.DataFrame":
        """Return what each item in a user's history adds to an item's score, largest first.

        The columns are `item_id` and `contribution`. They add up to the served score.
        A ranker, or a filter with a trending term, also has the column `source`: "history", or else "trending" or
        "popular" for the one row, under the item's own id, that the history does not cause.
        An unknown user or item raises `UnknownIdError`.
        """
        return self._explain(self._histories_of([user]), item, horizon)

    def explain_for(
        self, items: Ids | Mapping[Any, float], item: Id, *, horizon: Horizon | None = None
    ) -> "pd.DataFrame":
        """Explain an item's score for one history, which is given as to `recommend_for`."""
        return self._explain(history(self.items, items), item, horizon or "next")

    def score(self, users: Ids, *, exclude_seen: bool = True, horizon: Horizon | None = None) -> Floats:
        """Return the scores as a float32 array of users x `item_ids`, the users' own items included.

        They are those that `recommend` serves with the same `exclude_seen` and `horizon`. An unknown user raises
        `UnknownIdError`.
        """
        histories, asked, every_item = (
            self._histories_of(users),
            question(exclude_seen, horizon),
            self.lister.every_item,
        )
        n_users, n_items = histories.n_users, len(every_item)
        job = f"Scoring every item for {n_users:,} users"
        require_memory(4 * n_users * n_items, job, "Ask for fewer at a time, or use `recommend`.")
        scores, size = (
            np.empty((n_users, n_items), np.float32),
            max(_SCORES_PER_BATCH // n_items, _FEWEST_LISTS_PER_BATCH),
        )
        for first in range(0, n_users, size):
            some = histories.part(run := slice(first, first + size))
            items = SparseRows.of(np.arange(some.n_users + 1) * n_items, np.tile(every_item, some.n_users))
            scores[run] = self.lister.scores(some, asked, items).reshape(-1, n_items)
        return scores

    def update(
        self, source: Source, *, catalogue: Any = None, progress: bool | None = None, **options: Unpack[ReadOptions]
    ) -> Model:
        """Return a model of the old and the new events together, with the same settings and form.

        `source` may bring new users and items. It is read by the rules that the first log was read with, unless
        `options` override them. One with no events changes nothing. A `catalogue` replaces the model's.
        """
        reporter, old = Reporter(progress), self._fitted
        titles = old.catalogue if catalogue is None else read_catalogue(catalogue)
        check_orientation(self.events, source)
        try:
            newer = read_reported(partial(read_events_like, self.events, source), options, self._machine, reporter)
        except EmptySourceError as emptiness:
            reporter.remark(f"{emptiness} The model stays as it is.")
            return Model(replace(old, catalogue=titles), self._machine)
        merged = merged_reported(self.events, newer, reporter)
        new_indices = merged.items.indices_of(self.items)
        return Model(old.updated(merged, titles, new_indices, self._machine, reporter), self._machine)

    def forget(self, users: Ids = (), items: Ids = (), *, progress: bool | None = None) -> Model:
        """Return the model as if these users and items had never been in its log or its catalogue.

        It is fitted again with the same settings, and no trace of their ids stays in its file.
        """
        reporter, titles = Reporter(progress), self.catalogue
        users, items = as_sequence("users", users), as_sequence("items", items)
        if titles is not None:
            kept = np.setdiff1d(np.arange(len(titles)), titles.items.indices(items))
            titles = Catalogue(Vocabulary(titles.items.take(kept)), titles.titles.take(kept)) if len(kept) else None
        events = without_reported(self.events, users, items, reporter)
        if events.users == self.events.users and events.items == self.items:
            return Model(replace(self._fitted, catalogue=titles), self._machine)
        return Model(self._fitted.updated(events, titles, None, self._machine, reporter), self._machine)

    def compile(self, neighbours: int | None = None, *, progress: bool | None = None) -> Model:
        """Return the same model backed by an item table, whose cost for a list does not grow with the log.

        A ranker is that quick as it stands, and comes back unchanged.

        Parameters
        ----------
        neighbours : int, optional
            The entries to keep for each item. Left out, a small catalogue keeps them all, and a larger one enough
            for 99% of a sample's top-20 entries to be the graph's. `info` gives the measured share.
        progress : bool, optional
            Whether to show bars and remarks. Left out, they show on a terminal.
        """
        width = None if neighbours is None else whole_number("neighbours", neighbours, 1)
        return Model(self._fitted.compiled(width, self._machine, Reporter(progress)), self._machine)

    def save(self, path: Place) -> None:
        """Write one file at exactly `path`. An earlier file there is replaced only once the new one is complete.

        `path` may also be a file that is open for writing bytes.
        """
        storage.save(self._fitted, path)

    def info(self) -> dict[str, Any]:
        """Describe the model, in types that JSON holds."""
        fitted = self._fitted
        return {
            "method": fitted.method.name,
            "settings": asdict(fitted.method),
            "tolerance": fitted.tolerance,
            **self.engine.facts(),
            "histories": self.has_histories,
            "users": fitted.report.n_users,
            "items": len(self.items),
            "pairs": fitted.report.n_pairs,
            "titles": self._results.n_titles,
            "events": str(fitted.report),
            "validation": self.validation,
            "remarks": list(fitted.remarks),
        }

    def ranked_indices(
        self, user_indices: Longs, n: int, *, exclude_seen: bool, progress: bool | None, horizon: Horizon | None = None
    ) -> Iterator[tuple[slice, Ranked]]:
        """Yield the lists of `recommend` as positions in `item_ids`, for positions in `user_ids` or -1."""
        users, asked = Subjects(self.events.users, user_indices, {}), question(exclude_seen, horizon)
        return self._ranked(self.lister.best, self.events.histories.take, users, asked, n, None, None, progress)

    def _for_users(
        self,
        users: Ids | None,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        events: Events | None = None,
    ) -> Iterator[Result]:
        log = self.events if events is None else events
        subjects, asked = Subjects.of(log.users, users), question(exclude_seen, horizon)
        histories = log.histories if events is None else log.over(self.items, self._fitted.kinds).histories
        batches = self._ranked(self.lister.best, histories.take, subjects, asked, n, allow, deny, progress)
        ids = subjects.labels()
        return (self._results.of_lists(ranked, {"user_id": ids[run]}, sources=True) for run, ranked in batches)

    def _for_items(
        self,
        items: Ids | None,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        progress: bool | None = None,
    ) -> Iterator[Result]:
        indices = np.arange(len(self.items)) if items is None else known_indices(self.items, "item", items)
        targets = Subjects(self.items, indices, {})
        batches = self._ranked(self.lister.similar, History.one_each, targets, Question(), n, allow, deny, progress)
        ids = targets.labels()
        return (self._results.of_lists(ranked, {"target_item_id": ids[run]}, sources=False) for run, ranked in batches)

    def _for_history(
        self,
        items: Ids | Mapping[Any, float],
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
    ) -> Iterator[Result]:
        fresh, asked = history(self.items, items), question(exclude_seen, horizon or "next")
        batches = self._ranked(self.lister.best, lambda _: fresh, None, asked, n, allow, deny, False)
        return (self._results.of_lists(ranked, {}, sources=True) for _, ranked in batches)

    def _ranked(
        self,
        rank: Callable[[History, Question, Eligibility, int, Advance], Ranked],
        histories_of: Callable[[Longs], History],
        subjects: Subjects | None,
        asked: Question,
        n: int,
        allow: ItemList,
        deny: ItemList,
        progress: bool | None,
    ) -> Iterator[tuple[slice, Ranked]]:
        """Check a request at once, and rank it as its batches are asked for. With no `subjects`, it is of one list."""
        n = min(whole_number("n", n, 1), len(self.items))
        size = max(_ROWS_PER_BATCH // max(n, 16), _FEWEST_LISTS_PER_BATCH)
        indices = np.zeros(1, np.int64) if subjects is None else subjects.indices
        restrictions = Restrictions(self.items, self.catalogue, self.lister.every_item, subjects, allow, deny)
        reporter = Reporter(progress if len(indices) >= _LISTS_WORTH_A_BAR else False)

        def batches() -> Iterator[tuple[slice, Ranked]]:
            with reporter.stage("Ranking", len(indices)) as advance:
                for first in range(0, max(len(indices), 1), size):
                    run = slice(first, first + size)
                    yield run, rank(histories_of(indices[run]), asked, restrictions.eligibility(run), n, advance)

        return batches()

    def _histories_of(self, users: Ids) -> History:
        return self.events.histories.take(known_indices(self.events.users, "user", users))

    def _explain(self, seen: History, item: Id, horizon: Horizon | None) -> "pd.DataFrame":
        target = known_indices(self.items, "item", [item]).item()
        return frame_of([self._results.of_explanation(self.lister.explain(seen, question(True, horizon), target))])

    @cached_property
    def _results(self) -> Results:
        return Results(self.items, self._fitted.catalogue)


def load(path: Place, *, device: str = "cpu", threads: int | None = None, mapped: bool = False) -> Model:
    """Open a model file. It is checked and read into memory, and nothing in it is run. `threads` is as for `fit`.

    `path` may also be a file that is open for reading bytes. With `mapped`, processes that load one file share its
    pages, and nothing may write to that file while they run.
    """
    machine = Machine.choose(device, threads)
    return Model(storage.load(path, mapped=mapped), machine)


def _unpickled(file: bytes, device: str, threads: int) -> Model:
    return load(BytesIO(file), device=device, threads=threads)
