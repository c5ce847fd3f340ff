"""Limits on a control group or on one above it, in folders that are laid out as Linux lays out its own."""

import math

import pytest

from chebycf.kernels import cgroups
from chebycf.kernels.memory import free_bytes
from chebycf.kernels.threads import available_cores

UNLIMITED = "9223372036854771712"


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    def lay_out(groups, mounts, files):
        table = "".join(
            f"36 27 0:32 {root} {tmp_path / name} rw shared:9 - {kind}\n" for name, (root, kind) in mounts.items()
        )
        for name, text in {"cgroup": groups, "mountinfo": table, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(cgroups, "OWN_PROCESS", tmp_path)
    return lay_out


def test_version_2_counts_what_the_whole_parent_uses(lay_out, monkeypatch):
    files = {
        "fs/jobs/memory.max": "1000\n",
        "fs/jobs/memory.stat": "anon 700\nfile 200\n",
        "fs/jobs/cpu.max": "250000 100000\n",
        "fs/jobs/ours/memory.max": "600\n",
        "fs/jobs/ours/memory.stat": "anon 100\n",
        "fs/jobs/ours/cpu.max": "max 100000\n",
        "fs/other/cpu.max": "1 100000\n",
    }
    lay_out("0::/jobs/ours\n", {"fs": ("/", "cgroup2 cgroup2 rw")}, files)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert (free_bytes(), available_cores.__wrapped__()) == (300, 3)


@pytest.mark.parametrize(("root", "parent"), [("/", "docker/box"), ("/docker/box", ".")], ids=["host", "container"])
def test_version_1_has_a_tree_for_each_controller(lay_out, root, parent):
    files = {
        f"memory/{parent}/memory.limit_in_bytes": "1000",
        f"memory/{parent}/memory.stat": "rss 1\ntotal_rss 400\n",
        f"memory/{parent}/ours/memory.limit_in_bytes": UNLIMITED,
        f"memory/{parent}/ours/memory.stat": "total_rss 100\n",
        f"cpu/{parent}/cpu.cfs_quota_us": "400000",
        f"cpu/{parent}/cpu.cfs_period_us": "100000",
        f"cpu/{parent}/ours/cpu.cfs_quota_us": "-1",
        f"cpu/{parent}/ours/cpu.cfs_period_us": "100000",
    }
    mounts = {"memory": (root, "cgroup cgroup rw,memory"), "cpu": (root, "cgroup cgroup rw,cpuacct,cpu")}
    lay_out("4:memory:/docker/box/ours\n2:cpuacct,cpu:/docker/box/ours\n1:cpuset:/\n0::/\n", mounts, files)
    assert (cgroups.memory_left(), cgroups.cpu_quota()) == (600, 4)


def test_version_1_tells_of_a_parent_that_is_not_mounted(lay_out):
    files = {"fs/memory.limit_in_bytes": UNLIMITED, "fs/memory.stat": "hierarchical_memory_limit 900\ntotal_rss 100\n"}
    lay_out("4:memory:/pod/box\n", {"fs": ("/pod/box", "cgroup cgroup rw,memory")}, files)
    assert cgroups.memory_left() == 800


@pytest.mark.usefixtures("lay_out")
def test_a_system_without_control_groups_has_no_limit():
    assert cgroups.memory_left() == cgroups.cpu_quota() == math.inf
