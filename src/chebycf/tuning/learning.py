"""Learning a filter's weights from held-out pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.optimize

from chebycf.kernels.arrays import Doubles, Floats, Indices
from chebycf.kernels.threads import Workers, serial_blas
from chebycf.methods import learned
from chebycf.methods.learned import LearnedFilter
from chebycf.spectral.weighting import Weighting
from chebycf.tuning.loss import Batch, Weights, loss_and_gradient
from chebycf.tuning.responses import Input, Responder, Terms
from chebycf.tuning.validator import N_FOLDS, Validator

_USERS_PER_BATCH = 192
_MOST_STEPS = 60
_EPSILON = 0.34  # SGFCF's. Its bands add more to the other branches than those of their own graph do.
_LINK = np.log([1.5, 3.0])
# The prior: how far each kind of weight is expected to lie from where it starts. The terms' is a share of the scores.
_TERM_SPREAD = 0.2
_TRAIT_SPREAD = 0.3
# The trending term's shape rests on a period's few hits, however many users there are. Left free, it misses the next.
_TRENDING_TRAIT_SPREAD = 0.01
_PRIOR_STRENGTH = 1.0


def starting_filter(band_edges: Sequence[int], *, timed: bool) -> LearnedFilter:
    """Return the weights that learning starts from, and stays near where the evidence is thin."""
    graph_traits = [0.0] * (learned.N_GRAPH_TRAITS - 1)
    trends = np.ones(len(learned.TREND_HALF_LIVES) if timed else 0) / len(learned.TREND_HALF_LIVES)
    return LearnedFilter(
        polynomial=(0.5, 0.0),
        neighbours=(0.0, 0.5, 0.0),
        band_edges=tuple(band_edges),
        bands=(0.1 / len(band_edges),) * len(band_edges),
        epsilon=_EPSILON,
        inputs=(0.5,) * learned.N_BRANCHES,
        outputs=((0.3, *graph_traits, *trends / 2),) * learned.N_BRANCHES,
        trending=(-1.0, 0.7, *graph_traits, *trends) if timed else (),
    )


class Lessons:
    """The responses at users' pools, by fold, for filters of the same form as `start`."""

    def __init__(
        self, start: LearnedFilter, validators: Sequence[Validator], pools: Sequence[Indices], threads: int
    ) -> None:
        self._start, self._threads = start, threads
        self._origin = _weights_of(start)
        self._branch_of_term = np.repeat([0, 1, 2], [len(start.polynomial), len(start.neighbours), len(start.bands)])
        self._folds: list[list[Batch]] = [[] for _ in range(N_FOLDS)]
        for validator, pool in zip(validators, pools, strict=True):
            hopeful = np.flatnonzero(validator.hits(pool).any(axis=1))
            if len(hopeful):
                self._gather(validator.part(hopeful), pool[hopeful])

    def learn(self, folds: Sequence[int]) -> LearnedFilter:
        """Return the filter that ranks these folds' hits best, by L-BFGS from the start."""
        gathered = [batch for fold in folds for batch in self._folds[fold]]
        if not gathered:
            return self._start
        batches = _filled_up(gathered)
        n_users, total = sum(len(b.targets) for b in batches), sum(float(b.targets.sum()) for b in batches)
        workers, parts = Workers(self._threads), np.empty((len(batches), 1 + len(self._origin.flat())))

        def objective(steps: Doubles) -> tuple[float, Doubles]:
            weights = self._origin.shaped(self._origin.flat() + directions @ steps)

            def work(tasks: Iterator[int]) -> None:
                for task in tasks:
                    parts[task, 0], parts[task, 1:] = loss_and_gradient(batches[task], weights, self._branch_of_term)

            workers.share(work, len(batches))
            means, strength = parts.sum(axis=0) / total, _PRIOR_STRENGTH / n_users
            return means[0] + strength * steps @ steps, means[1:] @ directions + 2 * strength * steps

        try:
            with serial_blas():
                directions = self._directions(gathered)
                found = scipy.optimize.minimize(
                    objective,
                    np.zeros(directions.shape[1]),
                    jac=True,
                    method="L-BFGS-B",
                    options={"maxiter": _MOST_STEPS, "maxcor": 30, "ftol": 1e-6},
                )
                return _filter_of(self._start, self._origin.shaped(self._origin.flat() + directions @ found.x))
        finally:
            workers.close()

    def _directions(self, batches: Sequence[Batch]) -> Doubles:
        """Return the steps of the prior. A branch's responses are much alike, so theirs are decorrelated."""
        origin = self._origin
        responses = np.concatenate([batch.responses.mean(axis=1) for batch in batches[:8]], axis=1).astype(np.float64)
        responses /= np.abs(np.tensordot(origin.terms, responses, 1)).mean(axis=1, keepdims=True) + 1e-12
        responses -= responses.mean(axis=2, keepdims=True)
        terms = []
        for branch in range(learned.N_BRANCHES):
            own = responses[self._branch_of_term == branch].reshape(-1, responses[0].size)
            covariance = own @ own.T / own.shape[1]
            root = np.linalg.cholesky(covariance + np.diag(1e-3 * covariance.diagonal() + 1e-4))
            terms.append(_TERM_SPREAD * np.linalg.inv(root).T)
        # The branches' output scales move together as well as apart.
        together = np.column_stack([np.ones(learned.N_BRANCHES), np.eye(learned.N_BRANCHES)])
        outputs = _TRAIT_SPREAD * np.kron(together, np.eye(origin.outputs.shape[1]))
        trending = np.diag(np.where(np.arange(len(origin.trending)), _TRENDING_TRAIT_SPREAD, 1.0))
        confidence = np.eye(1) * _TRAIT_SPREAD * bool(len(trending))
        rest = np.eye(learned.N_BRANCHES), outputs, trending, confidence, np.eye(2)
        directions: Doubles = scipy.linalg.block_diag(*terms, *rest)
        return directions

    def _gather(self, validator: Validator, pool: Indices) -> None:
        start = self._start
        spectrum = start.spectrum(validator.fitting)
        fitting = replace(validator.fitting, shared_spectrum=spectrum)
        graph, half_life = fitting.graph, fitting.timeline.seconds(start.history_half_life)
        signals, slots = validator.signals(Weighting(half_life, damping=1)), validator.slots(pool)
        # Scores are learned as multiples of the mean item's share.
        inputs = [Input(signals, scale * graph.item_bounds[-1]) for scale in learned.input_scales(graph)]
        terms = Terms((0.0,) * learned.DEGREE, 1.0, list(learned.user_weightings(graph)), start.band_edges)
        responses = np.empty((len(pool), len(inputs), terms.size, pool.shape[1]), np.float32)
        Responder(fitting, inputs, terms, slots).for_each_panel(lambda: responses.__setitem__)
        traits = learned.item_traits(fitting, spectrum, max(start.band_edges), timed=bool(start.trending))
        targets = (validator.hits(pool) / validator.truth.lengths[:, None]).astype(np.float32)
        log_totals = np.log(validator.signals(Weighting(half_life)).sums() / graph.mean_user_degree)
        single_traits: Floats = traits.astype(np.float32)
        for fold, batches in enumerate(self._folds):
            users = np.flatnonzero(validator.folds == fold)
            for first in range(0, len(users), _USERS_PER_BATCH):
                some = users[first : first + _USERS_PER_BATCH]
                is_real = pool[some] >= 0
                own = np.ascontiguousarray(responses[some].transpose(2, 1, 0, 3)) * is_real
                rest = targets[some], is_real, log_totals[some].astype(np.float32)
                batches.append(Batch(own, single_traits.take(slots[some], axis=1), *rest))


