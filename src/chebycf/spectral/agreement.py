"""How much of the exact lists a cheaper scorer keeps, on a sample of users."""

from collections.abc import Iterable

import numpy as np

from chebycf.kernels.arrays import Lists

EXACT_LENGTH = 64  # Long enough to hold the items that tie with a list's last.

_TIE = 1e-5


def agreement(lists: Lists, exact: Lists, cutoffs: Iterable[int]) -> float:
    """Return the share of the exact lists' top places that the lists fill with their items, or with equals of those."""
    matches = (lists.items[:, :, None] == exact.items[:, None, :]) & (exact.items >= 0)[:, None, :]
    true_scores, is_known = np.where(matches, exact.scores[:, None, :], -np.inf).max(axis=2), matches.any(axis=2)
    kept = places = 0
    for cutoff in cutoffs:
        bars = exact.scores[:, cutoff - 1, None]
        kept += int(np.sum((is_known & (true_scores >= bars - _TIE * np.abs(bars)))[:, :cutoff]))
        places += int(np.sum(exact.items[:, :cutoff] >= 0))
    return kept / places if places else 1.0
