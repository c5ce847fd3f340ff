"""A network of one hidden layer, with its units side by side in one vector.

Its weights are a row for each input, a row of biases, and a row that weighs the units. Unit 0 is not rectified, so
it is a linear scorer. Inputs are inputs x candidates, with a multiple of 4 candidates.
"""

import numpy as np

from chebycf.kernels.arrays import Floats, Indices
from chebycf.kernels.cpu.compiler import inlined, kernel
from chebycf.kernels.cpu.ranker.signals import Bytes
from chebycf.kernels.cpu.vector import Vector, larger, load, multiply_add, ones_above, store, sum_lanes, zeros

UNITS = 32

_FLOORS = np.array([-np.inf] + [0] * (UNITS - 1), np.float32)


@inlined
def _four_sums(
    factors: Floats, first: int, apart: int, along: int, rows: Floats, count: int, start: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return four combinations of the first rows. Number k takes the flat `factors` from `first + k * apart` on."""
    a = b = c = d = start
    at, gap = np.uint64(first), np.uint64(apart)
    for number in range(count):
        row = load(rows, number, UNITS)
        a, b = multiply_add(factors[at], row, a), multiply_add(factors[at + gap], row, b)
        c, d = multiply_add(factors[at + gap + gap], row, c), multiply_add(factors[at + gap + gap + gap], row, d)
        at += np.uint64(along)
    return a, b, c, d


@kernel
def _add_logits(inputs: Floats, weights: Floats, hidden: Floats, logits: Floats) -> None:
    """Add one list's logits, from its flat inputs, and leave each candidate's units in `hidden`."""
    n_inputs, room = len(weights) - 2, len(logits)
    biases, outer, floors = load(weights, n_inputs, UNITS), load(weights, n_inputs + 1, UNITS), load(_FLOORS, 0, UNITS)
    for first in range(0, room, 4):
        a, b, c, d = _four_sums(inputs, first, 1, room, weights, n_inputs, biases)
        store(hidden, first, larger(a, floors))
        store(hidden, first + 1, larger(b, floors))
        store(hidden, first + 2, larger(c, floors))
        store(hidden, first + 3, larger(d, floors))
    for place in range(room):
        logits[place] += sum_lanes(load(hidden, place, UNITS) * outer)


@kernel
def forward(inputs: Floats, members: Floats) -> Floats:
    """Return the sum of several networks' logits, as lists x candidates."""
    logits, hidden = (
        np.zeros((len(inputs), inputs.shape[2]), np.float32),
        np.empty((inputs.shape[2], UNITS), np.float32),
    )
    for user in range(len(inputs)):
        for weights in members:
            _add_logits(inputs[user].reshape(-1), weights, hidden, logits[user])
    return logits


@kernel
def _add_gradient(
    inputs: Floats, weights: Floats, goals: Floats, hidden: Floats, errors: Floats, gradient: Floats
) -> None:
    """Add the gradient of one list's softmax loss. A negative goal marks padding, and `inputs` has three spare rows."""
    n_inputs, room = len(weights) - 2, len(goals)
    errors[:] = 0
    _add_logits(inputs, weights, hidden, errors)
    highest, total, wanted = np.float32(-np.inf), np.float32(0), np.float32(0)
    for place in range(room):
        errors[place] = errors[place] if goals[place] >= 0 else -np.inf
        highest = max(highest, errors[place])
    for place in range(room):
        errors[place] = np.exp(max(errors[place] - highest, np.float32(-30)))
        total, wanted = total + errors[place], wanted + max(goals[place], np.float32(0))
    outer, floors, to_outer, to_biases = (
        load(weights, n_inputs + 1, UNITS),
        load(_FLOORS, 0, UNITS),
        zeros(UNITS),
        zeros(UNITS),
    )
    for place in range(room):
        error, units = errors[place] * (wanted / total) - max(goals[place], np.float32(0)), load(hidden, place, UNITS)
        back = ones_above(units, floors) * outer * error
        to_outer, to_biases = multiply_add(error, units, to_outer), to_biases + back
        store(hidden, place, back)
    for first in range(0, n_inputs, 4):
        sums = _four_sums(inputs, first * room, room, 1, hidden, room, zeros(UNITS))
        for number in range(min(4, n_inputs - first)):
            store(gradient, first + number, load(gradient, first + number, UNITS) + sums[number])
    store(gradient, n_inputs, load(gradient, n_inputs, UNITS) + to_biases)
    store(gradient, n_inputs + 1, load(gradient, n_inputs + 1, UNITS) + to_outer)


@kernel
def descend(
    stored: Bytes,
    goals: Floats,
    factors: Floats,
    shifts: Floats,
    batches: Indices,
    rate: float,
    decay: float,
    anchor: Floats,
    is_free: Floats,
    weights: Floats,
) -> None:
    """Take one step of AdamW for each batch of lists, on the inputs `stored * factors + shifts`.

    Only the weights where `is_free` is 1 move, and they decay towards the `anchor`.
    """
    n_inputs, room = stored.shape[1:]
    inputs, hidden = np.zeros((n_inputs + 3, room), np.float32), np.empty((room, UNITS), np.float32)
    errors, gradient = np.empty(room, np.float32), np.empty_like(weights)
    means, squares = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, len(batches) + 1):
        gradient[:] = 0
        for chosen in batches[step - 1]:
            for number in range(n_inputs):
                given, made, factor, shift = stored[chosen, number], inputs[number], factors[number], shifts[number]
                for place in range(room):
                    made[place] = np.float32(given[place]) * factor + shift
            _add_gradient(inputs.reshape(-1), weights, goals[chosen], hidden, errors, gradient)
        pace = np.float32(rate * min(step / 20, 1 - step / (len(batches) + 1)))
        to_mean, to_square = np.float32(1 / (1 - 0.9**step)), np.float32(1 / (1 - 0.99**step))
        for row in range(len(weights)):
            for unit in range(UNITS):
                slope = gradient[row, unit]
                means[row, unit] += np.float32(0.1) * (slope - means[row, unit])
                squares[row, unit] += np.float32(0.01) * (slope * slope - squares[row, unit])
                move = means[row, unit] * to_mean / (np.sqrt(squares[row, unit] * to_square) + np.float32(1e-3))
                pull = np.float32(decay) * (weights[row, unit] - anchor[row, unit])
                weights[row, unit] -= pace * is_free[row, unit] * (move + pull)
