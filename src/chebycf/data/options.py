"""The options of reading, and the part of them that events remember."""

import codecs
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from chebycf.data.kinds import kind_named
from chebycf.errors import SettingError
from chebycf.kernels.threads import available_cores

Column = str | int

FORMATS = ("csv", "jsonl", "parquet", "adjacency")


class FileOptions(TypedDict, total=False):
    """How a file is laid out. `read_events` describes each option."""

    format: str | None
    encoding: str | None
    separator: str | None
    header: bool | None
    threads: int | None


class ReadOptions(FileOptions, total=False):
    """The keyword arguments of `read_events`, which describes each. None leaves an option out."""

    user_column: Column | None
    item_column: Column | None
    time_column: Column | None
    weight_column: Column | None
    event_column: Column | None
    event_weights: Mapping[str, float] | None
    rating_column: Column | None
    min_rating: float | None
    times: bool | None
    day_first: bool | None
    date_format: str | None
    decimal: str | None
    basket_column: Column | None
    target: str | int | Sequence[str | int] | None
    ordered: bool | None
    guest: str | int | None
    titles: bool | None


@dataclass(frozen=True)
class Rules:
    """What the rows of a log mean: the options of `read_events` that a later log needs too."""

    user_column: Column | None = None
    item_column: Column | None = None
    time_column: Column | None = None
    weight_column: Column | None = None
    event_column: Column | None = None
    event_weights: Mapping[str, float] | None = None
    rating_column: Column | None = None
    min_rating: float | None = None
    times: bool | None = None
    day_first: bool | None = None
    date_format: str | None = None
    decimal: str | None = None
    basket_column: Column | None = None
    target: tuple[str, ...] | None = None
    ordered: bool | None = None
    guest: str | None = None
    titles: bool | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Rules:
        """Return the rules among options that have been checked."""
        given = {field.name: options[field.name] for field in fields(cls) if options.get(field.name) is not None}
        if "event_weights" in given:
            given["event_weights"] = {str(name): float(weight) for name, weight in given["event_weights"].items()}
        if "min_rating" in given:
            given["min_rating"] = float(given["min_rating"])
        if "target" in given:
            given["target"] = tuple(map(kind_named, _several(given["target"])))
        if "guest" in given:
            given["guest"] = str(given["guest"])
        return cls(**given)


def option(name: str, value: object = None) -> str:
    """Name an option in a message, for the command line and for Python."""
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return f"{flag if value else '--no-' + flag[2:]} ({name}={value})"
    return f"{flag} ({name}=)" if value is None else f"{flag} {value} ({name}={value!r})"


def check_options(options: Mapping[str, Any]) -> None:
    """Raise `SettingError` for an option that is unknown or out of range."""

    def require(name: str, is_legal: bool, legal: str) -> None:
        if options.get(name) is not None and not is_legal:
            raise SettingError(f"{option(name)} must be {legal}, not {options.get(name)!r}.")

    known = sorted(ReadOptions.__optional_keys__)
    for name, value in options.items():
        if name not in known:
            raise SettingError(f"There is no reading option {name!r}. The options are {', '.join(known)}.")
        if name.endswith("_column"):
            require(name, isinstance(value, str) or _is_count(value, 0), "a name or a position from 0")
    for name in ("header", "times", "day_first", "ordered", "titles"):
        require(name, isinstance(options.get(name), bool), "True or False")
    separator, weights = options.get("separator"), options.get("event_weights")
    require("format", options.get("format") in FORMATS, f"one of {', '.join(FORMATS)}")
    require("separator", isinstance(separator, str) and 0 < len(separator.encode()) <= 4, "1 to 4 characters")
    require("encoding", _is_text_encoding(options.get("encoding")), "an encoding such as cp1252 or utf-16")
    require("threads", _is_count(options.get("threads"), 1), "a whole number from 1")
    require("decimal", options.get("decimal") in (".", ","), "'.' or ','")
    require("date_format", "%" in str(options.get("date_format")), "a pattern such as %d.%m.%Y")
    require("min_rating", is_finite(options.get("min_rating")), "a finite number")
    require("guest", isinstance(options.get("guest"), str | numbers.Integral), "a user's id")
    targets = _several(options.get("target"))
    are_types = len(targets) > 0 and all(isinstance(kind, str | numbers.Integral) for kind in targets)
    require("target", are_types, "an event type or a list of them")
    has_weights = isinstance(weights, Mapping) and len(weights) > 0 and all(map(is_finite, weights.values()))
    require("event_weights", has_weights, "a finite number for each event type")


def thread_count(options: FileOptions) -> int:
    """Return the threads asked for, but no more than the cores that this process may use."""
    return min(options.get("threads") or available_cores(), available_cores())


def _several(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _is_count(value: object, least: int) -> bool:
    """Tell whether `value` is a whole number from `least` up."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least


def is_finite(value: object) -> bool:
    """Tell whether `value` is a finite number."""
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _is_text_encoding(name: object) -> bool:
    try:
        "".encode(codecs.lookup(str(name)).name)
    except LookupError:
        return False
    return True
