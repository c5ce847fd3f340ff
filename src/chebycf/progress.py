"""Progress bars and remarks, on standard error."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_LOG = logging.getLogger("chebycf")
# Control characters, line separators and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Advance = Callable[[int], None]


def no_progress(steps: int) -> None:
    """The `Advance` of a job without a bar."""


def say(text: object) -> None:
    """Print a line on standard error. A job goes on if nobody is listening."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr)


def printable(text: object) -> str:
    """Return text with its control characters spelt out, so that a terminal shows them and obeys none."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


class Reporter:
    """Tells the user how a job is going. `show=None` shows it only where standard error is a terminal."""

    def __init__(self, show: bool | None) -> None:
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self._show = self._terminal if show is None else show
        self.remarks: list[str] = []

    def remark(self, text: str) -> None:
        self.remarks.append(text)
        _LOG.info(text)
        if self._show:
            say(text)

    @contextmanager
    def stage(self, description: str, total: int | None = None) -> Iterator[Advance]:
        """Show a bar while the block runs. The function that this yields advances it, from any thread."""
        if not self._show:
            yield no_progress
            return
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        hidden = not (console.is_terminal or console.is_jupyter)
        with Progress(console=console, transient=True, redirect_stdout=False, disable=hidden) as bars:
            bar = bars.add_task(description, total=total)
            yield lambda steps: bars.advance(bar, steps)
