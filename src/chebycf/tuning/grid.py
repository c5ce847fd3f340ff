"""Measuring a whole grid of settings from shared responses.

For one input, every phi, alpha and eta is a mix of the same polynomial responses and nested ideal passes. The
output scale and the trending term come after the mix, so they cost no further hops.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Longs, count_blocks
from chebycf.kernels.cpu import ranks
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.progress import Advance
from chebycf.scoring.metrics import accuracy
from chebycf.spectral.chebyshev import in_eigenvalues, newton_form
from chebycf.tuning.responses import Input, Responder, Terms
from chebycf.tuning.validator import Validator, pooled

Axes = Mapping[str, Sequence[Any]]

METRICS = "ndcg", "recall"

_MIXED = "phi", "alpha", "eta"
_LEAST_POOL = 96
# Four corners of a grid whose lists differ most. A 1 takes a setting's highest value.
_CORNERS = {
    "beta": "0011",
    "input_beta": "0011",
    "alpha": "0101",
    "eta": "1100",
    "phi": "0110",
    "trend": "0110",
    "trending": "0001",
    "trend_half_life": "1010",
    "history_half_life": "1001",
}


class Totals(NamedTuple):
    """The sums of `METRICS` over so many users, and of their squares, as trials x metrics."""

    sums: Doubles
    squares: Doubles
    n_users: int

    def means(self) -> Doubles:
        return self.sums / self.n_users

    def standard_errors(self) -> Doubles:
        n = self.n_users
        errors: Doubles = np.sqrt((self.squares / n - self.means() ** 2).clip(0) / max(n - 1, 1))
        return errors


class Grid:
    """Every combination of some settings' values. Trials run over phi, alpha and eta fastest."""

    SETTINGS = frozenset(_CORNERS)

    def __init__(self, base: ExtendedChebyCF, axes: Axes) -> None:
        self.axes = {name: axes[name] for name in sorted(axes, key=lambda name: name in _MIXED)}
        self._base = base
        self._mixes = self._combine([name for name in self.axes if name in _MIXED])
        self._variants = self._combine([name for name in self.axes if name not in _MIXED])
        self.etas = sorted({mix.eta for mix in self._mixes if mix.alpha and mix.eta})

    def __len__(self) -> int:
        return len(self._variants) * len(self._mixes)

    def __getitem__(self, trial: int) -> ExtendedChebyCF:
        variant, mix = divmod(trial, len(self._mixes))
        return replace(self._variants[variant], **{name: getattr(self._mixes[mix], name) for name in _MIXED})

    def measure(self, validators: Sequence[Validator], n: int, pool_size: int, advance: Advance) -> Totals:
        """Rank a pool of candidates for each user under every setting. `advance` counts users."""
        sums = (
            sum(self._tally(validator, n, max(pool_size, _LEAST_POOL), advance) for validator in validators)
            / ranks.UNIT
        )
        trials = np.reshape(sums, (len(self._variants), -1, len(METRICS), 2))[:, : len(self._mixes)]
        trials = trials.reshape(len(self), len(METRICS), 2)
        return Totals(trials[..., 0], trials[..., 1], sum(len(validator.users) for validator in validators))

    def _combine(self, names: Sequence[str]) -> list[ExtendedChebyCF]:
        combinations = product(*(self.axes[name] for name in names))
        return [replace(self._base, **dict(zip(names, values, strict=True))) for values in combinations]

    def _probes(self) -> list[ExtendedChebyCF]:
        """Return the settings whose lists make up the pools."""
        ends = {
            name: sorted(values, key=lambda value: np.inf if value is None else value)
            for name, values in self.axes.items()
        }
        settings = ({name: ends[name][-int(_CORNERS[name][corner])] for name in ends} for corner in range(4))
        return list(dict.fromkeys(replace(self._base, **corner) for corner in settings))

    def _terms(self) -> tuple[Terms, Floats]:
        """Return the responses to take, and each mix's weights for them as tiles x terms x BLOCK."""
        series, numbers = _distinct(self._mixes, lambda mix: mix.phi, lambda mix: in_eigenvalues(mix.series()).coef)
        length = max(2, *map(len, series))
        forms = [newton_form(Chebyshev(np.pad(some, (0, length - len(some))), domain=[0, 1])) for some in series]
        terms = Terms(list(forms[0].nodes[::-1]), forms[0].gain, self.etas)
        weights = np.zeros((count_blocks(len(self._mixes)) * BLOCK, terms.size), np.float32)
        for row, mix, number in zip(weights, self._mixes, numbers, strict=False):
            # The constant term only touches seen items.
            row[: length - 1] = [*forms[number].coefficients[-2::-1], forms[number].first]
            row[length - 1 :] = mix.alpha * np.equal(self.etas, mix.eta)
        return terms, weights.reshape(-1, BLOCK, terms.size).transpose(0, 2, 1).copy()

    def _tally(self, validator: Validator, n: int, pool_size: int, advance: Advance) -> Longs:
        fitting, (terms, weights) = validator.fitting, self._terms()
        probes = self._probes()
        pool = pooled(
            [validator.lists(probe, max(2 * pool_size // (len(probes) + 1), n)) for probe in probes], pool_size
        )
        # A user with no hit in the pool scores nothing under any setting.
        hopeful = np.flatnonzero(validator.hits(pool).any(axis=1))
        advance(len(pool) - len(hopeful))
        validator, pool = validator.part(hopeful), pool[hopeful]
        hits, slots = validator.hits(pool), validator.slots(pool)

        def input_of(method: ExtendedChebyCF) -> Input:
            return Input(validator.signals(method.frame(fitting).weighting), method.input_scale(fitting))

        def bias_of(method: ExtendedChebyCF) -> Doubles:
            return method.trending * fitting.timeline.shares(method.trend_half_life)

        inputs, input_numbers = _distinct(self._variants, lambda m: (m.input_power, m.history_half_life), input_of)
        scales, scale_numbers = _distinct(
            self._variants, lambda m: (m.beta, m.trend, m.trend_half_life), lambda m: m.output_scale(fitting)
        )
        biases, bias_numbers = _distinct(self._variants, lambda m: (m.trending, m.trend_half_life), bias_of)
        order = input_numbers.argsort(kind="stable")
        variants: Longs = np.column_stack([input_numbers, scale_numbers, bias_numbers])[order]
        unreached = -1e30 / (fitting.graph.by_item.lengths + 1)
        by_slot = np.array(scales, np.float32), np.array(biases, np.float32), unreached.astype(np.float32)
        gains = {size: _gains(size, min(n, pool.shape[1]), n) for size in np.unique(validator.truth.lengths)}
        sizes, totals = validator.truth.lengths, []

        def start() -> Callable[[slice, Floats], None]:
            totals.append(sums := np.zeros((len(variants), len(weights), BLOCK, len(METRICS), 2), np.int64))

            def consume(run: slice, responses: Floats) -> None:
                for user, own in enumerate(responses, run.start):
                    known = slots[user], hits[user], gains[sizes[user]]
                    ranks.tally(own, *known, weights, variants, *by_slot, sums)
                advance(len(responses))

            return consume

        start()  # Leaves zeros where no user is hopeful.
        Responder(fitting, inputs, terms, slots).for_each_panel(start)
        total: Longs = np.sum(totals, axis=0)[order.argsort()]
        return total


def _gains(truth_size: int, n_places: int, n: int) -> Doubles:
    """Return what a hit at each place adds to each metric."""
    metrics = accuracy(np.eye(n_places, dtype=np.bool_), np.full(n_places, truth_size), n)
    return np.array([metrics[name] for name in METRICS])


def _distinct[T](
    methods: Sequence[ExtendedChebyCF], key: Callable[[ExtendedChebyCF], Hashable], make: Callable[[ExtendedChebyCF], T]
) -> tuple[list[T], Longs]:
    """Make one value for each key. Return the values, and the number of each method's among them."""
    examples = {key(method): method for method in methods}
    numbers = {name: number for number, name in enumerate(examples)}
    return list(map(make, examples.values())), np.array([numbers[key(method)] for method in methods])
