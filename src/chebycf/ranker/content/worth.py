"""How much each view of the catalogue says about what the same users choose."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import scipy.linalg
from scipy.optimize import nnls

from chebycf.kernels.arrays import Doubles, Longs
from chebycf.ranker.content.views import View
from chebycf.ranker.log import Log, Shard

_PAIRS = 30_000
_ERRORS_TO_COUNT = 3.5
_FEWEST_PAIRS = 8


def worth_of(views: Mapping[str, View], log: Log, is_ordered: bool, seed: int) -> dict[str, float]:
    """Return weights that add up to 1 for the views in which one user's items are more alike than chance makes them.

    They are those that best tell such pairs from random ones, so a view that repeats another adds nothing.
    """
    pairs = np.hstack(log.total(partial(_pairs, -(-_PAIRS // log.n_shards), is_ordered, seed)))
    shuffled = np.array([pairs[0], np.random.default_rng(seed).permutation(pairs[1])])
    sides = [_distinct(own) for own in (pairs, shuffled)]
    if min(len(own[0]) for own in sides) < _FEWEST_PAIRS:
        return {}
    real, chance = (np.array([_cosines(view, *own) for view in views.values()]) for own in sides)
    gains = real.mean(axis=1) - chance.mean(axis=1)
    errors = np.sqrt(sum(own.var(axis=1) / own.shape[1] for own in (real, chance)))
    if not len(sure := np.flatnonzero(gains > _ERRORS_TO_COUNT * errors + 1e-6)):
        return {}
    root = scipy.linalg.cholesky(np.cov(real[sure]) + np.cov(chance[sure]) + 1e-6 * np.eye(len(sure)))
    weights, names = nnls(root, scipy.linalg.solve(root.T, gains[sure]))[0], list(views)
    return {names[view]: float(weight) for view, weight in zip(sure, weights / weights.sum(), strict=True) if weight}


def _pairs(count: int, is_ordered: bool, seed: int, shard: Shard) -> list[Longs]:
    """Draw items, each with the next of its history or else with any."""
    pairs, rng = shard.pairs, np.random.default_rng(seed)
    events = rng.choice(len(pairs.items), min(count, len(pairs.items)), replace=False)
    users = pairs.offsets.searchsorted(events, side="right") - 1
    starts, ends = pairs.offsets[users], pairs.offsets[users + 1]
    others = np.minimum(events + 1, ends - 1) if is_ordered else rng.integers(starts, ends)
    return [pairs.items[np.array([events, others])[:, events != others]].astype(np.int64)]


def _distinct(pairs: Longs) -> tuple[Longs, Longs]:
    """A pair counts once, or two best sellers that share a value by chance would pass for proof."""
    keys = np.unique((pairs.min(axis=0) << 32 | pairs.max(axis=0))[pairs[0] != pairs[1]])
    return keys >> 32, keys & 0xFFFFFFFF


def _cosines(view: View, ones: Longs, others: Longs) -> Doubles:
    return np.asarray((view[ones] * view[others]).sum(axis=1), np.float64)
