"""Choosing the columns of a table of events, and how to parse them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.columns import named_columns, no_column, only_column, usual_columns
from chebycf.data.events import counted
from chebycf.data.numbers import number_sql
from chebycf.data.options import Column, Rules, option
from chebycf.data.plain import Cast, NotPlainError, Piece, Stream, as_ids, as_numbers, strictly
from chebycf.data.shapes import advice_on_shape, refuse_wide
from chebycf.data.table import Table, batches, literal, nested_ids
from chebycf.data.threads import in_threads
from chebycf.data.times import TimeReader, time_reader
from chebycf.errors import DataError, SettingError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_IDS = "user", "item"
# A rating may also be the weight. Ids that are taken for something else are a slip, which has its own error.
_MAY_BE_TAKEN = *_IDS, "rating"
_USUAL_POSITIONS = {"user": 0, "item": 1, "rating": 2, "event": 2}
_TIME_ADVICE = f"Give a pattern with {option('date_format')}, or leave times out with {option('times', False)}."


class Plan:
    """The columns of one table that play each role, and the query that reads them."""

    def __init__(self, table: Table, asked: Rules, earlier: Rules) -> None:
        self.table, self.asked = table, asked
        self.rules = replace(earlier, **{name: value for name, value in vars(asked).items() if value is not None})
        self.positions: dict[str, int] = {}
        self.notes = [*table.notes, *([] if table.has_header else ["no header, so columns go by position"])]
        self.untyped_ids = set(_IDS) if table.is_text else set()
        self.times: TimeReader | None = None
        needs = {"user": True, "item": True}
        if self.rules.target is not None or self._asked("event") is not None:
            needs["event"] = asked.target is not None or self._asked("event") is not None
        if self._asked("basket") is not None:
            needs["basket"] = True
        for role, rule in (("weight", "weight_column"), ("event", "event_weights"), ("rating", "min_rating")):
            if getattr(self.rules, rule) is not None:
                needs[role] = getattr(asked, rule) is not None or self._asked(role) is not None
            elif self._asked(role) is not None and role != "event":
                raise SettingError(f"{option(role + '_column')} has no effect without {option(rule)}.")
        if not table.has_header and self.rules.item_column is None:
            refuse_wide(table)
        # Columns that were asked for go first, so that no guess takes them.
        for role in sorted(needs, key=lambda role: self._asked(role) is None):
            if (found := self._candidates(role)) or needs[role]:
                self.positions[role] = self._only(found, role)
            else:
                self.notes.append(f"no {role} column, unlike the earlier log")
        if self.rules.times is not False or (asked.time_column is not None and asked.times is None):
            self._choose_times()
        for role in ("event", "basket"):
            is_named = table.has_header or getattr(earlier, f"{role}_column") is not None
            if role not in needs and is_named and len(found := self._candidates(role)) == 1:
                self.positions[role] = found[0]
        self._refuse_shared_ids()
        roles = ("user", "item", "time", "weight", "event", "rating", "basket")
        self.positions = {role: self.positions[role] for role in roles if role in self.positions}
        chosen: dict[str, Any] = {
            f"{role}_column": table.names[position] if table.has_header else position
            for role, position in self.positions.items()
        }
        self.rules = replace(self.rules, **chosen)

    def batches(self, threads: int) -> Iterator[pa.RecordBatch]:
        """Yield the ids, the numbers and, where rows may be dropped by a rule, the `reason` for that."""
        stream = self.table.stream
        return batches(self._query(), threads) if stream is None else self._plain_batches(stream, threads)

    def _query(self) -> DuckDBPyRelation:
        relation = self.table.select(self.positions)
        columns, reasons, factors = [], [], []
        for role in _IDS:
            columns.append(f'{self._id_sql(relation, role)} AS "{role}"')
        if self.table.is_text and self.table.has_header:
            user, item = (literal(self.table.names[self.positions[role]]) for role in _IDS)
            reasons.append(f"WHEN item = {item} AND \"user\" = {user} THEN 'repeating the header'")
        if "event" in self.positions and self.rules.event_weights:
            event = "lower(trim(coalesce(event::VARCHAR, '')))"
            cases = (
                f"WHEN lower(trim({literal(name)})) THEN {float(weight)!r}::DOUBLE"
                for name, weight in self.rules.event_weights.items()
            )
            factors.append(rf"CASE regexp_replace({event}, '^(\d+)\.0$', '\1') {' '.join(cases)} END")
            reasons.append(f"WHEN {factors[0]} IS NULL THEN 'of event type ''' || left({event}, 40) || ''''")
        if "rating" in self.positions and self.rules.min_rating is not None:
            columns.append(f"{(rating := self._number(relation, 'rating'))} AS rating")
            is_unrated = "coalesce(lower(trim(rating::VARCHAR)), '') IN ('', 'nan', 'na', 'n/a', 'null')"
            least = float(self.rules.min_rating)
            reasons.append(f"WHEN {is_unrated} THEN 'with no rating'")
            reasons.append(f"WHEN {rating} < {least!r}::DOUBLE THEN 'rated below {least:g}'")
        if "weight" in self.positions:
            factors.append(self._number(relation, "weight"))
        if factors:
            columns.append(f"{' * '.join(factors)} AS weight")
        columns += [f"{role}::VARCHAR AS {role}" for role in ("event", "basket") if role in self.positions]
        if self.times:
            columns.append(f'{self.times.sql} AS "time"')
        reason = f"CASE {' '.join(reasons)} END" if reasons else "NULL::VARCHAR"
        return relation.select(", ".join([f"{reason} AS reason", *columns]))

    def _plain_batches(self, stream: Stream, threads: int) -> Iterator[pa.RecordBatch]:
        """Yield what `_query` would, or raise `NotPlainError`."""
        casts: dict[str, Cast] = {"user": as_ids, "item": as_ids}
        casts["basket"] = as_ids
        if self.rules.decimal != ",":
            casts["weight"] = as_numbers
        if self.times and self.times.cast:
            casts["time"] = self.times.cast
        if not casts.keys() >= self.positions.keys():
            raise NotPlainError
        user_name = self.table.names[self.positions["user"]] if self.table.is_text and self.table.has_header else None

        def parse(piece: Piece) -> pa.RecordBatch:
            batch = piece()
            if user_name is not None and pc.equal(batch["user"], user_name).true_count:
                raise NotPlainError
            return pa.record_batch({role: casts[role](batch[role]) for role in self.positions})

        with strictly():
            yield from in_threads(parse, stream(self.positions), threads)

    def bad_values(self, role: str, count: int, first: int) -> DataError:
        """Return the error for `count` unreadable values, of which the first is in row `first` from 0."""
        column = self.table.select({"value": self.positions[role]}).select("value::VARCHAR")
        value = column.limit(1, offset=first).fetchall()[0][0]
        found = f"{counted(count, 'row')}, first in row {first + 1:,} of the data ({value or ''!r})"
        if role == "time":
            return DataError(f"{self._where(role)} has no readable time in {found}. {_TIME_ADVICE}")
        return DataError(f"{self._where(role)} is not a finite number in {found}. Correct or remove those rows.")

    def _only(self, found: list[int], role: str) -> int:
        table, asked = self.table, self._asked(role)
        if not found and asked is None and role in _IDS and (advice := advice_on_shape(table)):
            raise DataError(f"{no_column(table.names, role, table.label, None)} {advice}")
        return only_column(found, table.names, role, table.label, asked)

    def _refuse_shared_ids(self) -> None:
        for role, (other, position) in product(_IDS, self.positions.items()):
            if other != role and position == self.positions[role]:
                raise SettingError(
                    f"{self._where(role)} would hold both the {role}s and the {other}s. Give another column "
                    f"with {option(other + '_column')} or {option(role + '_column')}."
                )

    def _asked(self, role: str) -> Column | None:
        column: Column | None = getattr(self.asked, f"{role}_column")
        return column

    def _where(self, role: str, position: int | None = None) -> str:
        name = self.table.names[self.positions[role] if position is None else position]
        return f"Column {name!r} of {self.table.label}"

    def _id_sql(self, relation: DuckDBPyRelation, role: str) -> str:
        """Return SQL for an id column as integers or text, and note whether that text may turn into integers."""
        column = f'"{role}"'
        kind = relation.select(column).types[0].id
        if kind in ("list", "array", "struct", "map"):
            raise nested_ids(self._where(role))
        if kind in ("tinyint", "smallint", "integer", "bigint"):
            return f"{column}::BIGINT"
        is_fractional = kind in ("float", "double", "decimal")
        if is_fractional or kind.endswith(("int", "integer")):
            self.untyped_ids.add(role)
        if not is_fractional:
            return f"{column}::VARCHAR"
        whole = f"CASE WHEN {column} = floor({column}) THEN try_cast({column} AS BIGINT)::VARCHAR END"
        return f"coalesce({whole}, nullif(nullif({column}::VARCHAR, 'nan'), '-nan'))"

    def _number(self, relation: DuckDBPyRelation, role: str) -> str:
        return number_sql(relation, role, self.rules.decimal, self._where(role))

    def _candidates(self, role: str) -> list[int]:
        """Return the columns asked for, else those that the earlier log used, else the usual ones."""
        names, taken = self.table.names, list(self.positions.values())
        if (column := self._asked(role)) is not None:
            return named_columns(names, column)
        column = getattr(self.rules, f"{role}_column")
        fits = column is not None and isinstance(column, str) == self.table.has_header
        if fits and (found := [p for p in named_columns(names, column) if p not in taken]):
            return found
        if self.table.has_header:
            best = usual_columns(names, role)
            return best if len(best) == 1 and role in _MAY_BE_TAKEN else usual_columns(names, role, taken)
        if role == "time":
            return [position for position in range(2, len(names)) if position not in taken]
        position = _USUAL_POSITIONS.get(role, len(names))
        return [position] if position < len(names) and (role in _MAY_BE_TAKEN or position not in taken) else []

    def _choose_times(self) -> None:
        """Take the time column. One that was only guessed is passed over if it holds no times."""
        table, asked = self.table, self._asked("time")
        is_needed = asked is not None or self.asked.date_format is not None or self.asked.times is True
        found = self._candidates("time")
        if asked is not None:
            found = [only_column(found, table.names, "time", table.label, asked)]
        strict = table.has_header or asked is not None or found == [self.rules.time_column]
        readers = {p: time_reader(table, p, self.rules, self._where("time", p), strict=strict) for p in found}
        readable = [position for position, reader in readers.items() if reader]
        if found and strict and not readable:
            if is_needed:
                raise DataError(f"{self._where('time', found[0])} holds no times. {_TIME_ADVICE}")
            self.notes.append(f"found no times in {table.names[found[0]]}")
        elif readable or is_needed:
            self.positions["time"] = only_column(readable, table.names, "time", table.label, None)
            self.times = readers[self.positions["time"]]
        if self.times and self.times.day_first is not None:
            self.rules = replace(self.rules, day_first=self.times.day_first)
