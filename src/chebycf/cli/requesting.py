"""The commands that ask a model for lists and explanations."""

from pathlib import Path
from typing import Annotated

import typer

import chebycf
from chebycf.cli import cluster
from chebycf.cli.id_lists import Allow, Deny, Encoding, read_lists, say_unknown
from chebycf.cli.options import Device, IncludeSeen, ModelFile, Quiet, Threads
from chebycf.cli.output import Format, Output, as_table, check_destination, deliver, say
from chebycf.errors import SettingError

Length = Annotated[int, typer.Option("-n", help="The length of each list.")]


def recommend(
    model: ModelFile,
    user: Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeatable. [default: every user]")] = None,
    history: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Repeatable: a new history, in place of --user.")
    ] = None,
    n: Length = 10,
    allow: Allow = None,
    deny: Deny = None,
    encoding: Encoding = None,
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
) -> None:
    """List the best items for users, or for a new history."""
    if user and history:
        raise SettingError("Give --user or --history, not both.")
    file = None if output is None else Path(output)
    if spark is None:
        cluster.refuse("needs --spark", events=events)
        check_destination(file, format, model, *allow or (), *deny or ())
    else:
        cluster.refuse_machine(device, threads, history=history, format=format)
    loaded = chebycf.load(model, device=device, threads=threads)
    users = loaded.events.users if spark is None and not history else None
    lists = read_lists({"allow": allow, "deny": deny}, encoding, loaded.items, users, user or (), quiet)
    request = {"n": n, "exclude_seen": not include_seen, **lists}
    if spark is not None:
        if not (events and output):
            raise SettingError("--spark needs --events, the log as Parquet, and -o, a new folder for the lists.")
        cluster.recommend(spark, loaded, events, output, request | {"users": user or None})
        say(f"Wrote {output}.", quiet=quiet)
    elif history:
        say_unknown(loaded.items, history, "items of the history are unknown and ignored", quiet)
        deliver([as_table(loaded.recommend_for(history, **request))], file, format, quiet=quiet)
    else:
        say_unknown(loaded.events.users, user or [], "users are unknown and get the most popular items", quiet)
        batches = loaded.recommend_batches(user or None, progress=not quiet, **request)
        deliver(batches, file, format, quiet=quiet)


def similar(
    model: ModelFile,
    item: Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeatable. [default: every item]")] = None,
    n: Length = 10,
    allow: Allow = None,
    deny: Deny = None,
    encoding: Encoding = None,
    output: Output = None,
    format: Format = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """List the items that go with an item."""
    check_destination(output, format, model, *allow or (), *deny or ())
    loaded = chebycf.load(model, device=device, threads=threads)
    lists = read_lists({"allow": allow, "deny": deny}, encoding, loaded.items, loaded.items, (), quiet)
    deliver(loaded.similar_batches(item or None, n=n, progress=not quiet, **lists), output, format, quiet=quiet)


def explain(
    model: ModelFile,
    user: Annotated[str, typer.Option(metavar="ID")],
    item: Annotated[str, typer.Option(metavar="ID")],
    output: Output = None,
    format: Format = None,
    quiet: Quiet = False,
) -> None:
    """Show what each item of a user's history adds to an item's score."""
    check_destination(output, format, model)
    parts = chebycf.load(model).explain(user, item)
    deliver([as_table(parts)], output, format, quiet=quiet)
    say(f"The contributions add up to {parts['contribution'].sum():.4g}.", quiet=quiet)
