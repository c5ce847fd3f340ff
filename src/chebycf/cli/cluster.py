"""What `fit` and `recommend` do when they are given --spark."""

from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from chebycf.errors import SettingError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from chebycf.methods.base import Method
    from chebycf.model.model import Model

Master = Annotated[
    str | None, typer.Option(metavar="MASTER", help="Run on Spark, such as 'local[*]' or yarn. The events are Parquet.")
]


def refuse(why: str, **options: object) -> None:
    """Refuse the first of these options that was given."""
    for name, value in options.items():
        if value is not None:
            raise SettingError(f"--{name.replace('_', '-')} {why}.")


def refuse_machine(device: str, threads: int | None, **others: object) -> None:
    """Refuse the options that are only for one machine."""
    refuse("does not apply with --spark", device=None if device == "cpu" else device, threads=threads, **others)


def _require_parquet(events: list[str], format: str = "parquet") -> None:
    """Go by the names, as the files may be where only Spark can open them."""
    from chebycf.data.reading.files import is_named_as_text

    if format != "parquet" or any(is_named_as_text(Path(name)) for name in events):
        raise SettingError("--spark reads only Parquet. For other formats, use chebycf.spark in Python.")


def _read(session: SparkSession, events: list[str], ordered: bool | None) -> DataFrame:
    """Spark takes the largest file first. Where order counts, they go as on one machine: as given, then by name."""
    if not ordered:
        return session.read.parquet(*events)
    parts = (session.read.parquet(name).sort("_metadata.file_path", "_metadata.row_index") for name in events)
    return reduce(lambda earlier, later: earlier.unionByName(later), parts)


def fit(master: str, events: list[str], method: Method | None, options: dict[str, Any]) -> Model:
    import chebycf.spark
    from chebycf.spark.session import session_on

    _require_parquet(events, options.pop("format", "parquet"))
    with session_on(master) as session:
        return chebycf.spark.fit(_read(session, events, options.get("ordered")), method, **options)


def recommend(master: str, model: Model, events: list[str], output: str, request: dict[str, Any]) -> None:
    import chebycf.spark
    from chebycf.spark.session import session_on

    _require_parquet(events)
    with session_on(master) as session:
        lists = chebycf.spark.recommend(model, _read(session, events, model.rules.ordered), **request)
        # Spark overwrites by deleting a whole folder first, so an existing one is refused.
        lists.write.parquet(output, mode="error")
