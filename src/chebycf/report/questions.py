"""The other questions that a ranker answers, each beside the simple way of answering it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from chebycf.comparison.baselines import OWN, filled, own_most_bought, shared_lists
from chebycf.comparison.compare import lists_of
from chebycf.comparison.contest import repeats_of, usual_split
from chebycf.comparison.verdict import Verdict, recalls
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.data.sorting import starts_of_runs
from chebycf.errors import DataError
from chebycf.evaluation.cases import only_targets
from chebycf.evaluation.task import Task
from chebycf.kernels.arrays import Indices
from chebycf.methods.base import Method
from chebycf.methods.popular import Popular
from chebycf.model.listing import Rank
from chebycf.model.model import Model
from chebycf.progress import no_progress
from chebycf.report.accuracy import refit
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

type Marks = csr_array[np.float32] | csc_array[np.float32]

_MOST_USERS, _MOST_ITEMS = 10_000, 500
_AUDIENCE, _USERS_PER_PLACE = 200, 10
_SHUFFLED = "another item's list"


class Answer(NamedTuple):
    """How much of what was `wanted` lists of `n` find, for `count` users or items."""

    question: str
    wanted: str
    n: int
    count: int  # type: ignore[assignment]
    subjects: str
    baseline: str
    verdict: Verdict


class Questions(NamedTuple):
    """`split` says how the model's own events were cut for a refit. It is None where the test events served."""

    answers: list[Answer]
    split: str | None


def questions_of(model: Model, test: Events | None, n: int, baseline: str, shared: Method) -> Questions:
    """`shared` is the method of the `baseline` that gives everyone one list."""
    if (info := model.info())["form"] != "ranker":
        return Questions([], None)
    by_time, split = model.events.split_by in (None, "time"), None
    if test is None or (by_time and info["repeats"] and not repeats_of(model.events, test).nnz):
        try:
            parts = usual_split(model.events)
            test, split = only_targets(parts.test, parts.train), parts.report
        except DataError:
            return Questions([], None)
        model = refit(model, parts.train)
    return Questions([*_about_users(model, test, n, baseline, shared), *_about_items(model, test, n)], split)


def _about_users(model: Model, test: Events, n: int, baseline: str, shared: Method) -> Iterator[Answer]:
    train, later, repeats = model.events, test.histories, repeats_of(model.events, test)
    if train.split_by != "random" and (later.ordered or later.times is not None):
        moments = np.arange(len(later.items)) if later.ordered or later.times is None else later.times
        first = later.where(moments == moments[later.offsets[later.owners]])
        marks = _marks(first.owners, first.items, test.matrix.shape)
        if task := _task(test.users, test.items, marks - marks * repeats.sign(), _MOST_USERS):
            ours = lists_of(model, task.users, n, horizon="next")
            theirs = shared_lists(shared, train, task.users, n, model.machine)
            yield _answer("What next?", "the new items of their next visit", task, ours, baseline, theirs, n)
    if not (model.info()["repeats"] and (again := _task(test.users, test.items, repeats, _MOST_USERS))):
        return
    if task := _task(test.users, test.items, test.matrix, _MOST_USERS):
        spare = shared_lists(Popular(), train, task.users, n, model.machine, exclude_seen=False)
        theirs = filled(own_most_bought(train, task.users, n), spare, n)
        ours = lists_of(model, task.users, n, exclude_seen=False)
        yield _answer("What is in their baskets?", "all that they chose, new or not", task, ours, OWN, theirs, n)
    histories = train.histories.take(train.users.indices_of(again.users))
    asked, eligible = Question(False), model.lister.eligibility(histories.n_users)
    ours = RankedLists.of(
        again.users, model.items, model.lister.again(histories, asked, eligible, n, no_progress).items
    )
    theirs = own_most_bought(train, again.users, n)
    yield _answer("What again?", "the items that they came back to", again, ours, OWN, theirs, n)


