"""The default model against the baselines and anyone else, from a log alone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from chebycf.comparison.baselines import ALS, OWN, POPULAR, als, filled, own_most_bought, shared_lists, shared_methods
from chebycf.comparison.compare import Contender, checked_lists, lists_of, table_of
from chebycf.comparison.verdict import Verdict, verdicts
from chebycf.data.events import Events, SplitBy
from chebycf.data.lists import RankedLists
from chebycf.data.splits import Cutoff, Split, split
from chebycf.errors import DataError, SettingError
from chebycf.evaluation.cases import only_targets
from chebycf.evaluation.task import Task
from chebycf.methods.popular import Popular
from chebycf.methods.timeline import clock_of
from chebycf.model.fit import fit
from chebycf.model.machine import Machine
from chebycf.model.model import Model
from chebycf.progress import Reporter

OURS = "chebycf"
NEW_ITEMS, WITH_REPEATS = "new items", "new items and repeats"

_FEWEST_KNOWN = 0.1  # As a share of the test set's users.
_USERS_TO_WARM_UP, _WORTH_WARMING_UP = 300, 50_000  # The second is in pairs.


class Round(NamedTuple):
    """One question's `table`, as `compare` gives it with `seconds` too, and our verdict against each other row."""

    question: str
    table: pd.DataFrame
    verdicts: dict[str, Verdict]


def usual_split(
    log: Events,
    *,
    by: SplitBy | None = None,
    test_fraction: float | None = None,
    cutoff: Cutoff | None = None,
    seed: int = 0,
) -> Split:
    """Split with the repeats kept: by time if enough users are on both sides of the cut, and else within users."""
    cut = partial(split, log, test_fraction=test_fraction, cutoff=cutoff, keep_repeats=True, seed=seed)
    if by is not None or cutoff is not None:
        return cut(by=by)
    if clock_of(log.first_times) is None:
        return cut(by="last" if log.rules.ordered else "random")
    with suppress(DataError):
        train, test = parts = cut(by="time")
        if np.mean(train.users.indices_of(test.users) >= 0) >= _FEWEST_KNOWN:
            return parts
    return cut(by="last")


def repeats_of(train: Events, test: Events) -> csr_array[np.float32]:
    """Return the part of the test set's matrix whose users did the same before."""
    done, pairs = only_targets(train).matrix, test.pairs()
    users, items = train.users.indices_of(test.users)[pairs.users], train.items.indices_of(test.items)[pairs.items]
    is_known = (users >= 0) & (items >= 0)
    repeats = test.matrix.copy()
    repeats.data *= is_known & (done[users * is_known, items * is_known] > 0)
    repeats.eliminate_zeros()
    return repeats


def check_unseen(others: Mapping[str, Contender], cutoff: float) -> None:
    """Refuse a model that has events from the cut-off on."""
    for name, own in others.items():
        if isinstance(own, Model) and own.events.times is not None and np.any(own.events.times >= cutoff):
            raise DataError(f"{name!r} was fitted on events after the cut-off, so it has seen the test. Cut later.")


def contest(
    train: Events,
    test: Events,
    others: Mapping[str, Contender],
    n: int,
    seed: int,
    machine: Machine,
    reporter: Reporter,
) -> list[Round]:
    """Ask for new items and, where users come back to their items, for all that they choose."""
    shared = shared_methods(train, n, machine)
    if taken := sorted(others.keys() & {OURS, OWN, ALS, *shared}):
        raise SettingError(f"{taken[0]!r} is the name of a built-in row. Give the file another name.")
    repeats = repeats_of(train, test)
    for name, other in others.items():  # Before the slow part.
        checked_lists(name, other, test, 1, exclude_seen=True)
    with reporter.stage("Fitting the ranker"):
        _warm_up(train, n, machine)
        started = perf_counter()
        model = fit(train, seed=seed, progress=False, **vars(machine))
        fit_seconds = perf_counter() - started

    def play(question: str, task: Task) -> Round:
        users, unseen = task.users, question == NEW_ITEMS
        makers: dict[str, Callable[[], RankedLists]] = {OURS: partial(lists_of, model, users, n, exclude_seen=unseen)}
        for name, method in shared.items():
            makers[name] = partial(shared_lists, method, train, users, n, machine, exclude_seen=unseen)
        if not unseen:
            makers[OWN] = lambda: filled(own_most_bought(train, users, n), lists[POPULAR], n)
        if find_spec("implicit"):
            makers[ALS] = lambda: filled(als(train, users, n, machine.threads, exclude_seen=unseen), lists[POPULAR], n)
        lists: dict[str, RankedLists] = {}
        seconds = {}
        for name, make in makers.items():
            with reporter.stage(f"Listing {question}: {name}"):
                started = perf_counter()
                lists[name] = make()
                seconds[name] = perf_counter() - started + fit_seconds * (name == OURS)
        for name, own in others.items():
            lists[name] = lists_of(own, users, n, exclude_seen=unseen) if isinstance(own, Model) else own
        table = table_of(lists, task, [n]).assign(seconds=pd.Series(seconds))
        return Round(question, table, verdicts({name: task.hits(own, n) for name, own in lists.items()}))

    tasks = {NEW_ITEMS: Task.of_matrix(test.users, test.items, test.matrix - repeats)}
    if repeats.nnz and model.info()["repeats"]:
        tasks[WITH_REPEATS] = Task.of(test)
    if not (rounds := [play(question, task) for question, task in tasks.items() if len(task.users)]):
        raise DataError("Every pair of the test set is in the training events too. Hold the test events out of them.")
    return rounds


def _warm_up(train: Events, n: int, machine: Machine) -> None:
    """Compile the kernels on a few users, so that the clock does not count what happens once an install."""
    if train.matrix.nnz > _WORTH_WARMING_UP:
        rows, step = train.rows(), max(len(train.users) // _USERS_TO_WARM_UP, 4)
        with suppress(DataError):
            few = train.with_rows(rows[rows.users % step == 0], keep_ids=False)
            lists_of(fit(few, progress=False, **vars(machine)), few.users, n)
            shared_lists(Popular(), few, few.users, n, machine)
