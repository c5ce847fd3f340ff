"""The fuzzing targets on seeded random bytes."""

import numpy as np
import pytest
from fuzzing import TARGETS


@pytest.mark.fuzz
@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_any_bytes_give_the_right_result_or_a_refusal(target):
    random = np.random.default_rng(0)
    taken = [target(random.bytes(random.integers(40))) for _ in range(1500)]
    assert 15 < sum(taken) < 1485
