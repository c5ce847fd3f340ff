"""The options that give a method's settings."""

import json
import shlex
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from chebycf.cli.options import Options, takes_options
from chebycf.errors import SettingError

MethodName = Annotated[
    str | None,
    typer.Option("--method", metavar="NAME", help="ranker, chebycf, extended, trending, popular or a rival filter."),
]

_NAMED = {
    "phi": "The flatness of the plateau.",
    "eta": "The number of frequencies in the ideal pass.",
    "alpha": "The weight of the ideal pass.",
    "beta": "The power of the degree normalisation.",
    "order": "The order of the Chebyshev series.",
    "sampling": "extrema (the authors' code) or roots.",
}
_OPTIONS: Options = {name: (str, {"metavar": "VALUE", "help": text}) for name, text in _NAMED.items()}
_OPTIONS["set"] = list[str], {"metavar": "NAME=VALUE", "help": "Any setting, such as trend=0.5. Repeatable."}


def _texts(given: dict[str, Any]) -> dict[str, str]:
    for assignment in given.pop("set", ()):
        name, equals, text = assignment.partition("=")
        if not equals:
            raise SettingError(f"--set must look like trend=0.5, not {assignment!r}.")
        if (name := name.strip().replace("-", "_")) in given:
            raise SettingError(f"The setting {name} is given twice.")
        given[name] = text
    return given


def _value(text: str) -> Any:
    """Read a number, true, false, none or a JSON list. Anything else is a word, for the method to judge."""
    for read in (int, float, json.loads):
        try:
            return read(text.lower().replace("none", "null"))
        except ValueError:
            continue
    return text.strip()


takes_settings = takes_options(
    "settings", _OPTIONS, lambda given: {name: _value(text) for name, text in _texts(given).items()}
)
takes_setting_lists = takes_options(
    "settings", _OPTIONS, lambda given: {name: list(map(_value, t.split(","))) for name, t in _texts(given).items()}
)


def as_options(method: str, settings: Mapping[str, Any]) -> str:
    """Return the options of `chebycf fit` that give these settings."""
    words = ["--method", method]
    for name, value in settings.items():
        text = value if isinstance(value, str) else json.dumps(value)
        words += [f"--{name}", text] if name in _NAMED else ["--set", f"{name}={text}"]
    return shlex.join(words)
