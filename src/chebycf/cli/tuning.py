"""The command that tries a grid of settings."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import chebycf
from chebycf.cli.options import Device, EventFiles, Quiet, Seed, Threads, one_or_all, reads_events
from chebycf.cli.output import Output, as_table, check_destination, deliver, say
from chebycf.cli.settings import MethodName, as_options, takes_setting_lists

_TRIALS_SHOWN = 10


@reads_events
@takes_setting_lists
def tune(
    events: EventFiles,
    validation: Annotated[
        str | None, typer.Option(metavar="FILE", help="The events to measure on. [default: held out from EVENTS]")
    ] = None,
    method: MethodName = None,
    n: Annotated[int, typer.Option("-n", help="The cut-off of the metrics.")] = 20,
    users: Annotated[int, typer.Option(help="The most users to measure on; 0 is all.")] = 10_000,
    seed: Seed = 0,
    output: Output = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    settings: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Try a method's whole grid of settings on held-out events. A setting takes a list: --phi 1,1.5,2."""
    check_destination(output, None, *map(Path, filter(None, [*events, validation])))
    trials = chebycf.tune(
        one_or_all(events),
        validation,
        method=method or "chebycf",
        grid=settings,
        n=n,
        users=users or None,
        seed=seed,
        device=device,
        threads=threads,
        progress=not quiet,
        **reading,
    )
    table = as_table(trials)
    if output is None and sys.stdout.isatty() and len(table) > _TRIALS_SHOWN:
        say(f"These are the best {_TRIALS_SHOWN} of {len(table):,} trials. Write all with -o FILE.", quiet=quiet)
        table = table.slice(0, _TRIALS_SHOWN)
    deliver([table], output, None, quiet=quiet)
    say(f"To fit the best, give chebycf fit: {as_options(trials.best.name, asdict(trials.best))}", quiet=quiet)
