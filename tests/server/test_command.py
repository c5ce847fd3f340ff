import json
import os
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from graphs import log
from prometheus_client.parser import text_string_to_metric_families

import chebycf

CLOSE = {"Connection": "close"}  # So that requests spread over the workers.


def model_that_lists(item):
    return chebycf.fit(log(u0="a", u1=["a", item]), chebycf.ChebyCF(eta=2))


def listed(client):
    return client.get("/recommend?user=u0&n=1").raise_for_status().json()["items"][0]["item_id"]


def mapped_models(command):
    """Return the model files that each worker maps. One that has been replaced ends in "(deleted)"."""
    folder = str(command.model_file.parent)
    maps = [[area.path for area in worker.memory_maps()] for worker in command.workers]
    return [[path for path in paths if path.startswith(folder) and not path.endswith(".db")] for paths in maps]


def wait_until_every_worker_lists(command, client, item):
    command.wait_for(lambda: listed(client) == item)
    [snapshot] = command.temporary.glob("*/model")
    command.wait_for(lambda: mapped_models(command) == [[str(snapshot)]] * 2)


def samples(client, name):
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = [sample for family in families for sample in family.samples if sample.name == name]
    return {tuple(value for _, value in sorted(sample.labels.items())): sample.value for sample in found}


@contextmanager
def steady_requests(command):
    """Yield the set of the items that are listed meanwhile. Any failed request fails the test."""
    seen, done = set(), threading.Event()

    def ask(headers):
        with command.client(headers=headers) as client:
            while not done.wait(0.002):
                seen.add(listed(client))

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask, headers) for headers in ({}, CLOSE)]
        try:
            command.wait_for(lambda: seen)
            yield seen
        finally:
            done.set()
    for asker in askers:
        asker.result()


@pytest.fixture(scope="module")
def command(start_command):
    command = start_command(model_that_lists("first"), "--workers", "2")
    command.wait_for(lambda: len(command.workers) == 2)
    return command


@pytest.fixture
def client(command):
    with command.client(headers=CLOSE) as client:
        yield client


def test_a_replaced_file_is_taken_up_without_a_failed_request(command, client, tmp_path):
    before = listed(client)
    with steady_requests(command) as seen:
        model_that_lists("renamed").save(command.model_file)
        wait_until_every_worker_lists(command, client, "renamed")
        command.wait_for(lambda: "renamed" in seen)

        model_that_lists("copied").save(tmp_path / "other")
        shutil.copyfile(tmp_path / "other", command.model_file)
        wait_until_every_worker_lists(command, client, "copied")
        command.wait_for(lambda: "copied" in seen)
    assert seen == {before, "renamed", "copied"}
    [modified] = samples(client, "chebycf_model_modified_timestamp_seconds").values()
    assert modified == pytest.approx(command.model_file.stat().st_mtime, abs=1e-3)


def test_a_damaged_file_is_refused_and_the_old_model_serves(command, client):
    file, before = command.model_file, listed(client)
    whole = file.read_bytes()
    damages = {
        "checksum": lambda: file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1])),
        "not a chebycf model file": lambda: os.truncate(file, 0),
        "no such file": file.unlink,
    }
    with steady_requests(command) as seen:
        for reason, damage in damages.items():
            damage()
            command.wait_for(lambda reason=reason: reason in (client.get("/info").json()["refusal"] or ""))
            assert str(file) in client.get("/info").json()["refusal"]
            assert reason in command.log
    assert seen == {before}
    assert client.get("/health").json().items() >= {"status": "ok", "replacement_refused": True}.items()
    assert samples(client, "chebycf_model_replacement_refused") == {(): 1}

    model_that_lists("mended").save(file)
    wait_until_every_worker_lists(command, client, "mended")
    assert client.get("/health").json()["replacement_refused"] is False


def test_metrics_add_up_over_the_workers_and_outlive_one(command, client):
    for stopped in command.workers:
        stopped.suspend()  # The other one has to answer.
        try:
            for number in range(3):
                client.get(f"/similar?item=unknown{number}")
                client.request("PUT", f"/unknown{number}")
        finally:
            stopped.resume()
    stopped.kill()
    command.wait_for(lambda: len(command.workers) == 2 and stopped not in command.workers)
    counts = samples(client, "chebycf_requests_total")
    assert (counts["GET", "/similar", "404"], counts["other", "other", "404"]) == (6, 6)
    assert samples(client, "chebycf_request_duration_seconds_count")["/similar",] == 6
    assert samples(client, "chebycf_requests_shed_total").keys() == {()}
    assert samples(client, "chebycf_requests_abandoned_total") == {(): 0}
    assert "unknown" not in client.get("/metrics").text


def test_a_signal_lets_a_request_finish_and_leaves_nothing_behind(start_command, key):
    command = start_command(model_that_lists("b"), "--access-log", key=key)
    body = b'{"user": "u0"}'
    head = f"Host: x\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    with command.client() as client:
        assert client.get("/recommend?user=u0").status_code == 401
    with socket.create_connection(("127.0.0.1", command.port), timeout=120) as connection:
        connection.sendall(f"POST /recommend HTTP/1.1\r\n{head}".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        [worker] = command.workers
        command.process.terminate()
        command.wait_for(lambda: "Waiting for connections to close" in command.log)
        connection.sendall(body)
        answer = connection.makefile("rb").read()
    assert json.loads(answer.partition(b"\r\n\r\n")[2])["items"][0]["item_id"] == "b"
    assert command.process.wait(120) == 0
    assert not worker.is_running()
    assert not list(command.temporary.iterdir())
    assert '"POST /recommend HTTP/1.1" 200' in command.log
    assert key not in command.log


def test_workers_do_not_outlive_a_killed_supervisor(start_command, chain_model):
    command = start_command(chain_model)
    [worker] = command.wait_for(lambda: command.workers)
    command.process.kill()
    command.wait_for(lambda: f"Finished server process [{worker.pid}]" in command.log)
    with socket.create_server(("127.0.0.1", command.port)) as successor:
        assert successor.getsockname()[1] == command.port


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--port", "0"], "model.chebycf is not a chebycf model file"),
        (["--port", "70000"], "--port must be"),
        (["--workers", "0"], "--workers must be"),
        (["--threads", "0"], "--threads must be"),
        (["--host", "0.0.0.0"], "CHEBYCF_API_KEY"),
        (["--host", "a..b"], "--host must be"),
    ],
)
def test_a_mistake_is_one_plain_line(run, tmp_path, monkeypatch, options, message):
    monkeypatch.setenv("CHEBYCF_API_KEY", "")
    (tmp_path / "model.chebycf").write_text("user,item")
    [line] = run("serve", tmp_path / "model.chebycf", *options, fails=True).err.splitlines()
    assert message in line


def test_a_port_in_use_is_one_plain_line(run, command):
    [line] = run("serve", command.model_file, "--port", command.port, fails=True).err.splitlines()
    assert f"port {command.port} of 127.0.0.1: it is in use" in line


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "chebycf.server.supervisor", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    [line] = run("serve", "model", fails=True).err.splitlines()
    assert 'pip install ".[serve]"' in line
