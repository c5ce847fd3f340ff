"""A hold-out made ready for trying many methods: one graph, one spectrum, one sample of users."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Indices, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.methods.base import Engine, Method, Training
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.filters import FilterMethod, Fitting
from chebycf.model.listing import Lister
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.scoring.metrics import accuracy
from chebycf.scoring.scorer import Question
from chebycf.spectral.scorer import alike_together
from chebycf.spectral.weighting import Weighting
from chebycf.tuning.holdout import Holdout


class Validator:
    """Filters share its graph and spectrum. Any other method is fitted afresh."""

    def __init__(self, holdout: Holdout, tolerance: float, machine: Machine, backend: Backend) -> None:
        self._train, self._machine = holdout.train, machine
        self.fitting = Fitting.of(holdout.train, tolerance, backend, Reporter(False))
        self.users = holdout.users
        order = alike_together(self.signals(Weighting()))
        self.users, self.truth = holdout.users[order], holdout.truth.take(order)

    def find_spectrum(self, eta: int, *, large_components_only: bool) -> None:
        spectrum = self.fitting.spectrum(eta, large_components_only=large_components_only)
        self.fitting = replace(self.fitting, shared_spectrum=spectrum, memory={})

    def part(self, places: NDArray[np.intp]) -> Self:
        """Return the validator for only some of its users."""
        part = copy(self)
        part.users, part.truth = self.users[places], self.truth.take(places)
        return part

    def signals(self, weighting: Weighting) -> SparseRows:
        """Return the users' histories, in slots."""
        return weighting.apply(self._train.histories.take(self.users)).renumbered(self.fitting.graph.item_slots)

    def lists(self, method: Method, n: int) -> Indices:
        """Return the item indices that a model of this method would serve, and then -1 where they run out."""
        lister, histories = Lister(self._engine(method), self._machine), self._train.histories
        return lister.best(histories.take(self.users), Question(), lister.eligibility(len(self.users)), n).items

    def hits(self, lists: Indices) -> NDArray[np.bool_]:
        return self.truth.contains(np.arange(len(lists))[:, None], lists)

    def measure(self, lists: Indices, n: int) -> dict[str, Doubles]:
        """Return each user's metrics."""
        return accuracy(self.hits(lists), self.truth.lengths, n)

    def slots(self, lists: Indices) -> Indices:
        return np.where(lists < 0, -1, self.fitting.graph.item_slots[lists])

    def _engine(self, method: Method) -> Engine:
        fitting = self.fitting
        if isinstance(method, FilterMethod):
            return FilterEngine(method.build(fitting))
        engine: Engine = method.fit(
            Training(self._train, None, fitting.tolerance, 0, False, fitting.backend, fitting.reporter)
        )
        return engine


def pooled(rankings: Sequence[Indices], size: int) -> Indices:
    """Take from each user's lists in turn, up to `size` distinct items. Rows are sorted, and -1 fills them."""
    turns = np.concatenate([np.arange(lists.shape[1]) for lists in rankings])
    items = np.hstack(rankings)[:, turns.argsort(kind="stable")]
    by_item = items.argsort(axis=1, kind="stable")
    ascending = np.take_along_axis(items, by_item, axis=1)
    is_spare = np.empty(items.shape, np.bool_)
    np.put_along_axis(is_spare, by_item, np.diff(ascending, axis=1, prepend=-1) == 0, axis=1)
    firsts = is_spare.argsort(axis=1, kind="stable")[:, :size]
    return np.sort(np.take_along_axis(np.where(is_spare, -1, items), firsts, axis=1), axis=1)
