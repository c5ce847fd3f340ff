"""GTE: Cai, Xia, Ren and Huang, "How Expressive are Graph Neural Networks in Recommendation?"."""

from dataclasses import dataclass
from math import comb
from typing import Any, ClassVar

import numpy as np

from chebycf.checks import whole_number
from chebycf.errors import SettingError
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.spectral.filter import Branch, Filter

_MOST_DIGITS = 36


@dataclass(frozen=True, kw_only=True)
class GTE(FilterMethod):
    """Items start one-hot and users at zero, and each round adds the neighbours' states to a node's own.

    Parameters
    ----------
    layers : int, default 3
        The number of rounds, from 3 to 7. Fewer reach no unseen item.
    """

    name: ClassVar[str] = "gte"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {"layers": (3, 5, 7)}

    layers: int = 3

    def __post_init__(self) -> None:
        self._settle(layers=whole_number("layers", self.layers, 3, 7))

    def build(self, fitting: Fitting) -> Filter:
        graph = fitting.graph
        users, items = np.log10(graph.user_degrees.max()), np.log10(graph.item_degrees.max())
        if (self.layers - 1) // 2 * (users + items) + users > _MOST_DIGITS:
            raise SettingError(f"Scores could overflow on this log at layers={self.layers}. Lower it, or the weights.")
        # Of (I + adjacency)^layers, only the odd powers lead from a user to an item.
        paths = (comb(self.layers, length) for length in range(1, self.layers + 1, 2))
        branch = Branch.of(graph, *paths, user_weights=np.ones(graph.by_user.n_rows), item_scale=np.ones(graph.n_items))
        return Filter(graph, (branch,))
