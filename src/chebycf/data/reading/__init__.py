"""Read events from files, frames and sparse matrices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, Protocol, Unpack

from scipy.sparse import issparse, sparray, spmatrix

from chebycf.data.events import Events
from chebycf.data.options import ReadOptions, Rules, check_options, option
from chebycf.data.reading.adjacency import read_adjacency
from chebycf.data.reading.columns import header_test
from chebycf.data.reading.doubts import refuse_doubtful
from chebycf.data.reading.files import File, PathLike
from chebycf.data.reading.logs import read_log
from chebycf.data.reading.matrices import read_matrix
from chebycf.data.reading.plan import Plan
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table
from chebycf.errors import DataError, SettingError


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or anything else that streams Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Source = PathLike | Events | Frame | sparray | spmatrix | Mapping[str, Any] | Sequence[Any]

_NEED_COLUMNS = (
    "min_rating",
    "event_weights",
    "target",
    "guest",
    *(f.name for f in fields(Rules) if f.name.endswith("_column")),
)


def read_events(source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read a log of who interacted with what.

    Parameters
    ----------
    source : path, folder, pattern, table, sparse matrix or Events
        Delimited text, JSON Lines, Parquet, Excel or adjacency lists, as one path or a list of them; a pandas,
        Polars or Arrow table, a dict of columns or a list of rows; or a SciPy matrix of users x items,
        whose ids are its row and column numbers and whose values are weights. `Events` pass through.
    user_column, item_column, time_column : str or int, optional
        A name, in any case and spacing, or a position from 0. Left out, they are recognised by their usual
        names, or by position where there is no header.
    weight_column : str or int, optional
        Weights, such as a quantity. Those of one pair add up, and a pair whose sum is not positive is left
        out. Without weights, a pair counts once however often it occurs.
    event_weights : mapping, optional
        The weight of each event type, such as ``{"view": 1, "purchase": 5}``. It multiplies
        `weight_column`. Rows of other types are dropped.
    min_rating : float, optional
        Drop the rows rated below this.
    event_column, rating_column : str or int, optional
        The columns for `event_weights` and `min_rating`, where their names are unusual.
    target : str or list of str, optional
        The event types to predict. Left out, a usual word for a purchase is recognised.
    basket_column : str or int, optional
        What was bought in one go, where its name is not a usual one such as ``order_id``.
    guest : str or int, optional
        A user id that stands for every guest. Its rows are dropped.
    ordered : bool, default False
        Whether the rows stand oldest first. With times, it settles only the order within one moment.
    times : bool, optional
        False ignores any time column, and True demands one.
    titles : bool, optional
        False ignores the log's own title and category columns, which otherwise describe its items.
    day_first : bool, optional
        Whether 01/02/2024 is in February. Needed only when no date in the column settles it.
    date_format : str, optional
        A `strptime` pattern for times that are not recognised.
    decimal : {".", ","}, optional
        The decimal mark of weights and ratings. Needed only when no value in the column settles it.
    format : {"csv", "jsonl", "parquet", "adjacency"}, optional
        "csv" is any delimited text. Left out, it follows from the file's name and first lines.
    encoding : str, default "utf-8"
    separator : str, optional
    header : bool, optional
        Whether delimited text has a row of column names.
    threads : int, optional
        The most threads that parse at once. The default is one a core.

    Returns
    -------
    Events
        Unless `ordered`, the same whatever the order of the rows. Its `report` tells what was chosen, kept and dropped.

    Raises
    ------
    DataError
        If the source cannot be read, is ambiguous or holds no events.
    SettingError
        If an option is out of range or does not apply to the source.
    """
    return _read(source, options, None)


def read_events_like(earlier: Events, source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read a later log, such as an update or a test set, by the rules that `earlier` was read with.

    `options` are those of `read_events` and override the rules. Where `source` lacks a column that the
    earlier log used, the usual names stand in; failing those, a weight, event or rating rule is left out and
    the report says so, unless the column seems to have been renamed.
    The format, encoding and separator belong to a file and are not carried over.
    """
    return _read(source, options, earlier)


def read_rows(
    source: Source, options: ReadOptions, earlier: Rules, check: Callable[[Plan, Events], None] | None = None
) -> Events:
    """Read any source, though it may hold no events or be only a part of a log."""
    check_options(options)
    asked = Rules.of(options)

    def adjacency(files: list[File], notes: tuple[str, ...]) -> Events:
        _refuse_columns(options, f"adjacency lists. If the file is a table, pass {option('format', 'csv')}")
        rules = Rules(ordered=earlier.ordered if asked.ordered is None else asked.ordered)
        return read_adjacency(files, notes, options.get("encoding"), rules)

    if isinstance(source, Events):
        _refuse_columns(options, "events that have been read already")
        if asked.ordered and not source.rules.ordered:
            raise SettingError(f"{option('ordered')} does not apply to events that have been read without their order.")
        return source
    if issparse(source):
        _refuse_columns(options, "a sparse matrix")
        return read_matrix(source)
    ids = {role: vars(asked)[f"{role}_column"] or vars(earlier)[f"{role}_column"] for role in ("user", "item")}

    def read(table: Table) -> Events:
        events = read_log(plan := Plan(table, asked, earlier))
        if check is not None:
            check(plan, events)
        return events

    return read_table(source, options, header_test(ids), read, adjacency)


def check_target(events: Events, options: ReadOptions) -> None:
    """Refuse a `target` that names a type which the whole log lacks."""
    if options.get("target") is not None and len(events.targets) < len(set(events.rules.target or ())):
        kinds = ", ".join(map(repr, events.kinds or events.required().kinds))
        raise DataError(f"{option('target')} is {options['target']!r}, but the log's event types are {kinds}.")


def _read(source: Source, options: ReadOptions, earlier: Events | None) -> Events:
    is_later, rules = earlier is not None, Rules() if earlier is None else earlier.rules
    events = read_rows(source, options, rules, partial(refuse_doubtful, earlier=earlier))
    if not is_later:
        check_target(events, options)
    # A later log of nothing but returns still has something to net against.
    return events if events is source or (is_later and events.report.n_cancelled) else events.required()


def _refuse_columns(options: ReadOptions, kind: str) -> None:
    for name in _NEED_COLUMNS:
        if options.get(name) is not None:
            raise SettingError(f"{option(name)} does not apply to {kind}.")
