"""Commands that are interrupted, or that meet a full disk, a read-only folder or a closed pipe.

Every command meets each fault in this process. One of them also meets it in a process of its own.
"""

import errno
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from graphs import clustered, drifting, log

import chebycf
from chebycf import atomic
from chebycf.reproduce.store import program_digest

WRITERS = {
    "fit": "fit log.csv -o out/model --eta 4",
    "update": "update out/model split/test.csv -o out/model",
    "compile": "compile out/model -o out/model",
    "forget": "forget out/model --user 0 -o out/model",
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
INTERRUPTING = """
import signal, sys
event, word = sys.argv.pop(1), sys.argv.pop(1)
sys.addaudithook(lambda name, details: name == event and word in str(details[0]) and signal.raise_signal(signal.SIGINT))
from chebycf.__main__ import run
run()
"""
ONE_AFTER_ANOTHER = """
import sys
from chebycf.cli import main
for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as ending:
        print(ending.code or "Done.", file=sys.stderr)
"""


def each(commands):
    return pytest.mark.parametrize("command", commands.values(), ids=commands)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    for name in ("out", "split", "temporary"):
        (folder / name).mkdir()
    events = drifting(120, 60, 1200)
    for path, rows in {"log.csv": events, "split/train.csv": events[:1000], "split/test.csv": events[1000:]}.items():
        rows.to_csv(folder / path, index=False)
    chebycf.fit(folder / "split/train.csv", chebycf.ChebyCF(eta=4), table=False).save(folder / "out/model")
    for name in ("table.csv", "table.parquet", "page.html"):
        (folder / "out" / name).write_text("yesterday's")
    return folder


@pytest.fixture(autouse=True)
def folder(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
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


@pytest.fixture
def refused(run):
    def refused(message, command):
        before = files()
        assert re.fullmatch(message, run(*command.split(), fails=True).err.splitlines()[-1])
        assert files() == before

    return refused


@contextmanager
def room_for(n_bytes):
    """A limit on a file's size fails a write just as a full disk does, and needs no privilege."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def stream_to(place, name):
    """Replace a standard stream with a real one, which may fail again as it is closed."""
    stream = open(place, "w")  # noqa: PTH123, SIM115
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, name, stream)
            yield stream
    finally:
        with suppress(OSError):
            stream.close()


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return writing


@pytest.mark.parametrize(("module", "command"), [("typer", "--help"), ("numpy._core", WRITERS["fit"])])
def test_ctrl_c_during_the_imports(module, command):
    interrupted_at("import", module, command)


@each({"update": WRITERS["update"], "serve": SERVE})
def test_ctrl_c_when_the_new_file_is_all_but_in_place(command):
    interrupted_at("os.rename", ".partial", command)


@each(WRITERS)
def test_what_ctrl_c_removes_is_all_that_a_command_has_written_by_then(run, monkeypatch, command):
    def interrupt(*_):
        atomic.discard_scratch()
        left.append(files())
        sys.exit(1)

    before, left = files(), []
    monkeypatch.setattr(Path, "replace", interrupt)
    run(*command.split(), fails=True)
    assert left == [before]


def test_process_1_of_a_container_does_not_pass_for_finished():
    wrapper = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("needs a namespace for process ids")
    program = "-c", INTERRUPTING.replace("SIGINT", "SIGTERM"), "import", "numpy._core"
    fails_and_loses_nothing(r"Interrupted\.", WRITERS["fit"], program, status=128 + signal.SIGTERM, wrapper=wrapper)


def test_ctrl_c_while_a_kernel_is_compiled(tmp_path):
    interrupted_at("import", "numba.np.arraymath", WRITERS["fit"], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})


def test_ctrl_c_while_a_log_is_copied_to_be_read():
    interrupted_at("import", "duckdb", WRITERS["fit"] + " --encoding cp1252")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_other_signals_end_a_command_as_ctrl_c_does(name):
    program = "-c", INTERRUPTING.replace("SIGINT", name), "import", "typer"
    fails_and_loses_nothing(r"Interrupted\.", WRITERS["fit"], program, status=-signal.Signals[name])


def test_a_signal_inside_the_kernels_ends_a_long_job_at_once():
    chebycf.fit(clustered(1500, 1800), chebycf.ChebyCF(order=64), tolerance=0, table=False).save("large")
    before, process = files(), start("recommend large -o out/table.csv" + " --user 1" * 50_000)
    while process.poll() is None and not any(Path("out").glob("*.partial")):
        time.sleep(0.02)
    time.sleep(0.5)
    process.send_signal(signal.SIGTERM)
    assert (last_words(process), process.returncode, files()) == ("Interrupted.", -signal.SIGTERM, before)


@pytest.mark.parametrize("line", ["Serving on", "Started server process"])
def test_ctrl_c_at_a_terminal_reaches_a_server_and_its_workers(line):
    before, process = files(), start(SERVE)
    assert any(line in remark for remark in process.stderr)
    time.sleep(0.5)
    os.killpg(process.pid, signal.SIGINT)
    assert "Stopping" in last_words(process)
    assert (process.returncode, files()) == (0, before)


@each(WRITERS)
def test_a_full_disk(refused, command):
    with room_for(64):
        refused(r"Error: Cannot write (out/\S+|to the temporary folder.*): File too large\.", command)


@each({"serve": SERVE, "fit": WRITERS["fit"] + " --encoding cp1252"})
def test_a_full_temporary_folder(refused, command):
    with room_for(64):
        refused(r"Error: .*TMPDIR.*: File too large\.", command)


@each({name: command for name, command in WRITERS.items() if name != "reproduce"})
def test_a_destination_is_tried_before_anything_is_read(refused, command):
    Path("log.csv").unlink()
    Path("out/model").write_bytes(b"")
    with room_for(0):
        refused(r"Error: Cannot write (out/\S+|to the temporary folder.*): File too large\.", command)


def test_a_name_that_is_too_long_and_a_read_only_file_are_refused_first(refused):
    refused(r"Error: Cannot write out/m+: File name too long\.", f"fit absent.csv -o out/{'m' * 300}")
    Path("out/table.csv").chmod(0o444)
    refused(r"Error: Cannot write out/table\.csv: the file is read-only\.", "tune absent.csv -o out/table.csv")


@each(WRITERS)
def test_a_mount_that_refuses_chmod(run, monkeypatch, command):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    before = files()
    monkeypatch.setattr(os, "chmod", refuse)
    run(*command.split())
    assert files() != before
    assert not list(Path("out").rglob(".*"))


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode):
    Path("out/table.csv").chmod(mode)
    with atomic.replacing("out/table.csv") as scratch:
        assert scratch.stat().st_mode & 0o777 & ~mode == 0
    assert Path("out/table.csv").stat().st_mode & 0o777 == mode


def test_kernels_that_cannot_be_cached_still_run(tmp_path):
    with room_for(4000):
        process = start(PRINTERS["explain"], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")})
    assert "add up to" in last_words(process)
    assert not list(tmp_path.rglob("*.nbc*"))


@each(PRINTERS)
def test_standard_output_on_a_full_disk(refused, command):
    with stream_to("/dev/full", "stdout"):
        refused(r"Error: Cannot write the output: No space left on device\.", command)


@each(PRINTERS)
def test_a_closed_pipe_ends_a_command_quietly(refused, command):
    with stream_to(closed_pipe(), "stdout"):
        refused("1", command)


def test_python_has_no_last_word_on_output_that_cannot_be_written():
    with Path("/dev/full").open("w") as full, os.fdopen(closed_pipe(), "w") as pipe:
        fails_and_loses_nothing(r"Error: Cannot write the output: No space left on device\.", "--help", stdout=full)
        fails_and_loses_nothing("", PRINTERS["info"], stdout=pipe)


def test_a_read_only_folder():
    Path("out").chmod(0o555)
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root writes anywhere, and there is no setpriv to take that away")
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    before, process = files(), start("", ["-c", ONE_AFTER_ANOTHER, *WRITERS.values()], wrapper)
    remarks = process.communicate(timeout=300)[1]
    assert len(re.findall(r"^Error: Cannot write .*out/.*Permission denied\.$", remarks, re.M)) == len(WRITERS)
    assert files() == before


@each({name: command for name, command in WRITERS.items() if name != "reproduce"})
def test_a_file_is_written_though_nobody_hears_the_remarks(run, command):
    before = files()
    with stream_to(closed_pipe(), "stderr") as stream:
        stream.reconfigure(line_buffering=True)
        run(*command.split())
    assert files().keys() == before.keys()
    assert files() != before


def test_remarks_that_nobody_heard_leave_the_status_0():
    with os.fdopen(closed_pipe(), "w") as pipe:
        assert start(WRITERS["explain"], stdout=pipe, stderr=pipe).wait() == 0


def test_text_that_the_consoles_code_page_lacks_is_spelt_out():
    chebycf.fit(log(ann=["茶", "é"], bo="é"), chebycf.Popular()).save("tea")
    console = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "stdout": subprocess.PIPE, "encoding": "cp1252"}
    process = start("recommend tea --include-seen --format table", **console)
    assert {"é", r"\u8336"} <= set(process.communicate(timeout=300)[0].split())
    assert process.returncode == 0


def test_the_package_runs_from_a_zip(tmp_path):
    package = Path(chebycf.__file__).parent
    with zipfile.ZipFile("chebycf.zip", "w") as archive:
        for file in package.rglob("*"):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
    program = """
import chebycf
from fastapi.testclient import TestClient
from pathlib import Path
from chebycf.report.pages import render
from chebycf.reproduce.parts import published
from chebycf.reproduce.store import program_digest
from chebycf.server.access import Access
from chebycf.server.app import create_app
from chebycf.server.snapshot import Snapshot

client = TestClient(create_app(Snapshot(Path("out")), Access()), "http://localhost")
statuses = {client.get(path).status_code for path in ("/", "/static/page.js", "/recommend?user=0")}
page = render("base.html", title="Tea")
print(".zip" in chebycf.__file__, statuses, "<title>Tea" in page, published("gowalla", 2).empty, program_digest())
"""
    chebycf.fit("log.csv", chebycf.Popular()).save("out/model")
    places = {"PYTHONPATH": str(tmp_path / "chebycf.zip"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | places, text=True)
    assert printed == f"True {{200}} True False {program_digest()}\n"


def test_streams_that_were_never_open():
    assert start(PRINTERS["explain"], preexec_fn=lambda: (os.close(1), os.close(2))).wait() == 0
