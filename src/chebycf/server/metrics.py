"""Prometheus metrics. Each worker counts in files of its own, and a scrape adds up all of them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from time import perf_counter

from prometheus_client import Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_REQUESTS = Counter("chebycf_requests", "Requests answered.", ["method", "route", "status"], registry=None)
_DURATIONS = Histogram(
    "chebycf_request_duration_seconds", "Time to answer a request.", ["route"], buckets=_BUCKETS, registry=None
)
SHED = Counter("chebycf_requests_shed", "Requests refused with 503 because the queue was full.", registry=None)
ABANDONED = Counter("chebycf_requests_abandoned", "Requests dropped because their clients had left.", registry=None)
CLIENT_LEFT = 499  # Nobody gets this status. It is what nginx logs.


class CountRequests:
    """Labels come from short fixed lists, never from what a client wrote."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, note_status)
        finally:
            method = scope["method"] if scope["method"] in ("GET", "POST") else "other"
            requests, durations = _series(method, scope["route"].path if "route" in scope else "other", status)
            requests.inc()
            if status not in (503, CLIENT_LEFT):  # These would make an overloaded server look quick.
                durations.observe(perf_counter() - started)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _DURATIONS.labels(route)


def exposition(folder: Path, *, model_modified: float, replacement_refused: bool) -> bytes:
    """Return the text of a scrape, from the workers' files in `folder`."""

    class Scrape(Collector):
        def collect(self) -> Iterator[Metric]:
            yield from MultiProcessCollector(None, str(folder)).collect()  # type: ignore[no-untyped-call]
            yield GaugeMetricFamily(
                "chebycf_model_modified_timestamp_seconds", "When the model in service was written.", model_modified
            )
            yield GaugeMetricFamily(
                "chebycf_model_replacement_refused", "1 while the latest model file is refused.", replacement_refused
            )

    return generate_latest(Scrape())
