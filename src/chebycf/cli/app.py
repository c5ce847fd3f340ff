"""The list of commands. Each imports the numerics only when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

import chebycf
from chebycf.cli import (
    comparing,
    compiling,
    demo,
    describing,
    evaluating,
    exporting,
    fitting,
    forgetting,
    relating,
    reporting,
    reproducing,
    requesting,
    serving,
    stocking,
    tuning,
)
from chebycf.cli.repeats import StrictCommand

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo.demo,
    fitting.fit,
    requesting.recommend,
    requesting.again,
    relating.similar,
    relating.together,
    relating.audience,
    requesting.rerank,
    requesting.explain,
    exporting.vectors,
    fitting.update,
    stocking.catalogue,
    forgetting.forget,
    compiling.compile,
    describing.info,
    evaluating.split,
    evaluating.evaluate,
    comparing.compare,
    tuning.tune,
    reporting.report,
    reproducing.reproduce,
    serving.serve,
):
    app.command(cls=StrictCommand)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"chebycf {chebycf.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Recommendations from a log of who interacted with what. Start with `chebycf demo`."""
