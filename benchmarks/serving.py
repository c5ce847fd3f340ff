"""Measure the HTTP server against an empty route, and then across model swaps; or else under overload.

python benchmarks/serving.py MODEL [--seconds 3] [--requests 100000] [--workers 1]
python benchmarks/serving.py MODEL --overload [--seconds 3]
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import re
import shutil
import socket
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import chain, cycle, islice, takewhile
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
import numpy as np
import psutil
import uvloop
from fastapi import FastAPI

import chebycf
from chebycf.server.app import create_app
from chebycf.server.supervisor import supervise

BURST = 500
CONNECTIONS = 16
LONG_LIST = 1000
PATIENCE_SECONDS = 300
ROUNDS = 3
SAMPLED_USERS = 2000
SWAPS = 3
CONTENT_LENGTH = re.compile(rb"content-length: (\d+)")


async def empty():
    return {}


def bare_app(*_):
    app = FastAPI()
    app.get("/empty")(empty)
    return app


def app_with_empty_route(*arguments):
    app = create_app(*arguments)
    app.get("/empty")(empty)
    app.router.routes.insert(0, app.router.routes.pop())  # First, so that it pays for no other route's match.
    return app


class Server(NamedTuple):
    process: psutil.Process
    port: int
    client: httpx.Client

    def get(self, path):
        return self.client.get(f"http://127.0.0.1:{self.port}{path}").raise_for_status().json()

    def processes(self):
        return [self.process, *self.process.children()]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def megabytes(self):
        """Proportional set size, which counts a page that the workers share only once."""
        return sum(process.memory_full_info().pss for process in self.processes()) / 1e6


def run_supervisor(model_file, **options):
    sys.stdin = None  # uvicorn would pass the workers a descriptor that multiprocessing has not let them inherit.
    supervise(model_file, **options)


@contextmanager
def serving(model_file, app, workers):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"port": port, "workers": workers, "app": app}
    process = multiprocessing.get_context("spawn").Process(target=run_supervisor, args=(model_file,), kwargs=options)
    process.start()
    try:
        with httpx.Client(transport=httpx.HTTPTransport(retries=6), timeout=PATIENCE_SECONDS) as client:
            server = Server(psutil.Process(process.pid), port, client)
            server.get("/empty")
            yield server
    finally:
        process.terminate()
        process.join()


def request(target, body=None):
    method, content = ("GET", "") if body is None else ("POST", json.dumps(body))
    head = "" if body is None else f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{method} {target} HTTP/1.1\r\nHost: localhost\r\n{head}\r\n{content}".encode()


def sample_requests(model_file, n=10):
    """Return requests for a sample of users, by their ids and by their histories."""
    model = chebycf.load(model_file)
    users = np.random.default_rng(0).integers(len(model.user_ids), size=SAMPLED_USERS)
    histories = (model.item_ids[model.events.matrix[[user]].indices].tolist() for user in users)
    return (
        [request(f"/recommend?{urlencode({'user': user, 'n': n})}") for user in model.user_ids[users]],
        [request("/recommend", {"history": history, "n": n}) for history in histories],
    )


async def exchange(reader, writer, message):
    """Return the answer's status. A full client would be the slower side."""
    writer.write(message)
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(CONTENT_LENGTH.search(head)[1]))
    return int(head[9:12])


def send(server, requests):
    """Send them over kept-alive connections and count the statuses."""
    statuses = Counter()

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            try:
                for message in requests:
                    statuses[await exchange(reader, writer, message)] += 1
            except OSError, EOFError:
                statuses["dropped"] += 1

    async def connections():
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))

    uvloop.run(connections())
    return statuses


def throughput(server, requests, seconds):
    """Return the requests a second, and the server's processor time for each."""
    started, used = perf_counter(), server.cpu_seconds()
    statuses = send(server, takewhile(lambda _: perf_counter() < started + seconds, cycle(requests)))
    if statuses.keys() != {200}:
        raise SystemExit(f"Some requests failed: {dict(statuses)}")
    return statuses[200] / (perf_counter() - started), (server.cpu_seconds() - used) / statuses[200]


def race(contestants, seconds):
    """The first two contestants are the baselines. Rounds alternate, so that a noisy spell hits all alike."""
    rounds = [[throughput(*contestant, seconds) for contestant in contestants.values()] for _ in range(ROUNDS)]
    results = [[median(values) for values in zip(*own, strict=True)] for own in zip(*rounds, strict=True)]
    print(f"{'':28}{'requests/s':>12}{'server µs':>11}{'of empty':>10}{'of bare':>9}")
    for name, (rate, cpu) in zip(contestants, results, strict=True):
        print(f"{name:28}{rate:12,.0f}{cpu * 1e6:11,.0f}{rate / results[0][0]:10.0%}{rate / results[1][0]:9.0%}")


def swap(server, original, served, stage):
    """Replace the file, by a rename and in place by turns, and wait until the server has taken it up."""
    if stage:
        shutil.copyfile(original, served.with_suffix(".new") if stage % 2 else served).replace(served)
    deadline = perf_counter() + PATIENCE_SECONDS
    while server.get("/health")["model_modified"] != datetime.fromtimestamp(served.stat().st_mtime, UTC).isoformat():
        if perf_counter() > deadline:
            raise SystemExit("The server did not take up the new file.")
        sleep(0.2)


