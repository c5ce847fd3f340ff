"""How kernels are compiled and cached."""

import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from inspect import getsource
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import typeof_impl

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (chebycf\.kernels\S*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Kernel:
    """Runs a function's cached code. A cache that cannot be read or written costs time, and never fails a call."""

    def __init__(self, function: Callable[..., object]) -> None:
        update_wrapper(self, function)
        # Numba checks only a kernel's own file, so the cache is named after all that the kernel may inline.
        sources = map(_source, sorted(_with_imports(function.__module__)))
        self._name = function.__qualname__ = f"{function.__name__}_{zlib.crc32(''.join(sources).encode()):08x}"
        self._entry = self.uncached = numba.njit(nogil=True, **_OPTIONS)(function)
        with suppress(RuntimeError, OSError):  # No folder is writable, so each process compiles for itself.
            self._entry = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)

    def __call__(self, *arguments: Any) -> Any:
        entry = self._entry
        try:
            return entry(*arguments)
        except Exception as error:
            is_compiled = tuple(map(numba.typeof, arguments)) in entry.signatures
            has_run = is_compiled and not isinstance(error, OSError)
            if has_run or entry is self.uncached or isinstance(error, numba.NumbaError):
                raise
        with suppress(OSError):  # The next process writes them afresh.
            for file in Path(entry.stats.cache_path).glob(f"*.{self._name}-*"):
                file.unlink()
        if not is_compiled:
            self._entry = self.uncached
        return self._entry(*arguments)


@typeof_impl.register(_Kernel)  # type: ignore[untyped-decorator]
def _type_within_kernel(callee: _Kernel, _: object) -> Any:
    """A kernel that another calls is cached as a part of that one."""
    return numba.typeof(callee.uncached)


@cache
def _source(module: str) -> str:
    with suppress(OSError, TypeError):  # Without its source, Numba does not cache it either.
        return getsource(sys.modules[module])
    return ""


@cache
def _with_imports(module: str) -> frozenset[str]:
    """Return a module's name, and those of the kernel modules that it imports, directly or not."""
    imported = set()
    for parent, names in _IMPORT.findall(_source(module)):
        imported |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return frozenset({module}).union(*map(_with_imports, imported & sys.modules.keys() - {module}))


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, to run without the GIL. Python passes its arguments by position.

    Kernels are serial: Numba's own threading layers survive neither a fork nor two calling threads.
    """
    return cast(Function, _Kernel(function))


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a piece of a kernel's inner loop, which only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
