"""Measuring any list of methods, each by the lists that a model of it would serve."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from chebycf.methods.base import Method
from chebycf.progress import Advance
from chebycf.tuning.grid import METRICS, Totals
from chebycf.tuning.validator import Validator


def sweep(validators: Sequence[Validator], methods: Sequence[Method], n: int, advance: Advance) -> Totals:
    """Return one trial a method, in their order. `advance` counts each validator's users once a method."""
    sums, squares = np.zeros((2, len(methods), len(METRICS)))
    # From the highest rank, so that the first spectrum of each kind serves all the later trials.
    order = sorted(range(len(methods)), key=lambda trial: -getattr(methods[trial], "eta", 0))
    for validator in map(copy, validators):
        validator.fitting = replace(validator.fitting, shared_spectrum=None, memory={})
        for trial in order:
            measured = validator.measure(validator.lists(methods[trial], n), n)
            for number, metric in enumerate(METRICS):
                sums[trial, number] += measured[metric].sum()
                squares[trial, number] += np.square(measured[metric]).sum()
            advance(len(validator.users))
    return Totals(sums, squares, sum(len(validator.users) for validator in validators))
