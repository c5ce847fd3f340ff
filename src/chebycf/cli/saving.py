"""Writing a model file, for the commands that make one."""

from pathlib import Path
from typing import Annotated

import typer

import chebycf
from chebycf.atomic import check_writable
from chebycf.cli.options import refuse_to_overwrite
from chebycf.cli.output import say_written
from chebycf.errors import OutputError

ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]


def check_model_output(output: Path, *inputs: str | None) -> None:
    from chebycf.model.container import would_destroy_other_data

    refuse_to_overwrite(output, *inputs)
    if would_destroy_other_data(check_writable(output)):
        raise OutputError(f"Cannot write {output}: it exists and is not a model file. Give another name.")


def save_model(model: chebycf.Model, output: Path, started: float, quiet: bool) -> None:
    model.save(output)
    say_written(output, started, quiet=quiet)
