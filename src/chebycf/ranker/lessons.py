"""Exercises as the networks learn from them: each candidate's inputs, and whether the user went on to choose it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Floats, Longs
from chebycf.kernels.cpu.ranker.signals import Bytes
from chebycf.kernels.threads import Workers
from chebycf.ranker.gathering import POOL, USERS_AT_ONCE, Gatherer
from chebycf.ranker.graphs import LARGEST_INPUT
from chebycf.ranker.rehearsal import Exercises
from chebycf.scoring.scorer import Question

STEP = np.float32(LARGEST_INPUT / 127)

_SHARING = 0.75  # A list with many hits counts a little more than one with few.


class Lessons(NamedTuple):
    """`inputs` is lists x inputs x candidates, in units of `STEP`. `goals` is 0 for a miss, and -1 for padding.

    `exercises` is the place of each list among its exercises. One with no hit teaches nothing, and is left out.
    """

    inputs: Bytes
    goals: Floats
    exercises: Longs
    users: Longs

    @classmethod
    def in_parts(cls, workers: Workers, gatherer: Gatherer, question: Question, exercises: Exercises) -> list[Self]:
        parts: dict[int, Self] = {}

        def gather(run: slice) -> None:
            folded = gatherer.fold(exercises.histories.part(run), question)
            pool = gatherer.candidates(folded.pairs, question)
            is_hit = exercises.answers.part(run).contains(np.arange(len(pool))[:, None], pool)
            useful = np.flatnonzero(is_hit.any(axis=1))
            inputs, _ = gatherer.pool_inputs(folded.take(useful), pool[useful])
            inputs *= 1 / STEP
            stored = np.rint(inputs, out=inputs).clip(-127, 127, out=inputs).astype(np.int8)
            goals = np.where(pool >= 0, is_hit / is_hit.sum(axis=1, keepdims=True).clip(1) ** _SHARING, -1)[useful]
            places = run.start + useful
            parts[run.start] = cls(stored, goals.astype(np.float32), places, exercises.users[places])

        workers.for_each_run(len(exercises.users), USERS_AT_ONCE, gather)
        return [parts[first] for first in sorted(parts)]

    @classmethod
    def joined(cls, parts: Sequence[Lessons], n_inputs: int) -> Self:
        nobody = np.empty(0, np.int64)
        nothing = cls(np.empty((0, n_inputs, POOL), np.int8), np.empty((0, POOL), np.float32), nobody, nobody)
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    def restored(self, lists: NDArray[np.integer]) -> Floats:
        inputs: Floats = self.inputs[lists] * STEP
        return inputs
