"""Files that appear only when they are complete, and scratch space that never outlasts its job."""

import os
import secrets
import shutil
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from chebycf.errors import OutputError

TEMPORARY_FOLDER = "to the temporary folder, which TMPDIR can move"

_scratch_paths: set[Path] = set()


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Return the file that `path` leads to, or say why it cannot be written. It tries, as permissions can mislead."""
    target = _target(path)
    with _scratch(target.parent, ".chebycf-{}.trial") as trial, writing_to(path):
        trial.write_bytes(b"?")
    return target


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(os.path.realpath(Path(path).expanduser()))
    if not target.parent.is_dir():
        raise OutputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    with writing_to(path), suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OutputError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
        if not mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
            raise OutputError(f"Cannot write {path}: the file is read-only.")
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
            target = _target(path)
            scratch = cleanup.enter_context(_scratch(target.parent, ".chebycf-{}.partial"))
            with writing_to(path):
                # It is never open to more people than the file that it replaces.
                kept = target.stat().st_mode if target.exists() else None
                scratch.touch(stat.S_IMODE(kept or 0o666) | stat.S_IRUSR | stat.S_IWUSR, exist_ok=False)
                files.append((path, target, scratch, kept or scratch.stat().st_mode))
        yield [scratch for _, _, scratch, _ in files]
        for path, _, scratch, mode in files:
            with writing_to(path), scratch.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # Some mounts, such as SMB, FAT and buckets, set the modes themselves.
                scratch.chmod(mode)  # A writer may have put a file of its own in the scratch file's place.
        for path, target, scratch, _ in files:
            with writing_to(path):
                scratch.replace(target)


@contextmanager
def sole_writer(path: str | os.PathLike[str], on_wait: Callable[[], None]) -> Iterator[None]:
    """Take turns with the other processes that ask for this file. A turn ends with its process, however that ends."""
    from filelock import FileLock, Timeout

    target = _target(path)
    lock = FileLock(target.with_name(f".chebycf-{zlib.crc32(os.fsencode(target.name.casefold())):08x}.lock"))
    with writing_to(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        # Only its holder removes the lock's file. Whoever then gets the removed one tries again.
        with _removing(Path(lock.lock_file)):
            yield
    finally:
        lock.release()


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


def _scratch(folder: Path, pattern: str) -> AbstractContextManager[Path]:
    return _removing(folder / pattern.format(secrets.token_hex(6)))


@contextmanager
def _removing(path: Path) -> Iterator[Path]:
    _scratch_paths.add(path)
    try:
        yield path
    finally:
        _scratch_paths.discard(path)
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
