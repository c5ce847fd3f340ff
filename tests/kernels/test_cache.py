"""The cache of compiled kernels: what renews it, and that no fault in it fails a call."""

import resource
import sys
from importlib import import_module

import numba
import pytest

import chebycf.kernels

FILES = {
    "probe_base": "FACTOR = 2",
    "probe_middle": "from chebycf.kernels.probe_base import FACTOR",
    "probe_other": "",
    "probe": (
        "from chebycf.kernels.cpu.compiler import kernel\n"
        "from chebycf.kernels.probe_middle import FACTOR\n"
        "@kernel\n"
        "def inner(x): return FACTOR * x\n"
        "@kernel\n"
        "def outer(x):\n"
        "    if x < 0: raise ValueError('negative')\n"
        "    return inner(x) + 1\n"
    ),
}


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Return what imports a kernel as a new process would."""
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.setattr(chebycf.kernels, "__path__", [*chebycf.kernels.__path__, str(tmp_path)])
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def imported():
        compiler = import_module("chebycf.kernels.cpu.compiler")
        compiler._source.cache_clear()
        for name in FILES:
            sys.modules.pop(f"chebycf.kernels.{name}", None)
        import_module("chebycf.kernels.probe_other")
        return import_module("chebycf.kernels.probe").outer

    return imported


def cached(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*.nbc")}


def test_only_a_change_to_what_a_kernel_imports_compiles_it_again(fresh, tmp_path):
    assert fresh()(5) == 11
    before = cached(tmp_path)
    (tmp_path / "probe_other.py").write_text("CHANGED = True")
    assert fresh()(5) == 11
    assert cached(tmp_path) == before != {}
    (tmp_path / "probe_base.py").write_text("FACTOR = 30")
    assert fresh()(5) == 151


@pytest.mark.parametrize(("suffix", "content"), [("nbi", b""), ("nbi", b"\x80\x05junk"), ("nbc", b"")])
def test_a_damaged_cache_is_written_afresh(fresh, tmp_path, suffix, content):
    fresh()(5)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(content)
    assert [fresh()(5), fresh()(5)] == [11, 11]
    assert file.read_bytes() != content


def test_a_full_disk_leaves_no_cache_and_fails_nothing(fresh, tmp_path):
    outer, limits = fresh(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        result = outer(5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == 11
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_kernel_s_own_error_is_not_taken_for_the_cache_s(fresh, tmp_path):
    with pytest.raises(ValueError, match="negative"):
        fresh()(-1)
    assert cached(tmp_path)
