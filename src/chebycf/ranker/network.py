"""Learning a small network on a listwise softmax."""

import numpy as np

from chebycf.kernels.arrays import Floats, Longs, as_floats
from chebycf.kernels.cpu.ranker.network import UNITS, descend
from chebycf.ranker.lessons import STEP, Lessons

_BATCH = 32
_EPOCHS = 8
_FEWEST_STEPS, _MOST_LINEAR_STEPS, _MOST_STEPS = 30, 150, 1500
_LINEAR_RATE, _RATE = 0.03, 0.02
_DECAY = 0.05
_LISTS_TO_LEAVE_PRIOR = 300
_STRONGEST_PULL = 20
_LISTS_TO_TRUST = 500
_MEASURED_LISTS = 256
_LEAST_SPREAD = np.float32(0.1)


def learned(lessons: Lessons, lists: Longs, prior: Floats, seed: int) -> Floats:
    """Return a network that has learned from some of the lists. The fewer they are, the nearer it is to the prior.

    A linear scorer learns first. A network overfits a small log, so the two are blended by the number of lists.
    """
    weights = np.zeros((len(prior) + 2, UNITS), np.float32)
    weights[:-2, 0], weights[-1, 0] = prior, 1
    if not (count := len(lists)):
        return weights
    rng, sample = np.random.default_rng(seed), lists[:: -(-count // _MEASURED_LISTS)]
    values = lessons.restored(sample).transpose(1, 0, 2)[:, lessons.goals[sample] >= 0]
    means, spreads = values.mean(axis=1), values.std(axis=1) + _LEAST_SPREAD
    standardised = lessons.inputs, lessons.goals, as_floats(STEP / spreads), as_floats(-means / spreads)

    def descended(start: Floats, anchor: Floats, is_free: Floats, steps: int, rate: float, decay: float) -> Floats:
        turns = np.concatenate([rng.permutation(lists) for _ in range(-(-steps * _BATCH // count))])
        batches, moved = turns[: steps * _BATCH].reshape(steps, _BATCH).astype(np.int32), start.copy()
        descend(*standardised, batches, rate, float(decay), anchor, is_free, moved)
        return moved

    weights[:-2, 0] *= spreads
    is_free = np.zeros_like(weights)
    is_free[:-2, 0] = 1
    steps = min(max(count * _EPOCHS // _BATCH, _FEWEST_STEPS), _MOST_STEPS)
    pull = min(_LISTS_TO_LEAVE_PRIOR / count, _STRONGEST_PULL)
    linear = descended(weights, weights, is_free, min(steps, _MOST_LINEAR_STEPS), _LINEAR_RATE, pull)
    start = linear.copy()
    start[:-2, 1:] = rng.standard_normal((len(prior), UNITS - 1)) * len(prior) ** -0.5
    start[:-2, 1:] *= (1 - _LEAST_SPREAD / spreads)[:, None]  # What hardly varied here must not startle it later.
    start[-1, 1:] = 0.05 * rng.standard_normal(UNITS - 1)
    is_free[:], is_free[-1, 0] = 1, 0
    network, trust = descended(start, linear, is_free, steps, _RATE, _DECAY), count / (count + _LISTS_TO_TRUST)
    network[:, 0] = linear[:, 0] + trust * (network[:, 0] - linear[:, 0])
    network[-1, 1:] *= trust
    network[:-2] /= spreads[:, None]
    network[-2] -= np.einsum("i,iu->u", means, network[:-2])
    return network
