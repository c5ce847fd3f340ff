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
from pyspark.sql.types import AtomicType, StringType

from chebycf.data.events import Events
from chebycf.data.options import FileOptions, ReadOptions, Rules, check_options, option
from chebycf.data.reading import check_target, read_rows
from chebycf.data.reading.columns import named_columns, only_column, usual_columns
from chebycf.errors import DataError, SettingError
from chebycf.spark.jobs import from_cells, task_machine, to_cells

_TIME_OPTIONS = "time_column", "times", "date_format"
_KIND_OPTIONS = "event_column", "event_weights", "target"
_KINDS_SEEN = 1000
_PLACE = "place"


@dataclass(frozen=True)
class Reading:
    """How to read the rows of one frame. `names` holds the column of each role that it has."""

    names: Mapping[str, str]
    asked: ReadOptions
    earlier: Rules

    @classmethod
    def of(cls, frame: DataFrame, options: Mapping[str, Any], earlier: Rules) -> tuple[Self, DataFrame]:
        """Choose the columns. Return them too, each called by its role, and where order counts each row's place."""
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
        rules = replace(earlier, **{name: value for name, value in asked.items() if name in vars(earlier)})
        if earlier.user_column is None and all(getattr(rules, name) is None for name in _KIND_OPTIONS):
            places.pop("event", None)
            places |= _kind_place(by_role, names, list(places.values()))
            earlier = replace(earlier, event_column=names[places["event"]] if "event" in places else None)
        columns = [by_role[place].alias(role) for role, place in places.items()]
        by_role = by_role.select(*columns, *[sql.monotonically_increasing_id().alias(_PLACE)] * bool(rules.ordered))
        asked |= {f"{role}_column": names[place] for role, place in places.items() if f"{role}_column" in asked}
        return cls({role: names[place] for role, place in places.items()}, asked, earlier), by_role

    def events(self, rows: pa.Table) -> Events:
        """Read some rows of the columns that `of` gave. There may be none."""
        rows = rows.sort_by(_PLACE) if _PLACE in rows.column_names else rows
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

    def checked(self, whole: Events) -> Events:
        """Given the log of all partitions, refuse times or a target that were asked for and that it lacks."""
        check_target(whole, self.asked)
        if "time" in self.names and "time" not in whole.report.columns and self.asked.keys() & _TIME_OPTIONS:
            raise DataError(f"Column {self.names['time']!r} holds no times. Cast it to a timestamp.")
        return whole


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


def _kind_place(frame: DataFrame, names: list[str], taken: list[int]) -> dict[str, int]:
    """Whether a column that nobody named holds event types depends on its values, so all partitions' are asked."""
    found = usual_columns(names, "event", taken)
    if len(found) != 1 or not isinstance(frame.schema[found[0]].dataType, AtomicType):
        return {}
    values = frame.select(frame[found[0]]).distinct().sort(frame[found[0]]).limit(_KINDS_SEEN).toArrow()[0]
    ids = pa.repeat(1, len(values))
    read = read_rows(pa.table({"user": ids, "item": ids, names[found[0]]: values}), {}, Rules())
    return {"event": found[0]} if "event" in read.report.columns else {}


def _is_text(frame: DataFrame, column: str) -> bool:
    return isinstance(frame.schema[column].dataType, StringType)
