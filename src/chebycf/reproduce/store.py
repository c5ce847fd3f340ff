"""The folder of results, in which each finished measurement outlives an interruption."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from chebycf.atomic import replacing
from chebycf.errors import OutputError


class NotMeasuredError(Exception):
    """A store that only replays was asked for something new."""


class Store:
    """Files a measurement under all that it depends on: the data, the program, and its own key."""

    def __init__(self, folder: str | os.PathLike[str], data_digest: str) -> None:
        self.folder = Path(folder).expanduser()
        self.only_replays = False
        self._own = self.folder / "measurements" / data_digest
        if self.folder.exists() and not self._own.is_dir() and (self.folder.is_file() or any(self.folder.iterdir())):
            holds = "the results of other data" if self._own.parent.is_dir() else "other files"
            raise OutputError(f"Cannot write to {folder}: it holds {holds}. Give a new or empty folder.")
        try:
            self._own.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"Cannot write to {folder}: {error.strerror}.") from error

    def remembered[T](self, key: str, measure: Callable[[], T]) -> T:
        """Return what `measure` does or did, which must be of types that JSON holds."""
        file = self._own / f"{hashlib.sha256(f'{program_digest()} {key}'.encode()).hexdigest()[:32]}.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved: T = json.loads(file.read_bytes())["result"]
            return saved
        if self.only_replays:
            raise NotMeasuredError(key)
        record: dict[str, Any] = {"key": key, "result": (result := measure())}
        with replacing(file) as scratch:
            scratch.write_text(json.dumps(record), encoding="utf-8")
        return result


@cache
def program_digest() -> str:
    """A version number would miss a change to a checkout."""
    return hashlib.sha256(_source_of(files("chebycf"))).hexdigest()


def _source_of(place: Traversable) -> bytes:
    if place.is_dir():
        return b"".join(map(_source_of, sorted(place.iterdir(), key=lambda child: child.name)))
    return place.read_bytes() if place.name.endswith(".py") else b""
