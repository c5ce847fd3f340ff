"""Checking that columns which we chose ourselves make something like a log. Where they do not, we ask."""

import re
from collections.abc import Iterator

import numpy as np

from chebycf.data.events import Events
from chebycf.data.ids import is_blank, plain_ids
from chebycf.data.kinds import kind_named
from chebycf.data.options import option
from chebycf.data.reading.columns import could_name, key_of, named_columns, usual_columns
from chebycf.data.reading.plan import IDS, Plan
from chebycf.data.reading.table import HEAD_COLUMNS
from chebycf.data.reading.times import NUMBER, time_reader
from chebycf.errors import DataError
from chebycf.progress import printable

_ENOUGH_ROWS = 40  # A smaller log can look like anything.
_HANDFUL = 12
_ROWS_SHOWN = 3
_DATE = re.compile(r"(19|20)\d\d[-/.]\d\d?[-/.]\d\d?([ T].*)?|\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ](19|20)\d\d\b.*")
_EPOCH = re.compile(r"([89]\d{8}|1\d{9})(\d{3}){0,3}(\.\d+)?")
_DAY_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_LIST = re.compile(r"[\[({].*,.*[\])}]|\d+([|,;] ?\d+)+|\w*\d(?:[ |,;]+\w*\d){3,}")
_GUEST_WORD = re.compile(
    r"(?i)\W*(guest|anon(ymous)?|unknown|walk.?in|cash|not.set|undefined|default)(.?(customer|user))?\W*"
)
_GUEST_NUMBER = re.compile(r"[-0]+|-1|9{4,}")
_OUR_COLUMNS = "weight", "rank", "source", "basketid", "timestamp"


def refuse_doubtful(plan: Plan, events: Events, earlier: Events | None) -> None:
    """Raise `DataError` for the first doubt. A column that the user has named, now or earlier, raises none."""
    guessed = [role for role in IDS if plan.asked_for(role) is None]
    doubts = [] if earlier is None else [_renamed(plan, earlier), _rearranged(plan, earlier, guessed)]
    for role in guessed:
        if getattr(plan.earlier, f"{role}_column") is None:
            doubts += [check(plan, events, role) for check in (_no_ids, _mostly_blank, _too_few, _guests)]
    if (doubt := next((doubt for own in doubts for doubt in own), None)) is not None:
        raise DataError(f"Cannot be sure how to read {plan.table.label}. {doubt}\n{_first_rows(plan)}")


def _no_ids(plan: Plan, events: Events, role: str) -> Iterator[str]:
    """Find times, measures or lists where the ids should be."""
    table, n_rows = plan.table, events.report.n_kept
    ids = events.users if role == "user" else events.items
    values = [str(value) for value in ids.take(np.linspace(0, len(ids) - 1, min(len(ids), 50), dtype=int)).to_pylist()]

    def most(pattern: re.Pattern[str], share: float = 0.5) -> bool:
        return sum(bool(pattern.fullmatch(value)) for value in values) > share * len(values)

    if role == "item" and most(_LIST):
        yield _holds(plan, role, "lists, and a log has one item a row")
    if table.has_header or not (table.is_text or len(table.names) > 2):
        return
    if role == "item" and any(
        first.endswith(":") and not second for first, second in zip(*table.head[:2], strict=True)
    ):
        yield _holds(plan, role, "something else: the rows stand in blocks under headings, and each needs its item")
    if len(table.names) < 3:
        return
    if most(_DATE) or (most(_EPOCH, 0.99) and not plan.times):
        yield _holds(plan, role, "times")
    if most(_FRACTION, 0.3) and all(map(NUMBER.fullmatch, values)):
        yield _holds(plan, role, "fractions")
    if n_rows >= _ENOUGH_ROWS and table.is_text and role == "item" and set(values) <= set("012345"):
        yield _holds(plan, role, "ratings or counts")
    spare = [
        place for place in _unused(plan) if all(cell and not _FRACTION.fullmatch(cell) for cell in table.head[place])
    ]
    if n_rows >= _ENOUGH_ROWS and len(ids) == n_rows and any(len(set(table.head[place])) > _HANDFUL for place in spare):
        yield _holds(plan, role, "a new value in every row, as a row's own number does")


