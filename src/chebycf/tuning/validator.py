"""A hold-out made ready for trying many methods: one graph, one spectrum, one sample of users."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Indices, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.methods.base import Method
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

N_FOLDS = 2


class Validator:
    """Each user is in one of two folds, so that what is chosen on one can be measured on the other."""

    def __init__(self, holdout: Holdout, tolerance: float, machine: Machine, backend: Backend) -> None:
        self._train, self._machine = holdout.train, machine
        self.fitting = Fitting.of(holdout.train, tolerance, backend, Reporter(False))
        self.users = holdout.users
        order = alike_together(self.signals(Weighting()))
        self.users, self.truth = holdout.users[order], holdout.truth.take(order)
        # By user and not by place, so that a user is in the same fold in every hold-out.
        self.folds = np.random.default_rng(0).integers(N_FOLDS, size=len(holdout.train.users))[self.users]

    def find_spectrum(self, eta: int, *, large_components_only: bool) -> None:
        spectrum = self.fitting.spectrum(eta, large_components_only=large_components_only)
        self.fitting = replace(self.fitting, shared_spectrum=spectrum, memory={})

    def part(self, places: NDArray[np.intp]) -> Self:
        """Return the validator for only some of its users."""
        part = copy(self)
        part.users, part.truth, part.folds = self.users[places], self.truth.take(places), self.folds[places]
        return part

    def signals(self, weighting: Weighting) -> SparseRows:
        """Return the users' histories, in slots."""
        return weighting.apply(self._train.histories.take(self.users)).renumbered(self.fitting.graph.item_slots)

    def lists(self, method: Method, n: int) -> Indices:
        """Return the item indices that a model of this method would serve, and then -1 where they run out."""
        assert isinstance(method, FilterMethod)
        lister, histories = Lister(FilterEngine(method.build(self.fitting)), self._machine), self._train.histories
        return lister.best(histories.take(self.users), Question(), lister.eligibility(len(self.users)), n).items

    def hits(self, lists: Indices) -> NDArray[np.bool_]:
        return self.truth.contains(np.arange(len(lists))[:, None], lists)

    def measure(self, lists: Indices, n: int) -> dict[str, Doubles]:
        """Return each user's metrics."""
        return accuracy(self.hits(lists), self.truth.lengths, n)

    def slots(self, lists: Indices) -> Indices:
        return np.where(lists < 0, -1, self.fitting.graph.item_slots[lists])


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
