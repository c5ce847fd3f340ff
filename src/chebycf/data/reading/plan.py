"""Choosing the columns of a table of events, and how to parse them."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

from chebycf.data.kinds import is_usual_kind
from chebycf.data.options import Column, Rules, option
from chebycf.data.read_report import counted
from chebycf.data.reading.columns import named_columns, no_column, only_column, usual_columns
from chebycf.data.reading.numbers import number_sql
from chebycf.data.reading.shapes import advice_on_shape, refuse_wide
from chebycf.data.reading.table import Table, is_text
from chebycf.data.reading.times import TimeReader, time_reader
from chebycf.errors import DataError, SettingError

IDS = "user", "item"

_ROLES = *IDS, "time", "weight", "event", "rating", "basket"
# A rating may also be the weight. Ids that are taken for something else are a slip, which has its own error.
_MAY_BE_TAKEN = *IDS, "rating"
_USUAL_POSITIONS = {"user": 0, "item": 1, "rating": 2, "event": 2}
_TIME_ADVICE = f"Give a pattern with {option('date_format')}, or leave times out with {option('times', False)}."


class Plan:
    """The columns of one table that play each role, by the rules `asked` for and the `earlier` ones that fit.

    Attributes
    ----------
    missing : list of str
        The roles that an earlier rule needs and that no column plays.
    sql : dict
        For the roles that are numbers or times written as text, what parses them.
    """

    def __init__(self, table: Table, asked: Rules, earlier: Rules) -> None:
        self.table, self.asked, self.earlier = table, asked, earlier
        self.rules = replace(earlier, **{name: value for name, value in vars(asked).items() if value is not None})
        if self.rules.ordered is None and table.marks.get("ordered") is True:
            self.rules = replace(self.rules, ordered=True)
        self.positions: dict[str, int] = {}
        self.notes = [*table.notes, *([] if table.has_header else ["no header, so columns go by position"])]
        self.times: TimeReader | None = None
        if self.asked_for("rating") is not None and self.rules.min_rating is None:
            raise SettingError(f"{option('rating_column')} has no effect without {option('min_rating')}.")
        if not table.has_header and self.rules.item_column is None:
            refuse_wide(table)
        needed, wanted = _roles_of(asked), _roles_of(self.rules)
        # Columns that were asked for go first, so that no guess takes them.
        for role in sorted(wanted, key=lambda role: self.asked_for(role) is None):
            if (found := self._candidates(role)) or role in needed:
                self.positions[role] = self._only(found, role)
        self.missing = [role for role in wanted if role not in self.positions and role != "basket"]
        self.notes += [f"no {role} column, unlike the earlier log" for role in self.missing]
        self.needs_kinds = "event" in wanted
        if self.rules.times is not False or (asked.time_column is not None and asked.times is None):
            self._choose_times()
        # A model makes use only of what its first log had.
        for role in ("event", "basket") if table.has_header and earlier.user_column is None else ():
            if role not in wanted and len(found := self._candidates(role)) == 1 and self._is_usable(role, found[0]):
                self.positions[role] = found[0]
        self._refuse_unfit_ids()
        self.positions = {role: self.positions[role] for role in _ROLES if role in self.positions}
        chosen: dict[str, Any] = {
            f"{role}_column": table.names[position] if table.has_header else position
            for role, position in self.positions.items()
        }
        self.rules = replace(self.rules, **chosen)
        self.sql = {"time": self.times.sql} if self.times and self.times.sql else {}
        for role in ("weight", "rating"):
            if role in self.positions and is_text(table.field(position := self.positions[role]).type):
                self.sql[role] = number_sql(table.select({role: position}), self.rules.decimal, table.where(position))

    def asked_for(self, role: str) -> Column | None:
        column: Column | None = getattr(self.asked, f"{role}_column")
        return column

    def pass_over_kinds(self) -> None:
        """Do without a column that only its name made the event types."""
        self.notes.append(f"{self.table.names[self.positions.pop('event')]} has too many values to be event types")
        self.rules = replace(self.rules, event_column=None)

    def bad_values(self, role: str, count: int, first: int) -> DataError:
        """Return the error for `count` unreadable values, of which the first is in row `first` from 0."""
        column = self.table.select({"value": self.positions[role]}).select("value::VARCHAR")
        value, where = column.limit(1, offset=first).fetchall()[0][0], self.table.where(self.positions[role])
        found = f"{counted(count, 'row')}, first in row {first + 1:,} of the data ({value or ''!r})"
        if role == "time":
            return DataError(f"{where} has no readable time in {found}. {_TIME_ADVICE}")
        return DataError(f"{where} is not a finite number in {found}. Correct or remove those rows.")

    def _only(self, found: list[int], role: str) -> int:
        table, asked = self.table, self.asked_for(role)
        if not found and asked is None and role in IDS and (advice := advice_on_shape(table)):
            raise DataError(f"{no_column(table.names, role, table.label, None)} {advice}")
        return only_column(found, table.names, role, table.label, asked)

    def _is_usable(self, role: str, position: int) -> bool:
        """A column called "type" may as well hold the types of the products."""
        if self.table.is_nested(position):
            return False
        is_vague = role == "event" and self.table.names[position].strip().casefold() == "type"
        return not is_vague or any(map(is_usual_kind, self.table.first_values(position)))

    def _refuse_unfit_ids(self) -> None:
        for role, (other, position) in product(IDS, self.positions.items()):
            self.table.refuse_nested(position)
            if other != role and position == self.positions[role]:
                raise SettingError(
                    f"{self.table.where(position)} would hold both the {role}s and the {other}s. Give another "
                    f"column with {option(other + '_column')} or {option(role + '_column')}."
                )

    def _candidates(self, role: str) -> list[int]:
        """Return the columns asked for, else those that the earlier log used, else the usual ones."""
        names, taken = self.table.names, list(self.positions.values())
        if (column := self.asked_for(role)) is not None:
            return named_columns(names, column)
        column = getattr(self.rules, f"{role}_column")
        fits = column is not None and isinstance(column, str) == self.table.has_header
        if fits and (found := [p for p in named_columns(names, column) if p not in taken or role == "rating"]):
            return found
        if self.table.has_header:
            best = usual_columns(names, role)
            return best if len(best) == 1 and role in _MAY_BE_TAKEN else usual_columns(names, role, taken)
        if role == "time":
            columns = list(enumerate(self.table.head))[2:] if len(names) > 2 else []
            may_be_times = re.compile(r"\d{8}|\d\D.*\d|\d[:\s]|^\d{3,}$" if self.rules.date_format is None else r"\d")
            return [
                p for p, cells in columns if p not in taken and may_be_times.search(next(filter(None, cells), "1:"))
            ]
        position = _USUAL_POSITIONS.get(role, len(names))
        is_usual = role != "event" or self.rules.event_weights is not None or self.asked.target is not None
        is_free = role in _MAY_BE_TAKEN or position not in taken
        return [position] if position < len(names) and is_usual and is_free else []

    def _choose_times(self) -> None:
        """Take the time column. One that was only guessed is passed over if it holds no times."""
        table, asked = self.table, self.asked_for("time")
        is_needed = asked is not None or self.asked.date_format is not None or self.asked.times is True
        found = self._candidates("time")
        if asked is not None:
            found = [only_column(found, table.names, "time", table.label, asked)]
        strict = table.has_header or asked is not None or found == [self.rules.time_column]
        readers = {position: time_reader(table, position, self.rules, strict=strict) for position in found}
        readable = [position for position, reader in readers.items() if reader]
        if found and strict and not readable:
            if is_needed:
                raise DataError(f"{table.where(found[0])} holds no times. {_TIME_ADVICE}")
            self.notes.append(f"found no times in {table.names[found[0]]}")
        elif readable or is_needed:
            self.positions["time"] = only_column(readable, table.names, "time", table.label, None)
            self.times = readers[self.positions["time"]]
        if self.times and self.times.day_first is not None:
            self.rules = replace(self.rules, day_first=self.times.day_first)


def _roles_of(rules: Rules) -> list[str]:
    """Return the roles that these rules need a column for, apart from the times."""
    reasons: dict[str, list[object]] = {
        "weight": [rules.weight_column],
        "event": [rules.event_column, rules.event_weights, rules.target],
        "rating": [rules.min_rating],
        "basket": [rules.basket_column],
    }
    return [*IDS, *(role for role, own in reasons.items() if any(reason is not None for reason in own))]
