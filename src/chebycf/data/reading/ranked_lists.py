"""Read the lists of any recommender."""

from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from chebycf.data.ids import Vocabulary
from chebycf.data.lists import RankedLists
from chebycf.data.options import Column, FileOptions, check_options, option
from chebycf.data.reading import Source
from chebycf.data.reading.columns import header_test, listed_names, named_columns, only_column, usual_columns
from chebycf.data.reading.numbers import number_sql
from chebycf.data.reading.sources import read_table
from chebycf.data.reading.table import Table, is_text
from chebycf.data.sorting import sort_order
from chebycf.errors import DataError, EmptySourceError, SettingError
from chebycf.kernels.arrays import Doubles, Longs, SparseRows

_SIGNS = {"rank": 1, "prediction": -1}
_STATE_IT = f"Pass {option('rank_column')} if the lowest is best, or {option('score_column')} if the highest is."


def read_lists(
    source: Source | RankedLists,
    *,
    user_column: Column | None = None,
    item_column: Column | None = None,
    rank_column: Column | None = None,
    score_column: Column | None = None,
    **options: Unpack[FileOptions],
) -> RankedLists:
    """Read a file or a table with a row for each user and recommended item.

    The order of the rows changes nothing. Ties go to the better score, and then to the earlier item id. A row with a
    blank rank or score comes last, and an item that a list repeats counts once, at its best place.

    Parameters
    ----------
    user_column, item_column : str or int, optional
        As for `read_events`, whose `format`, `encoding`, `separator` and `header` it takes too.
    rank_column, score_column : str or int, optional
        The column whose lowest, or whose highest, value comes first. Left out, they are recognised by their names.
    """
    if isinstance(source, RankedLists):
        return source
    asked = {"user": user_column, "item": item_column, "rank": rank_column, "prediction": score_column}
    if stray := sorted(options.keys() - FileOptions.__optional_keys__):
        raise SettingError(f"{option(stray[0])} does not apply to lists.")
    check_options({**options, "user_column": user_column, "item_column": item_column})

    def read(table: Table) -> RankedLists:
        columns = _columns(table, asked)
        rows = table.with_ids(table.read(columns), {role: columns[role] for role in ("user", "item")})
        if not len(rows):
            raise EmptySourceError(f"{table.label} has no row with both a user and an item.")
        (users, owners), (items, listed) = (Vocabulary.encode(rows[role].combine_chunks()) for role in ("user", "item"))
        keys = [_SIGNS[role] * _numbers(table, rows, role, columns[role]) for role in _SIGNS if role in columns]
        order = sort_order(owners, *(np.where(np.isnan(key), np.inf, key) for key in keys), listed)
        if len(keys) > 1 and rank_column is None and _falls(keys[1][order], owners[order]):
            rank, score = (table.names[columns[role]] for role in _SIGNS)
            raise DataError(f"In {table.label}, {score!r} mostly rises with {rank!r}, so they disagree. {_STATE_IT}")
        firsts = np.unique(owners[order] << 32 | listed[order], return_index=True)[1]
        order = order[np.sort(firsts)]
        return RankedLists(
            users, items, SparseRows.of(np.append(0, np.bincount(owners[order]).cumsum()), listed[order])
        )

    return read_table(source, options, header_test(asked), read)


def _columns(table: Table, asked: dict[str, Any]) -> dict[str, int]:
    """Return the positions of the users, the items, and the ranks or the scores or both."""
    columns: dict[str, int] = {}
    is_stated = any(asked[role] is not None for role in _SIGNS)
    for role, column in asked.items():
        if column is not None:
            found = named_columns(table.names, column)
        else:
            found = [] if is_stated and role in _SIGNS else usual_columns(table.names, role, list(columns.values()))
        if found or column is not None or role not in _SIGNS:
            columns[role] = only_column(found, table.names, role.replace("prediction", "score"), table.label, column)
            table.refuse_nested(columns[role])
    if columns.keys().isdisjoint(_SIGNS):
        raise DataError(
            f"Found no rank or score column in {table.label}. Its columns are {listed_names(table.names)}. {_STATE_IT}"
        )
    return columns


def _numbers(table: Table, rows: pa.Table, name: str, position: int) -> Doubles:
    """Return a column with NaN for a blank."""
    column, where = rows[name], table.where(position)
    if not is_text(column.type):
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
    texts = table.space.database.from_arrow(rows.select([name]))
    sql = f"coalesce(try_cast({name} AS DOUBLE), nullif({number_sql(texts, None, where)}, 'inf'))"
    numbers = texts.select(sql).to_arrow_table()[0]
    if numbers.null_count:
        raise DataError(f"{where} holds {column.filter(numbers.is_null())[0].as_py()!r}, which is not a number.")
    return np.asarray(numbers.to_numpy())


def _falls(values: Doubles, owners: Longs) -> bool:
    """Tell whether, within lists, the values step down more than twice as often as up."""
    before, after, is_inside = values[:-1], values[1:], owners[:-1] == owners[1:]
    return bool(np.sum(is_inside & (after < before)) > 2 * np.sum(is_inside & (after > before)))
