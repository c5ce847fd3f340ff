from dataclasses import replace

import numpy as np
import oracle
import pytest
from graphs import drifting

import chebycf
from chebycf.model.machine import Machine
from chebycf.tuning import learning
from chebycf.tuning.holdout import plan_for
from chebycf.tuning.loss import Batch, loss_and_gradient
from chebycf.tuning.validator import Validator, pooled

BRANCH_OF_TERM = np.repeat([0, 1, 2], [2, 3, 2])


def jittered(timed, seed=0):
    start = learning.starting_filter([4, 12], timed=timed)
    weights = learning._weights_of(start)
    noise = np.random.default_rng(seed).normal(0, 0.1, weights.flat().shape)
    return learning._filter_of(start, weights.shaped(weights.flat() + noise))


@pytest.mark.parametrize("timed", [False, True])
def test_the_gradient_is_the_slope_of_the_loss(timed):
    rng, weights = np.random.default_rng(0), learning._weights_of(jittered(timed))
    is_real = np.arange(12) < rng.integers(6, 13, (9, 1))
    responses, traits = rng.random((7, 2, 9, 12)) * is_real, rng.normal(0, 0.5, (weights.outputs.shape[1], 9, 12))
    batch = Batch(responses, traits, (rng.random((9, 12)) < 0.2) * is_real / 3, is_real, rng.normal(size=9))
    steps = 1e-3 * np.eye(len(weights.flat()))
    above, below = (
        np.array([loss_and_gradient(batch, weights.shaped(weights.flat() + step), BRANCH_OF_TERM)[0] for step in side])
        for side in (steps, -steps)
    )
    assert loss_and_gradient(batch, weights, BRANCH_OF_TERM)[1] == pytest.approx((above - below) / 2e-3, abs=1e-3)


def test_the_branches_follow_their_formulas():
    """The output scales follow the degree alone here."""
    method = replace(jittered(timed=False), outputs=[(power, 0, 0, 0) for power in (0.1, 0.3, 0.5)], damping=0)
    model = chebycf.fit(drifting(80, 60, 900), method, tolerance=0)
    matrix = model.events.matrix.toarray().astype(float)
    activity, degrees = matrix.sum(axis=1), matrix.sum(axis=0)
    normalised = matrix / np.sqrt(np.outer(activity, degrees))
    vectors = np.linalg.svd(matrix / np.outer(activity, degrees) ** method.epsilon)[2].T
    gram, relative = normalised.T @ normalised, degrees / degrees.mean()
    by_user = (activity[:, None] / activity.mean()) ** np.array([0.5, 0, -0.5]) @ method.neighbours
    cores = (
        method.polynomial[0] * gram + method.polynomial[1] * gram @ gram,
        normalised.T * by_user @ normalised,
        sum(band * vectors[:, :edge] @ vectors[:, :edge].T for edge, band in zip((4, 12), method.bands, strict=True)),
    )
    branches = zip(method.inputs, cores, method.outputs, strict=True)
    expected = sum(matrix * (1 - mix + mix * relative**-0.6) @ core * relative ** out[0] for mix, core, out in branches)
    assert oracle.error(model.score(model.user_ids), expected / activity.mean()) < 2e-5


@pytest.mark.parametrize("timed", [False, True])
def test_the_loss_is_that_of_the_scores_that_are_served(timed):
    method, machine = replace(jittered(timed), history_half_life=0.1), Machine.choose("cpu", 1)
    [holdout] = plan_for(chebycf.read_events(drifting()), 100, seed=0).holdouts
    with machine.backend() as backend:
        validator = Validator(holdout, 0, machine, backend)
        validator.find_spectrum(12, large_components_only=True)
        pool = pooled([validator.lists(method, 40)], 40)
        lessons = learning.Lessons(method, [validator], [pool], 1)
    weights = learning._weights_of(method)
    loss = sum(loss_and_gradient(batch, weights, BRANCH_OF_TERM)[0] for fold in lessons._folds for batch in fold)
    model = chebycf.fit(holdout.train, method, tolerance=0)
    scores = np.take_along_axis(model.score(model.user_ids[validator.users]), pool, axis=1).astype(float)
    gain, bend = np.exp(weights.link)
    odds = np.exp(gain * np.arcsinh(bend * scores / np.abs(scores).mean(axis=1, keepdims=True)))
    surprises = -np.log(odds / odds.sum(axis=1, keepdims=True))
    assert loss == pytest.approx((surprises * validator.hits(pool) / validator.truth.lengths[:, None]).sum(), rel=1e-4)
