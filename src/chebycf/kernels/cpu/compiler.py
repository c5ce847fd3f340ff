"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.runtime import rtsys

CPU_FEATURES: str = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parent.parent / "arrays.py"]
_FINGERPRINT = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its whole compiler, which takes a quarter of a short command's time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk costs the next process its head start, and this one nothing."""
        try:
            super().save_overload(signature, compiled)
        except OSError:
            with suppress(OSError):
                self.flush()  # The index may name code that was not written.


def kernel[Function: Callable[..., object]](function: Function, **options: bool) -> Function:
    """Compile on first use, to run without the GIL.

    Kernels are serial: Numba's own threading layers survive neither a fork nor two calling threads.
    """
    # Numba checks only a kernel's own file, so the cache is named after all that a kernel may inline.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def leaf_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel that allocates nothing, without the atomic reference counts that threads would fight over."""
    return kernel(function, _nrt=False)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a piece of a kernel's inner loop, which only kernels call."""
    return cast(
        Function,
        numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)(
            function
        ),
    )
