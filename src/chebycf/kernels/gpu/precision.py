"""PyTorch's switches for TF32 and bfloat16 products. It has an older set and a newer one, which must agree."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """Multiply in float32 for the length of the block, and then leave both sets of switches as they were."""
    matmuls = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
    with ExitStack() as restore:
        for matmul in matmuls:
            restore.callback(_set_back, matmul, matmul.fp32_precision)
            matmul.fp32_precision = "ieee"
        with suppress(RuntimeError):  # It will not tell the older setting of a caller who has mixed the two.
            restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        yield


def _set_back(matmul: Any, precision: str) -> None:
    """A switch that was never set shows the general one's value, and has to go on following that."""
    matmul.fp32_precision = "none"
    if matmul.fp32_precision != precision:
        matmul.fp32_precision = precision
