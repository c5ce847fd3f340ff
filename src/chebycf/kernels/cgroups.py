"""The limits that Linux's control groups put on this process. A group's limit holds for all that lie below it."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

OWN_PROCESS = Path("/proc/self")

# The files of a limit, and the entry for what the group uses and cannot hand back: version 2, then version 1.
_MEMORY = (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss"))
_CPU = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def memory_left() -> float:
    """Return the bytes that are left under the tightest limit."""
    left = math.inf
    for group in _groups("memory"):
        usage = group / "memory.stat"
        for limit, used in _MEMORY:
            with suppress(OSError, ValueError):
                left = min(left, int((group / limit).read_text()) - entry(usage, used))
        with suppress(OSError, ValueError):  # Version 1 also tells of the groups that a container cannot see.
            left = min(left, entry(usage, "hierarchical_memory_limit") - entry(usage, "total_rss"))
    return left


def cpu_quota() -> float:
    """Return the cores' worth of time that the tightest limit allows."""
    cores = math.inf
    for group in _groups("cpu"):
        for names in _CPU:
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                cores = min(cores, quota / period) if quota > 0 else cores
    return cores


def entry(file: Path, name: str) -> int:
    """Return the number after a name in one of the kernel's tables."""
    found = re.search(rf"^{name}\s+(\d+)", file.read_text(errors="replace"), re.MULTILINE)
    return int(found[1] if found else "")


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of each above it, as far up as they are mounted."""
    try:
        groups, mounts = ((OWN_PROCESS / name).read_text(errors="replace") for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    for controllers, own in re.findall(r"^\d+:(.*?):(.*)$", groups, re.MULTILINE):
        if controllers and controller not in controllers.split(","):
            continue
        kind = rf"cgroup \S+ \S*\b{controller}\b" if controllers else "cgroup2 "
        for root, folder in re.findall(rf"^\S+ \S+ \S+ (\S+) (\S+) .* - {kind}", mounts, re.MULTILINE):
            # A container mounts only its own part of the tree.
            group = PurePosixPath(own)
            below = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
            yield from (Path(folder, level) for level in (below, *below.parents))