def _mostly_blank(plan: Plan, events: Events, role: str) -> Iterator[str]:
    table, report = plan.table, events.report
    n_filled = report.n_rows - sum(report.dropped.get(f"with no {blank}", 0) for blank in (role, "user or item"))
    for place in _unused(plan) if 2 * n_filled < report.n_rows and table.has_header else ():
        if could_name(table.names[place], role) and not table.is_nested(place):
            n_other = sum(int((~is_blank(plain_ids(batch[0]))).sum()) for batch in table.batches({"ids": place}, {}))
            if n_other > 1.5 * n_filled:
                yield (
                    f"The {role} column {table.names[plan.positions[role]]!r} is filled in only {n_filled:,} of "
                    f"{report.n_rows:,} rows, and {table.names[place]!r} in {n_other:,}. Choose one with "
                    f"{option(role + '_column')}."
                )


def _too_few(plan: Plan, events: Events, role: str) -> Iterator[str]:
    """Find a line number or a handful of categories, beside a column that would make better ids."""
    table, position = plan.table, plan.positions[role]
    ids = events.users if role == "user" else events.items
    if events.report.n_kept < _ENOUGH_ROWS or not (unused := _unused(plan)) or not 0 < len(ids) <= 1000:
        return
    is_counter = False
    if role == "item" and len(ids) > 1 and all(str(value).isdecimal() for value in ids.ids):
        numbers = ids.ids.astype(np.float64)
        steps, counts = np.diff(np.sort(numbers)), np.bincount(events.rows().items)[numbers.argsort()]
        is_counter = numbers.min() in (0, steps[0]) and all(steps == steps[0]) and all(np.diff(counts) <= 0)
    for place in unused if (is_counter or len(ids) <= _HANDFUL) and position < len(table.head) else ():
        name, cells = table.names[place], table.head[place]
        if table.has_header and not is_counter:
            fits = could_name(name, role) and "session" not in key_of(name)
        else:
            fits = role == "item" and not any(map(_FRACTION.fullmatch, cells)) and not any(map(_DATE.fullmatch, cells))
            fits &= not (could_name(name, "user") or usual_columns([name], "time")) and (is_counter or table.is_text)
        if fits and len(set(cells)) > 2 * len(set(table.head[position])):
            values = "line numbers" if is_counter else f"only {len(ids)} different values"
            yield _holds(plan, role, f"{values}, while {name!r} holds many more")


def _guests(plan: Plan, events: Events, role: str) -> Iterator[str]:
    if role != "user" or len(events.users) < 2 or plan.rules.guest is not None:
        return
    counts = np.bincount(events.rows().users, minlength=len(events.users))
    most, next_most = int(counts.max()), int(np.partition(counts, -2)[-2])
    user = str(events.users.take(counts.argmax(keepdims=True))[0])
    has_orders, has_details = "basket" in plan.positions, len(plan.table.names) > 2 and next_most > 1
    is_placeholder = _GUEST_WORD.fullmatch(user) or (_GUEST_NUMBER.fullmatch(user) and (has_orders or has_details))
    is_outsized = has_orders and most > 20 * next_most and 5 * most > counts.sum()
    if most >= _ENOUGH_ROWS / 2 and ((is_placeholder and most > 4 * next_most) or is_outsized):
        names = {own: plan.table.names[position] for own, position in plan.positions.items()}
        by_order = f", {option('user_column', names['basket'])} to make each order a user," if has_orders else ""
        yield (
            f"User {user!r} has {most:,} rows, and no other has more than {next_most:,}, so it may stand for every "
            f"guest. Pass {option('guest', user)} to leave those rows out{by_order} or "
            f"{option('user_column', names['user'])} if it is one customer."
        )


def _renamed(plan: Plan, earlier: Events) -> Iterator[str]:
    """Without its column a rule is skipped: returns would count as purchases, and an overlap twice."""
    table, known = plan.table, {*map(key_of, earlier.report.header), *_OUR_COLUMNS, ""}
    optional = ("basket",) if plan.rules.times is False else ("time", "basket")
    lost = [role for role in optional if role in earlier.report.columns and role not in plan.positions]
    for role in plan.missing + (lost if table.has_header else []):
        for place in (place for place in _unused(plan) if key_of(table.names[place]) not in known):
            if _could_play(plan, earlier, role, place):
                yield (
                    f"It lacks the earlier log's {role} column {getattr(plan.earlier, role + '_column')!r}, and has "
                    f"the new column {table.names[place]!r}. If that is the one, name it with "
                    f"{option(role + '_column')}. If not, remove it."
                )


