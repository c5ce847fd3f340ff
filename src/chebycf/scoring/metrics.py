"""Ranking metrics, for any recommender's lists of item indices."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Indices, Longs, SparseRows


def accuracy(hits: NDArray[np.bool_], truth_sizes: Longs, n: int) -> dict[str, Doubles]:
    """Return each user's metrics at the cut-off n, given which places hold a hit. No truth may be empty."""
    hits = hits[:, :n]
    attainable = np.minimum(truth_sizes, min(n, int(truth_sizes.max())))
    ranks = np.arange(1, hits.shape[1] + 1)
    discounts = 1 / np.log2(np.arange(max(hits.shape[1], attainable.max())) + 2)
    found = hits.sum(axis=1)
    return {
        "recall": found / truth_sizes,
        "ndcg": (hits * discounts[: hits.shape[1]]).sum(axis=1) / discounts.cumsum()[attainable - 1],
        "precision": found / float(n),
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / attainable,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": (found > 0).astype(np.float64),
    }


class Tally:
    """Gathers the metrics of batches of lists. `popularity` is each item's number of users in training.

    `listings` holds, for each cut-off, the number of lists that each item is in.
    """

    def __init__(self, cutoffs: Sequence[int], popularity: Longs) -> None:
        self.cutoffs = cutoffs
        self._popularity = popularity
        self._per_user: dict[str, list[Doubles]] = defaultdict(list)
        self.listings = {n: np.zeros(len(popularity), np.int64) for n in cutoffs}

    def add(self, lists: Indices, truth: SparseRows) -> None:
        """Count lists that end in -1 where short. In the truth, -1 is an item that no list could hold."""
        hits = truth.contains(np.arange(len(lists))[:, None], lists)
        for n in self.cutoffs:
            for name, values in accuracy(hits, truth.lengths, n).items():
                self._per_user[f"{name}@{n}"].append(values)
            items = lists[:, :n]
            listed = items >= 0
            self.listings[n] += np.bincount(items[listed], minlength=len(self._popularity))
            lengths, totals = listed.sum(axis=1), (self._popularity[items] * listed).sum(axis=1)
            self._per_user[f"popularity@{n}"].append(totals[lengths > 0] / lengths[lengths > 0])

    def per_user(self, name: str) -> Doubles:
        """Return a metric such as "ndcg@20" for each user, in the order in which they were added."""
        return np.concatenate(self._per_user[name])

    def results(self) -> tuple[dict[str, float], dict[str, float]]:
        """Return each metric, and the standard error of those that are means over two or more users."""
        means, errors = {}, {}
        for name in self._per_user:
            values = self.per_user(name)
            means[name] = float(values.mean()) if len(values) else 0.0
            if len(values) > 1:
                errors[name] = float(values.std(ddof=1) / np.sqrt(len(values)))
        return means | {f"coverage@{n}": float(np.mean(counts > 0)) for n, counts in self.listings.items()}, errors
