"""The arguments of `fit` as a pydantic model, which is how RecTools and LensKit keep a model's settings."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer, PlainValidator

from chebycf.errors import SettingError
from chebycf.methods.base import Method
from chebycf.methods.registry import method_named, preset
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE


def _method_from(given: object) -> Method | None:
    if given is None or isinstance(given, Method):
        return given
    if isinstance(given, str):
        return preset(given)
    if isinstance(given, Mapping) and "name" in given:
        return method_named(given["name"], {setting: value for setting, value in given.items() if setting != "name"})
    raise SettingError(f"method must be such as ChebyCF(eta=256) or {{'name': 'chebycf', 'eta': 256}}, not {given!r}.")


def _plain(method: Method | None) -> dict[str, Any] | None:
    return None if method is None else {"name": method.name, **asdict(method)}


class FitConfig(BaseModel, extra="forbid"):
    """As for `chebycf.fit`. `method` may also be a preset's name, or a mapping of its `name` and its settings."""

    method: Annotated[Any, PlainValidator(_method_from), PlainSerializer(_plain)] = None
    times: bool = True
    tolerance: float = DEFAULT_TOLERANCE
    table: bool | None = None
    seed: int = 0
    device: str = "cpu"
    threads: int | None = None

    def fit_options(self) -> dict[str, Any]:
        """Return the keywords for `chebycf.fit`. Times are used where there are any, and never demanded."""
        return {name: getattr(self, name) for name in FitConfig.model_fields} | {"times": None if self.times else False}
