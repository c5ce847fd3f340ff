"""Weights and ratings as people write them: with a decimal comma, thousands marks or a currency sign."""

from typing import TYPE_CHECKING

from chebycf.data.options import option
from chebycf.errors import DataError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+(\{1}\d*)?"


def number_sql(relation: DuckDBPyRelation, decimal: str | None, where: str) -> str:
    """Return SQL for the relation's one column of text as a number: NaN for a blank, and infinity for no number.

    `where` names the column in messages.
    """
    column = relation.columns[0]
    text = rf"regexp_replace(replace({column}, chr(8722), '-'), '[\s\pZ\p{{Sc}}''\x{{2019}}]', '', 'g')"
    text = rf"regexp_replace({text}, '^\((.*)\)$|^(.*)-$', '-\1\2')"  # Accountants' (5) and 5-.
    decimal = decimal or _find_decimal(relation.filter(f"contains({column}, ',')"), relation, text, where)
    thousands = "," if decimal == "." else "."
    ungrouped = (
        f"CASE WHEN NOT contains({text}, '{thousands}') OR "
        f"regexp_full_match({text}, '{_GROUPED.format(thousands, decimal)}') "
        f"THEN replace(replace({text}, '{thousands}', ''), ',', '.') END"
    )
    plain = f"CASE WHEN NOT contains({column}, '{thousands}') THEN try_cast({column} AS DOUBLE) END"
    is_blank = f"coalesce(lower(trim({column})), '') IN ('', 'na', 'n/a', 'null')"
    return f"coalesce({plain}, try_cast({ungrouped} AS DOUBLE), CASE WHEN {is_blank} THEN 'nan' ELSE 'inf' END::DOUBLE)"


def _find_decimal(with_comma: DuckDBPyRelation, relation: DuckDBPyRelation, text: str, where: str) -> str:
    """Settle what a comma means from the whole column. Where there is none, a point is a decimal point."""
    if not with_comma.limit(1).fetchall():
        return "."
    patterns = (r"[-+]?[\d.]*,\d+", r"[-+]?[\d,]*\.\d+", _GROUPED.format(",", "."), _GROUPED.format(".", ","))
    comma, point, commas_group, points_group = (f"regexp_full_match(v, '{p}')" for p in patterns)
    is_comma, is_point, either = (
        relation.select(f"{text} AS v")
        .aggregate(
            f"bool_or({comma} AND NOT {commas_group}), "
            f"bool_or({point} AND NOT {points_group} OR {commas_group} AND NOT {comma}), "
            f"min(v) FILTER ({comma})"
        )
        .fetchall()[0]
    )
    if either and is_comma == is_point:
        raise DataError(
            f"{where} holds {either!r}, whose comma could mark decimals or thousands. Pass "
            f"{option('decimal', ',')} or {option('decimal', '.')}."
        )
    return "," if is_comma else "."
