"""What a family of signals is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Longs, SparseRows, as_floats
from chebycf.ranker.log import Log, Shard, steps_back
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.spectral.bands import Bands
from chebycf.tables.neighbours import Neighbours, Paths

type Named = Mapping[str, NDArray[Any]]

_LIFT = 0.3
_BAND_EXPONENT = 0.35
_FEWEST_KEPT = 200
_PATHS = 2e8
_PRIOR_EVENTS = 2


@dataclass(frozen=True)
class Survey:
    """A log up to the time `now`, and what several families need to know of it."""

    log: Log
    setting: Setting
    now: float
    rank: int
    seed: int

    @cached_property
    def counts(self) -> Doubles:
        """Each item's number of users."""
        return self.log.total(lambda shard: shard.by_items(shard.pairs.items))

    @cached_property
    def degrees(self) -> Doubles:
        return self.counts.clip(1)

    @cached_property
    def lifts(self) -> Floats:
        """What every signal of an item is multiplied by, as in ChebyCF's degree normalisation."""
        return as_floats(self.degrees**_LIFT)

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
        """
        source_degrees, target_degrees = (self._degrees(weigh) for weigh in (sources, targets))
        most, seed = max(_FEWEST_KEPT, _PATHS / max(self.counts.sum(), 1)), self.seed

        def paths(shard: Shard) -> Paths:
            pairs, by_item = shard.pairs, shard.by_item
            strengths = (shard.activity**-user_exponent)[by_item.indices]
            strengths *= as_floats(source_degrees**-0.5).repeat(np.diff(by_item.indptr))
            left = sp.csr_array((strengths, by_item.indices, by_item.indptr), shape=by_item.shape)
            if sources is not None:
                left = sp.csr_array(
                    (strengths * sources(shard)[by_item.data], left.indices.copy(), left.indptr.copy()),
                    shape=left.shape,
                )
                left.eliminate_zeros()
            chances = np.minimum(1, most / shard.activity).repeat(pairs.lengths)
            is_kept = np.random.default_rng(seed).random(len(chances), np.float32) < chances
            values = 1 / chances if targets is None else targets(shard) / chances
            kept = SparseRows(pairs.offsets, pairs.items, values).where(is_kept & (values > 0))
            return Paths(
                left.indptr, left.indices, left.data, kept.offsets[:-1], kept.offsets[1:], *kept.with_values()[1:]
            )

        return self.log.neighbours(paths, width, as_floats(target_degrees**-0.5), self.lifts)

    def typical(self, values: Callable[[Shard], NDArray[Any]]) -> Doubles:
        """Return the mean of a value over each item's pairs, less that over all, and nearer 0 where they are few."""
        sums = self.log.total(lambda shard: shard.by_items(shard.pairs.items, values(shard)))
        return (sums - self.counts * (sums.sum() / max(self.counts.sum(), 1))) / (self.counts + _PRIOR_EVENTS)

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
    prior
        The weights of some inputs in the linear scorer that learning starts from.
    """

    title: ClassVar[str]
    readings: ClassVar[Mapping[str, tuple[str, ...]]] = {}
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
