"""The command that gives a model its item table."""

from time import perf_counter
from typing import Annotated

import typer

import chebycf
from chebycf.cli.options import Device, ModelFile, Quiet, Threads
from chebycf.cli.saving import ModelOutput, check_model_output, save_model


def compile(
    model: ModelFile,
    output: ModelOutput,
    neighbours: Annotated[
        int | None, typer.Option(metavar="K", help="The entries to keep for each item. [default: as many as needed]")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Give a model an item table, which answers requests far sooner. The output may be MODEL."""
    started = perf_counter()
    check_model_output(output)
    compiled = chebycf.load(model, device=device, threads=threads).compile(neighbours, progress=not quiet)
    save_model(compiled, output, started, quiet)
