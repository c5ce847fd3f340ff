"""Lists for every user of a Spark frame."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Unpack

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import DataType, IntegralType, LongType, NumericType, StringType

from chebycf.checks import whole_number
from chebycf.data.ids import Vocabulary, is_blank, plain_ids
from chebycf.data.options import ReadOptions
from chebycf.data.reading.columns import only_column, usual_columns
from chebycf.data.reading.id_lists import list_columns, read_id_list
from chebycf.errors import SettingError, warn_unmatched
from chebycf.model.conditions import Span, caps_by_column, conditions
from chebycf.model.model import Model
from chebycf.model.requests import Ids, as_sequence, question, stranger_text
from chebycf.model.restrictions import ItemList, plain_list
from chebycf.scoring.scorer import Horizon, Question
from chebycf.spark.failures import plain_errors
from chebycf.spark.jobs import context_of
from chebycf.spark.reading import Reading
from chebycf.spark.shipping import ship, shipped

_ROWS_PER_BATCH = 1 << 16


def recommend(
    model: Model,
    frame: DataFrame,
    *,
    n: int = 10,
    users: DataFrame | Ids | None = None,
    allow: DataFrame | ItemList = None,
    deny: DataFrame | ItemList = None,
    where: Mapping[str, Any] | None = None,
    limit_per: Mapping[str, int] | None = None,
    include_cold: bool = False,
    exclude_seen: bool = True,
    horizon: Horizon | None = None,
    **options: Unpack[ReadOptions],
) -> DataFrame:
    """Return each user's best items, for the history that they have in `frame`.

    Parameters
    ----------
    model : Model
        Any model, whether it was fitted on Spark or on one machine.
    frame : pyspark.sql.DataFrame
        Events, of the fitted log or of another. They are read by the model's rules, unless further keywords such as
        `user_column` override them. Unknown items are ignored.
    n, where, limit_per, include_cold, exclude_seen, horizon
        As for `Model.recommend`.
    users : pyspark.sql.DataFrame or ids, optional
        Left out, every user of `frame`. One who has no events there gets the most popular items.
    allow, deny : pyspark.sql.DataFrame, item ids, or a mapping from user id to item ids, optional
        A frame has a column of items, and for lists of each user's own also a column of users.

    Returns
    -------
    pyspark.sql.DataFrame
        The columns of `Model.recommend`. It is lazy, and its users come in no particular order.
    """
    if not isinstance(model, Model):
        raise SettingError(f"model must be what fit or chebycf.load returns, not a {type(model).__name__}.")
    context, n, asked = context_of(frame), whole_number("n", n, 1), question(exclude_seen, horizon)
    shared = _checked(model, where, limit_per) | {"include_cold": include_cold}
    with plain_errors():
        reading, events = Reading.of(frame, _without_idle_times(model, options), model.rules)
        sources, lists = (
            {"events": events},
            {"allow": _lists("allow", allow, model), "deny": _lists("deny", deny, model)},
        )
        sources |= {name: lists.pop(name) for name in list(lists) if isinstance(lists[name], DataFrame)}
        if users is not None:
            sources["users"] = _users(users, events)
        for name in ("allow", "deny"):
            _check_matches(name, sources.get(name, lists.get(name)), model, sources.get("users", events))
        label = _label_type({sources[name].schema["user"].dataType for name in ("events", "users") if name in sources})
        reading, is_integer = reading.for_parts(events), label == LongType()
        task = _Lister(ship(context, model), reading, tuple(sources), n, asked, lists | shared, is_integer)
    has_titles = model.catalogue is not None and model.catalogue.has_titles
    schema = (
        f"user_id {'long' if is_integer else 'string'}, item_id {'string' if model.items.is_text else 'long'}, "
        f"score float, rank long, source string{', title string' * has_titles}"
    )
    listed = _by_user(sources).mapInArrow(task, schema)
    return listed.withColumn("user_id", listed["user_id"].cast(label))


@dataclass(frozen=True)
class _Lister:
    """The work on one partition, whose columns are called `source:role`."""

    model_name: str
    reading: Reading
    sources: tuple[str, ...]
    n: int
    question: Question
    limits: Mapping[str, Any]
    has_integer_users: bool

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if not (batches := list(batches)):
            return
        rows = pa.Table.from_batches(batches)
        parts = {source: _rows_of(source, rows) for source in self.sources}
        events = self.reading.events(parts.pop("events"))
        users = _distinct(parts.pop("users")["user"]) if "users" in parts else None
        lists: Any = {**self.limits, **{name: read_id_list(part) for name, part in parts.items()}}
        request = {"n": self.n, "exclude_seen": self.question.exclude_seen, "horizon": self.question.horizon} | lists
        tables = shipped(self.model_name).recommend_batches(users, progress=False, events=events, **request)
        for table in tables:
            kinds = [pa.string() if pa.types.is_large_string(kind) else kind for kind in table.schema.types]
            kinds[0] = pa.int64() if self.has_integer_users else pa.string()
            for batch in table.to_batches(_ROWS_PER_BATCH):
                yield batch.cast(pa.schema(zip(table.column_names, kinds, strict=True)))


def _checked(model: Model, where: Mapping[str, Any] | None, limit_per: Mapping[str, int] | None) -> dict[str, Any]:
    """Return both in plain containers. A fault is found here, and not in an executor."""
    wanted, caps = conditions(where, model.catalogue), caps_by_column(limit_per, model.catalogue)
    plain = {name: {"min": own.least, "max": own.most} if isinstance(own, Span) else own for name, own in wanted}
    return {"where": plain, "limit_per": dict(caps)}


def _without_idle_times(model: Model, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """A model that makes no use of times or of order need not move them."""
    return options if model.engine.uses_times or model.rules.ordered else {**options, "times": False}


def _lists(name: str, lists: Any, model: Model) -> Any:
    """Return each user's own lists as a frame of `user` and `item`, and any other in plain containers."""
    if isinstance(lists, DataFrame):
        places = list_columns(lists.columns, f"The frame for {name}", model.rules)
        lists = lists.toDF(*map("c{}".format, range(len(lists.columns))))
        chosen = lists.select(*(lists[place].alias(role) for role, place in places.items()))
        return chosen if "user" in places else read_id_list(chosen.distinct().toArrow())
    return plain_list(name, lists, model.every_item, rules=model.rules)


