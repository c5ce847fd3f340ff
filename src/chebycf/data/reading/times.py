"""Times as people write them, as seconds since 1970 in UTC."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from chebycf.data.database import literal
from chebycf.data.options import Rules, option
from chebycf.data.reading.table import Table, is_text
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import Doubles

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_BLANKS = "'', 'na', 'n/a', '#n/a', 'nan', 'nat', 'null', 'none', '-', '\\n', '0000-00-00 00:00:00', '0000-00-00'"
_IS_BLANK = f'("time" IS NULL OR lower(trim("time"::VARCHAR)) IN ({_BLANKS}))'
NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?(\.0)?")
_GROUPED_COUNT = re.compile(r"\d{3}([.,\s])\d{3}\1\d{3}|1(,\d{3}){3,}|1(\.\d{3}){3,4}|1(\s\d{3}){3,}")
_SPREADSHEET_DAY = re.compile(r"[2-6]\d{4}([.,]\d*)?")  # Days since 1900, from 1954 to 2091.
_SPREADSHEET_1970 = 25569
_DAY_AND_MONTH = r"^\s*(?:[A-Za-z]+,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{2,4}"
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?")
_SAMPLE = 100
_CLOCKS = [
    clock + zone
    for zone in ("", "%z")
    for clock in ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%f%p")
]


@dataclass(frozen=True)
class TimeReader:
    """How to read the column "time" of a relation.

    Attributes
    ----------
    sql : str or None
        Gives a number, NaN for a blank, or infinity for a value that is no time. None where the column needs none.
    is_epoch : bool
        Whether the numbers are counts since 1970 in a unit that their size tells.
    day_first : bool or None
        The order of day and month, where it was given or the column settled it.
    period : str or None
        The frequency of a column of pandas' periods.
    """

    sql: str | None
    is_epoch: bool = False
    day_first: bool | None = None
    period: str | None = None

    def seconds(self, column: pa.ChunkedArray) -> Doubles:
        """Return the column, or what `sql` gave, as seconds."""
        if self.period is not None:
            import pandas as pd

            ordinals = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy()
            column = pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=self.period).to_timestamp())
        if _is_dated(column.type):
            microseconds = column.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            return np.asarray((microseconds - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
        values: Doubles = column.cast(pa.float64(), safe=False).to_numpy()
        return epoch_seconds(values) if self.is_epoch else values


def epoch_seconds(counts: Doubles) -> Doubles:
    """Return seconds, milliseconds, microseconds or nanoseconds since 1970 as seconds, else infinity."""
    size = np.abs(counts)
    if not np.any(size >= 1e11):  # As seconds, that is the year 5138. As milliseconds, 1973.
        return counts
    microseconds = np.select([size < 1e14, size < 1e17], [counts * 1e3, counts], counts / 1e3)
    return np.select([size < 1e11, size >= 1e20], [counts, np.inf], np.rint(microseconds) / 1e6)


def time_reader(table: Table, position: int, rules: Rules, *, strict: bool) -> TimeReader | None:
    """Choose how to read a column from its first values. Return None if they are no times.

    Unless `strict`, as for a column that has neither a name nor an option to vouch for it, small numbers
    are no times.
    """
    text, name, field = '"time"::VARCHAR', table.names[position], table.field(position)
    if (period := _period_of(field)) is not None or _is_dated(field.type):
        return TimeReader(None, False, rules.day_first, period)

    def relation() -> DuckDBPyRelation:
        return table.select({"time": position})

    def head() -> DuckDBPyRelation:
        return relation().filter(f"NOT {_IS_BLANK}").select(f'trim({text}) AS "time"').limit(_SAMPLE)

    is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    if not (is_number or is_text(field.type) or pa.types.is_decimal(field.type)):
        return None
    sample = list(filter(None, table.first_values(position))) if is_number else [cell for (cell,) in head().fetchall()]
    if not sample:
        return None
    if rules.date_format is None and _most(sample, COMPACT_DATE):
        formats = "['%Y%m%d', '%Y%m%d%H%M%S']"
        return TimeReader(_checked(f"epoch(try_strptime(split_part(trim({text}), '.', 1), {formats}))"))
    given = "NULL"
    if rules.date_format is not None:
        given = f"epoch_us(try_strptime(trim({text}), {literal(rules.date_format)})) / 1e6"
        try:
            is_format_used = _count(head(), given) > 0
        except Exception as error:  # DuckDB raises its own error types for a pattern that it cannot compile.
            raise SettingError(f"{option('date_format')} is no date pattern: {rules.date_format!r}.") from error
        if is_format_used:
            return TimeReader(_checked(f"coalesce({given}, {_spelt(text, None)})"), day_first=rules.day_first)
    if _most(sample, _GROUPED_COUNT):
        digits = rf"regexp_replace({text}, '[.,\pZ]', '', 'g')"
        return TimeReader(_checked(f"try_cast({digits} AS DOUBLE)"), True, rules.day_first)
    if _most(sample, NUMBER):
        if not strict and not _most(sample, re.compile(r"\d{9,}([.,]\d*)?")):
            return None
        number = f"coalesce(try_cast(\"time\" AS DOUBLE), try_cast(replace({text}, ',', '.') AS DOUBLE))"
        if "date" in name.casefold() and _most(sample, _SPREADSHEET_DAY):
            return TimeReader(_checked(f"round(({number} - {_SPREADSHEET_1970}) * 86400)"), True, rules.day_first)
        return TimeReader(None if is_number else _checked(number), True, rules.day_first)
    day_first = rules.day_first
    if day_first is None and any(re.match(_DAY_AND_MONTH, value) for value in sample):
        day_first = _find_day_first(relation(), text, table.where(position))
    sql = _spelt(text, day_first)
    return TimeReader(_checked(sql), False, day_first) if _most(sample, ISO_TIME) or _count(head(), sql) else None


def _is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _period_of(field: pa.Field) -> str | None:
    """Arrow has a type for periods only once pandas has told it. Until then they are numbers with a note."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def _most(sample: list[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(pattern.fullmatch(value) is not None for value in sample) > len(sample)


