"""One level of parallelism: our own threads, with BLAS held to one."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

from threadpoolctl import threadpool_limits

from chebycf.kernels.cgroups import cpu_quota


@cache
def available_cores() -> int:
    """Count the cores that this process may use, within its affinity mask and its control groups' limits."""
    return math.ceil(min(os.process_cpu_count() or 1, cpu_quota()))


class Workers:
    """The calling thread and its helpers, for the length of one job. No thread outlives the job, so a fork is safe."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None

    def share(self, work: Callable[[Iterator[int]], None], n_tasks: int) -> None:
        """Call `work` once on each thread, with an iterator that hands out each task number once."""
        tasks = iter(range(n_tasks))
        if self.threads < 2 or n_tasks < 2:
            work(tasks)
            return
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "chebycf")
        helpers = [self._pool.submit(work, tasks) for _ in range(min(self.threads, n_tasks) - 1)]
        try:
            work(tasks)
        finally:
            deque(tasks, maxlen=0)  # After an interruption, leave the helpers nothing more to start.
            wait(helpers)
        for helper in helpers:
            helper.result()

    def for_each_run(self, count: int, length: int, work: Callable[[slice], None]) -> None:
        """Cut `count` independent things into runs of at most `length`, and spread those over the threads."""

        def take_runs(tasks: Iterator[int]) -> None:
            for task in tasks:
                work(slice(task * length, min((task + 1) * length, count)))

        self.share(take_runs, -(-count // length))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()


_blas_turn = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, or a model's last bits would depend on the thread count.

    The limit is process-wide, and only the thread that set it can restore it, so overlapping fits take turns.
    """
    with _blas_turn, threadpool_limits(1, "blas"):
        yield


def _free_the_turn() -> None:
    global _blas_turn
    _blas_turn = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_the_turn)
