"""Each command as a process that is interrupted, or that meets a full disk, a read-only folder or a closed pipe."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from graphs import clustered, drifting

import chebycf

WRITERS = {
    "fit": "fit log.csv -o out/model --eta 4",
    "update": "update out/model split/test.csv -o out/model",
    "compile": "compile out/model -o out/model",
    "recommend": "recommend out/model -o out/table.parquet",
    "similar": "similar out/model -o out/table.csv",
    "explain": "explain out/model --user 0 --item 1 -o out/table.csv",
    "split": "split log.csv --train out/table.csv --test out/table.parquet",
    "tune": "tune log.csv --phi 1 --eta 4 -o out/table.csv",
    "report": "report out/model -o out/page.html --no-tuning",
    "reproduce": "reproduce split --only table-4 -o out/results",
}
PRINTERS = {
    "help": "--help",
    "demo": "demo",
    "recommend": "recommend out/model",
    "similar": "similar out/model --format table",
    "explain": "explain out/model --user 0 --item 1",
    "info": "info out/model",
    "evaluate": "evaluate out/model split/test.csv",
    "tune": "tune log.csv --phi 1 --eta 4",
    "reproduce": "reproduce split --only table-4 -o results",
}
SERVE = "serve out/model --port 0"
EVERY = PRINTERS | WRITERS | {"serve": SERVE}
INTERRUPTING = """
import signal, sys
event, word = sys.argv.pop(1), sys.argv.pop(1)
sys.addaudithook(lambda name, details: name == event and word in str(details[0]) and signal.raise_signal(signal.SIGINT))
from chebycf.__main__ import run
run()
"""


def each(commands):
    return pytest.mark.parametrize("command", commands.values(), ids=commands)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("out", "split", "temporary"):
        Path(name).mkdir()
    log = drifting(120, 60, 1200)
    for path, rows in {"log.csv": log, "split/train.csv": log[:1000], "split/test.csv": log[1000:]}.items():
        rows.to_csv(path, index=False)
    chebycf.fit("split/train.csv", chebycf.ChebyCF(eta=4), table=False).save("out/model")
    for name in ("table.csv", "table.parquet", "page.html"):
        Path("out", name).write_text("yesterday's")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Under a limit on size, Python would cache half a module.


@pytest.fixture(autouse=True)
def signals_that_reach_commands():
    """A suite that runs in the background ignores these, and its commands would rightly do so too."""
    ignored = [number for number in (signal.SIGINT, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_IGN]
    for number in ignored:
        signal.signal(number, lambda *_: None)
    yield
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)


def files():
    paths = [*Path("out").rglob("*"), *Path("temporary").iterdir()]
    return {path: path.is_file() and path.read_bytes() for path in paths if path.is_file() or "out" not in path.parts}


def start(command, program=("-m", "chebycf"), wrapper=(), **options):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen([*wrapper, sys.executable, *program, *command.split()], **streams | options)


def last_words(process):
    with process:
        try:
            remarks = process.communicate(timeout=300)[1]
        finally:
            process.kill()
    assert not re.search("Traceback|Exception|Errno", remarks), remarks
    return remarks.rstrip("\n").rpartition("\n")[2]


def fails_and_loses_nothing(message, *arguments, status=1, **options):
    before, process = files(), start(*arguments, **options)
    assert re.fullmatch(message, last_words(process))
    assert process.returncode == status
    assert files() == before


def interrupted_at(event, word, command, **options):
    program = "-c", INTERRUPTING, event, word
    fails_and_loses_nothing(r"Interrupted\.", command, program, status=-signal.SIGINT, **options)


def with_room_for(n_bytes):
    """A limit on a file's size fails a write just as a full disk does, and needs no privilege."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, n_bytes))}


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@each(EVERY)
def test_ctrl_c_during_the_imports(command):
    interrupted_at("import", "typer" if command == "--help" else "numpy._core", command)


@each(WRITERS | {"serve": SERVE})
def test_ctrl_c_when_the_new_file_is_all_but_in_place(command):
    interrupted_at("os.rename", ".partial", command)


def test_ctrl_c_while_a_kernel_is_compiled(tmp_path):
    interrupted_at("import", "numba.np.arraymath", WRITERS["fit"], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})


def test_ctrl_c_while_a_log_is_copied_to_be_read():
    interrupted_at("import", "duckdb", WRITERS["fit"] + " --encoding cp1252")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_inside_the_kernels_ends_a_long_job_at_once(number):
    chebycf.fit(clustered(1500, 1800), chebycf.ChebyCF(order=64), tolerance=0, table=False).save("large")
    before, process = files(), start("recommend large -o out/table.csv" + " --user 1" * 50_000)
    while process.poll() is None and not any(Path("out").glob("*.partial")):
        time.sleep(0.02)
    time.sleep(0.5)
    process.send_signal(number)
    assert (last_words(process), process.returncode, files()) == ("Interrupted.", -number, before)


@pytest.mark.parametrize("line", ["Serving on", "Started server process"])
def test_ctrl_c_at_a_terminal_reaches_a_server_and_its_workers(line):
    before, process = files(), start(SERVE)
    assert any(line in remark for remark in process.stderr)
    time.sleep(0.5)
    os.killpg(process.pid, signal.SIGINT)
    assert "Stopping" in last_words(process)
    assert (process.returncode, files()) == (0, before)


@each(WRITERS)
def test_a_full_disk(command):
    fails_and_loses_nothing(r"Error: Cannot write out/\S+: File too large\.", command, **with_room_for(64))


@each({"serve": SERVE, "fit": WRITERS["fit"] + " --encoding cp1252"})
def test_a_full_temporary_folder(command):
    fails_and_loses_nothing(r"Error: .*TMPDIR.*: File too large\.", command, **with_room_for(64))


def test_kernels_that_cannot_be_cached_still_run(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    process = start(PRINTERS["explain"], env=os.environ | cache, **with_room_for(4000))
    assert "add up to" in last_words(process)
    assert not list(tmp_path.rglob("*.nbc*"))


@each(PRINTERS)
def test_standard_output_on_a_full_disk(command):
    with Path("/dev/full").open("w") as full:
        fails_and_loses_nothing(r"Error: Cannot write the output: No space left on device\.", command, stdout=full)


@each(WRITERS)
def test_a_read_only_folder(command):
    Path("out").chmod(0o555)
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root writes anywhere, and there is no setpriv to take that away")
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    fails_and_loses_nothing(r"Error: Cannot write .*out/.*(read-only|Permission denied)\.", command, wrapper=wrapper)


@each(PRINTERS)
def test_a_closed_pipe_ends_a_command_quietly(command, closed_pipe):
    fails_and_loses_nothing("(?!Error).*", command, stdout=closed_pipe)


@each({name: command for name, command in WRITERS.items() if name != "reproduce"})
def test_a_file_is_written_though_nobody_hears_the_remarks(command, closed_pipe):
    before = files()
    assert start(command, stdout=closed_pipe, stderr=closed_pipe).wait() == 0
    assert files().keys() == before.keys()
    assert files() != before


def test_streams_that_were_never_open():
    assert start(PRINTERS["explain"], preexec_fn=lambda: (os.close(1), os.close(2))).wait() == 0
