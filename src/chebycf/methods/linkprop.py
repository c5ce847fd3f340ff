"""LinkProp: Fu, Poirson, Lee and Wang, "Revisiting Neighborhood-based Link Prediction for Collaborative Filtering"."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from chebycf.checks import number, whole_number
from chebycf.kernels.arrays import Doubles, Eligibility, Indices, Longs
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.progress import Advance
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.form import GraphForm
from chebycf.spectral.graph import Graph, degree_power

_FIRST_DEPTH = 32
_DEEPENING = 8
_PLACES_AT_ONCE = 1 << 22
_TIE = 1e-5


@dataclass(frozen=True, kw_only=True)
class LinkProp(FilterMethod):
    """Sums the paths of three steps from a user to an item, each divided by powers of the degrees along it.

    Parameters
    ----------
    beta, gamma, delta : float, default 0.5
        The powers of the degrees of the history's item, of the user in between and of the recommended item.
    rounds : int, default 1
        More than 1 is LinkProp-Multi. Each further round counts the degrees again with the best-scoring new links
        of the round before. The paths still run over the log's own links.
    alpha : float, default 0.5
        The power of the user's own degree. It only matters where users compete for new links.
    share : float, default 0.1
        The number of new links, as a share of the log's own.
    """

    name: ClassVar[str] = "linkprop"
    grid: ClassVar[dict[str, tuple[Any, ...]]] = {
        "beta": (0.17, 0.34, 0.5, 0.67, 0.84, 1.0),
        "gamma": (0.34, 0.5, 0.67, 0.84, 1.0),
        "delta": (0.0, 0.17, 0.34, 0.5, 0.67),
    }

    beta: float = 0.5
    gamma: float = 0.5
    delta: float = 0.5
    rounds: int = 1
    alpha: float = 0.5
    share: float = 0.1

    def __post_init__(self) -> None:
        self._settle(
            **{power: number(power, getattr(self, power), -2, 2) for power in ("beta", "gamma", "delta", "alpha")},
            rounds=whole_number("rounds", self.rounds, 1, 16),
            share=number("share", self.share, 0, 10),
        )

    @property
    def needs_users(self) -> bool:
        return self.rounds > 1

    def build(self, fitting: Fitting) -> Filter:
        degrees = fitting.graph.user_degrees, fitting.graph.item_degrees
        for rounds in range(2, self.rounds + 1):
            degrees = fitting.remembered(replace(self, rounds=rounds), partial(self._revised, fitting, *degrees))
        return self._paths(fitting.graph, *degrees)

    def _revised(self, fitting: Fitting, user_degrees: Doubles, item_degrees: Doubles) -> tuple[Doubles, Doubles]:
        """Return the log's own degrees plus those of the best new links under the given ones."""
        graph, n_edges = fitting.graph, len(fitting.graph.by_user.columns)
        paths, factors = self._paths(graph, user_degrees, item_degrees), degree_power(user_degrees, -self.alpha)
        with fitting.reporter.stage("Revising the degrees") as advance:
            users, items = _best_links(fitting, paths, factors, round(self.share * n_edges), advance)
        weight = graph.user_degrees.sum() / n_edges  # A new link counts as an average one.
        return (
            graph.user_degrees + weight * np.bincount(users, minlength=len(user_degrees)),
            graph.item_degrees + weight * np.bincount(items, minlength=len(item_degrees)),
        )

    def _paths(self, graph: Graph, user_degrees: Doubles, item_degrees: Doubles) -> Filter:
        branch = Branch.of(
            graph,
            0,
            1,
            user_weights=degree_power(user_degrees, -self.gamma),
            item_scale=degree_power(item_degrees, -(self.beta + self.delta) / 2),
            pre=degree_power(item_degrees, (self.delta - self.beta) / 2),
            post=degree_power(item_degrees, (self.beta - self.delta) / 2),
        )
        return Filter(graph, (branch,))


def _best_links(
    fitting: Fitting, paths: Filter, factors: Doubles, count: int, advance: Advance
) -> tuple[Longs, Indices]:
    """Return the slots of the `count` unseen pairs with the best scores times their user's factor.

    Pairs that tie with the first one left out are left out too. Every user gives a short list, and only those whose
    list ends above the bar so far give a longer one.
    """
    graph, form = fitting.graph, GraphForm(paths)
    users, items, scores = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)
    open_users, bar, taken, depth = np.arange(graph.user_bounds[-1]), 0.0, 0, _FIRST_DEPTH
    while len(open_users):
        depth, lasts = min(depth, graph.n_items), []
        for some in np.array_split(open_users, -(-len(open_users) // max(_PLACES_AT_ONCE // depth, 1))):
            histories = graph.by_user.take(some)
            unseen = Eligibility.unseen(graph.n_items, histories)
            lists = form.top(fitting.backend, histories, unseen, depth, advance, biased=False)
            further = lists.scores[:, taken:] * factors[some, None]
            rows, places = np.nonzero(further > bar)
            users, scores = np.append(users, some[rows]), np.append(scores, further[rows, places])
            items = np.append(items, graph.item_slots[lists.items[rows, taken + places]])
            if len(scores) > count:
                bar = -np.partition(-scores, count)[count]
                users, items, scores = (column[scores > bar] for column in (users, items, scores))
            lasts.append(further[:, -1])
        open_users = open_users[(np.concatenate(lasts) > bar) & (depth < graph.n_items)]
        taken, depth = depth, depth * _DEEPENING
    is_clear = scores > bar * (1 + _TIE)
    return users[is_clear], items[is_clear]
