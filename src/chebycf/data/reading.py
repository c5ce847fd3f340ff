"""Read events from files, frames and sparse matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol, Unpack

from scipy.sparse import issparse, sparray, spmatrix

from chebycf.data.adjacency import read_adjacency
from chebycf.data.columns import header_test
from chebycf.data.events import Events
from chebycf.data.files import PathLike
from chebycf.data.logs import read_log
from chebycf.data.matrices import read_matrix
from chebycf.data.options import ReadOptions, Rules, check_options, option, thread_count
from chebycf.data.rows import Log
from chebycf.data.sources import read_table
from chebycf.errors import SettingError

if TYPE_CHECKING:
    from pathlib import Path


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or anything else that streams Arrow batches."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Source = PathLike | Events | Frame | sparray | spmatrix | Mapping[str, Any] | Sequence[Any]

_NEED_COLUMNS = ("min_rating", "event_weights", *(f.name for f in fields(Rules) if f.name.endswith("_column")))


def read_events(source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read a log of who interacted with what.

    Parameters
    ----------
    source : path, folder, pattern, table, sparse matrix or Events
        Delimited text, JSON Lines, Parquet or adjacency lists, as one path or a list of them; a pandas,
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
    times : bool, optional
        False ignores any time column, and True demands one.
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
        The same whatever the order of the rows. Its `report` tells what was chosen, kept and dropped.

    Raises
    ------
    DataError
        If the source cannot be read, is ambiguous or holds no events.
    SettingError
        If an option is out of range or does not apply to the source.
    """
    return _read(source, options, Rules())


def read_events_like(earlier: Events, source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read a later log, such as an update or a test set, by the rules that `earlier` was read with.

    `options` are those of `read_events` and override the rules. Where `source` lacks a column that the
    earlier log used, the usual names stand in; failing those, a weight, event or rating rule is left out and
    the report says so. The format, encoding and separator belong to a file and are not carried over.
    """
    return _read(source, options, earlier.rules, is_later=True)


def read_rows(source: Source, options: ReadOptions, earlier: Rules, *, keep_repeats: bool) -> Log:
    """Read any source as rows. With `keep_repeats`, each row of a table keeps its own time and weight."""
    check_options(options)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if "event_weights" in given:
        given["event_weights"] = {str(name): float(weight) for name, weight in given["event_weights"].items()}
    if "min_rating" in given:
        given["min_rating"] = float(given["min_rating"])
    asked = Rules(**{field.name: given.get(field.name) for field in fields(Rules)})

    def adjacency(files: list[Path], notes: tuple[str, ...]) -> Log:
        _refuse_columns(options, f"adjacency lists. If the file is a table, pass {option('format', 'csv')}")
        return read_adjacency(files, notes, options.get("encoding"))

    if isinstance(source, Events):
        _refuse_columns(options, "events that have been read already")
        return Log(source.users, source.items, source.pairs(cancelled=True), source.report, source.rules)
    if issparse(source):
        _refuse_columns(options, "a sparse matrix")
        return read_matrix(source)
    id_columns = {role: given.get(f"{role}_column", getattr(earlier, f"{role}_column")) for role in ("user", "item")}
    return read_table(
        source,
        options,
        header_test(id_columns),
        lambda table: read_log(table, asked, earlier, keep_repeats=keep_repeats, threads=thread_count(options)),
        adjacency,
    )


def _read(source: Source, options: ReadOptions, earlier: Rules, *, is_later: bool = False) -> Events:
    if isinstance(source, Events):
        check_options(options)
        _refuse_columns(options, "events that have been read already")
        return source
    events = Events.from_pairs(*read_rows(source, options, earlier, keep_repeats=False), thread_count(options))
    # A later log of nothing but returns still has something to net against.
    return events if is_later and events.report.n_cancelled else events.required()


def _refuse_columns(options: ReadOptions, kind: str) -> None:
    for name in _NEED_COLUMNS:
        if options.get(name) is not None:
            raise SettingError(f"{option(name)} does not apply to {kind}.")
