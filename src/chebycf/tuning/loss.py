"""A softmax ranking loss over each user's pool, and its gradient in the learned filter's weights."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats


class Weights(NamedTuple):
    """The learned filter's weights, and two of the loss's own.

    `terms` has a weight for each response, and `inputs` and `outputs` a row for each branch. `confidence` is
    1 - damping. `link` holds the logarithms of the softmax's gain and of the scale at which scores turn logarithmic.
    """

    terms: Doubles
    inputs: Doubles
    outputs: Doubles
    trending: Doubles
    confidence: Doubles
    link: Doubles

    def flat(self) -> Doubles:
        return np.concatenate([part.ravel() for part in self])

    def shaped(self, flat: Doubles) -> Weights:
        """Undo `flat`, for weights of the same shapes as these."""
        parts = np.split(flat, np.cumsum([part.size for part in self])[:-1])
        return Weights(*(new.reshape(old.shape) for new, old in zip(parts, self, strict=True)))


class Batch(NamedTuple):
    """Some users' pools, few enough to stay in the cache. The last two axes are users x candidates.

    Attributes
    ----------
    responses
        terms x 2 inputs x users x candidates.
    traits
        traits x users x candidates.
    targets
        One over the size of the user's truth at a hit, else 0.
    is_real
        False where the pool is only filled up.
    log_totals
        The logarithm of each user's total weight, relative to the mean.
    """

    responses: Floats
    traits: Floats
    targets: Floats
    is_real: NDArray[np.bool_]
    log_totals: Floats

    def joined(self, other: Batch) -> Batch:
        responses, traits, targets, is_real, log_totals = (
            np.concatenate(pair, axis=max(pair[0].ndim - 2, 0)) for pair in zip(self, other, strict=True)
        )
        return Batch(responses, traits, targets, is_real, log_totals)


def loss_and_gradient(batch: Batch, weights: Weights, branch_of_term: NDArray[np.intp]) -> tuple[float, Doubles]:
    """Return the summed cross-entropy of the hits, and its flat gradient.

    Scores are divided by their user's mean size and passed through asinh. Neither changes a ranking, and together
    they stop a few very large scores from deciding the softmax.
    """
    shape, n_branches = batch.targets.shape, len(weights.inputs)
    traits = batch.traits.reshape(-1, batch.targets.size)
    # One product a branch takes a fifth of the time of one for all three, which BLAS would first copy into tiles.
    terms = [slice(*bounds) for bounds in pairwise(branch_of_term.searchsorted(np.arange(n_branches + 1)))]
    responses = [batch.responses[own].reshape(-1, batch.targets.size) for own in terms]
    mixes = np.column_stack([1 - weights.inputs, weights.inputs])[branch_of_term]
    factors = (weights.terms[:, None] * mixes).astype(np.float32)
    gain, bend = np.exp(weights.link.clip(-10, 10)).tolist()

    scales = _bounded_exp(weights.outputs.astype(np.float32) @ traits).reshape(-1, *shape)
    scales *= _bounded_exp(float(weights.confidence[0]) * batch.log_totals)[:, None]
    branches = np.empty_like(scales)
    for own, response, branch in zip(terms, responses, branches, strict=True):
        np.matmul(factors[own].ravel(), response, out=branch.reshape(-1))
    branches *= scales
    scores = branches.sum(axis=0)
    if len(weights.trending):
        exponents = weights.trending[1:].astype(np.float32) @ traits + float(weights.trending[0])
        bias = _bounded_exp(exponents).reshape(shape) * batch.is_real
        scores += bias
    sizes = np.abs(scores).mean(axis=1, keepdims=True) + 1e-12
    bent = scores * (bend / sizes)
    logits = gain * np.arcsinh(bent)
    shifted = logits - logits.max(axis=1, keepdims=True)
    odds = _bounded_exp(shifted) * batch.is_real
    totals, wanted = odds.sum(axis=1, keepdims=True), batch.targets.sum(axis=1, keepdims=True)
    loss = np.sum(wanted * np.log(totals), dtype=np.float64) - np.sum(batch.targets * shifted, dtype=np.float64)

    by_logit = odds * (wanted / totals) - batch.targets
    by_bent = by_logit * gain / np.sqrt(1 + bent * bent)
    along = (by_bent * bent).sum(axis=1, keepdims=True)
    by_score = (bend * by_bent - np.sign(scores) * (along / shape[1])) / sizes
    by_exponent, by_branch = np.multiply(branches, by_score, out=branches), np.multiply(scales, by_score, out=scales)
    by_factor = np.concatenate([own @ by.ravel() for own, by in zip(responses, by_branch, strict=True)]).reshape(-1, 2)
    by_trending = np.empty(0)
    if len(weights.trending):
        by_bias = (bias * by_score).ravel()
        by_trending = np.append(by_bias.sum(), traits @ by_bias)
    gradient = Weights(
        terms=(by_factor * mixes).sum(axis=1),
        inputs=np.bincount(branch_of_term, weights.terms * np.diff(by_factor)[:, 0]).astype(np.float64),
        outputs=by_exponent.reshape(n_branches, -1) @ traits.T,
        trending=by_trending,
        confidence=np.array([by_exponent.sum(axis=(0, 2)) @ batch.log_totals]),
        link=np.array([np.vdot(by_logit, logits), along.sum()]),
    )
    return float(loss), gradient.flat()


def _bounded_exp(exponents: Floats) -> Floats:
    """A line search may try a step far enough to overflow."""
    bounded = exponents.clip(-30, 30)
    powers: Floats = np.exp(bounded, out=bounded)
    return powers
