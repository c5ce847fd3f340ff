"""The DuckDB that parses and writes our files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chebycf.atomic import scratch_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Workspace:
    """A database and a scratch folder for one job. Each is made at its first use, which a frame may never come to."""

    def __init__(self, threads: int, cleanup: ExitStack) -> None:
        self.threads, self._cleanup, self._numbers = threads, cleanup, count()

    @cached_property
    def database(self) -> DuckDBPyConnection:
        import duckdb

        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "arrow_large_buffer_size": True,
            "python_enable_replacements": False,
            "temp_directory": str(self.scratch_file()),
            "threads": self.threads,
        }
        database = self._cleanup.enter_context(duckdb.connect(config=settings))
        for setting in ("enable_progress_bar = false", "TimeZone = 'UTC'"):
            database.execute(f"SET {setting}").fetchall()
        return database

    def scratch_file(self) -> Path:
        """Return an unused path."""
        return self._folder / str(next(self._numbers))

    @cached_property
    def _folder(self) -> Path:
        return self._cleanup.enter_context(scratch_folder())


@contextmanager
def workspace(threads: int) -> Iterator[Workspace]:
    with ExitStack() as cleanup:
        yield Workspace(threads, cleanup)


def literal(text: object) -> str:
    """Quote text for SQL, so that it stays a value whatever it holds."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"
