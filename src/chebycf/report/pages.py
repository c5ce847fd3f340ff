"""Filling in the templates. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import chebycf
from chebycf.progress import printable
from chebycf.report.style import data_url


def _shown(value: object) -> object:
    """Spell out control characters, which a browser would drop or obey."""
    return value if isinstance(value, Markup) else printable(value)


_TEMPLATES = Environment(
    loader=PackageLoader("chebycf.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"data_url": data_url, "as": format}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=chebycf.__version__, **values)
