"""What requests and answers hold, and the limits on a request. The OpenAPI document is made from these."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, StrictInt, StrictStr, Tag, model_validator

MOST_BODY_BYTES = 16 << 20
MOST_HISTORY = 100_000
MOST_ALLOWED_OR_DENIED = 1_000_000
MOST_N = 10_000
LONGEST_SEARCH = 200
FORM = "(form)"  # What a fault's place calls either form of a history.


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
Length = Annotated[int, Field(ge=1, le=MOST_N, description="The length of the list.")]
ExcludeSeen = Annotated[bool, Field(description="False lets the items of the history come back.")]


class Question(BaseModel):
    # A misspelt `deny` must not pass for no deny list.
    model_config = ConfigDict(extra="forbid")

    text_ids: bool = Field(False, description="Write integer ids as strings, as JavaScript needs above 2^53.")


class RecommendQuery(Question):
    user: str = Field(description="An unknown user gets the most popular items.")
    n: Length = 10
    exclude_seen: ExcludeSeen = True


class SimilarQuery(Question):
    item: str
    n: Length = 10


class ExplainQuery(Question):
    user: str
    item: str


class SearchQuery(Question):
    q: str = Field("", max_length=LONGEST_SEARCH, description="Words that the title or the id has to contain.")
    n: Length = 10


class UserOrHistory(Question):
    model_config = ConfigDict(strict=True)

    user: Id | None = Field(None, description="Give this or `history`.")
    history: History | None = Field(None, description="Item ids, or weights by item id. Unknown items are ignored.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.user is None) == (self.history is None):
            raise ValueError("Give either user or history, and not both")
        return self


class RecommendBody(UserOrHistory):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["teapot", "mug"], "n": 10}]})

    n: Length = 10
    allow: ItemList | None = Field(None, description="List only these items.")
    deny: ItemList | None = Field(None, description="Never list these items.")
    exclude_seen: ExcludeSeen = True


class ExplainBody(UserOrHistory):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["teapot", "mug"], "item": "saucer"}]})

    item: Id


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


class Recommendations(BaseModel):
    items: list[Recommended]
    warnings: list[str] = Field([], description="Present where an `allow` or `deny` list has no known item.")


class SimilarItems(BaseModel):
    items: list[Similar]


class Explanation(BaseModel):
    items: list[Contribution]


class Matches(BaseModel):
    items: list[Item]


class Health(BaseModel):
    status: str
    model_modified: str = Field(description="When the file of the model in service was written, in UTC.")
    replacement_refused: bool = Field(description="Whether the file that now has its name was refused.")


class Description(BaseModel):
    model: dict[str, Any] = Field(description="What `chebycf info --json` shows.")
    refusal: str | None = Field(description="Why the latest replacement was refused, if it was.")


class Problem(BaseModel):
    detail: str
