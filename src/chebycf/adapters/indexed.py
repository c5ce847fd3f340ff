"""A model's lists as plain arrays of item indices, which is how the other libraries pass them."""

import numpy as np

from chebycf.kernels.arrays import Indices, Lists, Longs, SparseRows
from chebycf.model.model import Model
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon, Question


def best_items(
    model: Model,
    histories: History,
    n: int,
    candidates: Indices | None,
    seen: SparseRows | None,
    horizon: Horizon | None = None,
) -> Lists:
    """Return at most n of the candidates for each history, none of them in its row of `seen`."""
    eligible = model.lister.eligibility(histories.n_users, candidates)
    excludes_seen = seen is not None
    if seen is not None and not _same_items(seen, histories.pairs()[0]):
        # The ranker answers otherwise where a history's own items may come back.
        eligible, excludes_seen = eligible.without(seen), bool(seen.contains(histories.owners, histories.items).all())
    return Lists(*model.lister.best(histories, Question(excludes_seen, horizon), eligible, n)[:2])


def similar_items(model: Model, targets: Longs, n: int, candidates: Indices | None) -> Lists:
    """Return at most n of the candidates for each target, beginning with itself."""
    eligible = model.lister.eligibility(len(targets), candidates)
    others = model.lister.similar(History.one_each(targets), Question(), eligible, n)
    return led_by(targets, Lists(*others[:2]), n, candidates)


def led_by(targets: Longs, others: Lists, n: int, candidates: Indices | None) -> Lists:
    """Put each target that is a candidate first, because these libraries' users skip the first entry.

    Its score is that of a cosine, 1, unless the next is higher.
    """
    items = np.concatenate([targets[:, None], others.items], axis=1, dtype=np.int32)
    scores = np.concatenate([np.maximum(others.scores[:, :1], 1), others.scores], axis=1)
    if candidates is not None:
        barred = ~np.isin(targets, candidates)
        items[barred, :-1], scores[barred, :-1] = others.items[barred], others.scores[barred]
        items[barred, -1] = -1
    return Lists(items[:, :n], scores[:, :n])


def _same_items(some: SparseRows, others: SparseRows) -> bool:
    return some.offsets.tobytes() == others.offsets.tobytes() and some.columns.tobytes() == others.columns.tobytes()
