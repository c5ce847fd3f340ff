"""One list at a time, as a view of the model's own calls."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypedDict, Unpack

from chebycf.model.requests import Id, Ids
from chebycf.model.restrictions import ItemList
from chebycf.model.results import Result
from chebycf.scoring.scorer import Horizon

type Batches = Callable[..., Iterator[Result]]


class Limits(TypedDict, total=False):
    n: int
    allow: ItemList
    deny: ItemList


class Options(Limits, total=False):
    exclude_seen: bool
    horizon: Horizon | None


class Single(NamedTuple):
    """Gives the rows of `recommend`, `recommend_for` and `similar_items`, also without pandas."""

    of_users: Batches
    of_history: Batches
    of_items: Batches

    def for_user(self, user: Id, **options: Unpack[Options]) -> Result:
        [result] = self.of_users([user], **options)
        return result

    def for_history(self, items: Ids | Mapping[Any, float], **options: Unpack[Options]) -> Result:
        [result] = self.of_history(items, **options)
        return result

    def similar(self, item: Id, **options: Unpack[Limits]) -> Result:
        [result] = self.of_items([item], **options)
        return result