def swaps(server, requests, total, original, served):
    """Send the requests in stages. Each but the first swaps the model, and lasts until the new one serves."""
    stream, statuses = cycle(requests), Counter()
    print(f"\n{'':28}{'requests':>12}{'errors':>11}{'MB':>10}")
    for stage in range(SWAPS + 1):
        with ThreadPoolExecutor() as pool:
            swapping = pool.submit(swap, server, original, served, stage)
            until_swapped = takewhile(lambda _, swapping=swapping: not swapping.done(), stream)
            statuses += send(server, chain(islice(stream, -(-total // (SWAPS + 1))), until_swapped))
            swapping.result()
        name = f"After swap {stage}" if stage else "Before any swap"
        print(f"{name:28}{statuses.total():12,}{statuses.total() - statuses[200]:11,}{server.megabytes():10,.0f}")
    if statuses.keys() != {200}:
        raise SystemExit(f"Some requests failed: {dict(statuses)}")


def offer(server, requests, rate, seconds, spells):
    """Send at a steady rate, however the server keeps up. Return each spell's latencies, statuses and memory."""
    latencies, statuses, megabytes = [[] for _ in range(spells)], [Counter() for _ in range(spells)], []
    idle, stream = [], cycle(requests)

    async def one(spell, due):
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", server.port)
        status = await exchange(reader, writer, next(stream))
        statuses[spell][status] += 1
        if status == 200:
            latencies[spell].append(perf_counter() - due)
        idle.append((reader, writer))

    async def every():
        started = perf_counter()
        async with asyncio.TaskGroup() as group:
            for spell in range(spells):
                for due in started + spell * seconds + np.arange(0, seconds, 1 / rate):
                    await asyncio.sleep(max(due - perf_counter(), 0))
                    group.create_task(one(spell, due))
                megabytes.append(group.create_task(asyncio.to_thread(server.megabytes)))
        for _, writer in idle:
            writer.close()

    uvloop.run(every())
    return zip(latencies, statuses, (task.result() for task in megabytes), strict=True)


def overload(server, requests, seconds):
    """The spells of overload follow without a pause, and show whether latency or memory grows as it lasts."""
    throughput(server, requests, seconds / 3)
    capacity = throughput(server, requests, seconds)[0]
    print(f"{'Load':10}{'offered/s':>11}{'answered/s':>12}{'shed':>7}{'median ms':>11}{'99% ms':>9}{'MB':>7}")
    for load, spells in ((0.5, 1), (1, 1), (5, 4)):
        for latencies, statuses, megabytes in offer(server, requests, load * capacity, seconds, spells):
            if statuses.keys() - {200, 503}:
                raise SystemExit(f"Some requests failed: {dict(statuses)}")
            middle, high = 1000 * np.percentile(latencies, [50, 99])
            print(
                f"{f'{load}x':10}{load * capacity:11,.0f}{statuses[200] / seconds:12,.0f}"
                f"{statuses[503] / statuses.total():7.0%}{middle:11.1f}{high:9.1f}{megabytes:7,.0f}"
            )

    clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(BURST)]
    for client, message in zip(clients, requests, strict=False):
        client.sendall(message)
    for client in clients:
        client.close()
    started = perf_counter()
    while send(server, iter(requests[:1]))[200] == 0:
        sleep(0.01)
    print(f"After {BURST} clients asked and left, the next was answered in {1000 * (perf_counter() - started):.0f} ms.")
    counts = server.client.get(f"http://127.0.0.1:{server.port}/metrics").text
    print(*re.findall(r"^chebycf_requests_(?:shed|abandoned)_total .*", counts, re.M), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model file, which is left as it is")
    parser.add_argument("--seconds", type=float, default=3, help="the length of one round of one route")
    parser.add_argument("--requests", type=int, default=100_000, help="the fewest to send across the swaps")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--overload", action="store_true", help="offer long lists at five times the capacity")
    arguments = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command does.

    if arguments.overload:
        with serving(arguments.model, app_with_empty_route, arguments.workers) as server:
            overload(server, sample_requests(arguments.model, LONG_LIST)[0], arguments.seconds)
        return
    by_user, by_history = sample_requests(arguments.model)
    with TemporaryDirectory() as folder:
        served = shutil.copyfile(arguments.model, Path(folder) / "served.chebycf")
        with serving(served, app_with_empty_route, arguments.workers) as server:
            with serving(served, bare_app, arguments.workers) as bare:
                contestants = {
                    "Empty route, this server": (server, [request("/empty")]),
                    "Empty route, bare FastAPI": (bare, [request("/empty")]),
                    "GET /recommend, a user": (server, by_user),
                    "POST /recommend, a history": (server, by_history),
                }
                race(contestants, arguments.seconds)
            mixed = [*chain.from_iterable(zip(by_user, by_history, strict=True))]
            swaps(server, mixed, arguments.requests, arguments.model, served)


if __name__ == "__main__":
    main()
