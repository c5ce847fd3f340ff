"""The Triton kernels without a GPU: interpreted under a whole model, and compiled for real cards."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from devices import INTERPRETED, using
from graphs import clustered
from pandas.testing import assert_frame_equal

import chebycf

pytestmark = pytest.mark.gpu


@pytest.mark.skipif(not INTERPRETED, reason="needs TRITON_INTERPRET=1")
@pytest.mark.parametrize("neighbours", [0, 9, 24])
def test_interpreted_kernels_give_the_cpu_s_lists(neighbours):
    def lists(device):
        model = chebycf.fit(clustered(14, 24), chebycf.ChebyCF(eta=3, order=3), table=False, device=device)
        return (model.compile(neighbours) if neighbours else model).recommend(n=4)

    with using("torch:cpu") as device:
        assert_frame_equal(lists(device), lists("cpu"), atol=1e-5)


@pytest.mark.skipif(INTERPRETED, reason="needs the compiler")
@pytest.mark.parametrize("capability", [80, 90], ids=["A100", "H100"])
def test_every_launch_compiles_for_a_gpu_without_spills(monkeypatch, tmp_path, capability):
    """Each launch goes through Triton's own argument handling to machine code. PyTorch then does its work."""
    import triton
    from triton.backends.compiler import GPUTarget

    from chebycf.kernels.gpu import torch_kernels, triton_kernels
    from chebycf.kernels.gpu.device import device_named

    card = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", card)
    compiled, run = set(), triton.JITFunction.run
    monkeypatch.setattr(
        triton.JITFunction, "run", lambda *given, **named: compiled.add(run(*given, **named | {"warmup": True}))
    )

    def both(name):
        return lambda *given, **named: [
            getattr(each, name)(*given, **named) for each in (triton_kernels, torch_kernels)
        ]

    kernels = SimpleNamespace(gather=both("gather"), scatter=both("scatter"))
    monkeypatch.setattr(device_named("torch:cpu"), "kernels", kernels)
    for matrix in (clustered(500, 500), 2.5 * clustered(90, 200)):
        model = chebycf.fit(matrix, chebycf.ChebyCF(eta=8), table=False, device="torch:cpu")
        for form in (model, model.compile(), model.compile(30)):
            form.recommend()
            form.recommend([0])

    assert {kernel.name for kernel in compiled} == {"_gather", "_scatter"}
    inspector = Path(triton.knobs.nvidia.cuobjdump.path)
    for kernel in compiled:
        (tmp_path / "kernel").write_bytes(kernel.asm["cubin"])
        usage = subprocess.check_output([inspector, "--dump-resource-usage", tmp_path / "kernel"], text=True)
        assert re.search(r"STACK:(\d+)", usage)[1] == "0", usage
        assert "atom." not in kernel.asm["ptx"]
