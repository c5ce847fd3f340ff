"""Evaluating a model on held-out events."""

from collections.abc import Iterable
from typing import NamedTuple, SupportsInt, Unpack

import numpy as np
import scipy.sparse as sp

from chebycf.checks import whole_number
from chebycf.data.events import Events
from chebycf.data.options import ReadOptions
from chebycf.data.reading import Source, read_events_like
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.scoring.metrics import Tally

_LARGEST_CUTOFF = 2**31 - 1


class Evaluation(dict[str, float]):
    """Maps names such as "recall@20" to numbers.

    Attributes
    ----------
    standard_errors : dict
        For each metric that is a mean over two or more users, under the same name.
    counts : dict
        `users` were evaluated. Of the test set's users, `empty_users` had nothing to find and were left out,
        and `unknown_users` are not in the model. Of its `pairs`, `unknown_item_pairs` have an item that is not
        in the model, and `seen_pairs` are in the training events too.
    """

    standard_errors: dict[str, float]
    counts: dict[str, int]


class Truth(NamedTuple):
    """What each evaluated user should find, as the training events' indices, with -1 for what they lack."""

    users: Longs
    items: SparseRows
    counts: dict[str, int]


def evaluate(
    model: Model,
    test: Source,
    *,
    n: int | Iterable[int] = (10, 20),
    exclude_seen: bool = True,
    reachable_only: bool = False,
    progress: bool | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Measure the lists that a model serves to the users of a test set.

    Parameters
    ----------
    test : anything that `read_events` takes
        It is read by the rules of the model's own log. Further keywords override them.
    n : int or ints, default (10, 20)
        The cut-offs.
    exclude_seen : bool, default True
        As for `Model.recommend`.
    reachable_only : bool, default False
        By default an unknown user is given the popular fallback, and pairs that no list can hold count as
        misses, as in the paper. True leaves out unknown users, unknown items and, with `exclude_seen`, pairs
        that are in the training events.

    Returns
    -------
    Evaluation
        recall, ndcg, precision, map, mrr, hit_rate, popularity and coverage at each cut-off.
    """
    if not isinstance(model, Model):
        raise SettingError(f"model must be a Model, from chebycf.fit or chebycf.load, not {model!r}.")
    cutoffs = sorted({whole_number("n", c, 1, _LARGEST_CUTOFF) for c in (n if isinstance(n, Iterable) else [n])})
    if not cutoffs:
        raise SettingError("n must hold at least one cut-off.")
    events = read_test(model.events, test, Reporter(progress), **options)
    truth = find_truth(model.events, events, exclude_seen=exclude_seen, reachable_only=reachable_only)
    tally = Tally(cutoffs, model.item_counts)
    add_lists(tally, model, truth.users, truth.items, exclude_seen=exclude_seen, progress=progress)
    means, errors = tally.results()
    evaluation = Evaluation(means)
    evaluation.standard_errors, evaluation.counts = errors, truth.counts
    return evaluation


def read_test(train: Events, test: Source, reporter: Reporter, **options: Unpack[ReadOptions]) -> Events:
    _check_width(train, test)
    events = read_events_like(train, test, **options)
    reporter.remark(str(events.report))
    return events


def add_lists(
    tally: Tally, model: Model, users: Longs, truth: SparseRows, *, exclude_seen: bool, progress: bool | None
) -> None:
    """Count the lists that a model serves to these users."""
    for run, ranked in model.ranked_indices(users, max(tally.cutoffs), exclude_seen=exclude_seen, progress=progress):
        tally.add(ranked.items, truth.part(run))


def find_truth(train: Events, test: Events, *, exclude_seen: bool, reachable_only: bool) -> Truth:
    users, pairs = train.users.indices_of(test.users), test.pairs()
    pair_users, pair_items = users[pairs.users], train.items.indices_of(test.items)[pairs.items]
    if not np.any(pair_items >= 0) and not np.any(users >= 0):
        raise DataError("No user or item of the test set is in the model. Check that both logs name them alike.")
    seen = SparseRows.of(train.matrix.indptr, train.matrix.indices).contains(pair_users, pair_items)
    if exclude_seen and len(seen) > 1 and seen.all():
        raise DataError("The model was fitted on every pair of the test set. Fit it on the train part alone.")
    reachable = (pair_users >= 0) & (pair_items >= 0) & ~(seen & exclude_seen)
    kept = reachable | (not reachable_only)
    sizes = np.bincount(pairs.users[kept], minlength=len(users))
    if not sizes.any():
        raise DataError("No pair of the test set is a new pair of a known user and a known item.")
    counts: dict[str, SupportsInt] = {
        "users": np.count_nonzero(sizes),
        "empty_users": np.count_nonzero(sizes == 0),
        "unknown_users": np.count_nonzero(users < 0),
        "pairs": len(pair_items),
        "unknown_item_pairs": np.count_nonzero(pair_items < 0),
        "seen_pairs": np.count_nonzero(seen),
    }
    items = SparseRows.of(np.concatenate([[0], sizes[sizes > 0].cumsum()]), pair_items[kept])
    return Truth(users[sizes > 0], items, {name: int(count) for name, count in counts.items()})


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
