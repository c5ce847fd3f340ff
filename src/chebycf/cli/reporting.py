"""The `report` command."""

from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer

import chebycf
from chebycf.cli.comparing import ListFiles, RankColumn, ScoreColumn, read_others
from chebycf.cli.options import Device, ModelFile, Quiet, Threads, one_or_all, reads_events, refuse_to_overwrite
from chebycf.cli.output import say_written
from chebycf.errors import SettingError


@reads_events
def report(
    model: ModelFile,
    test: Annotated[
        list[str] | None, typer.Argument(metavar="[TEST]...", help="Held-out events. [default: some of the model's]")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    lists: ListFiles = None,
    rank_column: RankColumn = None,
    score_column: ScoreColumn = None,
    n: Annotated[int, typer.Option("-n", help="The cut-off of the metrics.")] = 20,
    user: Annotated[list[str] | None, typer.Option(metavar="ID", help="A user to show. Repeatable.")] = None,
    examples: Annotated[
        int | None, typer.Option(help="How many typical users to show; 0 keeps all ids off the page. [default: 3]")
    ] = None,
    tuning: Annotated[bool, typer.Option(help="Whether to measure the tuning curves, the slowest part.")] = True,
    title: Annotated[str | None, typer.Option(help="The page's heading. [default: the model's file name]")] = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write one HTML page on a model's workings, accuracy, bias and lists."""
    from chebycf.report.report import Report, check_page_path

    started = perf_counter()
    refuse_to_overwrite(output, model, *test or (), *lists or ())
    check_page_path(output)
    if user and examples is not None:
        raise SettingError("Give --user or --examples, not both.")
    Report(
        chebycf.load(model, device=device, threads=threads),
        one_or_all(test) if test else None,
        lists=read_others(lists, rank_column, score_column),
        n=n,
        examples=user or (3 if examples is None else examples),
        tuning=tuning,
        title=title or model.name,
        progress=not quiet,
        threads=threads,
        **reading,
    ).save(output)
    say_written(output, started, quiet=quiet)
