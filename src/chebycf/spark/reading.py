"""Reading a Spark frame by the rules of `read_events`, each partition of its users on an executor."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StringType

from chebycf.data.events import Events, ReadReport
from chebycf.data.options import FileOptions, ReadOptions, Rules, check_options, option
from chebycf.data.reading import read_rows
from chebycf.data.reading.columns import named_columns, only_column, usual_columns
from chebycf.errors import DataError, SettingError
from chebycf.spark.jobs import from_cells, task_machine, to_cells

_TIME_OPTIONS = "time_column", "times", "date_format"


@dataclass(frozen=True)
class Reading:
    """How to read the rows of one frame. `names` holds the column of each role that it has."""

    names: Mapping[str, str]
    asked: ReadOptions
    earlier: Rules

    @classmethod
    def of(cls, frame: DataFrame, options: Mapping[str, Any], earlier: Rules) -> tuple[Self, DataFrame]:
        """Choose the columns from their names alone. Return them too, each called by its role."""
        check_options(options)
        asked: Any = {name: value for name, value in options.items() if value is not None}
        if stray := sorted(asked.keys() & FileOptions.__optional_keys__):
            raise SettingError(f"{option(stray[0])} does not apply to a Spark frame.")
        names = frame.columns
        untimed: Any = {name: value for name, value in asked.items() if name not in _TIME_OPTIONS} | {"times": False}
        no_rows = pa.table([pa.array([], pa.string())] * len(names), names=names)
        chosen = read_rows(no_rows, untimed, earlier).report.columns
        places = {role: named_columns(names, asked.get(f"{role}_column", name))[0] for role, name in chosen.items()}
        places |= _time_place(names, list(places.values()), asked, earlier)
        by_role = frame.toDF(*map("c{}".format, range(len(names))))
        by_role = by_role.select(*(by_role[place].alias(role) for role, place in places.items()))
        asked |= {f"{role}_column": names[place] for role, place in places.items() if f"{role}_column" in asked}
        return cls({role: names[place] for role, place in places.items()}, asked, earlier), by_role

    def events(self, rows: pa.Table) -> Events:
        """Read some rows of the columns that `of` gave. There may be none."""
        columns = {name: rows[role] for role, name in self.names.items()}
        options: ReadOptions = {**self.asked, "threads": task_machine().threads}
        try:
            return read_rows(pa.table(columns), options, self.earlier)
        except DataError as error:
            # A row's number within a partition would mislead.
            raise DataError(
                re.sub(r"in ([\d,]+ rows?), first in .* of the data", r"in at least \1", str(error))
            ) from None

    def for_parts(self, by_role: DataFrame) -> Self:
        """Return the reading for partitions that are each read alone, and so must not settle anything differently."""
        texts = [role for role in ("weight", "rating") if role in self.names and _is_text(by_role, role)]
        for role in texts if (self.asked.get("decimal") or self.earlier.decimal) is None else ():
            if not by_role.where(sql.col(role).contains(",")).isEmpty():
                raise DataError(
                    f"Column {self.names[role]!r} holds numbers as text with commas. Cast it to a number, or pass "
                    f"{option('decimal', ',')} or {option('decimal', '.')}."
                )
        # As earlier rules they demand nothing of a partition whose times are all missing.
        timing: Any = {name: value for name, value in self.asked.items() if name in _TIME_OPTIONS}
        others: Any = {name: value for name, value in self.asked.items() if name not in _TIME_OPTIONS}
        timing["times"] = None if "time" in self.names else False
        return replace(self, asked=others, earlier=replace(self.earlier, **timing))

    def check_times(self, report: ReadReport) -> None:
        """Given the report on all partitions, refuse a time column that was asked for and held none."""
        if "time" in self.names and "time" not in report.columns and not self.asked.keys().isdisjoint(_TIME_OPTIONS):
            raise DataError(f"Column {self.names['time']!r} holds no times. Cast it to a timestamp.")


def read_shards(by_role: DataFrame, reading: Reading, count: int) -> RDD[Events]:
    """Return one `Events` a partition, each with all the rows of its users, and with ids of its own."""
    # Even for one, this is a shuffle, so that the whole cluster runs the query behind the frame.
    parts = by_role.repartition(count, "user")
    cells = parts.mapInArrow(partial(_read_into_cells, reading), "cell binary")
    return cells.rdd.mapPartitions(lambda rows: [from_cells(row.cell for row in rows)])


def _read_into_cells(reading: Reading, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    batches = list(batches) or [pa.record_batch(dict.fromkeys(reading.names, pa.array([], pa.int64())))]
    for cell in to_cells(reading.events(pa.Table.from_batches(batches))):
        yield pa.record_batch({"cell": pa.array([cell], pa.binary())})


def _time_place(names: list[str], taken: list[int], asked: Mapping[str, Any], earlier: Rules) -> dict[str, int]:
    column = asked.get("time_column")
    if asked.get("times", None if column is not None else earlier.times) is False:
        return {}
    if column is not None:
        found = named_columns(names, column)
    else:
        found = named_columns(names, earlier.time_column) if isinstance(earlier.time_column, str) else []
        found = found or usual_columns(names, "time", taken)
    is_needed = not asked.keys().isdisjoint(_TIME_OPTIONS)
    return {"time": only_column(found, names, "time", "the table", column)} if found or is_needed else {}


def _is_text(frame: DataFrame, column: str) -> bool:
    return isinstance(frame.schema[column].dataType, StringType)
