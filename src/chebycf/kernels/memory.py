"""Refusing a job before it allocates more than the machine has."""

import os
from contextlib import suppress
from pathlib import Path

from chebycf.errors import ChebyCFError
from chebycf.kernels.cgroups import OWN_PROCESS, entry, memory_left

_ALWAYS_THERE = 64 << 20


class NotEnoughMemoryError(ChebyCFError, MemoryError):
    """A job would need more memory than is free. The arguments say by how much, and what to do."""

    @property
    def shortage(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return " ".join(self.args)


def require_memory(n_bytes: float, job: str, way_out: str) -> None:
    if n_bytes > _ALWAYS_THERE and n_bytes > (free := free_bytes()):
        raise NotEnoughMemoryError(
            f"{job} needs about {_spelt(n_bytes)} of memory, and {_spelt(free)} is free.", way_out
        )


def free_bytes() -> float:
    """Return what this process can still allocate, by the tightest limit that the system tells of."""
    limits = [memory_left()]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(1024 * entry(Path("/proc/meminfo"), "MemAvailable:"))
    with suppress(OSError, ValueError):
        used = 1024 * entry(OWN_PROCESS / "status", "VmSize:")
        limits.append(entry(OWN_PROCESS / "limits", "Max address space") - used)
    return max(min(limits), 0)


def _spelt(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"
