"""The `compare` command, and the options that name other people's lists."""

import json
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chebycf
from chebycf.cli.options import Device, EventFiles, Json, Quiet, Seed, Threads, column, one_or_all, reads_events
from chebycf.cli.output import say, show
from chebycf.errors import SettingError

if TYPE_CHECKING:
    from chebycf.comparison.compare import Contender
    from chebycf.comparison.contest import Round

ListFiles = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Another recommender's lists. Repeatable.")]
RankColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="The lists' column whose lowest is best.")]
ScoreColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="The lists' column whose highest is best.")]


@reads_events
def compare(
    events: EventFiles,
    test: Annotated[
        list[str] | None, typer.Option(metavar="EVENTS", help="Held-out events, in place of a split. Repeatable.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="time, last or random. [default: time, if the log allows]")] = None,
    test_fraction: Annotated[float | None, typer.Option(help="The share to hold out. [default: 0.2]")] = None,
    cutoff: Annotated[str | None, typer.Option(metavar="TIME", help="Hold out from this moment on.")] = None,
    lists: ListFiles = None,
    rank_column: RankColumn = None,
    score_column: ScoreColumn = None,
    model: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A saved model. Repeatable.")] = None,
    n: Annotated[int, typer.Option("-n", help="The length of the lists.")] = 20,
    as_json: Json = False,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Set the default model beside simple baselines, ALS, and any lists or models, on held-out events."""
    from chebycf.comparison.contest import check_unseen, contest, usual_split
    from chebycf.data.options import FileOptions
    from chebycf.evaluation.cases import only_targets
    from chebycf.evaluation.evaluate import read_test
    from chebycf.evaluation.task import checked_cutoffs
    from chebycf.model.machine import Machine
    from chebycf.progress import Reporter

    checked_cutoffs(n)
    if test and (by, test_fraction, cutoff) != (None, None, None):
        raise SettingError("--test takes the place of a split, so leave out --by, --test-fraction and --cutoff.")
    if (lists or model) and not (test or cutoff):
        raise SettingError(
            "Lists and saved models can only be measured on events that they have not seen. Say which: --cutoff TIME "
            "for the moment at which they were made, or --test EVENTS."
        )
    machine, reporter = Machine.choose(device, threads), Reporter(not quiet)
    others = read_others(lists, rank_column, score_column, model, device=device, threads=threads)
    train = chebycf.read_events(one_or_all(events), threads=threads, **reading)
    reporter.remark(str(train.report))
    if test:
        layout = {name: reading[name] for name in FileOptions.__optional_keys__ & reading.keys()}
        held = read_test(train, one_or_all(test), reporter, threads=threads, **layout)
    else:
        parts = usual_split(train, by=by, test_fraction=test_fraction, cutoff=cutoff, seed=seed)  # type: ignore[arg-type]
        train, held = parts.train, only_targets(parts.test, parts.train)
        reporter.remark(parts.report)
        if parts.cutoff is not None:
            check_unseen(others, parts.cutoff)
    rounds = contest(train, held, others, n, seed, machine, reporter)
    if as_json:
        print(json.dumps({own.question: json.loads(own.table.to_json(orient="index")) for own in rounds}, indent=2))
        return
    for own in rounds:
        _show(own, n)
    say("Intervals are 95%, and paired over users. A time covers the fit and these users' lists.", quiet=quiet)


def read_others(
    lists: list[Path] | None, ranks: str | None, scores: str | None, models: list[Path] | None = None, **machine: Any
) -> dict[str, Contender]:
    """Read lists and saved models, each under its path."""
    if not lists and (ranks or scores):
        raise SettingError("--rank-column and --score-column are for a file of lists, and none was given.")
    read = {
        str(path): chebycf.read_lists(path, rank_column=column(ranks), score_column=column(scores))
        for path in lists or ()
    }
    return {**read, **{str(path): chebycf.load(path, **machine) for path in models or ()}}


def _show(played: Round, n: int) -> None:
    table = played.table
    print(f"{played.question.capitalize()}, for {table['users'].iloc[0]:,} users:")
    rows = []
    for name, row in table.iterrows():
        verdict = played.verdicts.get(str(name))
        against = verdict and verdict.change + (f" ({verdict.interval})" if verdict.interval else "")
        seconds = None if isnan(row["seconds"]) else f"{row['seconds']:.1f}"
        rows.append([name, f"{row[f'recall@{n}']:.4f}", f"{row[f'ndcg@{n}']:.4f}", seconds, against])
    show(["", f"recall@{n}", f"ndcg@{n}", "seconds", f"{table.index[0]} finds"], rows)
    for name, count in table["unlisted_users"][table["unlisted_users"] > 0].items():
        show([], [[f"{name} has no list for {count:,} of them, who count as misses."]])
    print()
