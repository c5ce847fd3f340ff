"""A filter of free weights. Release 0.1.0 learned them, and its model files hold them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from chebycf.checks import number, whole_number
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Doubles
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.methods.timeline import checked_half_life
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph, Normalisation, relative
from chebycf.spectral.spectrum import Spectrum
from chebycf.spectral.weighting import Weighting

_DEGREE = 2
_N_BRANCHES = 3
TREND_HALF_LIVES = (1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4)
_N_GRAPH_TRAITS = 4

_INPUT_POWERS = (0.0, -0.6)
_USER_POWERS = (0.5, 0.0, -0.5)
_RESIDUAL_SPREAD = 0.3
_MOST_DEVIATIONS = 3
_MOST_LOG_DEGREE = 8  # Freak weights would take the square of it beyond float32.


@dataclass(frozen=True, kw_only=True, repr=False)
class LearnedFilter(FilterMethod):
    """Three branches, each with its own scales on the way in and out, and a trending term where there are times.

    The weights are relative to the log's own means and span, so they carry over to a later state of that log.

    Parameters
    ----------
    polynomial : two floats
        The weights of G and G².
    neighbours : three floats
        The weights of one step through users, who count by their activity to the powers -1/2, -1 and -3/2.
    band_edges, bands : sequences of int and of float
        Each weight is that of the ideal pass over so many of the lowest frequencies.
    inputs : three floats
        For each branch, the mix between scaling the history by degree to the powers 0 and -0.6.
    outputs : three sequences of float
        For each branch, the weights of the item traits in the logarithm of its output scale.
    trending : sequence of float
        The logarithm of the trending term: a constant, then the weights of the traits. Empty without times.
    epsilon : float, default 0.5
        The bands are those of the graph whose users and items are scaled by degree^-epsilon, as in SGFCF.
    damping : float
        A history is divided by its total weight to this power.
    history_half_life, trend_half_life : float, optional
        As for `ExtendedChebyCF`. The second only orders the fallback.
    """

    name: ClassVar[str] = "learned"

    polynomial: tuple[float, ...]
    neighbours: tuple[float, ...]
    band_edges: tuple[int, ...]
    bands: tuple[float, ...]
    inputs: tuple[float, ...]
    outputs: tuple[tuple[float, ...], ...]
    trending: tuple[float, ...] = ()
    epsilon: float = 0.5
    damping: float = 1.0
    history_half_life: float | None = None
    trend_half_life: float | None = None

    def __post_init__(self) -> None:
        edges = tuple(whole_number("A band edge", edge, 1) for edge in self.band_edges)
        if not edges:
            raise SettingError("band_edges must hold at least one number.")
        n_traits = _N_GRAPH_TRAITS + (len(TREND_HALF_LIVES) if len(self.trending) else 0)
        self._settle(
            polynomial=_weights("polynomial", self.polynomial, _DEGREE),
            neighbours=_weights("neighbours", self.neighbours, len(_USER_POWERS)),
            band_edges=edges,
            bands=_weights("bands", self.bands, len(edges)),
            inputs=_weights("inputs", self.inputs, _N_BRANCHES),
            outputs=_weights("outputs", self.outputs, _N_BRANCHES, n_traits),
            trending=_weights("trending", self.trending, 1 + n_traits) if len(self.trending) else (),
            epsilon=number("epsilon", self.epsilon, 0, 1),
            damping=number("damping", self.damping, -4, 4),
            history_half_life=checked_half_life("history_half_life", self.history_half_life),
            trend_half_life=checked_half_life("trend_half_life", self.trend_half_life),
        )

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("band_edges", "history_half_life", "trend_half_life")}
        return f"LearnedFilter({''.join(f'{name}={value}, ' for name, value in shown.items() if value)}...)"

    @property
    def follows_trends(self) -> bool:
        return bool(self.trending)

    @property
    def _normalisation(self) -> Normalisation:
        return Normalisation(self.epsilon, 0.0)

    def build(self, fitting: Fitting) -> Filter:
        graph, timeline = fitting.graph, fitting.timeline
        spectrum = fitting.spectrum(max(self.band_edges), large_components_only=True, normalisation=self._normalisation)
        traits = _item_traits(fitting, spectrum, max(self.band_edges), timed=bool(self.trending))
        mixes = np.array(self.inputs)
        pres = np.column_stack([1 - mixes, mixes]) @ _input_scales(graph)
        posts = np.exp(np.array(self.outputs) @ traits) * graph.mean_user_degree ** (self.damping - 1)
        bands = spectrum.padded(np.array(self.bands) @ [spectrum.among_top(edge) for edge in self.band_edges])
        neighbours = np.array(self.neighbours) @ _user_weightings(graph)
        users, items = graph.normalised(self._normalisation)
        own_graph = {"user_weights": users.scale**2, "item_scale": items.scale}
        branches = (
            Branch.of(graph, 0, *self.polynomial, pre=pres[0], post=posts[0]),
            Branch.of(graph, 0, 1, user_weights=neighbours, pre=pres[1], post=posts[1]),
            Branch.of(graph, **own_graph, basis=spectrum.basis, weights=bands, pre=pres[2], post=posts[2]),
        )
        bias = None
        if self.trending:
            bias = np.exp(self.trending[0] + np.array(self.trending[1:]) @ traits) * _mean_shares(graph)
        weighting = Weighting(timeline.seconds(self.history_half_life), self.damping)
        return Filter(graph, branches, weighting, bias, timeline.fallback(self.trend_half_life))


def _input_scales(graph: Graph) -> Doubles:
    return np.array([relative(graph.item_degrees) ** power for power in _INPUT_POWERS])


def _user_weightings(graph: Graph) -> Doubles:
    normal = graph.normalised()[0].scale ** 2
    return np.array([normal * relative(graph.user_degrees, graph.mean_user_degree) ** power for power in _USER_POWERS])


def _mean_shares(graph: Graph) -> Doubles:
    """Return an equal share for each item that has users."""
    shares: Doubles = (graph.item_degrees > 0) / graph.item_bounds[-1]
    return shares


def _item_traits(fitting: Fitting, spectrum: Spectrum, eta: int, *, timed: bool) -> Doubles:
    """Return traits x slots: smooth descriptions of each item, on a logarithmic scale.

    They are its degree, and that squared; for an item of its degree, how few other items its users have, and how
    strongly it belongs to a community; and its trend at each half-life.
    """
    graph = fitting.graph
    degree = np.log(relative(graph.item_degrees)).clip(-_MOST_LOG_DEGREE, _MOST_LOG_DEGREE)
    exclusiveness = graph.sum_over_users(graph.normalised()[0].scale ** 2)
    lowest = spectrum.padded(spectrum.among_top(max(eta // 4, 1))).astype(np.float32)
    leverage = np.zeros(graph.n_items)
    for block in np.flatnonzero(lowest.any(axis=1)):
        leverage += np.einsum("ik,ik,k->i", spectrum.basis[block], spectrum.basis[block], lowest[block])
    trends = [np.log(fitting.timeline.trend(half_life)) for half_life in TREND_HALF_LIVES if timed]
    beyond_degree = (_beyond_degree(values, degree) for values in (exclusiveness, leverage))
    return np.array([degree, degree**2 / 8, *beyond_degree, *trends])


def _beyond_degree(values: Doubles, degree: Doubles) -> Doubles:
    """Return the part of the values' logarithm that the degree does not foretell, at a fixed spread."""
    known = values > 0
    logarithms, powers = np.log(values[known] + 1e-3 * values.mean()), np.vander(degree[known], 3)
    moments, products = np.einsum("ia,ib->ab", powers, powers), np.einsum("ia,i->a", powers, logarithms)
    rest = logarithms - np.polyval(np.linalg.pinv(moments, 1e-10) @ products, degree[known])
    residuals = np.zeros(len(values))
    residuals[known] = (rest / max(rest.std(), 0.01)).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return _RESIDUAL_SPREAD * residuals


def _weights(name: str, given: Any, *shape: int) -> tuple[Any, ...]:
    if not hasattr(given, "__len__") or len(given) != shape[0]:
        raise SettingError(f"{name} must hold {' x '.join(map(str, shape))} numbers, not {given!r}.")
    return tuple(_weights(name, part, *shape[1:]) if shape[1:] else number(name, part, -1e6, 1e6) for part in given)
