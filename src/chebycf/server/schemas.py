"""What requests and answers hold, and the limits on a request. The OpenAPI document is made from these."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    Json,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    Tag,
    model_validator,
)

MOST_BODY_BYTES = 16 << 20
MOST_HISTORY = 100_000
MOST_ALLOWED_OR_DENIED = 1_000_000
MOST_N = 10_000
MOST_VALUES = 10_000
LONGEST_SEARCH = 200
FORM = "(form)"  # What a fault's place calls either form of a history.

_WHERE = 'For each column of the catalogue, a value, a list of values, or {"min": 1, "max": 20}.'
_LIMIT_PER = "For each column of the catalogue, the most items of one value."


def _one_error(message: str) -> GetPydanticSchema:
    """Have a union fail with one message, in place of one for each of its members."""
    error = {"custom_error_type": "union", "custom_error_message": message}
    return GetPydanticSchema(lambda source, handler: {**handler(source), **error})


# No floats: a client that holds an id as one may already have rounded it to another item's.
Id = Annotated[StrictStr | StrictInt, _one_error("An id should be a string or an integer")]
ItemList = Annotated[list[Id], Field(max_length=MOST_ALLOWED_OR_DENIED, fail_fast=True)]
History = Annotated[
    Annotated[list[Id], Field(max_length=MOST_HISTORY, fail_fast=True), Tag(FORM)]
    | Annotated[
        dict[str, Annotated[float, Field(ge=0, le=1e30)]], Field(max_length=MOST_HISTORY, fail_fast=True), Tag(FORM)
    ],
    Field(union_mode="left_to_right"),
]
Value = StrictStr | StrictBool | StrictInt | StrictFloat
Condition = Annotated[
    Value | Annotated[list[Value], Field(max_length=MOST_VALUES)] | dict[Literal["min", "max"], Value | None],
    _one_error(f'Input should be a value, a list of up to {MOST_VALUES:,} values, or {{"min": 1, "max": 20}}'),
]
Where = Annotated[dict[str, Condition], Field(fail_fast=True)]
LimitPer = Annotated[dict[str, Annotated[StrictInt, Field(ge=1)]], Field(fail_fast=True)]
IncludeCold = Annotated[bool, Field(description="Let in the catalogue's items that have no events.")]
Length = Annotated[int, Field(ge=1, le=MOST_N, description="The length of the list.")]
ExcludeSeen = Annotated[bool, Field(description="False lets the items of the history come back.")]
ExcludeOwners = Annotated[bool, Field(description="False lets in the users who have the item.")]
ScoredAs = Annotated[bool, Field(description="The scores are those of a list that was asked for with this value.")]


def _example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class Question(BaseModel):
    # A misspelt `deny` must not pass for no deny list.
    model_config = ConfigDict(extra="forbid")

    text_ids: bool = Field(False, description="Write integer ids as strings, as JavaScript needs above 2^53.")


class Body(Question):
    model_config = ConfigDict(strict=True)


class Sized(Question):
    n: Length = 10

    def limits(self) -> dict[str, Any]:
        """Return the options that every listing call takes."""
        return {name: getattr(self, name) for name in _LIMITS if hasattr(self, name)}


class ListQuery(Sized):
    """The options of every query that asks for a list of items."""

    where: Json[Where] | None = Field(None, description=f"{_WHERE} As JSON.")
    limit_per: Json[LimitPer] | None = Field(None, description=f"{_LIMIT_PER} As JSON.")
    include_cold: IncludeCold = False


class Limited(Body, Sized):
    """The options of every body that asks for a list."""

    allow: ItemList | None = Field(None, description="List only these.")
    deny: ItemList | None = Field(None, description="Never list these.")
    where: Where | None = Field(None, description=_WHERE)
    limit_per: LimitPer | None = Field(None, description=_LIMIT_PER)
    include_cold: IncludeCold = False


_LIMITS = [name for name in Limited.model_fields if name not in Question.model_fields]


class Timed(Question):
    horizon: Literal["period", "next"] | None = Field(
        None, description='The coming weeks, or the very next item. With a history, it is "next" unless given.'
    )


class AgainQuery(ListQuery, Timed):
    user: str


class RecommendQuery(ListQuery, Timed):
    user: str = Field(description="An unknown user gets the most popular items.")
    exclude_seen: ExcludeSeen = True


class ItemQuery(ListQuery):
    item: str


class AudienceQuery(Sized):
    item: str
    exclude_seen: ExcludeOwners = True


class ExplainQuery(Timed):
    user: str
    item: str
    exclude_seen: ScoredAs = True


class SearchQuery(Question):
    q: str = Field("", max_length=LONGEST_SEARCH, description="Words that the title or the id has to contain.")
    n: Length = 10


class Shopper(Body, Timed):
    user: Id | None = Field(None, description="Give this, `history` or both.")
    history: History | None = Field(
        None,
        description="Item ids, oldest first, or weights by item id. With a `user`, what they have had since the fit. "
        "Unknown items are ignored.",
    )

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if self.user is None and self.history is None:
            raise ValueError("Give user, history or both")
        return self


class AgainBody(Shopper, Limited):
    model_config = _example(user="ann", n=10)


class RecommendBody(Shopper, Limited):
    model_config = _example(history=["teapot", "mug"], n=10)

    exclude_seen: ExcludeSeen = True


class RerankBody(Shopper, Limited):
    model_config = _example(user="ann", items=["saucer", "mug"])

    items: list[Id] = Field(max_length=MOST_N, fail_fast=True, description="Unknown ones come last.")
    n: Length = MOST_N
    exclude_seen: ScoredAs = True


class ItemBody(Limited):
    model_config = _example(item="teapot", deny=["mug"])

    item: Id


class AudienceBody(ItemBody):
    """Here `allow` and `deny` hold users."""

    model_config = _example(item="teapot", deny=["ann"])

    exclude_seen: ExcludeOwners = True


class ExplainBody(Shopper):
    model_config = _example(history=["teapot", "mug"], item="saucer")

    item: Id
    exclude_seen: ScoredAs = True


class Item(BaseModel):
    item_id: Id
    title: str | None = Field(None, description="Present where the model has a catalogue.")


class Ranked(Item):
    score: float | None = Field(description="Null only where enormous weights overflow.")
    rank: int


class Recommended(Ranked):
    user_id: Id | None = Field(None, description="Present where the request named a user.")
    source: str = Field(description='"filter", or "popular" for a row that was filled in.')


class Similar(Ranked):
    target_item_id: Id


class Contribution(Item):
    contribution: float | None = Field(description="Null only where enormous weights overflow.")
    source: str = Field("history", description='"history"; else "trending" or "popular", for everyone\'s part.')
    reason: str | None = Field(None, description="A ranker's cause, in a shopper's terms.")


class Listener(BaseModel):
    target_item_id: Id
    user_id: Id
    score: float | None
    rank: int


class Listing(BaseModel):
    warnings: list[str] = Field([], description="Present where an `allow` or `deny` list has no known id.")


class Recommendations(Listing):
    items: list[Recommended]


class SimilarItems(Listing):
    items: list[Similar]


class Audience(Listing):
    items: list[Listener]


class Reranking(Listing):
    items: list[Ranked]


class Explanation(BaseModel):
    items: list[Contribution]


class Matches(BaseModel):
    items: list[Item]


class ValueCount(BaseModel):
    value: Value
    count: int = Field(description="How many items have it.")


class Column(BaseModel):
    name: str
    kind: Literal["labels", "number", "yes/no"]
    distinct: int = Field(description="How many values it has.")
    values: list[ValueCount] = Field(description="The commonest 50.")
    min: float | None = Field(None, description="Present for numbers.")
    max: float | None = Field(None, description="Present for numbers.")


class Columns(BaseModel):
    columns: list[Column]


class UsersQuery(Question):
    q: str = Field("", max_length=LONGEST_SEARCH, description="Text that the id has to contain.")
    n: Length = 10


class User(BaseModel):
    user_id: Id


class Users(BaseModel):
    items: list[User]


class HistoryQuery(Question):
    user: str
    n: Length = 10


class PastItem(Item):
    count: int = Field(description="The user's events with this item.")
    time: float | None = Field(description="The latest of them, in seconds since 1970.")


class PastItems(BaseModel):
    items: list[PastItem]
    total: int = Field(description="How many items the user has in all.")


class TitlesBody(Body):
    model_config = _example(items=["teapot", "mug"])

    items: list[Id] = Field(max_length=MOST_N, fail_fast=True)


class Titled(Item):
    known: bool = Field(description="Whether the log or the catalogue has it.")


class Titles(BaseModel):
    items: list[Titled]


class Health(BaseModel):
    status: str
    model_modified: str = Field(description="When the file of the model in service was written, in UTC.")
    replacement_refused: bool = Field(description="Whether the file that now has its name was refused.")


class Description(BaseModel):
    model: dict[str, Any] = Field(description="What `chebycf info --json` shows.")
    refusal: str | None = Field(description="Why the latest replacement was refused, if it was.")


class Problem(BaseModel):
    detail: str
