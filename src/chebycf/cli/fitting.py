"""The commands that make and describe model files."""

from __future__ import annotations

import json
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chebycf
from chebycf.atomic import check_writable
from chebycf.cli import cluster
from chebycf.cli.options import (
    Device,
    EventFiles,
    Json,
    ModelFile,
    Quiet,
    Seed,
    Threads,
    column,
    one_or_all,
    reads_events,
    refuse_to_overwrite,
)
from chebycf.cli.output import say, show
from chebycf.cli.settings import MethodName, takes_settings
from chebycf.errors import OutputError, SettingError

if TYPE_CHECKING:
    from chebycf.data.catalogue import Catalogue
    from chebycf.methods.base import Method

ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
CatalogueFile = Annotated[str | None, typer.Option(metavar="FILE", help="Item titles to show in results.")]
CatalogueItems = Annotated[str | None, typer.Option(metavar="COLUMN", help="The catalogue's column of items.")]
CatalogueTitles = Annotated[str | None, typer.Option(metavar="COLUMN", help="The catalogue's column of titles.")]
CatalogueEncoding = Annotated[str | None, typer.Option(help="The catalogue's encoding. [default: as --encoding]")]


@reads_events
@takes_settings
def fit(
    events: EventFiles,
    output: ModelOutput,
    method: MethodName = None,
    preset: Annotated[str | None, typer.Option(help="Published settings, such as chebycf-gowalla.")] = None,
    table: Annotated[bool | None, typer.Option(help="Whether to build an item table. [default: if cheaper]")] = None,
    seed: Seed = 0,
    tolerance: Annotated[
        float | None, typer.Option(help="How far a cheaper filter may stray; 0 is the full recurrence.")
    ] = None,
    catalogue: CatalogueFile = None,
    catalogue_item_column: CatalogueItems = None,
    title_column: CatalogueTitles = None,
    catalogue_encoding: CatalogueEncoding = None,
    device: Device = "cpu",
    threads: Threads = None,
    spark: cluster.Master = None,
    shards: Annotated[int | None, typer.Option(help="With --spark: the parts to cut the users into.")] = None,
    neighbours: Annotated[int | None, typer.Option(help="With --spark: the entries to keep for each item.")] = None,
    quiet: Quiet = False,
    *,
    settings: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Fit a model to a log and save it. With no method, preset or setting, it chooses them on held-out events."""
    started = perf_counter()
    _check_output(output, *events, catalogue)
    chosen = _method(method, preset, settings)
    titles = _titles(catalogue, catalogue_item_column, title_column, catalogue_encoding or reading.get("encoding"))
    options: dict[str, Any] = reading | {"catalogue": titles, "seed": seed, "progress": not quiet}
    options |= {} if tolerance is None else {"tolerance": tolerance}
    if spark is None:
        cluster.refuse("needs --spark", shards=shards, neighbours=neighbours)
        model = chebycf.fit(one_or_all(events), chosen, table=table, device=device, threads=threads, **options)
    else:
        cluster.refuse_machine(device, threads, no_table=True if table is False else None)
        model = cluster.fit(spark, events, chosen, options | {"shards": shards, "neighbours": neighbours})
    _save(model, output, started, quiet)


@reads_events
def update(
    model: ModelFile,
    events: EventFiles,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write. It may be MODEL.")],
    catalogue: CatalogueFile = None,
    catalogue_item_column: CatalogueItems = None,
    title_column: CatalogueTitles = None,
    catalogue_encoding: CatalogueEncoding = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Add new events to a model, keeping its settings."""
    started = perf_counter()
    _check_output(output, *events, catalogue)
    titles = _titles(catalogue, catalogue_item_column, title_column, catalogue_encoding or reading.get("encoding"))
    old = chebycf.load(model, device=device, threads=threads)
    _save(old.update(one_or_all(events), catalogue=titles, progress=not quiet, **reading), output, started, quiet)


def info(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model file holds."""
    from chebycf.tuning.verdict import evidence_lines

    facts: dict[str, Any] = chebycf.load(model).info() | {"bytes": model.expanduser().stat().st_size}
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    evidence, remarks = facts.pop("validation"), [("remark", remark) for remark in facts.pop("remarks")]
    show((), [(name, _spelt(value)) for name, value in facts.items()] + remarks)
    if evidence:
        print()
        show((), [[line] for line in evidence_lines(evidence)])


def _spelt(fact: Any) -> str:
    if isinstance(fact, dict):
        return ", ".join(f"{name}={value}" for name, value in fact.items())
    return "none" if fact is None else f"{fact:,}" if type(fact) is int else str(fact)


def _check_output(output: Path, *inputs: str | None) -> None:
    from chebycf.model.container import would_destroy_other_data

    refuse_to_overwrite(output, *inputs)
    if would_destroy_other_data(check_writable(output)):
        raise OutputError(f"Cannot write {output}: it exists and is not a model file. Give another name.")


def _method(name: str | None, preset: str | None, settings: dict[str, Any]) -> Method | None:
    from dataclasses import asdict

    from chebycf.methods.registry import method_named

    if preset is not None:
        published = chebycf.preset(preset)
        if name not in (None, published.name):
            raise SettingError(f"The preset {preset} is for the method {published.name}, not {name}.")
        return method_named(published.name, asdict(published) | settings)
    return method_named(name or "chebycf", settings) if name or settings else None


def _titles(file: str | None, items: str | None, titles: str | None, encoding: str | None) -> Catalogue | None:
    if file is None:
        if items or titles:
            raise SettingError("--catalogue-item-column and --title-column need --catalogue FILE.")
        return None
    return chebycf.read_catalogue(file, item_column=column(items), title_column=column(titles), encoding=encoding)


def _save(model: chebycf.Model, output: Path, started: float, quiet: bool) -> None:
    model.save(output)
    say(f"Wrote {output} in {perf_counter() - started:.1f} s.", quiet=quiet)
