"""Equation 13 by a dense float64 eigendecomposition. It shares no code with the package."""

import math

import numpy as np

GOWALLA_FIGURES = {
    "recall@10": 0.1357,
    "recall@20": 0.1941,
    "ndcg@10": 0.1448,
    "ndcg@20": 0.1616,
}  # Table 2.


def coefficients(phi, order, sampling):
    """Equation 7, term by term."""

    def plateau(x):
        return 0.5 * (-x) ** phi + 0.5 if x < 0 else 0.5 - 0.5 * x**phi

    angles = [math.pi * (2 * (order + 1) + 1 - 2 * i) / (2 * (order + 1)) for i in range(1, order + 2)]
    if sampling == "roots":
        values = [plateau(math.cos(angle)) for angle in angles]
    else:
        points = [round(-math.cos(j * math.pi / order), 3) for j in range(order + 1)]
        values = np.round([plateau(point) for point in points], 3)
    return [
        (2 if k else 1) / (order + 1) * sum(v * math.cos(k * a) for v, a in zip(values, angles, strict=True))
        for k in range(order + 1)
    ]


def power(degrees, exponent):
    return np.array([degree**exponent if degree else 0.0 for degree in degrees])


def spectrum(matrix):
    """Return the eigenvalues of the item graph from the largest, and their vectors."""
    normalised = power(matrix.sum(axis=1), -0.5)[:, None] * matrix * power(matrix.sum(axis=0), -0.5)
    values, vectors = np.linalg.eigh(normalised.T @ normalised)
    return values[::-1].clip(0, 1), vectors[:, ::-1]


def filter_matrix(matrix, response, eta, alpha, beta):
    """Return the items x items matrix whose product with histories gives scores.

    The ideal pass stops short of zeros and of a tie across eta.
    """
    values, vectors = spectrum(matrix)
    first_left_out = values[eta] if eta < len(values) else 0
    weights = response(1 - 2 * values) + alpha * (values > first_left_out + 1e-10)
    degrees = matrix.sum(axis=0)
    return power(degrees, -beta)[:, None] * ((vectors * weights) @ vectors.T) * power(degrees, beta)


def scores(matrix, method):
    matrix = np.asarray(matrix, float)
    series = coefficients(method.phi, method.order, method.sampling)

    def response(frequency):
        return sum(c * np.cos(k * np.arccos(frequency)) for k, c in enumerate(series))

    return matrix @ filter_matrix(matrix, response, method.eta, method.alpha, method.beta)


def error(actual, expected):
    """Return the largest error in any row, as a share of that row's largest score."""
    sizes = np.abs(expected).max(axis=1, keepdims=True)
    return (np.abs(actual - expected) / np.maximum(sizes, 1e-3 * sizes.max())).max()
