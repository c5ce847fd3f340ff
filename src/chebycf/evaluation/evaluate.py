"""Evaluating a model or lists on held-out events."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, SupportsInt, Unpack

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chebycf.data.events import Events
from chebycf.data.lists import RankedLists
from chebycf.data.options import ReadOptions, option
from chebycf.data.padding import refuse_other_padding
from chebycf.data.reading import Source, read_events, read_events_like
from chebycf.data.reading.ranked_lists import read_lists
from chebycf.errors import DataError, SettingError
from chebycf.evaluation.cases import Cases, only_targets
from chebycf.evaluation.estimates import standard_error
from chebycf.evaluation.leaks import refuse_leak
from chebycf.evaluation.task import Task, checked_cutoffs
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.model.container import is_model_file
from chebycf.model.model import Model, load
from chebycf.model.recent import RecentEvents
from chebycf.progress import Reporter
from chebycf.scoring.metrics import Tally
from chebycf.scoring.scorer import Horizon


class Evaluation(dict[str, float]):
    """Maps names such as "recall@20" to numbers.

    Attributes
    ----------
    standard_errors : dict
        For each metric that is a mean over two or more users, under the same name.
    counts : dict
        `users` were evaluated. Of the test set's users, `empty_users` had nothing to find and were left out,
        and `unknown_users` are not in the model. Of its `pairs`, `unknown_item_pairs` have an item that is not
        in the model, and `seen_pairs` are in the training events too. Of lists it counts only `users`,
        `empty_users`, `pairs` and the `unlisted_users`, who have no list.
    """

    standard_errors: dict[str, float]
    counts: dict[str, int]


class Truth(NamedTuple):
    """What each evaluated user should find, as the training events' indices, with -1 for what they lack."""

    users: Longs
    items: SparseRows
    counts: dict[str, int]


