"""What a log's baskets say about its items. Each basket is counted as if it were a user."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from chebycf.data.sorting import starts_of_runs
from chebycf.kernels.arrays import BLOCK, Doubles, Indices, Longs, SparseRows, as_floats, frozen
from chebycf.ranker.items.complements import WIDTH, Complements
from chebycf.ranker.log import Log, Shard
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.spectral.bands import Bands
from chebycf.tables.neighbours import Paths

LARGEST_BASKET = 200  # A larger one is a restocking or an import, and would cost its size squared.
_FEWEST_AT_ONE_MOMENT = 0.1  # As a share of the events. Below it, a session's events have a time each.
_BY_CHANCE = 0.01  # Up to this share of the events fall on another's moment in a log without baskets.
_PRIOR_BASKETS = 20  # Keeps a row from filling with items that were bought once.
_FEWEST_VECTORS, _MOST_VECTORS = 64, 256
_ENTRIES = 1 << 24  # A catalogue has as many eigenvectors as fit in these, so that they stay a small part of a fit.
_EXPONENT = 0.35
_FEWEST_FOR_A_VECTOR = 5
_FEWEST_IN_BASKETS = 0.25  # As a share of the events.


class Baskets(NamedTuple):
    """`bands` has no eigenvectors where those of the baskets would add nothing."""

    complements: Complements
    bands: Bands

    @classmethod
    def of(cls, log: Log, setting: Setting, seed: int, *, users_are_baskets: bool = False) -> Self | None:
        """Return None where the log has no baskets of several items.

        A basket is what the log names as one, or else a user's events at one moment. Where users are sessions, whose
        events have a time each, it is the session. Where they are orders, the caller says so.
        """
        n_purchases, n_shared, is_named = log.total(partial(_census, setting)).tolist()
        has_sessions = setting.clock is not None and not setting.returning and not is_named
        by_user = (users_are_baskets and not is_named) or (
            has_sessions and n_shared < _FEWEST_AT_ONE_MOMENT * n_purchases
        )
        if not by_user and n_shared <= (0 if is_named else _BY_CHANCE * n_purchases):
            return None
        baskets = log.changed(partial(_baskets, setting, by_user))
        n_entries, n_baskets = baskets.size
        if not n_baskets:
            return None
        counts, company = baskets.total(_counts)
        roots = np.sqrt(counts + _PRIOR_BASKETS)
        table = baskets.neighbours(_paths, WIDTH, as_floats(1 / roots), as_floats(roots))
        # With one basket a user, the users' own eigenvectors already say it all.
        adds_to_users = n_baskets > log.size[1] and n_entries >= _FEWEST_IN_BASKETS * n_purchases
        frequent = np.flatnonzero((counts >= _FEWEST_FOR_A_VECTOR) & adds_to_users)
        return cls(Complements.of(table, counts, company), _bands(baskets, frequent, counts, seed))


def _purchases(setting: Setting, shard: Shard) -> History:
    is_done = setting.is_done(shard.history)
    return shard.history if is_done.all() else shard.history.where(is_done)


def _grouped(history: History) -> tuple[Longs, Indices]:
    """Return where each basket starts, and the items basket by basket. An event of no known time is alone."""
    if history.baskets is not None:
        keys = history.owners.astype(np.int64) << 32 | history.baskets.view(np.uint32)
        order = keys.argsort(kind="stable")
        return starts_of_runs(keys[order]), history.items[order]
    return starts_of_runs(history.owners, history.times), history.items


def _census(setting: Setting, shard: Shard) -> Longs:
    """Count the purchases, and those that are not the first of their basket. Say whether the log names its baskets."""
    if shard.history.baskets is None and shard.history.times is None:
        return np.zeros(3, np.int64)
    history = _purchases(setting, shard)
    return np.array([len(history.items), len(history.items) - len(_grouped(history)[0]), history.baskets is not None])


def _baskets(setting: Setting, by_user: bool, shard: Shard) -> History:
    """Return the distinct items of each basket that has several."""
    history = _purchases(setting, shard)
    if by_user:
        offsets, items = history[:2]
    elif history.baskets is None and history.times is None:
        return History.empty(0)
    else:
        starts, items = _grouped(history)
        offsets = np.append(starts, len(items))
    baskets = Shard(History.of_rows(SparseRows.of(offsets, items)), shard.n_items).pairs
    is_kept = (baskets.lengths > 1) & (baskets.lengths <= LARGEST_BASKET)
    kept_offsets = np.append(0, baskets.lengths[is_kept].cumsum())
    return baskets.of_events(kept_offsets, is_kept.repeat(baskets.lengths))


def _counts(shard: Shard) -> Doubles:
    """Count each item's baskets, and the other items in them."""
    items, sizes = shard.history.items, shard.history.lengths
    return np.array([shard.by_items(items), shard.by_items(items, (sizes - 1.0).repeat(sizes))])


def _paths(shard: Shard) -> Paths:
    (offsets, items, _), by_item = shard.sides()
    ones = np.ones(len(items), np.float32)
    return Paths(*by_item[:2], ones, offsets[:-1], offsets[1:], items, ones)


def no_bands(n_items: int) -> Bands:
    return Bands(frozen(np.empty((n_items, 0)), np.int8), as_floats(np.zeros(n_items)), as_floats([]))


def _bands(baskets: Log, frequent: Longs, counts: Doubles, seed: int) -> Bands:
    """Find the eigenvectors over the frequent items alone, as most of a shop's items are rare."""
    affordable = max(BLOCK * (_ENTRIES // BLOCK // max(len(frequent), 1)), _FEWEST_VECTORS)
    if not (rank := min(affordable, _MOST_VECTORS, min(len(frequent), baskets.size[1]) // 2)):
        return no_bands(len(counts))
    places = np.full(len(counts), -1, np.int32)
    places[frequent] = np.arange(len(frequent))
    among_frequent = baskets.changed(partial(_renumbered, places), len(frequent))
    own = Bands.of(among_frequent.gram(_EXPONENT, counts[frequent] ** -_EXPONENT), rank, seed)
    basis, lengths = np.zeros((len(counts), own.basis.shape[1]), np.int8), np.zeros(len(counts), np.float32)
    basis[frequent], lengths[frequent] = own[:2]
    return Bands(frozen(basis, np.int8), as_floats(lengths), own.values)


def _renumbered(places: Indices, shard: Shard) -> History:
    rows = shard.history.rows.renumbered(places)
    return History.of_rows(rows.where(rows.columns >= 0))