def _count(relation: DuckDBPyRelation, sql: str) -> int:
    return int(relation.aggregate(f"count({sql})").fetchall()[0][0])


def _checked(seconds: str) -> str:
    return f"coalesce({seconds}, CASE WHEN {_IS_BLANK} THEN 'nan' ELSE 'inf' END::DOUBLE)"


def _find_day_first(relation: DuckDBPyRelation, text: str, where: str) -> bool:
    """Settle the order of day and month from the whole column, where a number above 12 shows it."""
    first, second = (f"try_cast(regexp_extract({text}, '{_DAY_AND_MONTH}', {n}) AS INT)" for n in (1, 2))
    parts = relation.select(f"{text} AS text, {first} AS a, {second} AS b")
    examples = "min(text) FILTER (a > 12), min(text) FILTER (b > 12), min(text) FILTER (a <> b)"
    day_first, month_first, either = parts.aggregate(examples).fetchall()[0]
    if day_first and month_first:
        raise DataError(
            f"{where} mixes day-first dates ({day_first!r}) with month-first dates ({month_first!r}). "
            f"Correct them, or leave times out with {option('times', False)}."
        )
    if either and not (day_first or month_first):
        raise DataError(
            f"{where} holds dates such as {either!r}, which could be day-first or month-first. Pass "
            f"{option('day_first', True)} or {option('day_first', False)}."
        )
    return not month_first


def _spelt(text: str, day_first: bool | None) -> str:
    """Return SQL for the seconds of a date with an optional clock time, or NULL."""
    # The date loses its weekday and ordinal ending, and keeps single spaces between its three parts.
    date = rf"regexp_replace(lower({text}), '(t|\s|\sat\s)\s*\d\d?:\d\d.*', '')"
    date = rf"regexp_replace({date}, '^\s*(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(st|nd|rd|th)\b', '\2', 'g')"
    date = rf"trim(regexp_replace({date}, '[-/.,\s]+', ' ', 'g'))"
    orders = ["%d %b", "%d %B", "%b %d", "%B %d"]
    orders += [] if day_first is None else ["%d %m" if day_first else "%m %d"]
    year_first = ["%Y %m %d", "%Y %b %d"]
    year_last = [f"{order} {year}" for year in ("%y", "%Y") for order in orders]
    day = (
        rf"CASE WHEN regexp_matches({text}, '^\s*\d{{4}}') THEN try_strptime({date}, {year_first}) "
        f"ELSE try_strptime({date}, {year_last}) END"
    )
    clock = rf"upper(regexp_extract({text}, '\d\d?:\d\d.*'))"
    clock = rf"regexp_replace({clock}, '[\s\pZ]|UTC|GMT|Z|(\.\d{{6}})\d+', '\1', 'g')"
    since_midnight = f"epoch_us(try_strptime('1970 ' || {clock}, {['%Y ' + clock for clock in _CLOCKS]}))"
    is_plain = " OR ".join(
        f"{text} LIKE '____-__-__{rest}'" for rest in ("___:__:__", "___:__:__Z", "___:__:__.___Z", "")
    )
    return (
        f"coalesce(CASE WHEN {is_plain} THEN epoch_us(try_cast({text} AS TIMESTAMP)) END, "
        f"epoch_us({day}) + CASE WHEN contains({text}, ':') THEN {since_midnight} ELSE 0 END) / 1e6"
    )
