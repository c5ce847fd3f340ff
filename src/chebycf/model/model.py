"""The model that users hold, and how to open a saved one."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property, partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.checks import whole_number
from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.options import ReadOptions, Rules
from chebycf.data.reading import Source, read_events_like
from chebycf.data.reading.catalogues import read_catalogue
from chebycf.errors import EmptySourceError, SettingError
from chebycf.kernels.arrays import Floats, Longs
from chebycf.methods.base import Engine, Method
from chebycf.model import storage
from chebycf.model.answers import Answers, Whom
from chebycf.model.container import Place
from chebycf.model.coverage import catalogue_for, n_covered, n_titled, restocked
from chebycf.model.fitted import Fitted
from chebycf.model.intake import check_orientation, merged_reported, read_reported, without_ids
from chebycf.model.listing import Lister, Ranked
from chebycf.model.machine import Machine
from chebycf.model.recent import RecentEvents
from chebycf.model.requests import Basket, Id, Ids, Subjects, as_sequence, known_indices
from chebycf.model.restrictions import Limits
from chebycf.model.results import Result, frame_of, with_own_ids
from chebycf.model.single import Single
from chebycf.progress import Reporter
from chebycf.scoring.scorer import Horizon
from chebycf.spectral.filter import Filter

if TYPE_CHECKING:
    import pandas as pd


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
    def every_item(self) -> Vocabulary:
        """What finds every item that a request may name: the log's, and for a ranker the catalogue's others too."""
        return self._fitted.every_item

    @property
    def item_counts(self) -> Longs:
        """Each item's number of users, in the order of `item_ids`."""
        return self.engine.item_counts[: len(self.items)].copy()

    @property
    def rules(self) -> Rules:
        """The options that its log was read with."""
        return self._fitted.rules

    @property
    def catalogue(self) -> Catalogue | None:
        """The items' titles and attributes, if it has any."""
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
    def answers(self) -> Answers:
        """Its calls before their results become frames, which is what the server and `evaluate` need."""
        return Answers(self._fitted, self._machine)

    @property
    def lister(self) -> Lister:
        """Its lists, scores and explanations for histories of item indices, which is what the adapters need."""
        return self.answers.lister

    @cached_property
    def single(self) -> Single:
        """One list at a time, also without pandas: `model.single.for_history(["mug"], n=5).records()`."""
        return Single(self.answers)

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
        recent: RecentEvents | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> "pd.DataFrame":
        """Return each user's best items.

        Parameters
        ----------
        users : ids, optional
            Left out, the users in `recent`, or else every user. One with no events gets the most popular items.
        recent : events, or a mapping from user to items, optional
            What known or new users have done since the fit, read by the rules of the model's log. It may leave out
            the times, the weights and the types. With no times it is oldest first. The model does not change.
        exclude_seen : bool, default True
            False lets a user's own items come back, for repeat purchases. A ranker with a target hides only the items
            that the user did the target to.
        horizon : "period" or "next", optional
            Whether the list is for the coming weeks or for the very next item. Left out, it is "next" with `recent`,
            and else what suits the log. A graph filter has one list for both.
        progress : bool, optional
            Whether to show a bar. Left out, it shows on a terminal.
        n : int, default 10
            A list is this long unless fewer items are eligible. Every call that lists takes this and all that follow.
        include_cold : bool, default False
            Let in the catalogue's items that have no events. Otherwise they are listed only where `allow` names them.
        allow, deny : item ids, or each user's own as a mapping, a Series of lists or a frame, optional
            Applied before the best n are taken. Users who have no list of their own are not restricted. Unknown
            ids are ignored, with an `UnmatchedIdsWarning` if that leaves none.
        where : mapping, optional
            From a column of the catalogue to a value, to several of which an item needs one, or to
            `{"min": 1, "max": 20}` for numbers. An item has to meet every column, and a blank meets none.
        limit_per : mapping, optional
            From a column to the most items of one value that a list may hold. Items further down fill the list.

        Returns
        -------
        pandas.DataFrame
            `user_id`, `item_id`, `score`, `rank` and `source`, in the order of the request. Ties go to the
            earlier item id. `source` is "popular", and the score 0, for a row filled in because the model
            reached too few items; otherwise it is "filter".
        """
        whom = self.answers.users(users, recent)
        results = self.answers.best(whom, exclude_seen=exclude_seen, horizon=horizon, progress=progress, **limits)
        return self._users_frame(whom, results)

    def recommend_batches(
        self,
        users: Ids | None = None,
        *,
        recent: RecentEvents | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        events: Events | None = None,
        **limits: Unpack[Limits],
    ) -> Iterator[pa.Table]:
        """Yield the rows of `recommend` as Arrow tables of about a million rows, so that memory stays bounded.

        Given `events`, the users and their histories are those, and not the model's. Unknown items are ignored.
        """
        if events is not None and recent is not None:
            raise SettingError("Give events, which replace the model's histories, or recent, which adds to them.")
        whom = self.answers.users(users, recent) if events is None else self.answers.users_of(events, users)
        results = self.answers.best(whom, exclude_seen=exclude_seen, horizon=horizon, progress=progress, **limits)
        return map(Result.table, results)

    def recommend_for(
        self, items: Basket, *, exclude_seen: bool = True, horizon: Horizon | None = None, **limits: Unpack[Limits]
    ) -> "pd.DataFrame":
        """Return the best items for one history, as `recommend` does but without the `user_id` column.

        `items` are ids, oldest first, or a mapping from id to weight. Unknown ones are ignored. The horizon is "next"
        unless another is given.
        """
        return self.single.for_history(items, exclude_seen=exclude_seen, horizon=horizon, **limits).frame()

    def recommend_again(
        self,
        users: Ids | None = None,
        *,
        recent: RecentEvents | None = None,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> "pd.DataFrame":
        """Return only each user's own items, the likeliest to return first.

        The columns and scores are those of `recommend` with `exclude_seen=False`. A user with no events has no rows.
        It needs a ranker of a log with repeats.
        """
        whom = self.answers.users(users, recent)
        return self._users_frame(whom, self.answers.again(whom, horizon=horizon, progress=progress, **limits))

    def again_batches(
        self,
        users: Ids | None = None,
        *,
        recent: RecentEvents | None = None,
        horizon: Horizon | None = None,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> Iterator[pa.Table]:
        """Yield the rows of `recommend_again` as Arrow tables of about a million rows."""
        whom = self.answers.users(users, recent)
        return map(Result.table, self.answers.again(whom, horizon=horizon, progress=progress, **limits))

    def similar_items(
        self, items: Ids | None = None, *, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> "pd.DataFrame":
        """Return each item's alternatives. Left out, `items` is every item.

        The columns are `target_item_id`, `item_id`, `score` and `rank`. A list never holds its own target, and has no
        fallback. An unknown target raises `UnknownIdError`. A mapping in `allow` or `deny` is by target.
        """
        return frame_of(self.answers.similar(items, progress=progress, **limits))

    def similar_batches(
        self, items: Ids | None = None, *, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> Iterator[pa.Table]:
        """Yield the rows of `similar_items` as Arrow tables of about a million rows."""
        return map(Result.table, self.answers.similar(items, progress=progress, **limits))

    def bought_together(
        self, items: Ids | None = None, *, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> "pd.DataFrame":
        """Return each item's complements, as `similar_items` does. It needs a ranker of a log with baskets."""
        return frame_of(self.answers.together(items, progress=progress, **limits))

    def together_batches(
        self, items: Ids | None = None, *, progress: bool | None = None, **limits: Unpack[Limits]
    ) -> Iterator[pa.Table]:
        """Yield the rows of `bought_together` as Arrow tables of about a million rows."""
        return map(Result.table, self.answers.together(items, progress=progress, **limits))

    def audience(
        self,
        items: Ids | None = None,
        *,
        exclude_seen: bool = True,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> "pd.DataFrame":
        """Return the users to tell about each item, as `target_item_id`, `user_id`, `score` and `rank`.

        Those who have the item are left out, unless `exclude_seen` is False. Here `allow` and `deny` hold users. The
        first call indexes the users, and later ones are quick.
        """
        return frame_of(self.answers.audience(items, exclude_seen=exclude_seen, progress=progress, **limits))

    def audience_batches(
        self,
        items: Ids | None = None,
        *,
        exclude_seen: bool = True,
        progress: bool | None = None,
        **limits: Unpack[Limits],
    ) -> Iterator[pa.Table]:
        """Yield the rows of `audience` as Arrow tables of about a million rows."""
        return map(Result.table, self.answers.audience(items, exclude_seen=exclude_seen, progress=progress, **limits))

    def rerank(
        self,
        items: Ids,
        user: Id | None = None,
        *,
        history: Basket | None = None,
        recent: RecentEvents | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
        **limits: Unpack[Limits],
    ) -> "pd.DataFrame":
        """Put items in order for a user, a history or both, as `item_id`, `score` and `rank`.

        Every item comes back once, the user's own too, unless `n`, `allow` or `deny` leave it out. Unknown ones come
        last, in the order given. The scores are those of `recommend` with the same `exclude_seen` and `horizon`.
        """
        if recent is not None and (user is None or history is not None):
            raise SettingError("recent needs a user, and takes the place of a history.")
        whom = self.answers.one(user, history) if recent is None else self.answers.users([user], recent)
        result = self.answers.rerank(items, whom, exclude_seen=exclude_seen, horizon=horizon, **limits)
        return with_own_ids(result.frame(), "item_id", self.every_item)

    def explain(
        self,
        user: Id,
        item: Id,
        *,
        recent: RecentEvents | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
    ) -> "pd.DataFrame":
        """Return what each item in a user's history adds to an item's score, largest first.

        The columns are `item_id` and `contribution`. They add up to the score that `recommend` serves with the same
        options. A ranker, or a filter with a trending term, also has the column `source`: "history", or else
        "trending" or "popular" for the one row, under the item's own id, that the history does not cause. A ranker's
        `reason` says the cause in a shopper's terms. An unknown user or item raises `UnknownIdError`.
        """
        whom = self.answers.users([user], recent, must_know=True)
        return self.answers.explain(whom, item, exclude_seen=exclude_seen, horizon=horizon).frame()

    def explain_for(
        self, items: Basket, item: Id, *, exclude_seen: bool = True, horizon: Horizon | None = None
    ) -> "pd.DataFrame":
        """Explain an item's score for one history, which is given as to `recommend_for`."""
        whom = self.answers.one(None, items)
        return self.answers.explain(whom, item, exclude_seen=exclude_seen, horizon=horizon).frame()

    def score(
        self,
        users: Ids,
        *,
        recent: RecentEvents | None = None,
        exclude_seen: bool = True,
        horizon: Horizon | None = None,
    ) -> Floats:
        """Return the scores as a float32 array of users x `item_ids`, the users' own items included.

        They are those that `recommend` serves with the same options. An unknown user raises `UnknownIdError`.
        """
        whom = self.answers.users(users, recent, must_know=True)
        return self.answers.scores(whom, exclude_seen=exclude_seen, horizon=horizon)

    def item_vectors(self, items: Ids | None = None) -> Floats:
        """Return a ranker's vectors as a float32 array, with a row for each of `items`, or else of `item_ids`."""
        vectors = self.engine.item_vectors()
        return vectors[: len(self.items)] if items is None else vectors[known_indices(self.every_item, "item", items)]

    def user_vectors(self, users: Ids | None = None, *, recent: RecentEvents | None = None) -> Floats:
        """Return a row for each user, in the order of `recommend`. Its dot product with an item's vector is their fit.

        That is one of the ranker's signals, and not its score. An unknown user raises `UnknownIdError`.
        """
        whom = self.answers.users(users, recent, must_know=True)
        return self.engine.user_vectors(whom.histories(slice(0, whom.count)))

    def update(
        self, source: Source, *, catalogue: Any = None, progress: bool | None = None, **options: Unpack[ReadOptions]
    ) -> Model:
        """Return a model of the old and the new events together, with the same settings and form.

        `source` may bring new users and items. It is read by the rules that the first log was read with, unless
        `options` override them. One with no events changes nothing. A `catalogue` replaces the model's.
        """
        reporter, old = Reporter(progress), self._fitted
        described = old.catalogue if catalogue is None else catalogue_for(self.events, read_catalogue(catalogue))
        check_orientation(self.events, source)
        try:
            newer = read_reported(partial(read_events_like, self.events, source), options, self._machine, reporter)
        except EmptySourceError as emptiness:
            reporter.remark(f"{emptiness} The model stays as it is.")
            return Model(old.with_catalogue(described, self._machine, reporter), self._machine)
        merged = merged_reported(self.events, newer, reporter)
        new_indices = merged.items.indices_of(self.items)
        described = described.filled_from(newer.catalogue) if described else newer.catalogue
        return Model(old.updated(merged, described, new_indices, self._machine, reporter), self._machine)

    def with_catalogue(self, source: Any, *, progress: bool | None = None) -> Model:
        """Return the same model with new stock, attributes and items. Nothing is fitted again.

        `source` is anything that `read_catalogue` takes. One with titles replaces the model's catalogue. One with only
        some columns, such as the ids and `available`, changes the values that it gives and leaves the rest. An item
        whose `available` is false is in no list, and still counts in histories.
        """
        catalogue = restocked(self.catalogue, read_catalogue(source))
        return Model(self._fitted.with_catalogue(catalogue, self._machine, Reporter(progress)), self._machine)

    def forget(self, users: Ids = (), items: Ids = (), *, progress: bool | None = None) -> Model:
        """Return the model as if these users and items had never been in its log or its catalogue.

        It is fitted again with the same settings, and no trace of their ids stays in its file.
        """
        reporter = Reporter(progress)
        users, items = as_sequence("users", users), as_sequence("items", items)
        events, erased = without_ids(self.events, self.catalogue, users, items)
        left = self.catalogue.without(items) if self.catalogue else None
        if left and self.events.catalogue:  # The log put these items into the catalogue.
            left = left.without(self.item_ids[events.items.indices_of(self.items) < 0])
        if events.users == self.events.users and events.items == self.items:
            fitted = self._fitted.with_catalogue(left, self._machine, Reporter(False))
        else:
            fitted = self._fitted.updated(events, left, None, self._machine, reporter)
        reporter.remark(erased)
        return Model(fitted, self._machine)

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
            "titles": n_titled(fitted.catalogue, self.items),
            "covered": n_covered(fitted.catalogue, self.items),
            "attributes": fitted.catalogue.kinds if fitted.catalogue else {},
            "events": str(fitted.report),
            "validation": self.validation,
            "remarks": list(fitted.remarks),
        }

    def ranked_indices(
        self, user_indices: Longs, n: int, *, exclude_seen: bool, progress: bool | None, horizon: Horizon | None = None
    ) -> Iterator[tuple[slice, Ranked]]:
        """Yield the lists of `recommend` as positions in `item_ids`, for positions in `user_ids` or -1."""
        log = self.events
        whom = Whom(Subjects(log.users, user_indices, {}), lambda run: log.histories.take(user_indices[run]))
        return self.answers.ranked(whom, whom.question(exclude_seen, horizon), n, progress)

    def _users_frame(self, whom: Whom, results: Iterator[Result]) -> "pd.DataFrame":
        frame, has_strangers = frame_of(results), whom.subjects is not None and whom.subjects.strangers
        return with_own_ids(frame, "user_id", self.events.users) if has_strangers else frame


def load(path: Place, *, device: str = "cpu", threads: int | None = None, mapped: bool = False) -> Model:
    """Open a model file. It is checked and read into memory, and nothing in it is run. `threads` is as for `fit`.

    `path` may also be a file that is open for reading bytes. With `mapped`, processes that load one file share its
    pages, and nothing may write to that file while they run.
    """
    machine = Machine.choose(device, threads)
    return Model(storage.load(path, mapped=mapped), machine)


def _unpickled(file: bytes, device: str, threads: int) -> Model:
    return load(BytesIO(file), device=device, threads=threads)
