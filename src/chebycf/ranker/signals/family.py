"""What a family of signals is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Indices, Longs, SparseRows, as_floats
from chebycf.ranker.log import Log, Shard, steps_back
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.spectral.bands import Bands
from chebycf.tables.neighbours import Neighbours, Paths

type Named = Mapping[str, NDArray[Any]]

# A long history would cost its length in every request, so a table is read for only so many of its items.
DEPTHS = 512, 128, 32, 12

_ENTRIES_PER_USER = 48  # An item of one or two users has no more neighbours worth keeping.
_MOST_USERS = 512
_MOST_BOOST = 8  # An entry of less than an eighth is sampled even in a short row.
_LIFT, _LONE_LIFT = 0.3, 0.1
_BAND_EXPONENT = 0.35
_FEWEST_KEPT = 200
_PATHS = 2e8
_SPARSE = 8
_PRIOR_EVENTS = 2


@dataclass(frozen=True)
class Survey:
    """A log up to the time `now`, and what several families need to know of it. `alike` is by the catalogue."""

    log: Log
    setting: Setting
    now: float
    rank: int
    seed: int
    alike: Neighbours | None = None

    @cached_property
    def counts(self) -> Doubles:
        """Each item's number of users."""
        return self.log.total(lambda shard: shard.by_items(shard.pairs.items))

    @cached_property
    def degrees(self) -> Doubles:
        return self.counts.clip(1)

    @property
    def is_lone(self) -> NDArray[np.bool_]:
        """Marks the items of at most one user, whose word alone should not put them in many lists.

        In a sparse log without times they are most of the catalogue, and the networks learn what they are worth.
        """
        return (self.counts < 2) & (self.setting.clock is not None or bool(np.median(self.counts) > _SPARSE))

    @cached_property
    def lifts(self) -> Floats:
        """What every signal of an item is multiplied by, as in ChebyCF's degree normalisation."""
        return as_floats(np.where(self.is_lone, _LONE_LIFT, self.degrees**_LIFT))

    @cached_property
    def bands(self) -> Bands:
        return Bands.of(self.log.gram(_BAND_EXPONENT, self.degrees**-_BAND_EXPONENT), self.rank, self.seed)

    def held_together(
        self,
        width: int,
        user_exponent: float,
        sources: Callable[[Shard], Floats] | None = None,
        targets: Callable[[Shard], Floats] | None = None,
    ) -> Neighbours:
        """Count the users that two items share, over the roots of both items' degrees.

        A user counts by their activity to minus the exponent. `sources` and `targets` weigh each pair on the way in
        and out. A long history would cost its length squared, so a sample of it stands for the rest on the way out.
        On the way in, a sample does for the users of a popular item.
        """
        source_degrees, target_degrees = (self._degrees(weigh) for weigh in (sources, targets))
        most, seed = self._most_kept, self.seed

        def paths(shard: Shard) -> Paths:
            pairs, by_item, rng = shard.pairs, shard.by_item, np.random.default_rng(seed)
            inward = SparseRows.of(
                by_item.indptr, by_item.indices, None if sources is None else sources(shard)[by_item.data]
            )
            inward = _sampled(inward, np.minimum(_MOST_USERS / source_degrees, _MOST_BOOST), rng)
            scales = (shard.activity**-user_exponent)[inward.columns] * as_floats(source_degrees**-0.5).repeat(
                inward.lengths
            )
            outward = SparseRows(pairs.offsets, pairs.items, None if targets is None else targets(shard))
            offsets, columns, values = _sampled(
                outward, np.minimum(most / outward.sums().clip(1), _MOST_BOOST), rng
            ).with_values()
            return Paths(*inward.scaled(scales).with_values(), offsets[:-1], offsets[1:], columns, values)

        return self.log.neighbours(paths, self.widths(width), as_floats(target_degrees**-0.5), self.lifts)

    def widths(self, width: int) -> Indices:
        return np.minimum(width, _ENTRIES_PER_USER * self.degrees).astype(np.int32)

    def typical(self, values: Callable[[Shard], NDArray[Any]]) -> Doubles:
        """Return the mean of a value over each item's pairs, less that over all, and nearer 0 where they are few."""
        sums = self.log.total(lambda shard: shard.by_items(shard.pairs.items, values(shard)))
        return (sums - self.counts * (sums.sum() / max(self.counts.sum(), 1))) / (self.counts + _PRIOR_EVENTS)

    @cached_property
    def _most_kept(self) -> float:
        """How many items of a history are kept on the way out: all of them, where the log can afford it."""
        n_pairs = max(self.counts.sum(), 1)
        affordable = max(_FEWEST_KEPT, _PATHS / n_pairs)
        n_paths = self.log.total(lambda shard: float(np.square(shard.activity, dtype=np.float64).sum()))
        return np.inf if n_paths <= affordable * n_pairs else float(affordable)

    def _degrees(self, weigh: Callable[[Shard], Floats] | None) -> Doubles:
        if weigh is None:
            return self.degrees
        return self.log.total(lambda shard: shard.by_items(shard.pairs.items, weigh(shard))).clip(1)


@dataclass(frozen=True)
class Asking:
    """The histories of one request. `now` is the end of the log that the tables were built from.

    Where `from_now`, ages count from there, and else from each history's own last event.
    """

    history: History
    setting: Setting
    degrees: Floats
    now: float
    from_now: bool

    @cached_property
    def steps_back(self) -> Longs:
        return steps_back(self.history)


class Family:
    """Related signals. To add one, write a file like `trends.py` and list it in `__init__.py`.

    A *way* is a weight for each event of a history. A table that is read in some way gives the signal `table:way`.
    An item's *traits* and a user's *habits* reach the network as they are, so they should lie within -8 and 8.

    Attributes
    ----------
    title
        What the family is called when a fit says which signals mattered.
    readings
        The ways in which each of its tables is read, where the log has them. Each has a vote on the candidates.
    depths
        Which of the `DEPTHS` each table is read to, where that is not the log's `Setting.depth`.
    prior
        The weights of some inputs in the linear scorer that learning starts from.
    """

    title: ClassVar[str]
    readings: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    depths: ClassVar[Mapping[str, int]] = {}
    trait_names: ClassVar[tuple[str, ...]] = ()
    prior: ClassVar[Mapping[str, float]] = {}

    def applies(self, setting: Setting) -> bool:
        return True

    def tables(self, survey: Survey) -> Mapping[str, Neighbours]:
        return {}

    def traits(self, survey: Survey) -> Named:
        return {}

    def ways(self, asking: Asking) -> Named:
        return {}

    def habits(self, asking: Asking) -> Named:
        return {}


def _sampled(rows: SparseRows, boosts: Doubles, rng: np.random.Generator) -> SparseRows:
    """Keep each entry with the chance of its value times its row's boost, and scale it up to stand for the rest."""
    if rows.values is None and boosts.min(initial=1) >= 1:
        return rows
    values = rows.with_values()[2]
    chances = np.minimum(values * as_floats(boosts).repeat(rows.lengths), 1)
    is_kept = rng.random(len(chances), np.float32) < chances
    return rows.where(is_kept).scaled(1 / chances[is_kept])
