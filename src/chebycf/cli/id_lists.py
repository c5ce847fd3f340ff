"""The options of every command that lists, and remarks on the ids that a model does not know."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chebycf.cli.conditions import parsed_caps, parsed_where
from chebycf.cli.options import Options, takes_options
from chebycf.cli.output import say
from chebycf.errors import SettingError, UnmatchedIdsWarning

if TYPE_CHECKING:
    from chebycf.data.ids import Vocabulary
    from chebycf.data.options import Rules

_ENCODING = "The encoding of the files that options name. [default: utf-8]"
_OPTIONS: Options = {
    "n": (int, {"help": "The length of each list. [default: 10]"}),
    "allow": (
        list[Path],
        {"metavar": "FILE", "help": "List only these: one item a line, or user,item rows. Repeatable."},
    ),
    "deny": (list[Path], {"metavar": "FILE", "help": "Never list these, in the same form. Repeatable."}),
    "where": (
        list[str],
        {"metavar": "COLUMN=VALUE", "help": "List only items with this value. Numbers take >= and <=. Repeatable."},
    ),
    "limit_per": (list[str], {"metavar": "COLUMN=N", "help": "List at most N items of one value. Repeatable."}),
    "include_cold": (bool, {"help": "Let in the catalogue's items that have no events."}),
    "encoding": (str, {"help": _ENCODING}),
}

Encoding = Annotated[str | None, typer.Option(help=_ENCODING)]


class Lists:
    """The options of every command that lists. `limits` gives them as the Python call takes them."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.encoding: str | None = given.pop("encoding", None)
        self._files: dict[str, list[Path] | None] = {name: given.pop(name, None) for name in ("allow", "deny")}
        parsers = {"where": parsed_where, "limit_per": parsed_caps}
        self._others = {name: parsers[name](value) if name in parsers else value for name, value in given.items()}

    @property
    def files(self) -> list[Path]:
        return [path for paths in self._files.values() for path in paths or ()]

    def limits(
        self,
        rules: Rules,
        listed: Vocabulary,
        owners: Vocabulary | None,
        asked_for: Sequence[str],
        quiet: bool,
        kind: str = "item",
    ) -> dict[str, Any]:
        """Return the call's options. Its lists hold `listed`, which are of this `kind`.

        A table's rows are for the `owners`, where those are known, or for the strangers among those `asked_for`.
        """
        return self._others | _read_lists(self._files, self.encoding, rules, listed, owners, asked_for, quiet, kind)


makes_lists = takes_options("lists", _OPTIONS, Lists)


def _read_lists(
    files: dict[str, list[Path] | None],
    encoding: str | None,
    rules: Rules,
    items: Vocabulary,
    owners: Vocabulary | None,
    asked_for: Sequence[str],
    quiet: bool,
    kind: str,
) -> dict[str, Any]:
    """Return `allow` and `deny`, each of all its files together."""
    from chebycf.data.reading.id_lists import read_id_list

    lists: dict[str, Any] = {}
    for name, paths in files.items():
        by_owner: dict[Any, list[Any]] = defaultdict(list)
        for path in paths or ():
            read = read_id_list(
                path, encoding=encoding, users=owners, items=items, of_users=kind == "user", rules=rules
            )
            own: dict[Any, list[Any]] = read if isinstance(read, dict) else {...: read}
            if isinstance(read, dict) and owners is not None and not _is_for_any(list(read), owners, asked_for):
                _warn(f"{path} is a table, and has no row for a known id. Its first is for {next(iter(read))!r}.")
            listed = [item for ids in own.values() for item in ids]
            if listed and (items.indices(listed) < 0).all():
                _warn(f"None of the {kind}s in {path} is known. The first is {listed[0]!r}.")
            else:
                say_unknown(items, listed, f"{kind}s in {path} are unknown and ignored", quiet)
            for owner, ids in own.items():
                by_owner[owner] += ids
        if name == "allow" and ... in by_owner and len(by_owner) > 1:
            raise SettingError(
                "--allow has a list for everyone and a table of users' own, which could mean the items in either or "
                "those in both. Give files of one kind."
            )
        if paths:
            lists[name] = by_owner[...] if by_owner.keys() == {...} else dict(by_owner)
    return lists


def say_unknown(vocabulary: Vocabulary, ids: list[Any], consequence: str, quiet: bool) -> None:
    unknown = (vocabulary.indices(ids) < 0).nonzero()[0]
    if len(unknown):
        say(f"{len(unknown):,} of {len(ids):,} {consequence}; the first is {ids[unknown[0]]!r}.", quiet=quiet)


def _is_for_any(ids: list[Any], owners: Vocabulary, asked_for: Sequence[str]) -> bool:
    return not ids or bool((owners.indices(ids) >= 0).any()) or not set(asked_for).isdisjoint(map(str, ids))


def _warn(text: str) -> None:
    """Even --quiet does not hide a filter that has no effect. The model would say so again, without the file's name."""
    say(f"Warning: {text}", quiet=False)
    warnings.simplefilter("ignore", UnmatchedIdsWarning)
