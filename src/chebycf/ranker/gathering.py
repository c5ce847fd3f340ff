"""From histories to candidates, and from candidates to the network's inputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Indices, Longs, SparseRows, as_floats, frozen
from chebycf.kernels.cpu.ranker import candidates, signals
from chebycf.kernels.cpu.ranker.pairs import PRIORITY, Tiers, fold
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.layout import Layout
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Asking
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

POOL = 160
USERS_AT_ONCE = 64
_OWN, _TRENDING, _POPULAR = 88, 48, 8
_NO_ITEMS = frozen([], np.int32)


class Pairs(NamedTuple):
    """Each history's distinct items, with their weights in each way. A table is read only from some tier up."""

    offsets: Longs
    items: Indices
    weights: Floats
    tiers: Tiers


class Folded(NamedTuple):
    """Histories as the kernels take them. `habits` is users x habits."""

    pairs: Pairs
    habits: Floats

    def take(self, users: NDArray[np.integer]) -> Folded:
        offsets, places = SparseRows(*self.pairs[:2], None).locate(users)
        _, items, weights, tiers = self.pairs
        return Folded(Pairs(offsets, items[places], weights[places], tiers[places]), self.habits[users])


class _Scratch(NamedTuple):
    marks: Indices
    sums: Floats
    reached: Indices
    merits: Floats


class Gatherer:
    """Reads one log's graphs for any histories."""

    def __init__(self, setting: Setting, graphs: Graphs) -> None:
        self.setting, self.graphs, self.layout = setting, graphs, Layout(setting, graphs)
        order = graphs.order_by(setting.candidate_trend)
        self._trending = order[: np.count_nonzero(graphs.counts)]
        places = np.empty(graphs.n_items, np.float32)
        places[order] = np.arange(graphs.n_items)
        self._trends = as_floats(100 / (100 + places))
        self._spare: list[_Scratch] = []

    def fold(self, history: History, question: Question) -> Folded:
        setting, layout = self.setting, self.layout
        if setting.clock is not None:
            history = setting.clock.cleaned(history)
        from_now = question.horizon == "period" and setting.holdout == "time"
        asking = Asking(history, setting, self.graphs.degrees, self.graphs.now, from_now)
        weightings = np.empty((len(layout.ways), len(history.items)), np.float32)
        habits = np.empty((history.n_users, len(layout.habits)), np.float32)
        weightings[0], weightings[1] = 1, setting.is_done(history)
        for family in layout.families:
            for way, weights in family.ways(asking).items():
                weightings[layout.ways.index(way)] = weights
            for habit, values in family.habits(asking).items():
                habits[:, layout.habits.index(habit)] = values
        weightings[PRIORITY] = weightings[layout.ways.index(layout.priority)]
        if history.weights is not None and setting.typical_weight is None:
            weightings *= _shares(history)
        with self._scratch() as scratch:
            pairs = Pairs(
                *fold(history.offsets, history.items, weightings, layout.adds_up, layout.depths, scratch.marks)
            )
        habits[:, 0] = np.log1p(pairs.offsets[1:] - pairs.offsets[:-1], dtype=np.float32)
        return Folded(pairs, habits)

    def candidates(
        self,
        pairs: Pairs,
        question: Question,
        count: int = POOL,
        allowed: Indices | None = None,
        denied: Indices = _NO_ITEMS,
    ) -> Indices:
        """Return up to `count` items for each history, from the distinct `allowed` if they are given."""
        chosen = np.empty((len(pairs.offsets) - 1, count), np.int32)
        quotas = (
            _TRENDING if self.setting.holdout == "time" and question.exclude_seen else _POPULAR,
            0 if question.exclude_seen else _OWN,
        )
        limits = allowed is not None, _NO_ITEMS if allowed is None else allowed, denied
        with self._scratch() as scratch:
            sources = *self.graphs.tables, self.layout.least_tiers, self.layout.votes, self._trending, self._trends
            operands = *pairs, *sources, *quotas, *limits, *scratch, chosen
            candidates.choose(*operands)
        return chosen

    def signals(self, pairs: Pairs, items: Indices) -> Floats:
        """Return users x signals x items. Rows of items are distinct, and padded with -1 to a multiple of LANES."""
        graphs, layout = self.graphs, self.layout
        values = np.empty((len(items), len(layout.signals), items.shape[1]), np.float32)
        with self._scratch() as (marks, _, reached, _):
            tables = *pairs, *graphs.tables, layout.least_tiers, layout.readings, layout.own_ways
            signals.read_tables(*tables, items, marks, reached.view(np.uint32), values)
        bands = *pairs[:3], *graphs.bands[:2], graphs.lifts, layout.tastes, layout.edges
        signals.read_bands(*bands, items, layout.first_band, values)
        return values

    def inputs(self, values: Floats, units: Floats, habits: Floats, items: Indices) -> Floats:
        """Return users x inputs x items, given the items' signals and the `units` of the users' own pools."""
        layout = self.layout
        inputs = np.empty((len(items), len(layout.inputs), items.shape[1]), np.float32)
        squashing = layout.sources, layout.gains, layout.n_relative
        signals.to_inputs(values, units, *squashing, self.graphs.traits, habits, items, inputs)
        return inputs

    def pool_inputs(self, folded: Folded, pool: Indices) -> tuple[Floats, Floats]:
        """Return the inputs of each user's own candidates, and the units that they set."""
        values = self.signals(folded.pairs, pool)
        units = signals.measure(values, pool)
        return self.inputs(values, units, folded.habits, pool), units

    @contextmanager
    def _scratch(self) -> Iterator[_Scratch]:
        """Lend arrays as long as the catalogue. The kernels leave them clean, so no request pays for making them."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            size = self.graphs.n_items
            lists = np.empty(size + 1, np.int32), np.empty(size + 1, np.float32)
            scratch = _Scratch(np.zeros(size, np.int32), np.zeros(size, np.float32), *lists)
        yield scratch
        self._spare.append(scratch)


def _shares(history: History) -> Floats:
    """Return each event's weight over the largest of its history, for a model that learned without weights."""
    assert history.weights is not None
    largest = np.zeros(history.n_users, np.float32)
    np.maximum.at(largest, history.owners, history.weights)
    return as_floats(np.maximum(history.weights / largest.repeat(history.lengths), 1e-6))
