"""The commands that ask a model for lists and explanations."""

from pathlib import Path
from typing import Annotated, Any

import typer

import chebycf
from chebycf.cli import cluster
from chebycf.cli.options import Device, IncludeSeen, ModelFile, Quiet, Threads
from chebycf.cli.output import Format, Output, as_table, check_destination, deliver, say
from chebycf.errors import SettingError

Length = Annotated[int, typer.Option("-n", help="The length of each list.")]
Allow = Annotated[
    Path | None, typer.Option(metavar="FILE", help="List only these: one item a line, or user,item rows.")
]
Deny = Annotated[Path | None, typer.Option(metavar="FILE", help="Never list these, in the same form.")]
Encoding = Annotated[str | None, typer.Option(help="The encoding of those files. [default: utf-8]")]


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
        check_destination(file, format, model, allow, deny)
    else:
        cluster.refuse_machine(device, threads, history=history, format=format)
    loaded = chebycf.load(model, device=device, threads=threads)
    request = {"n": n, "exclude_seen": not include_seen, **_lists(loaded, allow, deny, encoding, quiet)}
    if spark is not None:
        if not (events and output):
            raise SettingError("--spark needs --events, the log as Parquet, and -o, a new folder for the lists.")
        cluster.recommend(spark, loaded, events, output, request | {"users": user or None})
        say(f"Wrote {output}.", quiet=quiet)
    elif history:
        _say_unknown(loaded.items, history, "items of the history are unknown and ignored", quiet)
        deliver([as_table(loaded.recommend_for(history, **request))], file, format, quiet=quiet)
    else:
        _say_unknown(loaded.events.users, user or [], "users are unknown and get the most popular items", quiet)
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
    check_destination(output, format, model, allow, deny)
    loaded = chebycf.load(model, device=device, threads=threads)
    lists = _lists(loaded, allow, deny, encoding, quiet)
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


def _lists(model: Any, allow: Path | None, deny: Path | None, encoding: str | None, quiet: bool) -> dict[str, Any]:
    from chebycf.data.catalogue import read_id_list

    lists = {}
    for name, path in (("allow", allow), ("deny", deny)):
        if path is not None:
            lists[name] = ids = read_id_list(path, encoding=encoding)
            items = [item for own in ids.values() for item in own] if isinstance(ids, dict) else ids
            _say_unknown(model.items, items, f"items in {path} are unknown and ignored", quiet)
    return lists


def _say_unknown(vocabulary: Any, ids: list[Any], consequence: str, quiet: bool) -> None:
    unknown = (vocabulary.indices(ids) < 0).nonzero()[0]
    if len(unknown):
        say(f"{len(unknown):,} of {len(ids):,} {consequence}; the first is {ids[unknown[0]]!r}.", quiet=quiet)
