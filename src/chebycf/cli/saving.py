"""Writing a model file, for the commands that make one."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer

import chebycf
from chebycf.atomic import check_writable, sole_writer
from chebycf.cli.options import refuse_to_overwrite
from chebycf.cli.output import say, say_written
from chebycf.errors import OutputError

ModelOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
ChangedOutput = Annotated[Path, typer.Option("--output", "-o", help="The model file to write. It may be MODEL.")]


def check_model_output(output: Path, *inputs: str | None) -> None:
    from chebycf.model.container import would_destroy_other_data

    refuse_to_overwrite(output, *inputs)
    if would_destroy_other_data(check_writable(output)):
        raise OutputError(f"Cannot write {output}: it exists and is not a model file. Give another name.")


def own_turn(output: Path, quiet: bool) -> AbstractContextManager[None]:
    """Wait for any other command that is writing this model, or what one of the two did would be lost."""
    return sole_writer(output, lambda: say(f"Waiting for another command to finish with {output}.", quiet=quiet))


def save_changed(
    model: Path, change: Callable[[chebycf.Model], chebycf.Model], output: Path, quiet: bool, **machine: Any
) -> None:
    """Load, change and save a model within one turn."""
    started = perf_counter()
    with own_turn(output, quiet):
        change(chebycf.load(model, **machine)).save(output)
    say_written(output, started, quiet=quiet)
