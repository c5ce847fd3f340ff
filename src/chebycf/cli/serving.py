"""The `serve` command."""

import os
from typing import Annotated

import typer

from chebycf.cli.options import Device, ModelFile
from chebycf.extras import needs_extra


def serve(
    model: ModelFile,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Anything but loopback needs a key in CHEBYCF_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    workers: Annotated[int, typer.Option(help="The number of processes. They share one copy of the model.")] = 1,
    threads: Annotated[int, typer.Option(help="The most threads that one request may use.")] = 1,
    device: Device = "cpu",
    access_log: Annotated[
        bool, typer.Option("--access-log", help="Log each request, with the ids in its URL.")
    ] = False,
) -> None:
    """Answer requests over HTTP, and take up the model file again whenever it is replaced."""
    with needs_extra("serve", "`chebycf serve`"):
        from chebycf.server.supervisor import supervise
    supervise(
        model,
        host=host,
        port=port,
        key=os.environ.get("CHEBYCF_API_KEY") or None,
        workers=workers,
        threads=threads,
        device=device,
        access_log=access_log,
    )
