"""The command that gives a model its item table."""

from typing import Annotated

import typer

from chebycf.cli.options import Device, ModelFile, Quiet, Threads
from chebycf.cli.saving import ChangedOutput, check_model_output, save_changed


def compile(
    model: ModelFile,
    output: ChangedOutput,
    neighbours: Annotated[
        int | None, typer.Option(metavar="K", help="The entries to keep for each item. [default: as many as needed]")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Give a graph filter an item table, which answers requests far sooner. The ranker needs none."""
    check_model_output(output)
    save_changed(
        model, lambda old: old.compile(neighbours, progress=not quiet), output, quiet, device=device, threads=threads
    )
