"""Which signals a model has, by name, and where each stands in the kernels' arrays."""

from functools import cached_property

import numpy as np

from chebycf.kernels.arrays import Floats, Indices, as_floats, frozen
from chebycf.kernels.cpu.ranker.pairs import LANES
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals import families_for, taste
from chebycf.ranker.signals.family import DEPTHS, Asking
from chebycf.scoring.history import History

OWN = "own"
_FIXED_WAYS = "all", "done", "priority"
_ONCE_A_PAIR = "all", "done", "rare"
_PRIORITIES = "weeks", "some", "count", "rare"
_RELATIVE_GAIN, _ABSOLUTE_GAIN, _OWN_GAIN = 2.0, 4.0, 4.0


class Layout:
    """Signals run: table readings, the user's own weights of the item, bands.

    Inputs run: the readings and the bands relative to the user's candidates, the readings and the own weights as they
    are, the item's traits, the user's habits.
    """

    def __init__(self, setting: Setting, graphs: Graphs) -> None:
        self.families = families_for(setting)
        nobody = Asking(History(np.zeros(1, np.int64), np.empty(0, np.int32)), setting, graphs.degrees, 0, False)
        given = [way for family in self.families for way in family.ways(nobody)]
        self.ways = *_FIXED_WAYS, *given
        self.priority = next(way for way in _PRIORITIES if way in given)
        self.adds_up = frozen([way not in _ONCE_A_PAIR for way in self.ways], np.bool_)
        self.habits = "length", *(habit for family in self.families for habit in family.habits(nobody))
        self._graphs = graphs
        wanted = {table: ways for family in self.families for table, ways in family.readings.items()}
        self._readings = [(table, way) for table in graphs.table_names for way in wanted[table] if way in self.ways]
        depths = {table: depth for family in self.families for table, depth in family.depths.items()}
        self.depths: Indices = frozen(DEPTHS, np.int32)
        self.least_tiers = frozen(
            [1 + DEPTHS.index(depths.get(table, setting.depth)) for table in graphs.table_names], np.uint8
        )
        meets_own = setting.repeats or setting.targets
        self._own_ways = [way for way in ("all", *given) if meets_own and way != "rare"]
        self._tastes = [way for way in taste.WAYS if way in self.ways][: taste.MOST_WAYS]
        self.edges: Indices = frozen(np.unique(np.minimum(taste.EDGES, graphs.bands.basis.shape[1])) // LANES, np.int32)

        readings = [f"{table}:{way}" for table, way in self._readings]
        own = [f"{OWN}:{way}" for way in self._own_ways]
        bands = [f"band{number}:{way}" for way in self._tastes for number in range(len(self.edges))]
        self.signals = *readings, *own, *bands
        self.first_band, self.n_relative = len(readings) + len(own), len(readings) + len(bands)
        squashed = *readings, *bands, *readings, *own
        self.sources: Indices = frozen(list(map(self.signals.index, squashed)), np.int32)
        gains = np.repeat([_RELATIVE_GAIN, _ABSOLUTE_GAIN, _OWN_GAIN], [self.n_relative, len(readings), len(own)])
        self.gains = as_floats(gains)
        self.inputs = *readings, *bands, *(f"{name}:size" for name in readings), *own, *graphs.trait_names, *self.habits

    @cached_property
    def readings(self) -> Indices:
        places = [(self._graphs.table_names.index(table), self.ways.index(way)) for table, way in self._readings]
        return frozen(places, np.int32)

    @cached_property
    def votes(self) -> Floats:
        votes = np.zeros((len(self._graphs.table_names), LANES))
        votes[*self.readings.T] = 1
        return as_floats(votes)

    @cached_property
    def own_ways(self) -> Indices:
        return frozen(list(map(self.ways.index, self._own_ways)), np.int32)

    @cached_property
    def tastes(self) -> Indices:
        return frozen(list(map(self.ways.index, self._tastes)), np.int32)

    def prior(self) -> Floats:
        """Return the weight of each input before anything is learned."""
        weights = {f"{OWN}:all": 1.0, f"{OWN}:{self.priority}": 0.7, f"{OWN}:count": 0.5}
        for family in self.families:
            weights |= family.prior
        return as_floats([weights.get(name, 0) for name in self.inputs])

    def groups(self) -> dict[str, list[int]]:
        """Return the inputs that differ between a user's candidates, under the title of their family."""
        titles = {table: family.title for family in self.families for table in family.readings}
        titles |= {trait: family.title for family in self.families for trait in family.trait_names}
        titles |= {OWN: "the user's own items", "users": "popularity"}
        groups: dict[str, list[int]] = {}
        for number, name in enumerate(self.inputs[: -len(self.habits)]):
            groups.setdefault(titles.get(name.partition(":")[0], taste.Taste.title), []).append(number)
        return groups
