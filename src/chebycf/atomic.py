"""Files that appear only when they are complete, and scratch space that never outlasts its job."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chebycf.errors import OutputError

TEMPORARY_FOLDER = "to the temporary folder, which TMPDIR can move"

_scratch_paths: set[Path] = set()


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that `path` leads to, or say why nothing can be written there."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise OutputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not target.parent.is_dir():
        raise OutputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise OutputError(f"Cannot write {path}: the folder {target.parent} is read-only.")
    return target


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name the place in the error for a write that fails."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {place}: {os.strerror(error.errno) if error.errno else error}.") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write. It takes the place of `path` if the block ends without an error."""
    with replacing_all([path]) as (scratch,), writing_to(path):
        yield scratch


@contextmanager
def replacing_all(paths: Iterable[str | os.PathLike[str]]) -> Iterator[list[Path]]:
    """Yield a scratch path for each. None takes its place until all are on the disk."""
    with ExitStack() as cleanup:
        files = []
        for path in paths:
            target = check_writable(path)
            scratch = cleanup.enter_context(_scratch(target.parent, ".chebycf-{}.partial"))
            with writing_to(path):
                scratch.touch(exist_ok=False)
                if target.exists():
                    shutil.copymode(target, scratch)
                files.append((path, target, scratch, scratch.stat().st_mode))
        yield [scratch for _, _, scratch, _ in files]
        for path, _, scratch, mode in files:
            with writing_to(path), scratch.open("rb+") as written:
                os.fsync(written.fileno())
                scratch.chmod(mode)  # A writer may have put a file of its own in the scratch file's place.
        for path, target, scratch, _ in files:
            with writing_to(path):
                scratch.replace(target)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder in the system's temporary one."""
    with ExitStack() as cleanup:
        with writing_to(TEMPORARY_FOLDER):
            folder = cleanup.enter_context(_scratch(Path(tempfile.gettempdir()), "chebycf-{}"))
            folder.mkdir(0o700)
        yield folder


def discard_scratch() -> None:
    """Remove all scratch files and folders, for a process that is about to end without unwinding."""
    for path in list(_scratch_paths):
        _remove(path)


@contextmanager
def _scratch(folder: Path, pattern: str) -> Iterator[Path]:
    _scratch_paths.add(path := folder / pattern.format(secrets.token_hex(6)))
    try:
        yield path
    finally:
        _remove(path)
        _scratch_paths.discard(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
