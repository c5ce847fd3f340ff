"""The commands that make a model from events."""

from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

import chebycf
from chebycf.cli import cluster
from chebycf.cli.options import (
    Device,
    EventFiles,
    ModelFile,
    Quiet,
    Seed,
    Threads,
    column,
    one_or_all,
    reads_events,
)
from chebycf.cli.output import say_written
from chebycf.cli.saving import ChangedOutput, ModelOutput, check_model_output, own_turn, save_changed
from chebycf.cli.settings import MethodName, takes_settings
from chebycf.errors import SettingError

if TYPE_CHECKING:
    from chebycf.data.catalogue import Catalogue
    from chebycf.methods.base import Method

CatalogueFile = Annotated[str | None, typer.Option(metavar="FILE", help="Titles and attributes of items.")]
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
    table: Annotated[
        bool | None, typer.Option(help="Whether a filter gets an item table. [default: if cheaper]")
    ] = None,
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
    """Fit a model to a log and save it. With no method, preset or setting, it is the ranker."""
    started = perf_counter()
    check_model_output(output, *events, catalogue)
    chosen = _method(method, preset, settings)
    titles = catalogue_from(
        catalogue, catalogue_item_column, title_column, catalogue_encoding or reading.get("encoding")
    )
    options: dict[str, Any] = reading | {"catalogue": titles, "seed": seed, "progress": not quiet}
    options |= {} if tolerance is None else {"tolerance": tolerance}
    if spark is None:
        cluster.refuse("needs --spark", shards=shards, neighbours=neighbours)
        model = chebycf.fit(one_or_all(events), chosen, table=table, device=device, threads=threads, **options)
    else:
        cluster.refuse_machine(device, threads, no_table=True if table is False else None)
        model = cluster.fit(spark, events, chosen, options | {"shards": shards, "neighbours": neighbours})
    with own_turn(output, quiet):
        model.save(output)
    say_written(output, started, quiet=quiet)


@reads_events
def update(
    model: ModelFile,
    events: EventFiles,
    output: ChangedOutput,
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
    check_model_output(output, *events, catalogue)
    titles = catalogue_from(
        catalogue, catalogue_item_column, title_column, catalogue_encoding or reading.get("encoding")
    )

    def updated(old: chebycf.Model) -> chebycf.Model:
        return old.update(one_or_all(events), catalogue=titles, progress=not quiet, **reading)

    save_changed(model, updated, output, quiet, device=device, threads=threads)


def _method(name: str | None, preset: str | None, settings: dict[str, Any]) -> Method:
    from dataclasses import asdict

    from chebycf.methods.registry import method_named

    if preset is not None:
        published = chebycf.preset(preset)
        if name not in (None, published.name):
            raise SettingError(f"The preset {preset} is for the method {published.name}, not {name}.")
        return method_named(published.name, asdict(published) | settings)
    usual = chebycf.Ranker if settings.keys() <= asdict(chebycf.Ranker()).keys() else chebycf.ChebyCF
    return method_named(name or usual.name, settings)


def catalogue_from(file: str | None, items: str | None, titles: str | None, encoding: str | None) -> Catalogue | None:
    if file is None:
        if items or titles:
            raise SettingError("--catalogue-item-column and --title-column need --catalogue FILE.")
        return None
    return chebycf.read_catalogue(file, item_column=column(items), title_column=column(titles), encoding=encoding)
