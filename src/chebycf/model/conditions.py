"""Reading a request's `where` and `limit_per` against a catalogue's columns. Values are only ever compared."""

from collections.abc import Mapping
from math import inf, isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from chebycf.checks import whole_number
from chebycf.data.catalogue import Catalogue, Kind, kind_of
from chebycf.data.ids import spell
from chebycf.data.reading.attributes import flags_of
from chebycf.errors import SettingError
from chebycf.model.requests import is_collection

_LONGEST_QUOTE = 80
_HIGHEST_CAP = np.iinfo(np.int32).max


class Span(NamedTuple):
    """The numbers from `least` to `most`, both included."""

    least: float
    most: float


type Conditions = frozenset[tuple[str, Span | frozenset[Any]]]
type CapsByColumn = frozenset[tuple[str, int]]


def conditions(where: Mapping[str, Any] | None, catalogue: Catalogue | None) -> Conditions:
    return frozenset((name, _condition(name, kind, given)) for name, kind, given in _columns("where", where, catalogue))


def caps_by_column(limit_per: Mapping[str, int] | None, catalogue: Catalogue | None) -> CapsByColumn:
    return frozenset(
        (name, min(whole_number(f"limit_per for {name!r}", cap, 1), _HIGHEST_CAP))
        for name, _, cap in _columns("limit_per", limit_per, catalogue)
    )


def _columns(option: str, given: Mapping[str, Any] | None, catalogue: Catalogue | None) -> list[tuple[str, Kind, Any]]:
    if given is not None and not isinstance(given, Mapping):
        example = '{"brand": "Acme"}' if option == "where" else '{"brand": 2}'
        raise SettingError(f"{option} must be a mapping by column, such as {example}.")
    columns: list[tuple[str, Kind, Any]] = []
    attributes = catalogue.attributes if catalogue else {}
    for name, value in (given or {}).items():
        if name not in attributes:
            known = f"It has {', '.join(map(repr, attributes))}." if attributes else "Give it a catalogue that has."
            raise SettingError(f"{option} names the column {_quoted(name)}, and the model has no such column. {known}")
        if (kind := kind_of(attributes[name])) == "vector":
            raise SettingError(f"{option} cannot use {name!r}, which holds vectors.")
        columns.append((name, kind, value))
    return columns


def _condition(name: str, kind: Kind, given: Any) -> Span | frozenset[Any]:
    if not isinstance(given, Mapping):
        return frozenset(_value(name, kind, value) for value in (given if is_collection(given) else [given]))
    if not given or not given.keys() <= {"min", "max"}:
        raise SettingError(f'where for {name!r} must be a value, a list of values, or a range with "min" or "max".')
    if kind != "number":
        raise SettingError(f"where gives a range for {name!r}, which holds {kind} and not only numbers.")
    ends = (("min", -inf), ("max", inf))
    span = Span(*(none if given.get(end) is None else _value(name, kind, given[end]) for end, none in ends))
    if span.least > span.most:
        raise SettingError(f"where for {name!r} has a min of {span.least:g}, which is above its max of {span.most:g}.")
    return span


def _value(name: str, kind: Kind, given: Any) -> Any:
    """Return a value as its column holds it. Text stands for any kind, as it must on a command line."""
    is_plain = isinstance(given, str | int | float | np.generic)
    text = (str(given) if isinstance(given, bool | np.bool_) else spell(given)) if is_plain else None
    if text is not None:
        text = text.strip().encode(errors="replace").decode()
        if kind == "labels":
            return text
        if kind == "yes/no" and (flag := _flag(text)) is not None:
            return flag
        if kind == "number" and not isnan(number := _number(given)):
            return number
    raise SettingError(f"where has {_quoted(given)} for {name!r}, which holds values of the kind {kind}.")


def _flag(text: str) -> bool | None:
    return text == "1" if text in ("0", "1") else flags_of(pa.array([text.lower()]))[0].as_py()


def _number(given: Any) -> float:
    try:
        return float(given)
    except ValueError, TypeError, OverflowError:
        return nan


def _quoted(value: object) -> str:
    return repr(value)[:_LONGEST_QUOTE]
