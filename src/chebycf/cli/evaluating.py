"""The commands that hold events out and measure a model on them."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import chebycf
from chebycf.cli.comparing import RankColumn, ScoreColumn, read_others
from chebycf.cli.options import (
    Device,
    EventFiles,
    Horizon,
    IncludeSeen,
    Json,
    Quiet,
    Recent,
    Seed,
    Threads,
    one_or_all,
    reads_events,
    refuse_to_overwrite,
)
from chebycf.cli.output import say, show
from chebycf.errors import OutputError

_COUNTED = {
    "empty_users": "users with nothing to find, who are left out",
    "unlisted_users": "users with no list, who count as misses",
    "unknown_users": "users who are not in the model",
    "unknown_item_pairs": "pairs whose item is not in the model",
    "seen_pairs": "pairs that are in the training events too",
}


@reads_events
def split(
    events: EventFiles,
    train: Annotated[Path, typer.Option(metavar="FILE", help="A .parquet, .csv, .tsv or .jsonl file to write.")],
    test: Annotated[Path, typer.Option(metavar="FILE", help="Likewise, for the events that are held out.")],
    by: Annotated[
        str | None, typer.Option(help="time, last or random. [default: time, or random without times]")
    ] = None,
    test_fraction: Annotated[float | None, typer.Option(help="The share to hold out. [default: 0.2]")] = None,
    cutoff: Annotated[str | None, typer.Option(metavar="TIME", help="Hold out from this moment on.")] = None,
    n: Annotated[int | None, typer.Option("-n", help="Hold out this many pairs a user.")] = None,
    keep_repeats: Annotated[
        bool, typer.Option("--keep-repeats", help="Keep the test pairs that are in the train part too.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Split a log into a train file and a test file."""
    from chebycf.data.writing import check_output, write_files

    for path in (train, test):
        check_output(path)
        refuse_to_overwrite(path, *events)
    if train.resolve() == test.resolve():
        raise OutputError("--train and --test must be two different files.")
    options = {"by": by, "test_fraction": test_fraction, "cutoff": cutoff, "n": n, "threads": threads, **reading}
    parts = chebycf.split(one_or_all(events), keep_repeats=keep_repeats, seed=seed, **options)
    write_files({train: [parts.train.to_table(whole=True)], test: [parts.test.to_table(whole=True)]})
    say(str(parts.source_report), quiet=quiet)
    say(parts.report, quiet=quiet)
    if parts.train.is_weighted:
        say(f"To keep the weights, fit {train} with --weight-column weight.", quiet=quiet)
    if parts.train.rules.ordered and train.suffix.lower() != ".parquet":
        say(f"To keep the order, fit {train} with --ordered.", quiet=quiet)


@reads_events
def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, or a file of anyone's lists.")],
    test: Annotated[list[str], typer.Argument(metavar="TEST...", help="The events that were held out.")],
    n: Annotated[list[int] | None, typer.Option("-n", help="A cut-off. Repeatable. [default: 10 and 20]")] = None,
    include_seen: IncludeSeen = False,
    horizon: Horizon = None,
    recent: Recent = None,
    stepwise: Annotated[
        bool, typer.Option("--stepwise", help="Predict each moment of the test set from all that came before it.")
    ] = False,
    reachable_only: Annotated[
        bool, typer.Option("--reachable-only", help="Leave out unknown users and pairs that no list can hold.")
    ] = False,
    rank_column: RankColumn = None,
    score_column: ScoreColumn = None,
    as_json: Json = False,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Measure a model's lists, or anyone's, against held-out events."""
    from chebycf.model.container import is_model_file

    lists, models = ([model], None) if model.exists() and not is_model_file(model) else (None, [model])
    [measured] = read_others(lists, rank_column, score_column, models, device=device, threads=threads).values()
    result = chebycf.evaluate(
        measured,
        one_or_all(test),
        exclude_seen=not include_seen,
        horizon=horizon,  # type: ignore[arg-type]
        recent=one_or_all(recent) if recent else None,
        stepwise=stepwise,
        reachable_only=reachable_only,
        progress=not quiet,
        threads=threads,
        **(reading | {"n": n} if n else reading),
    )
    counts = result.counts
    notable = [f"{counts[name]:,} {meaning}" for name, meaning in _COUNTED.items() if counts.get(name)]
    notable = [text.replace(" users who", " steps of users who") for text in notable] if stepwise else notable
    details = f" The test set has {'; '.join(notable)}." if notable else ""
    say(f"Evaluated {counts['users']:,} {'steps' if stepwise else 'users'}.{details}", quiet=quiet)
    if as_json:
        print(json.dumps({**result, "standard_errors": result.standard_errors, "counts": counts}, indent=2))
        return
    rows: dict[str, list[str]] = {}
    for name in result:
        rows.setdefault(name.partition("@")[0], []).append(with_error(result, name))
    cutoffs = dict.fromkeys(f"@{name.partition('@')[2]}" for name in result)
    show(["metric", *cutoffs], [[metric, *cells] for metric, cells in rows.items()])


def with_error(result: chebycf.Evaluation, name: str) -> str:
    """Return a metric, followed by its standard error if it has one."""
    digits = 1 if name.startswith("popularity") else 4
    error = f" ± {result.standard_errors[name]:.{digits}f}" if name in result.standard_errors else ""
    return f"{result[name]:.{digits}f}{error}"