def _could_play(plan: Plan, earlier: Events, role: str, place: int) -> bool:
    if not (cells := [cell for cell in plan.table.head[place] if cell]):
        return False
    if role == "time":
        return _could_be_times(plan, earlier, place, cells)
    if role == "basket":
        return _could_be_baskets(plan, place, cells)
    are_numbers = all(re.fullmatch(r"\W*\d[\d.,' ]*\W*", cell) for cell in cells)
    if role != "event":
        return are_numbers
    kinds = {*earlier.kinds, *map(kind_named, plan.rules.event_weights or ())}
    return not kinds.isdisjoint(map(kind_named, cells)) or bool(plan.rules.event_weights and not are_numbers)


def _could_be_times(plan: Plan, earlier: Events, place: int, cells: list[str]) -> bool:
    if all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in cells):
        # Any number reads as a time, but a price lies far below the earlier log's times.
        first = 0.0 if earlier.times is None else np.nanmin(earlier.times, initial=np.inf)
        return all(_EPOCH.fullmatch(cell) or _DAY_NUMBER.fullmatch(cell) or float(cell) >= first for cell in cells)
    if not all(re.search(r"\d", cell) for cell in cells):
        return False
    try:
        return time_reader(plan.table, place, plan.rules, strict=False) is not None
    except DataError:  # They are dates whose order is in doubt.
        return True


def _could_be_baskets(plan: Plan, place: int, cells: list[str]) -> bool:
    """A basket's id comes back, and always with the same user."""
    head, user = plan.table.head, plan.positions["user"]
    if user >= len(head) or not all(re.search(r"\d", cell) and not _DATE.fullmatch(cell) for cell in cells):
        return False
    owned = {(cell, owner) for cell, owner in zip(head[place], head[user], strict=True) if cell}
    return len(owned) == len(set(cells)) < len(cells) and not any(map(_FRACTION.fullmatch, cells))


def _rearranged(plan: Plan, earlier: Events, guessed: list[str]) -> Iterator[str]:
    """Rows with no header may stand as those of the earlier log did."""
    table, header, taken = plan.table, earlier.report.header, [plan.positions[role] for role in IDS]
    if table.has_header or len(guessed) < 2 or max(taken) >= len(table.head) or not table.head[0]:
        return
    before = [place for role in IDS for place in named_columns(header, earlier.report.columns.get(role, ""))[:1]]
    is_as_wide = len(before) == 2 and len(header) == len(table.names) and before != taken
    other = before if is_as_wide else taken[::-1]

    def share_known(places: list[int]) -> float:
        found = [ids.indices(table.head[p]) >= 0 for ids, p in zip((earlier.users, earlier.items), places, strict=True)]
        return float(np.mean(found))

    as_taken, as_other = share_known(taken), share_known(other)
    stood_otherwise = table.is_text and (is_as_wide or before[:1] > before[1:])
    if (stood_otherwise and as_other >= as_taken) or (as_taken < 0.25 and as_other >= 0.5):
        yield (
            f"It has no header, and going by the earlier log its users may be in column {other[0]} and its items in "
            f"column {other[1]}. Add a header, or give {option('user_column')} and {option('item_column')}."
        )


def _holds(plan: Plan, role: str, what: str) -> str:
    return (
        f"Column {plan.table.names[plan.positions[role]]!r} was taken for the {role}s, but it seems to hold {what}. "
        f"Name the right column, or this one if it is right, with {option(role + '_column')}."
    )


def _unused(plan: Plan) -> list[int]:
    return [place for place in range(min(len(plan.table.names), HEAD_COLUMNS)) if place not in plan.positions.values()]


def _first_rows(plan: Plan) -> str:
    head = plan.table.head
    columns = {role: head[position][:_ROWS_SHOWN] for role, position in plan.positions.items() if position < len(head)}
    rows = (zip(columns, cells, strict=True) for cells in zip(*columns.values(), strict=True))
    lines = (", ".join(f"{role}={printable(cell[:40])}" for role, cell in row) for row in rows)
    return "The first rows were understood as:\n  " + "\n  ".join(lines)