def _about_items(model: Model, test: Events, n: int) -> Iterator[Answer]:
    train, items, lister = model.events, model.items, model.lister
    later, had = test.over(items).histories, only_targets(train).matrix.sign()
    owners = train.users.indices_of(test.users)[later.owners]
    chosen = _marks(owners[owners >= 0], later.items[owners >= 0], had.shape)
    new = chosen - chosen * had
    sample = _some(np.unique(later.items), _MOST_ITEMS)
    targets = Vocabulary(items.take(sample))

    def listed(rank: Rank, task: Task, length: int) -> Indices:
        eligible = lister.eligibility(len(task.users), every := np.arange(len(task.items), dtype=np.int32))
        if task.items is train.users:  # What is out of stock says nothing of them.
            eligible = eligible._replace(candidates=every)
        return rank(History.one_each(items.indices_of(task.users)), Question(), eligible, length, no_progress).items

    def related(question: str, wanted: str, rank: Rank, marks: Marks) -> Iterator[Answer]:
        """Another item's list is as popular, so the gain over it is what the item itself tells."""
        own = _marks(np.arange(len(sample)), sample, marks.shape)
        if (task := _task(targets, items, marks - marks * own, _MOST_ITEMS)) and len(task.users) > 1:
            lists, order = listed(rank, task, n), np.random.default_rng(0).permutation(len(task.users))
            shuffled = lists[np.roll(order, 1)[order.argsort()]]
            ours, theirs = (RankedLists.of(task.users, items, own) for own in (lists, shuffled))
            yield _answer(question, wanted, task, ours, _SHUFFLED, theirs, n, "items")

    yield from related(
        "What is like this?", "what their users went on to choose", lister.similar, had[:, sample].T @ new
    )
    if model.info()["baskets"] and (visits := later.times if later.baskets is None else later.baskets) is not None:
        order = np.lexsort((visits, later.owners))
        starts = starts_of_runs(later.owners[order], visits[order])
        numbers = starts.searchsorted(np.arange(len(order)), "right") - 1
        baskets = _marks(numbers, later.items[order], (len(starts), len(items)))
        together = baskets[:, sample].T @ baskets
        yield from related("What goes with this?", "what shared a later basket with them", lister.together(), together)
    if task := _task(targets, train.users, new[:, sample].T, _MOST_ITEMS):
        size = min(_AUDIENCE, -(-len(train.users) // _USERS_PER_PLACE))
        ours = RankedLists.of(task.users, train.users, listed(lister.audience(train.histories), task, size))
        holders, biggest = had[:, items.indices_of(task.users)].tocsc(), np.argsort(-had.sum(axis=1), kind="stable")
        lists = np.full((len(task.users), size), -1, np.int32)
        for row, own in zip(lists, np.split(holders.indices, holders.indptr[1:-1]), strict=True):
            others = np.setdiff1d(biggest[: size + len(own)], own, assume_unique=True)[:size]
            row[: len(others)] = others
        theirs = RankedLists.of(task.users, train.users, lists)
        yield _answer(
            "Whom to tell?", "their next new users", task, ours, "the most active users", theirs, size, "items"
        )


def _answer(
    question: str,
    wanted: str,
    task: Task,
    ours: RankedLists,
    baseline: str,
    theirs: RankedLists,
    n: int,
    subjects: str = "users",
) -> Answer:
    verdict = Verdict.of(*(recalls(task.hits(lists, n)) for lists in (ours, theirs)))
    return Answer(question, wanted, n, len(task.users), subjects, baseline, verdict)


def _task(subjects: Vocabulary, answers: Vocabulary, marks: Marks, most: int) -> Task | None:
    """Return the task of some of the subjects who have anything to find, or None if none has."""
    rows = marks.tocsr()
    asked = _some(np.flatnonzero(np.diff(rows.indptr)), most)
    return Task.of_matrix(Vocabulary(subjects.take(asked)), answers, rows[asked]) if len(asked) else None


def _marks(rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]) -> csr_array[np.float32]:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape).sign()


def _some(values: NDArray[np.integer], most: int) -> NDArray[np.integer]:
    return np.sort(np.random.default_rng(0).permutation(values)[:most])
