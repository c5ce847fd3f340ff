"""Where requests wait for their turn. The queue is bounded in length and in time, and skips clients that have left."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Request

from chebycf.server import metrics

MOST_WAITING = 64
MOST_WAITING_QUICK = 256
LONGEST_WAIT_SECONDS = 1.0


def shed() -> HTTPException:
    metrics.SHED.inc()
    return HTTPException(503, "The server has more requests than it can answer. Try again.", {"Retry-After": "1"})


def abandoned() -> HTTPException:
    metrics.ABANDONED.inc()
    return HTTPException(metrics.CLIENT_LEFT, "The client left before its turn came.")


class WorkQueue:
    """One worker's queue. Only its event loop calls it.

    A burst may fill it. Once it has had to refuse a request, it keeps just one waiting for each thread until the
    threads run out of work: under lasting overload, a longer queue would answer no more, and each of them later.
    """

    def __init__(self, threads: int) -> None:
        self.pool = ThreadPoolExecutor(threads, "chebycf-request")
        self._threads = threads
        self._turns = asyncio.Semaphore(threads)
        self._held = self._held_quick = 0
        self._is_overloaded = False

    async def run_quick[T](self, work: Callable[[], T]) -> T:
        """Work on the event loop, where the trip to a thread would cost about as much as the work."""
        if self._held_quick >= MOST_WAITING_QUICK:
            raise shed()
        self._held_quick += 1
        try:
            await asyncio.sleep(0)  # Every request that has arrived is counted before the first is answered.
            return work()
        finally:
            self._held_quick -= 1

    async def run[T](self, work: Callable[[], T], request: Request) -> T:
        """Work on a thread. Once begun, the work runs to its end."""
        if self._held >= self._threads + (self._threads if self._is_overloaded else MOST_WAITING):
            self._is_overloaded = True
            raise shed()
        self._held += 1
        try:
            await self._wait_for_turn(request)
            try:
                return await asyncio.get_running_loop().run_in_executor(self.pool, work)
            finally:
                self._turns.release()
        finally:
            self._held -= 1
            self._is_overloaded &= self._held > 0

    async def _wait_for_turn(self, request: Request) -> None:
        if not self._turns.locked():
            await self._turns.acquire()
            return
        turn, leaving = asyncio.create_task(self._turns.acquire()), asyncio.create_task(_leaving(request))
        try:
            await asyncio.wait([turn, leaving], timeout=LONGEST_WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            # A task can be cancelled only if it has not finished.
            has_turn, has_left = not turn.cancel(), not leaving.cancel()
        if has_turn:
            return
        if has_left:
            raise abandoned()
        self._is_overloaded = True
        raise shed()


async def _leaving(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
