"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parent.parent / "arrays.py"]
_FINGERPRINT = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


def kernel(function: Function, **options: bool) -> Function:
    """Compile on first use, to run without the GIL.

    Kernels are serial: Numba's own threading layers survive neither a fork nor two calling threads.
    """
    # Numba checks only a kernel's own file, so the cache is named after all that a kernel may inline.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def leaf_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, without the atomic reference counts that threads would fight over."""
    return kernel(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a piece of a kernel's inner loop, which only kernels call."""
    return cast(
        Function,
        numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)(
            function
        ),
    )
