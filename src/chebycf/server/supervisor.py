"""The first process: it holds the port, watches the model file, and keeps the workers running."""

import errno
import logging
import os
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from chebycf.atomic import scratch_folder
from chebycf.checks import whole_number
from chebycf.errors import ChebyCFError, SettingError, UnmatchedIdsWarning
from chebycf.server.access import Access
from chebycf.server.app import create_app
from chebycf.server.snapshot import Publisher, Snapshot
from chebycf.server.watching import polling

_MOST_WORKERS = 256
_GRACE_SECONDS = 10
# Longer than a load balancer's usual 60 s, or it would now and then reuse a connection just as we close it.
_KEEP_ALIVE_SECONDS = 75
# A worker that is still importing NumPy on a busy machine must not be taken for a hung one.
_HUNG_SECONDS = 60
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "loggers": {
        "chebycf.server": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
    },
}

_log = logging.getLogger(__name__)


def supervise(
    model: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    key: str | None = None,
    workers: int = 1,
    threads: int = 1,
    device: str = "cpu",
    access_log: bool = False,
    app: Callable[[Snapshot, Access], FastAPI] = create_app,
) -> None:
    """Serve a model file until SIGINT or SIGTERM. This takes over the process's signals and logging."""
    whole_number("--workers", workers, 1, _MOST_WORKERS)
    whole_number("--threads", threads, 1)
    family, address = _resolve(host, whole_number("--port", port, 0, 65535))
    access = Access(address[0], key)
    with _listen(family, address) as listener, scratch_folder() as folder:
        snapshot = Snapshot(folder, device, threads)
        config = uvicorn.Config(
            partial(_start_worker, app, snapshot, access),
            factory=True,
            workers=workers,
            ws="none",
            log_config=_LOGGING,
            access_log=access_log,
            proxy_headers=access_log,  # Only the log has a use for the client's address.
            server_header=False,
            headers=[("X-Content-Type-Options", "nosniff")],
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=_HUNG_SECONDS,
        )
        publisher = Publisher(model.expanduser(), snapshot)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)  # The workers inherit it.
        processes = Multiprocess(config, [listener])
        _log.info("Serving on http://%s:%d. Ctrl+C stops it.", access.host, listener.getsockname()[1])
        with polling(publisher.refresh):
            _keep_ctrl_c_from_workers()
            processes.run()
    if any(process.exitcode == STARTUP_FAILURE for process in processes.processes):
        raise ChebyCFError("A worker could not start. The log above says why.")


def _keep_ctrl_c_from_workers() -> None:
    """A terminal signals the workers too, and one that is still starting would die with a traceback.

    They inherit this thread's mask. The polling thread still takes the signal, and the supervisor then ends them.
    """
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # Starting it would clear the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _start_worker(app: Callable[[Snapshot, Access], FastAPI], snapshot: Snapshot, access: Access) -> FastAPI:
    warnings.simplefilter("ignore", UnmatchedIdsWarning)  # The answer carries it.
    try:
        return app(snapshot, access)
    except Exception:
        _log.exception("This worker cannot start.")
        sys.exit(STARTUP_FAILURE)  # After any other status, uvicorn would start it again for ever.


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    """Return the one address to listen on, so that the address that is checked is the one that is bound."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SettingError(f"--host must be an address or a name of this machine, not {host!r}.") from error
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address


def _listen(family: socket.AddressFamily, address: Any) -> socket.socket:
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        reason = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0).lower()
        raise SettingError(
            f"Cannot listen on port {address[1]} of {address[0]}: {reason}. Give another --port or --host."
        ) from error
    # Connections inherit this. Without it, an answer's body can wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
