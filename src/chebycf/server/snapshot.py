"""The private copy of the model file, which the supervisor keeps up to date and the workers map.

They cannot map the user's file. Writing over it, as `cp` does, would change the model under a request or kill them.
"""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from chebycf.atomic import TEMPORARY_FOLDER, replacing
from chebycf.errors import ChebyCFError, ModelFileError
from chebycf.progress import printable
from chebycf.server.served import Served
from chebycf.server.watching import FileWatch

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """Where the copy is and how to open it. Beside it is the reason why the latest file was refused, if it was."""

    folder: Path
    device: str = "cpu"
    threads: int = 1

    @property
    def model_file(self) -> Path:
        return self.folder / "model"

    @property
    def refusal_file(self) -> Path:
        return self.folder / "refusal"

    def open(self, path: Path) -> Served:
        return Served(path, device=self.device, threads=self.threads)

    def refusal(self) -> str | None:
        try:
            return self.refusal_file.read_text("utf-8")
        except FileNotFoundError:
            return None


class Publisher:
    """The supervisor's side. Only a copy that has loaded and answered requests becomes the snapshot."""

    def __init__(self, source: Path, snapshot: Snapshot) -> None:
        self._source = source
        self._snapshot = snapshot
        self._watch = FileWatch(source)
        self._publish()

    def refresh(self) -> None:
        if not self._watch.has_changed():
            return
        try:
            self._publish()
        except Exception as error:  # Whatever is wrong with the new file, the old model stays and the watch goes on.
            reason = printable(error if isinstance(error, ChebyCFError) else repr(error))
            _log.error("The new file is refused, and the old model stays in service. %s", reason)
            self._record(reason)

    def _publish(self) -> None:
        if not self._source.is_file():
            raise ModelFileError(f"Cannot read the model file {self._source}: there is no such file.")
        with replacing(self._snapshot.model_file) as copy:
            self._copy_to(copy)
            try:
                model = self._snapshot.open(copy).model
            except ModelFileError as error:
                raise ModelFileError(str(error).replace(str(copy), str(self._source))) from error
        self._snapshot.refusal_file.unlink(missing_ok=True)
        _log.info("Loaded %s: %s", printable(self._source), model)

    def _copy_to(self, copy: Path) -> None:
        try:
            status = self._source.stat()
            shutil.copyfile(self._source, copy)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        except OSError as error:
            raise ModelFileError(
                f"Cannot copy the model file {self._source} {TEMPORARY_FOLDER}: {error.strerror or error}."
            ) from error

    def _record(self, refusal: str) -> None:
        try:
            with replacing(self._snapshot.refusal_file) as note:
                note.write_text(refusal, "utf-8", "backslashreplace")
        except ChebyCFError as error:  # A full disk, which may also be why the model was refused.
            _log.error("%s", error)


class Follower:
    """A worker's side. `served` moves to a new snapshot once that is ready, so requests never wait for one."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._watch = FileWatch(snapshot.model_file)
        self.served = snapshot.open(snapshot.model_file)

    def refresh(self) -> None:
        if not self._watch.has_changed():
            return
        try:
            self.served = self._snapshot.open(self._snapshot.model_file)
        except Exception:
            _log.exception("This worker cannot open the new model, and keeps the old one.")