def evaluate(
    model: Model | RankedLists | Source,
    test: Source,
    *,
    n: int | Iterable[int] = (10, 20),
    exclude_seen: bool = True,
    horizon: Horizon | None = None,
    recent: RecentEvents | None = None,
    stepwise: bool = False,
    reachable_only: bool = False,
    progress: bool | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Measure a model's lists, or anyone's, on the users of a test set.

    Parameters
    ----------
    model : Model, model file, or anything that `read_lists` takes or returns
        Lists are scored as they stand, and a user with no list is a miss.
    test : anything that `read_events` takes
        It is read by the rules of the model's own log. Further keywords override them. Where the log has a
        target, only events of that type are to be found.
    n : int or ints, default (10, 20)
        The cut-offs.
    exclude_seen, horizon, recent
        As for `Model.recommend`. To measure repeats, split with `keep_repeats` and pass `exclude_seen=False`.
    stepwise : bool, default False
        Predict each moment of the test set from all that its user did before, earlier test events included. Each
        such step then counts as a user does, and the horizon is "next" unless another is given.
    reachable_only : bool, default False
        By default an unknown user is given the popular fallback, and pairs that no list can hold count as
        misses, as in the paper. True leaves out unknown users, unknown items and, with `exclude_seen`, pairs
        that are in the training events.

    Returns
    -------
    Evaluation
        recall, ndcg, precision, map, mrr, hit_rate, and for a model popularity and coverage, at each cut-off.
    """
    cutoffs, reporter = checked_cutoffs(n), Reporter(progress)
    if not isinstance(model := read_contender(model), Model):
        if horizon is not None or recent is not None or stepwise or reachable_only:
            names = ", ".join(map(option, ("horizon", "recent", "stepwise")))
            raise SettingError(f"Lists are scored as they stand: {names} and {option('reachable_only')} need a model.")
        return _of_lists(model, read_test(None, test, reporter, **options), cutoffs)
    train = model.events
    events = _read(train, test, reporter, options)
    refuse_leak(train, events, exclude_seen=exclude_seen)
    whom = model.answers.users(events.users.ids, recent)
    asked = whom.question(exclude_seen, "next" if stepwise and horizon is None else horizon)
    cases = (Cases.by_step if stepwise else Cases.by_user)(train, events, whom.histories(slice(0, whom.count)))
    truth = _truth_of_cases(model, events, cases, exclude_seen, reachable_only)
    if not (exclude_seen or truth.counts["seen_pairs"]):
        reporter.remark(
            f"The test set has no repeats to find. A split by time keeps them with {option('keep_repeats', True)}."
        )
    tally, longest = Tally(cutoffs, model.item_counts), min(cutoffs[-1], len(model.items))
    with reporter.stage("Ranking", len(truth.users)) as advance:
        for run, histories in cases.batches(truth.users, longest):
            ranked = model.lister.best(histories, asked, model.lister.eligibility(histories.n_users), longest, advance)
            tally.add(ranked.items, truth.items.part(run))
    means, errors = tally.results()
    evaluation = Evaluation(means)
    evaluation.standard_errors, evaluation.counts = errors, truth.counts
    return evaluation


def read_contender(source: Model | RankedLists | Source) -> Model | RankedLists:
    """Open a model file, or read anything else as lists."""
    if isinstance(source, str | os.PathLike) and is_model_file(Path(source)):
        return load(source)
    return source if isinstance(source, Model) else read_lists(source)


def read_test(train: Events | None, test: Source, reporter: Reporter, **options: Unpack[ReadOptions]) -> Events:
    """Return the events that are to be found."""
    return only_targets(_read(train, test, reporter, options), train)


def find_truth(train: Events, test: Events, *, exclude_seen: bool, reachable_only: bool) -> Truth:
    users, pairs = train.users.indices_of(test.users), test.pairs()
    pair_items = train.items.indices_of(test.items)[pairs.items]
    seen = SparseRows.of(train.matrix.indptr, train.matrix.indices).contains(users[pairs.users], pair_items)
    truth = _truth(users >= 0, pairs.users, pair_items, seen, exclude_seen, reachable_only)
    return truth._replace(users=users[truth.users])


def _of_lists(lists: RankedLists, test: Events, cutoffs: list[int]) -> Evaluation:
    task = Task.of(test)
    task.check(lists, "the lists")
    metrics, n_users = task.hits(lists, cutoffs[-1]).metrics(cutoffs), len(task.users)
    evaluation = Evaluation({name: float(values.mean()) for name, values in metrics.items()})
    evaluation.standard_errors = {name: standard_error(values) for name, values in metrics.items() if n_users > 1}
    evaluation.counts = {
        "users": n_users,
        "empty_users": len(test.users) - n_users,
        "unlisted_users": task.n_unlisted(lists),
        "pairs": test.matrix.nnz,
    }
    return evaluation


def _read(train: Events | None, test: Source, reporter: Reporter, options: ReadOptions) -> Events:
    if train is not None:
        _check_width(train, test)
    events = read_events(test, **options) if train is None else read_events_like(train, test, **options)
    if train is not None:
        refuse_other_padding(train, events)
    reporter.remark(str(events.report))
    return events


def _truth_of_cases(model: Model, test: Events, cases: Cases, exclude_seen: bool, reachable_only: bool) -> Truth:
    """Return a truth whose users are places among the cases."""
    everyone, offsets = np.arange(len(cases.users)), cases.truth.offsets
    owners, items = everyone.repeat(cases.truth.lengths), model.items.indices_of(test.items)[cases.truth.columns]
    seen = np.zeros(len(items), np.bool_)
    for run, histories in cases.batches(everyone, 0):
        pairs = slice(offsets[run.start], offsets[run.stop])
        seen[pairs] = model.engine.seen(histories).contains(owners[pairs] - run.start, items[pairs])
    is_known = (model.events.users.indices_of(test.users)[cases.users] >= 0) | (cases.lengths > 0)
    return _truth(is_known, owners, items, seen, exclude_seen, reachable_only)


def _truth(
    is_known: NDArray[np.bool_],
    pair_users: NDArray[np.integer],
    pair_items: Longs,
    seen: NDArray[np.bool_],
    exclude_seen: bool,
    reachable_only: bool,
) -> Truth:
    """Choose among the pairs of some users, who are numbered as in `is_known`."""
    if not np.any(pair_items >= 0) and not is_known.any():
        raise DataError("No user or item of the test set is in the model. Check that both logs name them alike.")
    if exclude_seen and len(seen) > 1 and seen.all():
        raise DataError("The model was fitted on every pair of the test set. Fit it on the train part alone.")
    reachable = is_known[pair_users] & (pair_items >= 0) & ~(seen & exclude_seen)
    kept = reachable | (not reachable_only)
    sizes = np.bincount(pair_users[kept], minlength=len(is_known))
    if not sizes.any():
        raise DataError("No pair of the test set is a new pair of a known user and a known item.")
    counts: dict[str, SupportsInt] = {
        "users": np.count_nonzero(sizes),
        "empty_users": np.count_nonzero(sizes == 0),
        "unknown_users": np.count_nonzero(~is_known),
        "pairs": len(pair_items),
        "unknown_item_pairs": np.count_nonzero(pair_items < 0),
        "seen_pairs": np.count_nonzero(seen),
    }
    items = SparseRows.of(np.concatenate([[0], sizes[sizes > 0].cumsum()]), pair_items[kept])
    return Truth(np.flatnonzero(sizes), items, {name: int(count) for name, count in counts.items()})


def _check_width(train: Events, test: Source) -> None:
    """Two matrices of different widths rarely number their items alike."""
    n_items = len(train.items)
    numbered = not train.items.is_text and (train.items.ids[0], train.items.ids[-1]) == (0, n_items - 1)
    shape = getattr(test, "shape", ())
    if sp.issparse(test) and numbered and shape[-1] != n_items:
        raise DataError(
            f"The test matrix has shape {shape}, but the model was fitted on shape {train.matrix.shape}. "
            "Give both the same columns."
        )
