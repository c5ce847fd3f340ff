"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from chebycf.errors import OutputError, SettingError

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `chebycf fit` wrote.")]
EventFiles = Annotated[
    list[str], typer.Argument(metavar="EVENTS...", help="The log: files, a folder or a quoted pattern.")
]
Threads = Annotated[int | None, typer.Option(help="The most threads to use. [default: one a core]")]
Device = Annotated[str, typer.Option(help="cpu, cuda, cuda:N, or torch:cpu for the GPU back end without a GPU.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress and no remarks.")]
Seed = Annotated[int, typer.Option(help="Decides what is held out at random, and for which users.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
IncludeSeen = Annotated[bool, typer.Option("--include-seen", help="Let a user's own items come back.")]
Horizon = Annotated[
    str | None, typer.Option(help="period for the coming weeks, or next. [default: next after recent events]")
]
Recent = Annotated[
    list[str] | None, typer.Option(metavar="EVENTS", help="What users have done since the fit. Repeatable.")
]

Command = Callable[..., None]
Options = dict[str, tuple[Any, dict[str, Any]]]


def _column(role: str) -> tuple[type, dict[str, Any]]:
    return str, {"metavar": "COLUMN", "help": f"The column of {role}, by name or by position from 0."}


_READING: Options = {
    "user_column": _column("users"),
    "item_column": _column("items"),
    "time_column": _column("times"),
    "weight_column": _column("weights, such as quantities"),
    "event_column": _column("event types"),
    "event_weights": (str, {"metavar": "TYPE=W,...", "help": "Weights by event type: view=1,purchase=5."}),
    "target": (list[str], {"metavar": "TYPE,...", "help": "The event types to predict. [default: purchases]"}),
    "basket_column": _column("orders or baskets"),
    "guest": (str, {"metavar": "ID", "help": "A user id that stands for every guest. Its rows are dropped."}),
    "ordered": (bool, {"help": "Whether the rows stand oldest first."}),
    "rating_column": _column("ratings"),
    "min_rating": (float, {"help": "Drop the rows rated below this."}),
    "times": (bool, {"help": "Demand a time column, or ignore any."}),
    "titles": (bool, {"help": "Use the log's own title and category columns, or ignore them."}),
    "day_first": (bool, {"help": "Whether 01/02/2024 is in February."}),
    "date_format": (str, {"metavar": "PATTERN", "help": "How times are written, such as %d.%m.%Y."}),
    "decimal": (str, {"metavar": "MARK", "help": "The decimal mark of weights and ratings."}),
    "format": (str, {"help": "csv (any delimited text), jsonl, parquet or adjacency."}),
    "encoding": (str, {"help": "The text's encoding, such as cp1252. [default: utf-8]"}),
    "separator": (str, {"help": r"What stands between columns. \t is a tab."}),
    "header": (bool, {"help": "Whether the first row names the columns."}),
}


def takes_options(
    group: str, options: Options, parse: Callable[[dict[str, Any]], object]
) -> Callable[[Command], Command]:
    """Give a command a group of options. It receives those that were given, parsed, as one value named `group`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: value for name in options if (value := arguments.pop(name)) is not None}
            command(**{group: parse(given)}, **arguments)

        signature = inspect.signature(command, eval_str=True)
        own = [parameter for parameter in signature.parameters.values() if parameter.name != group]
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, typer.Option(*[f"-{name}"] * (len(name) == 1), **details)],
            )
            for name, (kind, details) in options.items()
        ]
        run.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return run

    return decorate


reads_events = takes_options("reading", _READING, lambda given: {name: _parsed(name, v) for name, v in given.items()})


def column(text: str | None) -> str | int | None:
    return int(text) if text is not None and text.isdecimal() else text


def _parsed(name: str, value: Any) -> Any:
    if name.endswith("_column"):
        return column(value)
    if name == "target":
        return [kind for given in value for kind in given.split(",")]
    if name == "separator":
        return value.replace(r"\t", "\t")
    if name == "event_weights":
        try:
            return {kind.strip(): float(weight) for kind, weight in (e.rsplit("=", 1) for e in value.split(","))}
        except ValueError:
            raise SettingError(f"--event-weights must look like view=1,purchase=5, not {value!r}.") from None
    return value


def one_or_all(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files


def refuse_to_overwrite(output: Path, *inputs: str | Path | None) -> None:
    for source in inputs:
        if source is not None and output.exists() and Path(source).exists() and output.samefile(source):
            raise OutputError(f"Cannot write {output}: this command reads that file. Give another name.")
