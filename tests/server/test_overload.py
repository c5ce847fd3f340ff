"""A real server whose threads are all held, so that the test decides when the queue moves."""

import asyncio
import http.client
import threading
import time
from types import SimpleNamespace

import pytest

from chebycf.kernels.threads import available_cores
from chebycf.model.answers import Answers
from chebycf.server import metrics, queueing

THREADS = available_cores() + 1


def count(counter):
    return counter.collect()[0].samples[0].value


def wait_for(condition):
    deadline = time.monotonic() + 60  # Only so that a failure ends.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def busy(client_of, chain_model, monkeypatch):
    client, gate, begun, connections = client_of(chain_model), threading.Event(), [], []

    def held(answers, whom, item, **_):
        begun.append(item)
        gate.wait(60)
        return SimpleNamespace(records=list)

    def ask(item):
        connections.append(connection := http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60))
        connection.request("GET", f"/explain?user=u0&item={item}")
        for _ in range(2):  # By the second answer, the server has placed the request.
            client.get("/health").raise_for_status()
        return connection

    monkeypatch.setattr(Answers, "explain", held)
    monkeypatch.setattr(queueing, "LONGEST_WAIT_SECONDS", 60)
    monkeypatch.setattr(queueing, "MOST_WAITING", THREADS + 2)
    running = [ask("first") for _ in range(THREADS)]
    wait_for(lambda: len(begun) == THREADS)
    yield SimpleNamespace(ask=ask, gate=gate, begun=begun, running=running)
    gate.set()
    assert statuses(running) == {200}
    for connection in connections:
        connection.close()


def statuses(connections):
    return {connection.getresponse().status for connection in connections}


def assert_is_shed(ask):
    before = count(metrics.SHED)
    response = ask().getresponse()
    assert (response.status, response.headers["Retry-After"], count(metrics.SHED)) == (503, "1", before + 1)


@pytest.mark.parametrize("round", [1, 2], ids=["first", "once the overload is over"])
def test_a_burst_waits_and_what_finds_the_queue_full_is_shed(busy, round):
    waiting = [busy.ask("waiting") for _ in range(queueing.MOST_WAITING)]
    assert_is_shed(lambda: busy.ask("late"))
    busy.gate.set()
    assert statuses(waiting) == {200}
    assert "late" not in busy.begun


def test_nobody_waits_too_long_and_the_queue_then_stays_short(busy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(queueing, "LONGEST_WAIT_SECONDS", 0.01)
        assert_is_shed(lambda: busy.ask("late"))
    waiting = [busy.ask("waiting") for _ in range(THREADS)]
    assert_is_shed(lambda: busy.ask("late"))
    busy.gate.set()
    assert statuses(waiting) == {200}
    assert "late" not in busy.begun


def test_the_request_of_a_client_that_has_left_is_dropped_and_frees_its_place(busy):
    before = count(metrics.ABANDONED)
    for connection in [busy.ask("gone") for _ in range(queueing.MOST_WAITING)]:
        connection.close()
    wait_for(lambda: count(metrics.ABANDONED) == before + queueing.MOST_WAITING)
    waiting = busy.ask("waiting")
    busy.gate.set()
    assert statuses([waiting]) == {200}
    assert busy.begun[THREADS:] == ["waiting"]


def test_quick_requests_that_arrive_together_are_bounded_too():
    async def together():
        queue = queueing.WorkQueue(1)
        requests = [queue.run_quick(lambda: 200) for _ in range(queueing.MOST_WAITING_QUICK + 2)]
        return [*await asyncio.gather(*requests, return_exceptions=True), await queue.run_quick(lambda: 200)]

    answers = [getattr(answer, "status_code", answer) for answer in asyncio.run(together())]
    assert answers == [200] * queueing.MOST_WAITING_QUICK + [503, 503, 200]
