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
from chebycf.errors import EmptySourceError
from chebycf.kernels.arrays import Floats, Longs, SparseRows
from chebycf.kernels.memory import require_memory
from chebycf.methods.base import Method
from chebycf.methods.similarity import timeless_filter
from chebycf.model import storage
from chebycf.model.container import Place
from chebycf.model.detached import GraphFacts, with_users
from chebycf.model.fitted import Fitted
from chebycf.model.frames import to_frame
from chebycf.model.histories import Histories
from chebycf.model.intake import merged_reported, read_reported
from chebycf.model.machine import Machine
from chebycf.model.ranking import Ranked, Ranker
from chebycf.model.requests import Id, Ids, ItemList, Restrictions, Subjects, as_sequence, history, known_indices
from chebycf.model.results import Results, labels
from chebycf.model.single import Single
from chebycf.progress import Reporter
from chebycf.spectral.filter import Filter

if TYPE_CHECKING:
    import pandas as pd

_ROWS_PER_BATCH = 1 << 20
_FEWEST_LISTS_PER_BATCH = 64
_LISTS_WORTH_A_BAR = 1000


class Model:
    """A filter over a log's item graph, with the log's ids and histories. `fit` and `load` return one.

    It never changes, and any number of threads may call it at once.
    """

    def __init__(self, fitted: Fitted, machine: Machine) -> None:
        self._fitted = fitted
        self._machine = machine

    def __repr__(self) -> str:
        return f"<Model: {self.method!r}, {self._n_users:,} users, {len(self.items):,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file, which later releases open too."""
        self.save(file := BytesIO())
        return _unpickled, (file.getvalue(), self._machine.device, self._machine.threads)

    @property
    def user_ids(self) -> NDArray[Any]:
        """The ids of the users whose histories it holds, sorted."""
        return self._fitted.events.users.ids

    @property
    def item_ids(self) -> NDArray[Any]:
        """The items' ids, sorted."""
        return self.items.ids

    @property
    def events(self) -> Events:
        """The events that the model was fitted on. Without `has_histories` this raises `SettingError`."""
        return with_users(self._fitted.events)

    @property
    def has_histories(self) -> bool:
        """Whether it holds its log's users and events. One that was fitted on Spark does not."""
        return self._fitted.detached is None

    @property
    def items(self) -> Vocabulary:
        """What finds items by their ids."""
        return self._fitted.events.items

    @property
    def item_counts(self) -> Longs:
        """Each item's number of users, in the order of `item_ids`."""
        return self._facts.item_counts.copy()

    @property
    def rules(self) -> Rules:
        """The options that its log was read with."""
        return self._fitted.events.rules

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
        return self._fitted.filter

    @property
    def machine(self) -> Machine:
        """Where its work runs."""
        return self._machine

    @property
    def validation(self) -> dict[str, Any] | None:
        """The evidence on which `fit` chose the settings. None where they were given, or the log was too small."""
        return deepcopy(self._fitted.validation)

    @property
    def rank(self) -> int:
        """The number of eigenvectors in the filter. It is below `eta` where the graph has fewer to give."""
        return self._facts.rank

    def recommend(
        self,
        users: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        exclude_seen: bool = True,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Return each user's best items.

        Parameters
        ----------
        users : ids, optional
            Left out, every user. An unknown user gets the most popular items.
        n : int, default 10
            A list is this long unless fewer items are eligible.
        allow, deny : item ids, or a mapping from user id to item ids, optional
            Applied before the best n are taken. Unknown items are ignored, and a mapping puts no restriction
            on a user whom it leaves out.
        exclude_seen : bool, default True
            False lets a user's own items come back, for repeat purchases.
        progress : bool, optional
            Whether to show a bar. Left out, it shows on a terminal.

        Returns
        -------
        pandas.DataFrame
            `user_id`, `item_id`, `score`, `rank` and `source`, in the order of the request. Ties go to the
            earlier item id. `source` is "popular", and the score 0, for a row filled in because the filter
            reached too few items; otherwise it is "filter".
        """
        request: Any = {"n": n, "allow": allow, "deny": deny, "exclude_seen": exclude_seen}
        ids = None if users is None else as_sequence("users", users)
        if ids is not None and len(ids) == 1 and not (isinstance(allow, Mapping) or isinstance(deny, Mapping)):
            return self.single.for_user(ids[0], **request).frame()
        frame = to_frame(self.recommend_batches(ids, progress=progress, **request))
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
        progress: bool | None = None,
        events: Events | None = None,
    ) -> Iterator[pa.Table]:
        """Yield the rows of `recommend` as Arrow tables of about a million rows, so that memory stays bounded.

        Given `events`, the users and their histories are those, and not the model's. Unknown items are ignored.
        """
        subjects, histories = Subjects.of(self.events.users if events is None else events.users, users), self._histories
        if events is not None:
            histories = Histories(events.over(self.items), self.filter.weighting)
        restrictions = Restrictions(self.items, subjects, allow, deny)
        batches = self._batches(histories.take, subjects.indices, restrictions, n, exclude_seen, False, progress)
        ids = labels(subjects)
        return (self._results.of_lists(ranked, ("user_id", ids[run]), sources=True) for run, ranked in batches)

    def recommend_for(
        self,
        items: Ids | Mapping[Any, float],
        *,
        n: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
    ) -> pd.DataFrame:
        """Return the best items for one history, as `recommend` does but without the `user_id` column.

        `items` are ids, each of which counts once, or a mapping from id to weight. Unknown ones are ignored.
        """
        return self.single.for_history(items, n=n, allow=allow, deny=deny, exclude_seen=exclude_seen).frame()

    def similar_items(
        self,
        items: Ids | None = None,
        *,
        n: int = 10,
        allow: ItemList = None,
        deny: ItemList = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Return the items that score highest for a history of each item alone. Left out, `items` is every item.

        The columns are `target_item_id`, `item_id`, `score` and `rank`. A list never holds its own target, nor an
        item that the filter does not reach. An unknown target raises `UnknownIdError`. A model that follows trends
        answers from a filter without them.
        """
        ids = None if items is None else as_sequence("items", items)
        if ids is not None and len(ids) == 1 and not (isinstance(allow, Mapping) or isinstance(deny, Mapping)):
            return self.single.similar(ids[0], n=n, allow=allow, deny=deny).frame()
        return to_frame(self.similar_batches(ids, n=n, allow=allow, deny=deny, progress=progress))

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
        vocabulary = self.items
        indices = np.arange(len(vocabulary)) if items is None else known_indices(vocabulary, "item", items)
        restrictions = Restrictions(vocabulary, Subjects(vocabulary, indices, {}), allow, deny)
        batches = self._batches(SparseRows.one_each, indices, restrictions, n, True, True, progress)
        ids = vocabulary.take(indices)
        return (self._results.of_lists(ranked, ("target_item_id", ids[run]), sources=False) for run, ranked in batches)

    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """Return what each item in a user's history adds to an item's score, largest first.

        The columns are `item_id` and `contribution`. The filter is linear, so they add up to the served score.
        A model with a trending term also has the column `source`: "history", or "trending" for the one row, under
        the item's own id, that everyone gets. An unknown user or item raises `UnknownIdError`.
        """
        return self._explain(self._histories.take(known_indices(self.events.users, "user", [user])), item)

    def explain_for(self, items: Ids | Mapping[Any, float], item: Id) -> pd.DataFrame:
        """Explain an item's score for one history, which is given as to `recommend_for`."""
        return self._explain(self._histories.fresh(history(self.items, items)), item)

    def _explain(self, seen: SparseRows, item: Id) -> pd.DataFrame:
        target = SparseRows.one_each(known_indices(self.items, "item", [item]))
        graph_filter = self._fitted.filter
        if not graph_filter.weighting.personalised:
            seen = SparseRows.empty(1)
        items = seen.columns
        columns: dict[str, NDArray[Any]] = {"contribution": self._ranker.contributions(seen, target.columns[0])}
        if graph_filter.bias is not None:
            shared = target.columns[: len(items)]  # An empty history gets the fallback, which has no score.
            bias = graph_filter.bias[graph_filter.graph.item_slots[shared]].astype(np.float32)
            sources = np.array(["history", "trending"], object).repeat([len(items), len(shared)])
            columns = {"contribution": np.append(columns["contribution"], bias), "source": sources}
            items = np.append(items, shared)
        order = np.argsort(-columns["contribution"], kind="stable")
        return self._results.short_frame(items[order], {}, {name: c[order] for name, c in columns.items()})

    def score(self, users: Ids) -> Floats:
        """Return the filter's scores as a float32 array of users x `item_ids`, the users' own items included.

        An unknown user raises `UnknownIdError`.
        """
        histories = self._histories.take(known_indices(self.events.users, "user", users))
        job = f"Scoring every item for {histories.n_rows:,} users"
        require_memory(4 * histories.n_rows * len(self.items), job, "Ask for fewer at a time, or use `recommend`.")
        return self._ranker.scores(histories, personal_only=False)

    def update(
        self, source: Source, *, catalogue: Any = None, progress: bool | None = None, **options: Unpack[ReadOptions]
    ) -> Model:
        """Return a model of the old and the new events together, with the same settings and form.

        `source` may bring new users and items. It is read by the rules that the first log was read with, unless
        `options` override them. One with no events changes nothing. A `catalogue` replaces the model's.
        """
        reporter, old = Reporter(progress), self._fitted
        titles = old.catalogue if catalogue is None else read_catalogue(catalogue)
        try:
            newer = read_reported(partial(read_events_like, self.events, source), options, self._machine, reporter)
        except EmptySourceError as emptiness:
            reporter.remark(f"{emptiness} The model stays as it is.")
            return Model(replace(old, catalogue=titles), self._machine)
        return Model(
            old.refitted(merged_reported(old.events, newer, reporter), titles, self._machine, reporter), self._machine
        )

    def compile(self, neighbours: int | None = None, *, progress: bool | None = None) -> Model:
        """Return the same model backed by an item table, whose cost for a list does not grow with the log.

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
        fitted, events, facts = self._fitted, self._fitted.events, self._facts
        return {
            "method": fitted.method.name,
            "settings": asdict(fitted.method),
            "tolerance": fitted.tolerance,
            "rank": self.rank,
            "hops": facts.hops,
            "form": "graph" if fitted.table is None else "table",
            **({} if fitted.table is None else fitted.table.facts(has_graph=self.has_histories)),
            "histories": self.has_histories,
            "users": self._n_users,
            "items": len(events.items),
            "pairs": events.matrix.nnz or events.report.n_pairs,
            "components": facts.components,
            "weighted": facts.weighted,
            "titles": self._results.n_titles,
            "events": str(events.report),
            "validation": self.validation,
            "remarks": list(fitted.remarks),
        }

    def ranked_indices(
        self, user_indices: Longs, n: int, *, exclude_seen: bool, progress: bool | None
    ) -> Iterator[tuple[slice, Ranked]]:
        """Yield the lists of `recommend` as positions in `item_ids`, for positions in `user_ids` or -1."""
        restrictions = Restrictions(self.items, Subjects(self.events.users, user_indices, {}), None, None)
        return self._batches(self._histories.take, user_indices, restrictions, n, exclude_seen, False, progress)

    def _batches(
        self,
        histories_of: Callable[[Longs], SparseRows],
        subjects: Longs,
        restrictions: Restrictions,
        n: int,
        exclude_seen: bool,
        personal_only: bool,
        progress: bool | None,
    ) -> Iterator[tuple[slice, Ranked]]:
        n = min(whole_number("n", n, 1), len(self.items))
        size = max(_ROWS_PER_BATCH // max(n, 16), _FEWEST_LISTS_PER_BATCH)
        reporter = Reporter(progress if len(subjects) >= _LISTS_WORTH_A_BAR else False)
        ranker = self._similarity_ranker if personal_only else self._ranker
        rank = partial(ranker.rank, exclude_seen=exclude_seen, personal_only=personal_only)

        def batches() -> Iterator[tuple[slice, Ranked]]:
            with reporter.stage("Ranking", len(subjects)) as advance:
                for first in range(0, max(len(subjects), 1), size):
                    run = slice(first, first + size)
                    request = histories_of(subjects[run]), restrictions.eligibility(run), n
                    yield run, rank(*request, advance=advance)

        return batches()

    @cached_property
    def single(self) -> Single:
        """One list at a time, also without pandas: `model.single.for_history(["mug"], n=5).records()`."""
        return Single(self._fitted.events, self._histories, self._ranker, self._similarity_ranker, self._results)

    @cached_property
    def _histories(self) -> Histories:
        return Histories(self._fitted.events, self._fitted.filter.weighting)

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._fitted.filter, self._machine, self._fitted.table)

    @cached_property
    def _similarity_ranker(self) -> Ranker:
        if not self.method.follows_trends:
            return self._ranker
        graph_filter = self.filter if self._fitted.detached else timeless_filter(self.filter.graph)
        return Ranker(graph_filter, self._machine, self._fitted.similar)

    @cached_property
    def _facts(self) -> GraphFacts:
        return self._fitted.detached or GraphFacts.of(self.filter)

    @property
    def _n_users(self) -> int:
        return len(self._fitted.events.users) or self._fitted.events.report.n_users

    @cached_property
    def _results(self) -> Results:
        return Results(self.items, self._fitted.catalogue)


def load(path: Place, *, device: str = "cpu", threads: int | None = None) -> Model:
    """Open a model file. It is checked and memory-mapped, and nothing in it is run. `threads` is as for `fit`.

    `path` may also be a file that is open for reading bytes.
    """
    machine = Machine.choose(device, threads)
    return Model(storage.load(path), machine)


def _unpickled(file: bytes, device: str, threads: int) -> Model:
    return load(BytesIO(file), device=device, threads=threads)
