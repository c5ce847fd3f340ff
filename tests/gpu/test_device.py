"""The device itself: its absence, its memory, what travels to it, and the caller's PyTorch settings."""

import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import Mock

import numpy as np
import pytest
from graphs import chain, clustered
from pandas.testing import assert_frame_equal

import chebycf
from chebycf.model.machine import Machine

METHOD = chebycf.ChebyCF(eta=40)


@cache
def fitted_on(device):
    return chebycf.fit(clustered(700, 900), METHOD, table=False, device=device)


@pytest.fixture
def model(device):
    return fitted_on(device)


@pytest.fixture
def hardware(model):
    from chebycf.kernels.gpu.device import device_named

    return device_named(model.machine.device)


def test_the_cpu_never_imports_pytorch_and_names_the_extra_without_it():
    script = """
import sys, chebycf, scipy.sparse
chebycf.fit(scipy.sparse.eye_array(3)).recommend()
print("torch" in sys.modules, "triton" in sys.modules)
sys.modules["torch"] = None
try:
    chebycf.fit("absent.csv", device="cuda")
except chebycf.SettingError as error:
    print(error)
"""
    imported, message = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert imported == "False False"
    assert message.startswith("The device cuda needs the extra `gpu`, as torch is not installed.")


@pytest.mark.gpu
def test_an_absent_gpu_is_an_error_before_any_reading(run, tmp_path):
    with pytest.raises(chebycf.SettingError, match="cuda:99 is not available"):
        chebycf.load(tmp_path / "absent", device="cuda:99")
    printed = run("fit", tmp_path / "absent.csv", "-o", tmp_path / "m", "--device", "cuda:99", fails=True)
    assert "cuda:99 is not available" in printed.err


@pytest.fixture
def two_gpus(monkeypatch):
    import torch

    facts = {"is_available": True, "device_count": 2, "current_device": 1, "mem_get_info": (700, 1000)}
    for name, fact in (facts | {"memory_reserved": 200, "memory_allocated": 150}).items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=fact))


@pytest.mark.gpu
@pytest.mark.parametrize("compiler", ["absent", "false"], ids=["missing", "failing"])
def test_triton_s_need_of_a_compiler_is_found_before_any_reading(two_gpus, monkeypatch, tmp_path, compiler):
    import triton
    from triton.backends.nvidia import driver
    from triton.runtime import build

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(build, "_find_compiler", lambda language: compiler)
    monkeypatch.setattr(driver, "library_dirs", list)
    monkeypatch.setattr(driver.CudaDriver, "is_active", lambda: True)
    monkeypatch.setattr(triton.runtime, "driver", type(triton.runtime.driver)())
    with pytest.raises(chebycf.SettingError, match=f"needs a C compiler.*'{compiler}'"):
        chebycf.fit(tmp_path / "absent.csv", device="cuda")


@pytest.mark.gpu
def test_a_gpu_is_found_by_number_and_its_free_memory_counts_pytorch_s_cache(two_gpus, monkeypatch):
    from chebycf.kernels.gpu.device import device_named, find_device

    monkeypatch.setattr("triton.runtime.driver", Mock())
    assert [find_device(name) for name in ("cuda", "cuda:0")] == ["cuda:1", "cuda:0"]
    assert device_named("cuda:1").kernels.__name__.endswith("triton_kernels")
    assert device_named("cuda:1").free_bytes() == 750
    with pytest.raises(chebycf.SettingError, match="the last GPU is cuda:1"):
        chebycf.fit(chain(), device="cuda:2")


def test_a_pickle_keeps_its_device_and_says_where_that_is_absent(model, monkeypatch):
    assert pickle.loads(pickle.dumps(model)).machine == model.machine
    monkeypatch.setattr(model, "_machine", Machine(1, "cuda:99"))
    with pytest.raises(chebycf.SettingError, match="cuda:99 is not available"):
        pickle.loads(pickle.dumps(model))


