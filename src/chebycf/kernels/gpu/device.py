"""A PyTorch device: finding it, moving arrays to and from it, and holding it for a job."""

import os
import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chebycf.errors import SettingError
from chebycf.kernels.gpu import torch_kernels
from chebycf.kernels.gpu.precision import full_precision
from chebycf.kernels.gpu.sparse import SparseKernels
from chebycf.kernels.memory import NotEnoughMemoryError, free_bytes

# PyTorch's allocator has a class of its own for this, but the driver, cuBLAS, cuSOLVER and the CPU do not.
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|can't allocate memory")

# Jobs take turns, as each sizes its batches from the free memory and changes settings of the whole process.
_turn = threading.RLock()


class Device:
    def __init__(self, place: torch.device, kernels: SparseKernels) -> None:
        self.place = place
        self.kernels = kernels
        self.is_gpu = place.type == "cuda"
        self._residents: dict[int, Tensor] = {}

    def empty(self, *shape: int) -> Tensor:
        """Blocks lie side by side, so that any run of them is one matrix to BLAS."""
        if len(shape) == 3:
            return self.empty(shape[1], shape[0] * shape[2]).view(shape[1], shape[0], shape[2]).transpose(0, 1)
        return torch.empty(shape, dtype=torch.float32, device=self.place)

    def put(self, array: NDArray[Any]) -> Tensor:
        """Copy an array to the device. A read-only one is copied once, and its copy lives as long as it does."""
        if array.flags.writeable:
            return self._upload(array)
        if id(array) not in self._residents:
            self._residents[id(array)] = self._upload(array)
            weakref.finalize(array, self._residents.pop, id(array), None)
        return self._residents[id(array)]

    def fetch(self, tensor: Tensor) -> NDArray[Any]:
        array: NDArray[Any] = tensor.to("cpu", memory_format=torch.contiguous_format, copy=True).numpy()
        return array

    def _upload(self, array: NDArray[Any]) -> Tensor:
        # PyTorch cannot index with 16 bits.
        tensor = torch.tensor(
            np.ascontiguousarray(array, np.int32 if array.dtype == np.uint16 else None), device=self.place
        )
        is_blocks = array.ndim == 3 and array.dtype == np.float32
        return self.empty(*array.shape).copy_(tensor) if is_blocks else tensor

    def free_bytes(self) -> float:
        if not self.is_gpu:
            return free_bytes()
        held = torch.cuda.memory_reserved(self.place) - torch.cuda.memory_allocated(self.place)
        return float(torch.cuda.mem_get_info(self.place)[0] + held)

    @contextmanager
    def job(self, threads: int) -> Iterator[None]:
        """Compute in full float32 whatever the caller has set: with TF32, Lanczos' basis would not stay orthogonal."""
        with _turn, torch.autocast(self.place.type, enabled=False), full_precision(), ExitStack() as restore:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
            try:
                yield
            except RuntimeError as error:
                if isinstance(error, torch.OutOfMemoryError) or _NO_MEMORY.search(str(error)):
                    raise NotEnoughMemoryError(
                        f"The device {self.place} ran out of memory.",
                        'Free some of it, lower eta, compile with fewer neighbours, or use the device "cpu".',
                    ) from error
                raise


def find_device(name: str) -> str:
    """Return the full name of "torch:cpu", "cuda" or "cuda:N", if that device is there and its kernels load."""
    if name != "torch:cpu":
        if not torch.cuda.is_available():
            is_built = torch.backends.cuda.is_built()
            cause = "PyTorch finds no GPU" if is_built else f"PyTorch {torch.__version__} was built without CUDA"
            raise SettingError(f'The device {name} is not available: {cause}. The device "cpu" needs no GPU.')
        index, count = int(name.partition(":")[2] or torch.cuda.current_device()), torch.cuda.device_count()
        if index >= count:
            raise SettingError(f"The device {name} is not available: the last GPU is cuda:{count - 1}.")
        name = f"cuda:{index}"
        _start_triton(name)
    device_named(name)
    return name


def _start_triton(name: str) -> None:
    """Triton compiles its driver from C, unless it has it cached. Left to itself, it would do so in mid-fit."""
    import triton

    try:
        triton.runtime.driver.active.get_current_target()
    except (RuntimeError, AssertionError, OSError, CalledProcessError) as error:
        raise SettingError(
            f"The device {name} is not available: Triton cannot start. It needs a C compiler (gcc or clang on PATH, "
            f"or one that CC names) and Python's headers. It says: {error}"
        ) from error


@cache
def device_named(name: str) -> Device:
    place = torch.device(name.removeprefix("torch:"))
    if place.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
        return Device(place, torch_kernels)
    from chebycf.kernels.gpu import triton_kernels

    return Device(place, triton_kernels)
