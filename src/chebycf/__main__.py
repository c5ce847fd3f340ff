"""The process around a command: its signals, its streams and its garbage. It imports little, so as to be first."""

import gc
import os
import signal
import sys
from contextlib import suppress

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SHOW_CURSOR = b"\r\x1b[K\x1b[?25h"


def run() -> None:
    for number in _ENDINGS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _end)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    # As Python does on standard error: what a console's code page lacks is spelt out.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Most objects come from imports and stay to the end. Looking through them took a fifth of a short command.
    gc.set_threshold(200_000)
    from chebycf.cli import main

    try:
        main()
    finally:
        gc.freeze()
        _drop_what_cannot_be_written()


def _end(number: int, _: object) -> None:
    """End at once. A KeyboardInterrupt would be lost in Numba's compiler, or garbled in an import or a query."""
    with suppress(KeyError, AttributeError):  # Until that module has been imported, there is no scratch.
        sys.modules["chebycf.atomic"].discard_scratch()
    with suppress(OSError):
        os.write(2, _SHOW_CURSOR * os.isatty(2) + b"Interrupted.\n")
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)  # So that a shell's loop around this command stops too.
    os._exit(128 + number)  # Process 1 of a container outlives a signal that it does not handle.


def _drop_what_cannot_be_written() -> None:
    """Python would try once more as it exits, and then report the failure in its own words and status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    run()
