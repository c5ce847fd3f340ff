"""A model's lists as plain arrays of item indices, which is how the other libraries pass them."""

import numpy as np

from chebycf.kernels.arrays import Eligibility, Indices, Lists, Longs, SparseRows
from chebycf.model.model import Model
from chebycf.model.ranking import Ranker
from chebycf.progress import no_progress


def best_items(
    model: Model, histories: SparseRows, n: int, candidates: Indices | None, seen: SparseRows | None
) -> Lists:
    """Return at most n of the candidates for each weighted history, none of them in its row of `seen`."""
    return _ranked(model.single.ranker, histories, n, candidates, seen, personal_only=False)


def similar_items(model: Model, targets: Longs, n: int, candidates: Indices | None) -> Lists:
    """Return at most n of the candidates for each target, beginning with itself."""
    alone = SparseRows.one_each(targets)
    others = _ranked(model.single.similarity_ranker, alone, n, candidates, alone, personal_only=True)
    return led_by(targets, others, n, candidates)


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


def _ranked(
    ranker: Ranker,
    histories: SparseRows,
    n: int,
    candidates: Indices | None,
    seen: SparseRows | None,
    *,
    personal_only: bool,
) -> Lists:
    # The ranker has quicker paths for a history that is its own deny list, and for one request without another.
    is_own = seen is not None and _same_items(seen, histories)
    eligible = ranker.anything
    if candidates is not None or histories.n_rows != 1 or (seen is not None and not is_own):
        nothing = SparseRows.empty(histories.n_rows)
        eligible = Eligibility(
            eligible.candidates if candidates is None else candidates,
            nothing if seen is None or is_own else SparseRows(seen.offsets, seen.columns, None),
            nothing,
            np.zeros(histories.n_rows, np.bool_),
        )
    ranked = ranker.rank(histories, eligible, n, exclude_seen=is_own, personal_only=personal_only, advance=no_progress)
    return Lists(ranked.items, ranked.scores)


def _same_items(some: SparseRows, others: SparseRows) -> bool:
    return some is others or (
        some.offsets.tobytes() == others.offsets.tobytes() and some.columns.tobytes() == others.columns.tobytes()
    )
