"""What every command does with an option that is given twice."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from chebycf.errors import SettingError


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one. Typer would keep the last, and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and _holds_one_value(option):
                names = " or ".join(option.opts + option.secondary_opts)
                raise SettingError(f"{names} is given {count} times, and only one can count. Give it once.")
        return super().parse_args(ctx, args)


def _holds_one_value(option: TyperOption) -> bool:
    """A switch without an opposite, such as --quiet, means the same each time."""
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))
