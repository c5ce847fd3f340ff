"""Columns of pandas, Polars and Arrow tables, and of plain Python rows, as Arrow arrays."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from chebycf.data.database import Workspace
from chebycf.data.ids import plain_ids, spell
from chebycf.data.reading.table import BATCH_ROWS, HEAD_COLUMNS, HEAD_ROWS, Columns, Table, cells_of
from chebycf.errors import DataError, EmptySourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


class FrameTable(Table):
    """A frame's rows have their types already, so DuckDB sees only the text that has to be parsed."""

    def __init__(self, frame: object, space: Workspace) -> None:
        names, self.has_header, column_at = _frame_columns(frame)
        if not names:
            raise EmptySourceError("The table is empty.")
        super().__init__("the table", names, space)
        self._column_at = cache(column_at)

    def field(self, position: int) -> pa.Field:
        return pa.field(self.names[position], self._column_at(position).type)

    def read(self, columns: Columns) -> pa.Table:
        return pa.table({name: self._column_at(position) for name, position in columns.items()})

    def select(self, columns: Columns) -> DuckDBPyRelation:
        return self.space.database.from_arrow(self.read(columns))

    def batches(self, columns: Columns, sql: Mapping[str, str]) -> Iterator[pa.RecordBatch]:
        return super().batches(columns, sql) if sql else iter(self.read(columns).to_batches(BATCH_ROWS))

    def first_values(self, position: int) -> list[str]:
        return cells_of(self._column_at(position).drop_null()[:HEAD_ROWS])

    @cached_property
    def head(self) -> list[list[str]]:
        return [cells_of(self._column_at(position)[:HEAD_ROWS]) for position in range(len(self.names))[:HEAD_COLUMNS]]


def _frame_columns(frame: Any) -> tuple[list[str], bool, Callable[[int], Any]]:
    """Return a table's column names, whether they are more than positions, and a way to fetch a column.

    Columns are converted only when fetched, so one that is not used cannot get in the way.
    """
    import pandas as pd

    if isinstance(frame, Mapping | list | tuple):
        try:
            frame = pd.DataFrame(frame, dtype=object)  # As objects, big integers survive beside a None.
        except (ValueError, TypeError) as error:
            raise DataError(
                f"Cannot read the {type(frame).__name__} as a table: {error}. Give columns of one length, or one "
                "(user, item) row an event."
            ) from error
    if isinstance(frame, pd.Series) and any(isinstance(name, str) for name in frame.index.names):
        frame = frame.to_frame("value" if frame.name is None else str(frame.name))
    if isinstance(frame, pd.DataFrame):
        labels: list[Any] = list(frame.columns)
        columns = [(name, frame.iloc[:, position]) for position, name in enumerate(labels)]
        has_header = labels != list(range(len(columns))) or frame.columns.name is not None
        levels = [name for name in frame.index.names if isinstance(name, str) and name not in labels]
        columns += [(name, frame.index.get_level_values(name).to_series()) for name in levels]
        return [str(name) for name, _ in columns], has_header, lambda position: _array(columns[position][1])
    if type(frame).__module__.startswith("pyspark."):
        raise DataError(
            "This would bring a whole Spark frame to one machine. Use chebycf.spark.fit and chebycf.spark.recommend, "
            "or pass frame.toArrow() if it is small."
        )
    if type(frame).__name__ == "LazyFrame":
        frame = frame.collect()
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (TypeError, pa.ArrowInvalid) as error:
        shape = getattr(frame, "shape", ())
        kind = f"{type(frame).__name__}{' of one column' if len(shape) == 1 else ''}"
        raise DataError(
            f"Cannot read a value of type {kind}. Give a path, a pandas, Polars or Arrow table with a user and an "
            "item column, or a SciPy sparse matrix of users x items."
        ) from error
    return table.column_names, True, lambda position: _simplified(table.column(position))


def _array(series: Any) -> Any:
    try:
        return _simplified(pa.array(series, from_pandas=True))
    except pa.ArrowException, OverflowError, TypeError:  # Mixed types, or integers beyond 64 bits.
        values = zip(series.tolist(), series.isna().tolist(), strict=True)
        return pa.array([None if is_missing else spell(value) for value, is_missing in values], pa.string())


def _simplified(column: Any) -> Any:
    """Return a column in a type that DuckDB takes as it is."""
    if pa.types.is_dictionary(column.type):
        kind = column.type.value_type
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    if column.type == pa.uuid():
        return plain_ids(column)
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    if pa.types.is_string_view(column.type):  # Arrow cannot filter it.
        return column.cast(pa.large_string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
