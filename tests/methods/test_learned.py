import numpy as np
import oracle
from graphs import drifting

import chebycf


def test_the_branches_follow_their_formulas():
    """The output scales follow the degree alone here."""
    method = chebycf.LearnedFilter(
        polynomial=(0.9, -0.3),
        neighbours=(0.2, 0.5, -0.1),
        band_edges=(4, 12),
        bands=(0.1, 0.25),
        inputs=(0.3, 0.6, 0.8),
        outputs=[(power, 0, 0, 0) for power in (0.1, 0.3, 0.5)],
        epsilon=0.35,
        damping=0,
    )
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
