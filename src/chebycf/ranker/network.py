"""Learning a small network on lists of candidates, some of which the user went on to choose."""

from typing import NamedTuple, Self

import numpy as np

from chebycf.kernels.arrays import Floats, as_floats
from chebycf.kernels.cpu.ranker.network import UNITS, descend
from chebycf.kernels.cpu.ranker.signals import Bytes
from chebycf.ranker.gathering import POOL
from chebycf.ranker.graphs import LARGEST_INPUT

_STEP = np.float32(LARGEST_INPUT / 127)
_BATCH = 32
_MEASURED_LISTS = 512


class Lessons(NamedTuple):
    """`inputs` is lists x inputs x candidates, in one byte each. `goals` is 0 for a miss, and -1 for padding."""

    inputs: Bytes
    goals: Floats

    @classmethod
    def of(cls, inputs: Floats, is_hit: np.ndarray, is_candidate: np.ndarray) -> Self:
        """The inputs are used up. A list with many hits counts a little more than one with few."""
        inputs *= 1 / _STEP
        stored = np.rint(inputs, out=inputs).clip(-127, 127, out=inputs).astype(np.int8)
        goals = is_hit / is_hit.sum(axis=1, keepdims=True).clip(1) ** 0.75
        return cls(stored, np.where(is_candidate, goals, -1).astype(np.float32))

    @classmethod
    def joined(cls, parts: list[Lessons], n_inputs: int) -> Self:
        nothing = cls(np.empty((0, n_inputs, POOL), np.int8), np.empty((0, POOL), np.float32))
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    def restored(self, lists: slice | np.ndarray) -> Floats:
        return self.inputs[lists] * _STEP


def learned(lessons: Lessons, lists: np.ndarray, prior: Floats, seed: int) -> Floats:
    """Return a network that has learned from some of the lists. The fewer they are, the nearer it is to the prior.

    A linear scorer learns first. A network overfits a small log, so the two are blended by the number of lists.
    """
    weights = np.zeros((len(prior) + 2, UNITS), np.float32)
    weights[:-2, 0], weights[-1, 0] = prior, 1
    if not (count := len(lists)):
        return weights
    rng, sample = np.random.default_rng(seed), lists[:: -(-count // _MEASURED_LISTS)]
    values = lessons.restored(sample).transpose(1, 0, 2)[:, lessons.goals[sample] >= 0]
    means, spreads = values.mean(axis=1), values.std(axis=1) + np.float32(0.1)
    scaling = as_floats(_STEP / spreads), as_floats(-means / spreads)

    def descended(start: Floats, anchor: Floats, is_free: Floats, steps: int, rate: float, decay: float) -> Floats:
        turns = np.concatenate([rng.permutation(lists) for _ in range(-(-steps * _BATCH // count))])
        batches, moved = turns[: steps * _BATCH].reshape(steps, _BATCH).astype(np.int32), start.copy()
        descend(*lessons, *scaling, batches, rate, decay, anchor, is_free, moved)
        return moved

    weights[:-2, 0] *= spreads
    is_free = np.zeros_like(weights)
    is_free[:-2, 0] = 1
    steps = int(np.clip(count * 4.0 / _BATCH, 20, 2000))
    linear = descended(weights, weights, is_free, min(2 * steps, 300), 0.03, min(300.0 / count, 20))
    start = linear.copy()
    start[:-2, 1:] = rng.standard_normal((len(prior), UNITS - 1)) * len(prior) ** -0.5
    start[-1, 1:] = 0.05 * rng.standard_normal(UNITS - 1)
    is_free[:], is_free[-1, 0] = 1, 0
    network = descended(start, linear, is_free, steps, 0.02, 0.02 + 0.0 / count)
    trust = count / (count + 1000)
    network[:, 0] = linear[:, 0] + trust * (network[:, 0] - linear[:, 0])
    network[-1, 1:] *= trust
    network[:-2] /= spreads[:, None]
    network[-2] -= np.einsum("i,iu->u", means, network[:-2])
    return network
