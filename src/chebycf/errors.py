"""The errors that a user can cause. Each message says what arrived and what to do about it."""

import warnings
from pathlib import Path


class ChebyCFError(Exception):
    """Base of every error that a user can cause."""


class SettingError(ChebyCFError, ValueError):
    """A setting or an argument is outside its legal range."""


class DataError(ChebyCFError, ValueError):
    """Events or ids cannot be read or used."""


class EmptySourceError(DataError):
    """A source is in order, but holds nothing to use."""


class UnknownIdError(ChebyCFError, LookupError):
    """A request needs a user or an item that the model does not know."""


class ModelFileError(ChebyCFError):
    """A model file is missing, damaged or written by a later release."""


class OutputError(ChebyCFError):
    """A result cannot be written."""


class UnmatchedIdsWarning(UserWarning):
    """Ids have no effect, because the model does not know them."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def warn_unmatched(message: str) -> None:
    warn(message, UnmatchedIdsWarning)