def _filled_up(batches: Sequence[Batch]) -> list[Batch]:
    """Join small batches, such as a small log's, since each costs as much to start on as a hundred users do."""
    filled = [batches[0]]
    for batch in batches[1:]:
        has_room = len(filled[-1].targets) + len(batch.targets) <= _USERS_PER_BATCH
        filled.append(filled.pop().joined(batch) if has_room else batch)
    return filled


def _weights_of(method: LearnedFilter) -> Weights:
    terms = np.concatenate([method.polynomial, method.neighbours, method.bands])
    scales = np.array(method.inputs), np.array(method.outputs), np.array(method.trending)
    return Weights(terms, *scales, np.array([1 - method.damping]), _LINK)


def _filter_of(form: LearnedFilter, weights: Weights) -> LearnedFilter:
    # Four decimals are far below the noise, and spare the settings the last bits of the arithmetic.
    terms, inputs, outputs, trending, confidence, _ = (part.round(4).tolist() for part in weights)
    first, second = len(form.polynomial), len(form.polynomial) + len(form.neighbours)
    branches = {"polynomial": terms[:first], "neighbours": terms[first:second], "bands": terms[second:]}
    damping = float(np.clip(round(1 - confidence[0], 4), -4, 4))
    return replace(form, **branches, inputs=inputs, outputs=outputs, trending=trending, damping=damping)
