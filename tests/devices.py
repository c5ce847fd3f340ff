"""The devices that tests run on. All but "cpu" need the extra `gpu`."""

import os
from contextlib import contextmanager

import pytest

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
TORCH_DEVICES = [pytest.param(name, marks=pytest.mark.gpu) for name in ("torch:cpu", "cuda")]
DEVICES = ["cpu", *TORCH_DEVICES]


@contextmanager
def using(device):
    """Skip a device that is absent. Without a GPU, make PyTorch refuse what would only fail on one."""
    if device == "cpu":
        yield device
        return
    import torch

    if device == "cuda":
        if INTERPRETED or not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        yield device
        return

    def refuse(*arguments, **keywords):
        raise TypeError("NumPy was given a tensor")

    # A tensor that is made without naming its device lands on "meta". Deterministic mode fills new memory with NaN.
    with pytest.MonkeyPatch.context() as patch, torch.device("meta"):
        patch.setattr(torch.Tensor, "__array__", refuse)
        torch.use_deterministic_algorithms(True)
        try:
            yield device
        finally:
            torch.use_deterministic_algorithms(False)
