"""Checks on settings and arguments, made once at the public boundary."""

import math
import numbers

from chebycf.errors import SettingError


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return `value` as an int, or raise an error that names the setting and its range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise SettingError(f"{name} must be a whole number {_span(least, most)}, not {value!r}.")
    return int(value)


def number(name: str, value: object, least: float, most: float) -> float:
    """Return `value` as a float, or raise an error that names the setting and its range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < least or not value <= most:
        raise SettingError(f"{name} must be a number {_span(least, most)}, not {value!r}.")
    return float(value)


def one_of[T](name: str, value: object, *choices: T) -> T:
    """Return the choice that `value` is, or raise an error that names the setting and its choices."""
    given = value.item() if hasattr(value, "item") and not getattr(value, "ndim", 1) else value
    for choice in choices:
        if type(given) is type(choice) and given == choice:
            return choice
    raise SettingError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def _span(least: float, most: float) -> str:
    return f"from {least:,} up" if most == math.inf else f"from {least:,} to {most:,}"
