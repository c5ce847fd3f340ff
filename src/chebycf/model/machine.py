"""Where a model's work runs. None of it changes a result, so none of it is saved."""

from dataclasses import dataclass
from typing import Self

from chebycf.checks import whole_number
from chebycf.errors import SettingError
from chebycf.kernels.backend import Backend
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.kernels.threads import available_cores


@dataclass(frozen=True)
class Machine:
    threads: int

    @classmethod
    def choose(cls, device: str, threads: int | None) -> Self:
        if device != "cpu":
            raise SettingError(f"device must be 'cpu', the only one in this release, not {device!r}.")
        cores = available_cores()
        return cls(cores if threads is None else min(whole_number("threads", threads, 1), cores))

    def backend(self) -> Backend:
        return CpuBackend(self.threads)
