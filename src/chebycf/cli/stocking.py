"""The command that gives a model another catalogue."""

from typing import Annotated

import typer

from chebycf.cli.fitting import CatalogueItems, CatalogueTitles, catalogue_from
from chebycf.cli.options import ModelFile, Quiet, Threads
from chebycf.cli.saving import ChangedOutput, check_model_output, save_changed


def catalogue(
    model: ModelFile,
    source: Annotated[str, typer.Argument(metavar="CATALOGUE", help="A whole catalogue, or ids and what has changed.")],
    output: ChangedOutput,
    item_column: CatalogueItems = None,
    title_column: CatalogueTitles = None,
    encoding: Annotated[str | None, typer.Option(help="The text's encoding, such as cp1252. [default: utf-8]")] = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Give a model new stock, attributes or items, without fitting again."""
    check_model_output(output, source)
    given = catalogue_from(source, item_column, title_column, encoding)
    save_changed(model, lambda old: old.with_catalogue(given, progress=not quiet), output, quiet, threads=threads)
