"""Models and anyone's lists, measured on the same users."""

from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np
import pandas as pd

from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.data.options import ReadOptions
from chebycf.data.reading import Source
from chebycf.errors import DataError, SettingError
from chebycf.evaluation.cases import only_targets
from chebycf.evaluation.estimates import Difference
from chebycf.evaluation.evaluate import find_truth, read_contender, read_test
from chebycf.evaluation.task import Task, checked_cutoffs
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.scoring.scorer import Horizon

type Contender = Model | RankedLists

_PAIRED = "recall", "ndcg", "hit_rate"


def compare(
    contenders: Mapping[str, Model | RankedLists | Source],
    test: Source,
    *,
    n: int | Iterable[int] = (10, 20),
    exclude_seen: bool = True,
    horizon: Horizon | None = None,
    progress: bool | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Measure several recommenders on every user of a test set. A user with no list is a miss.

    Parameters
    ----------
    contenders : mapping from name to a Model, or to anything that `read_lists` takes or returns
        The others are set against the first.
    test, n, exclude_seen, horizon
        As for `evaluate`. The last two are for the models: lists are scored as they stand.

    Returns
    -------
    pandas.DataFrame
        A row for each name, with `users`, `unlisted_users` and the metrics of accuracy. Recall, NDCG and the hit rate
        also have columns such as `ndcg@20_difference`, which is the row's figure less the first row's, and
        `ndcg@20_low` and `ndcg@20_high`, which bound its paired 95% interval.
    """
    cutoffs, read = checked_cutoffs(n), read_contenders(contenders)
    if not read:
        raise SettingError("Give at least one model or table of lists to compare.")
    train = next((own.events for own in read.values() if isinstance(own, Model)), None)
    events = read_test(train, test, Reporter(progress), **options)
    lists = {
        name: checked_lists(name, own, events, cutoffs[-1], exclude_seen=exclude_seen, horizon=horizon)
        for name, own in read.items()
    }
    return table_of(lists, Task.of(events), cutoffs)


def read_contenders(contenders: Mapping[str, Model | RankedLists | Source]) -> dict[str, Contender]:
    if not isinstance(contenders, Mapping):
        raise SettingError('Give a name to each model or table of lists, as in {"ours": model, "theirs": lists}.')
    return {str(name): read_contender(own) for name, own in contenders.items()}


def checked_lists(
    name: str, contender: Contender, test: Events, n: int, *, exclude_seen: bool, horizon: Horizon | None = None
) -> RankedLists:
    """Return a contender's lists. Refuse one that is about other ids than the test set, or was fitted on it."""
    task = Task.of(test)
    if isinstance(contender, RankedLists):
        task.check(contender, repr(name))
        return contender
    try:
        find_truth(only_targets(contender.events), test, exclude_seen=exclude_seen, reachable_only=False)
    except DataError as error:
        raise DataError(f"Cannot measure {name!r}. {error}") from None
    return lists_of(contender, task.users, n, exclude_seen=exclude_seen, horizon=horizon)


def lists_of(
    model: Model, users: Vocabulary, n: int, *, exclude_seen: bool = True, horizon: Horizon | None = None
) -> RankedLists:
    """Return the lists that `recommend` serves to these users."""
    indices = model.events.users.indices_of(users)
    batches = model.ranked_indices(indices, n, exclude_seen=exclude_seen, progress=False, horizon=horizon)
    return RankedLists.of(users, model.items, np.vstack([ranked.items for _, ranked in batches]))


def table_of(lists: Mapping[str, RankedLists], task: Task, cutoffs: list[int]) -> pd.DataFrame:
    """Return the frame that `compare` describes."""
    rows, first = {}, None
    for name, own in lists.items():
        metrics = task.hits(own, cutoffs[-1]).metrics(cutoffs)
        first = first or metrics
        row: dict[str, float] = {"users": len(task.users), "unlisted_users": task.n_unlisted(own)}
        row |= {metric: values.mean() for metric, values in metrics.items()}
        for metric in (f"{metric}@{n}" for n in cutoffs for metric in _PAIRED):
            mean, low, high, _ = Difference.of(metrics[metric], first[metric])
            row |= {f"{metric}_difference": mean, f"{metric}_low": low, f"{metric}_high": high}
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")
