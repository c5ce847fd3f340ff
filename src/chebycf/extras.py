"""Importing what only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from chebycf.errors import SettingError


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a missing module into an error that says how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SettingError(
            f"{feature} needs the extra `{extra}`, as {error.name} is not installed. "
            f'In the folder of chebycf\'s source, run: pip install ".[{extra}]"'
        ) from error
