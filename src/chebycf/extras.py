"""Importing what only an extra installs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from chebycf.errors import SettingError

_ONLY_FOR_PYTHON_3_14 = {"implicit", "rectools"}


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a missing module into an error that says how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f"{feature} needs the extra `{extra}`, as {error.name} is not installed."
        if extra in _ONLY_FOR_PYTHON_3_14 and sys.version_info >= (3, 15):
            cause = f"{feature} needs Python 3.14, as {extra} has no build for a later one. Switch to Python 3.14."
        raise SettingError(f'{cause} In the folder of chebycf\'s source, run: pip install ".[{extra}]"') from error
