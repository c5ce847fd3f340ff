from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from graphs import clustered

import chebycf
from chebycf import BSPM, GFCF, PGSP, SGFCF, ChebyCF, LinkProp, Popular
from chebycf.methods import filters
from chebycf.model.machine import Machine
from chebycf.tuning.grid import METRICS
from chebycf.tuning.holdout import plan_given
from chebycf.tuning.sweep import sweep
from chebycf.tuning.validator import Validator

METHODS = [
    GFCF(eta=4),
    SGFCF(eta=5),
    Popular(),
    BSPM(eta=12),
    LinkProp(rounds=3, share=1),
    LinkProp(rounds=2, share=1),
    LinkProp(rounds=2, share=0.2),
    PGSP(eta=40),
    SGFCF(eta=36, beta_low=1),
    SGFCF(eta=9, epsilon=0.5),
    ChebyCF(eta=20),
]


def test_a_sweep_gives_each_method_s_own_figures_from_one_spectrum_a_normalisation():
    train, held = chebycf.split(sp.block_diag([clustered(200, 180, 15), clustered(12, 12)]), by="random")
    machine, steps = Machine.choose("cpu", 1), []
    [holdout] = plan_given(train, held, 1000, 0).holdouts
    validator = Validator(holdout, 0, machine, machine.backend())
    halves = [validator.part(places) for places in np.array_split(np.arange(len(validator.users)), 2)]
    with patch.object(filters, "top_spectrum", wraps=filters.top_spectrum) as searches:
        totals = sweep(halves, METHODS, 10, steps.append)
    assert [call.args[2] for call in searches.call_args_list] == [40, 36] * 2
    assert sum(steps) == len(METHODS) * len(validator.users)
    assert totals.n_users == len(validator.users)
    for method, means, errors in zip(METHODS, totals.means(), totals.standard_errors(), strict=True):
        figures = chebycf.evaluate(chebycf.fit(train, method, tolerance=0), held, n=10, reachable_only=True)
        assert means == pytest.approx([figures[f"{metric}@10"] for metric in METRICS])
        assert errors == pytest.approx([figures.standard_errors[f"{metric}@10"] for metric in METRICS])
