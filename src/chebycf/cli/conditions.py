"""How --where and --limit-per are written."""

import re
from typing import Any

from chebycf.errors import SettingError

_ENDS = {">=": "min", "<=": "max"}


def parsed_where(texts: list[str]) -> dict[str, Any]:
    """Several values of one column are alternatives. All that follows the first = is the value, commas too."""
    where: dict[str, Any] = {}
    for text in texts:
        if not (found := re.fullmatch(r"(.+?)\s*([<>!]?=)(.+)", text, re.DOTALL)) or found[2] == "!=":
            raise SettingError(f"--where must look like brand=Acme, 'price>=5' or 'price<=20', not {text!r}.")
        name, sign, value = found.groups()
        earlier = where.setdefault(name, [] if sign == "=" else {})
        if isinstance(earlier, list) and sign == "=":
            earlier.append(value)
        elif isinstance(earlier, dict) and sign != "=" and _ENDS[sign] not in earlier:
            earlier[_ENDS[sign]] = value
        else:
            raise SettingError(f"--where takes either values or one range for {name!r}.")
    return where


def parsed_caps(texts: list[str]) -> dict[str, int]:
    caps: dict[str, int] = {}
    for text in texts:
        if not (found := re.fullmatch(r"(.+?)\s*=\s*(\d{1,9})", text)) or found[1] in caps:
            raise SettingError(f"--limit-per must look like brand=2, once for each column, not {text!r}.")
        caps[found[1]] = int(found[2])
    return caps
