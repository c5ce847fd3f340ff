"""Where a model's work runs. None of it is saved, so one model file serves every device."""

import re
from dataclasses import dataclass
from typing import Self

from chebycf.checks import whole_number
from chebycf.errors import SettingError
from chebycf.extras import needs_extra
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.kernels.threads import available_cores

_DEVICES = re.compile("cpu|torch:cpu|cuda(:[0-9]{1,3})?")


@dataclass(frozen=True)
class Machine:
    threads: int
    device: str = "cpu"

    @classmethod
    def choose(cls, device: str, threads: int | None) -> Self:
        name, cores = str(device), available_cores()
        if not _DEVICES.fullmatch(name):
            raise SettingError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu', not {device!r}.")
        threads = cores if threads is None else min(whole_number("threads", threads, 1), cores)
        if name != "cpu":
            with needs_extra("gpu", f"The device {name}"):
                from chebycf.kernels.gpu.device import find_device

                name = find_device(name)
        return cls(threads, name)

    def backend(self) -> Backend:
        if self.device == "cpu":
            return CpuBackend(self.threads)
        from chebycf.kernels.gpu.backend import TorchBackend

        return TorchBackend(self.device, self.threads)
