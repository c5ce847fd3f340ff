"""The commands that ask a model about users: their lists, the order of some items, and explanations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chebycf
from chebycf.cli import cluster
from chebycf.cli.id_lists import Encoding, Lists, makes_lists, say_unknown
from chebycf.cli.options import Device, Horizon, IncludeSeen, ModelFile, Quiet, Recent, Threads, one_or_all
from chebycf.cli.output import Format, Output, check_destination, deliver, say
from chebycf.errors import SettingError

if TYPE_CHECKING:
    from chebycf.model.answers import Whom

Users = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Repeatable. [default: those in --recent, or else every user]")
]
User = Annotated[str | None, typer.Option(metavar="ID")]
History = Annotated[
    list[str] | None,
    typer.Option(metavar="ITEM", help="Repeatable, oldest first: a new history, or what one --user has just had."),
]


@makes_lists
def recommend(
    model: ModelFile,
    user: Users = None,
    history: History = None,
    recent: Recent = None,
    horizon: Horizon = None,
    include_seen: IncludeSeen = False,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A .csv, .tsv, .parquet or .jsonl file. With --spark, a new folder."
        ),
    ] = None,
    format: Format = None,
    device: Device = "cpu",
    threads: Threads = None,
    spark: cluster.Master = None,
    events: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="With --spark, repeatable: the users' histories.")
    ] = None,
    quiet: Quiet = False,
    *,
    lists: Lists,
) -> None:
    """List the best items for users, or for a new history."""
    file, asked = None if output is None else Path(output), _question(include_seen, horizon)
    if spark is None:
        cluster.refuse("needs --spark", events=events)
        check_destination(file, format, model, *lists.files, *map(Path, recent or ()))
        loaded = chebycf.load(model, device=device, threads=threads)
        whom = _whom(loaded, user, history, recent, lists.encoding, quiet, strangers="get the most popular items")
        results = loaded.answers.best(whom, progress=not quiet, **asked, **_limits(lists, loaded, whom, quiet))
        deliver((result.table() for result in results), file, format, quiet=quiet)
        return
    cluster.refuse_machine(device, threads, history=history, recent=recent, format=format)
    loaded = chebycf.load(model)
    request = {"users": user or None, **asked, **lists.limits(loaded.rules, loaded.every_item, None, user or (), quiet)}
    if not (events and output):
        raise SettingError("--spark needs --events, the log as Parquet, and -o, a new folder for the lists.")
    cluster.recommend(spark, loaded, events, output, request)
    say(f"Wrote {output}.", quiet=quiet)


@makes_lists
def again(
    model: ModelFile,
    user: Users = None,
    history: History = None,
    recent: Recent = None,
    horizon: Horizon = None,
    output: Output = None,
    format: Format = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    lists: Lists,
) -> None:
    """List users' own items, the likeliest to be bought again first."""
    check_destination(output, format, model, *lists.files, *map(Path, recent or ()))
    loaded, asked = chebycf.load(model, device=device, threads=threads), _question(False, horizon)
    whom = _whom(loaded, user, history, recent, lists.encoding, quiet, strangers="get no rows")
    results = loaded.answers.again(whom, progress=not quiet, **asked, **_limits(lists, loaded, whom, quiet))
    deliver((result.table() for result in results), output, format, quiet=quiet)


@makes_lists
def rerank(
    model: ModelFile,
    item: Annotated[list[str] | None, typer.Option(metavar="ID", help="An item to put in order. Repeatable.")] = None,
    items: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Such ids, one a line. Repeatable.")] = None,
    user: User = None,
    history: History = None,
    recent: Recent = None,
    horizon: Horizon = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Score as for a list in which a user's own items come back.")
    ] = False,
    output: Output = None,
    format: Format = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    lists: Lists,
) -> None:
    """Put some items, such as search results, in order for a user or a history. Unless -n is given, all come back."""
    from chebycf.data.reading.id_lists import read_id_list

    if not (item or items):
        raise SettingError("Give the items to put in order, with --item or --items.")
    check_destination(output, format, model, *lists.files, *items or (), *map(Path, recent or ()))
    loaded, given = chebycf.load(model, device=device, threads=threads), list(item or ())
    for path in items or ():
        if isinstance(listed := read_id_list(path, encoding=lists.encoding, items=loaded.every_item), dict):
            raise SettingError(f"--items takes one item a line, and {path} is a table of users and items.")
        given += listed
    whom = _whom(loaded, _one(user, history), history, recent, lists.encoding, quiet, strangers="get the popular order")
    say_unknown(loaded.every_item, given, "items are unknown and come last", quiet)
    limits = _limits(lists, loaded, whom, quiet)
    result = loaded.answers.rerank(given, whom, **_question(include_seen, horizon), **limits)
    deliver([result.table()], output, format, quiet=quiet)


def explain(
    model: ModelFile,
    item: Annotated[str, typer.Option(metavar="ID")],
    user: User = None,
    history: History = None,
    recent: Recent = None,
    encoding: Encoding = None,
    horizon: Horizon = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Explain a row of `again`, or of `recommend --include-seen`.")
    ] = False,
    output: Output = None,
    format: Format = None,
    quiet: Quiet = False,
) -> None:
    """Show what each item of a user's history adds to an item's score."""
    check_destination(output, format, model, *map(Path, recent or ()))
    loaded = chebycf.load(model)
    whom = _whom(loaded, _one(user, history), history, recent, encoding, quiet, strangers=None)
    parts = loaded.answers.explain(whom, item, **_question(include_seen, horizon))
    deliver([parts.table()], output, format, quiet=quiet)
    say(f"The contributions add up to {parts.columns['contribution'].sum():.4g}.", quiet=quiet)


def _question(include_seen: bool, horizon: str | None) -> dict[str, Any]:
    """Return only the options that were given."""
    return ({"exclude_seen": False} if include_seen else {}) | ({} if horizon is None else {"horizon": horizon})


def _one(user: str | None, history: list[str] | None) -> list[str] | None:
    if user is None and not history:
        raise SettingError("Give --user, --history or both.")
    return None if user is None else [user]


def _whom(
    model: chebycf.Model,
    users: list[str] | None,
    history: list[str] | None,
    recent: list[str] | None,
    encoding: str | None,
    quiet: bool,
    *,
    strangers: str | None,
) -> Whom:
    """`strangers` says what becomes of unknown users. With None they are an error."""
    if history:
        if recent or len(users or ()) > 1:
            raise SettingError("--history goes with one --user at most. For several, give their events in --recent.")
        say_unknown(model.every_item, history, "items of the history are unknown and ignored", quiet)
        return model.answers.one(users[0] if users else None, history)
    source = one_or_all(recent) if recent else None
    whom = model.answers.users(users or None, source, must_know=strangers is None, encoding=encoding)
    if users and strangers:
        unless = ", unless --recent has them" * bool(recent)
        say_unknown(model.events.users, users, f"users are unknown and {strangers}{unless}", quiet)
    return whom


def _limits(lists: Lists, model: chebycf.Model, whom: Whom, quiet: bool) -> dict[str, Any]:
    if whom.subjects is None:
        return lists.limits(model.rules, model.every_item, None, (), quiet)
    return lists.limits(
        model.rules, model.every_item, whom.subjects.vocabulary, list(whom.subjects.strangers.values()), quiet
    )
