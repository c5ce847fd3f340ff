"""The commands that ask a model about items: what is like them, what goes with them and who would want them."""

from typing import Annotated

import typer

import chebycf
from chebycf.cli.id_lists import Lists, makes_lists
from chebycf.cli.options import Command, Device, ModelFile, Quiet, Threads
from chebycf.cli.output import Format, Output, check_destination, deliver

Targets = Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeatable. [default: every item]")]


def _lists_of_items(name: str, description: str) -> Command:
    """Make the command for the model's call `<name>_batches`."""

    def command(
        model: ModelFile,
        item: Targets = None,
        output: Output = None,
        format: Format = None,
        device: Device = "cpu",
        threads: Threads = None,
        quiet: Quiet = False,
        *,
        lists: Lists,
    ) -> None:
        check_destination(output, format, model, *lists.files)
        loaded = chebycf.load(model, device=device, threads=threads)
        limits = lists.limits(loaded.rules, loaded.every_item, loaded.every_item, (), quiet)
        batches = getattr(loaded, f"{name}_batches")(item or None, progress=not quiet, **limits)
        deliver(batches, output, format, quiet=quiet)

    command.__name__, command.__doc__ = name, description
    return makes_lists(command)


similar = _lists_of_items("similar", "List the items that are like an item.")
together = _lists_of_items("together", "List the items that are bought together with an item.")


@makes_lists
def audience(
    model: ModelFile,
    item: Targets = None,
    include_seen: Annotated[bool, typer.Option("--include-seen", help="Let in the users who have the item.")] = False,
    output: Output = None,
    format: Format = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    lists: Lists,
) -> None:
    """List the users to tell about an item. Here --allow and --deny hold users: one a line, or item,user rows."""
    check_destination(output, format, model, *lists.files)
    loaded = chebycf.load(model, device=device, threads=threads)
    limits = lists.limits(loaded.rules, loaded.events.users, loaded.every_item, (), quiet, kind="user")
    batches = loaded.audience_batches(item or None, exclude_seen=not include_seen, progress=not quiet, **limits)
    deliver(batches, output, format, quiet=quiet)