def _check_matches(name: str, lists: Any, model: Model, users: DataFrame) -> None:
    """Warn here of a list that has no effect. An executor sees only some users, and nobody sees its warnings."""
    owners, items = None, lists
    if isinstance(lists, DataFrame):
        owners, items = lists, read_id_list(lists.select("item").distinct().toArrow())
    elif isinstance(lists, Mapping):
        named = [user for user in lists if user is not ...]
        owners = _users(named, users) if named else None
        items = [item for ids in lists.values() if ids is not None for item in ids]
    if items is not None:
        model.recommend_for([], n=1, **{name: items})
    if owners is not None and not owners.isEmpty():
        asked, listed = (own.select(_spelling().alias("key")) for own in (users, owners))
        if asked.join(listed, "key", "semi").isEmpty():
            warn_unmatched(f"{name} has lists only for users who get no recommendations here, so it does nothing.")


def _users(users: Any, events: DataFrame) -> DataFrame:
    if isinstance(users, DataFrame):
        names = users.columns
        place = 0 if len(names) == 1 else only_column(usual_columns(names, "user"), names, "user", "users", None)
        return users.select(users[place].alias("user"))
    ids = pa.array([stranger_text(user) for user in as_sequence("users", users)], pa.string())
    if isinstance(events.schema["user"].dataType, NumericType):
        echoes = [Vocabulary(pa.array([], pa.int64())).echo(text) for text in ids.to_pylist()]
        ids = ids if str in map(type, echoes) else pa.array(echoes, pa.int64())
    return events.sparkSession.createDataFrame(pa.table({"user": ids}))


def _label_type(kinds: set[DataType]) -> DataType:
    """Return the type that holds the users' ids as they came."""
    if all(isinstance(kind, IntegralType) for kind in kinds):
        return LongType()
    return kinds.pop() if len(kinds) == 1 and isinstance(next(iter(kinds)), NumericType) else StringType()


def _by_user(sources: Mapping[str, DataFrame]) -> DataFrame:
    """Stack the sources, and bring all rows of a user to one partition."""
    user, is_uniform = sql.col("user"), len({source.schema["user"].dataType for source in sources.values()}) == 1
    key = (user if is_uniform else _spelling()).alias("key")
    stacked = reduce(
        lambda upper, lower: upper.unionByName(lower, allowMissingColumns=True),
        (
            source.where(user.isNotNull()).select(
                key, *(source[role].alias(f"{name}:{role}") for role in source.columns)
            )
            for name, source in sources.items()
        ),
    )
    return stacked.repartition("key").drop("key")


def _spelling() -> Column:
    """Users match by their spelling, so 42 has to meet "42" and 42.0."""
    return sql.coalesce(sql.expr("try_cast(user AS DOUBLE)").cast("string"), sql.col("user").cast("string"))


def _rows_of(source: str, rows: pa.Table) -> pa.Table:
    columns = {name.partition(":")[2]: rows[name] for name in rows.column_names if name.startswith(f"{source}:")}
    return pa.table(columns).filter(columns["user"].is_valid())


def _distinct(users: pa.ChunkedArray) -> pa.Array:
    ids = plain_ids(users).unique()
    return ids.filter(~is_blank(ids.cast(pa.large_string())))