def test_running_out_of_memory_is_a_clear_error_that_leaves_the_model_working(model, hardware, monkeypatch):
    expected, allocate = model.recommend(), hardware.empty
    with monkeypatch.context() as patch:
        patch.setattr(hardware, "empty", lambda *shape: allocate(1 << 55))
        with pytest.raises(chebycf.NotEnoughMemoryError, match=r"device (cpu|cuda:\d+) ran out of memory"):
            model.recommend()
    assert_frame_equal(model.recommend(), expected, check_exact=True)


@pytest.mark.parametrize(("free", "lanes"), [(0, 1), (2_000_000, 8), (14_000_000, 64)])
def test_panels_shrink_to_the_free_memory(model, hardware, monkeypatch, free, lanes):
    expected, allocate = model.recommend(range(128)), Mock(wraps=hardware.empty)
    monkeypatch.setattr(hardware, "free_bytes", lambda: free)
    monkeypatch.setattr(hardware, "empty", allocate)
    assert_frame_equal(model.recommend(range(128)), expected, atol=1e-5)
    assert {call.args[1] for call in allocate.call_args_list if call.args[0] == 900} == {lanes}


@pytest.mark.parametrize("compiled", [False, True])
def test_only_histories_and_lists_travel(model, hardware, monkeypatch, tmp_path, compiled):
    (model.compile(200) if compiled else model).save(tmp_path / "m")
    loaded = chebycf.load(tmp_path / "m", device=model.machine.device)
    loaded.recommend()
    monkeypatch.setattr(hardware, "_upload", up := Mock(wraps=hardware._upload))
    monkeypatch.setattr(hardware, "fetch", down := Mock(wraps=hardware.fetch))
    loaded.recommend(n=10)
    assert sum(call.args[0].numel() for call in down.call_args_list) == 2 * 700 * 10
    assert sum(call.args[0].size for call in up.call_args_list) < 4 * model.events.matrix.nnz


def test_a_model_s_device_memory_goes_with_it(device, hardware):
    gc.collect()
    before = len(hardware._residents)
    model = chebycf.fit(clustered(300, 200), METHOD, table=False, device=device)
    model.recommend()
    assert len(hardware._residents) > before + 8
    del model
    gc.collect()
    assert len(hardware._residents) <= before + 1  # One row's offsets are shared.


def test_the_caller_s_precision_changes_no_result_and_is_left_as_it_was(device, model):
    import torch

    expected, threads = model.score(range(99)), torch.get_num_threads()
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cuda" if device == "cuda" else "cpu"):
            scores = chebycf.fit(model.events, METHOD, table=False, device=device).score(range(99))
        chebycf.fit(chain(), METHOD, device=device, threads=1)
        assert (torch.get_float32_matmul_precision(), torch.get_num_threads()) == ("medium", threads)
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(scores, expected)


@pytest.mark.parametrize("switch", ["allow_tf32", "fp32_precision"], ids=["older", "newer"])
def test_tf32_is_off_during_a_job_and_its_switch_still_works_afterwards(hardware, switch):
    import torch

    matmul = torch.backends.cuda.matmul
    owner, on, off = (matmul, True, False) if switch == "allow_tf32" else (torch.backends, "tf32", "none")
    matmul.fp32_precision = "none"
    setattr(owner, switch, on)
    try:
        with hardware.job(1):
            assert (matmul.fp32_precision, matmul.allow_tf32) == ("ieee", False)
        assert (matmul.fp32_precision, getattr(owner, switch)) == ("tf32", on)
    finally:
        setattr(owner, switch, off)
    assert matmul.fp32_precision != "tf32"


def test_threads_get_the_serial_results(model):
    requests = [range(first, first + 40) for first in range(0, 600, 50)]
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(model.recommend, requests))
    for users, frame in zip(requests, frames, strict=True):
        assert_frame_equal(frame, model.recommend(users), check_exact=True)
