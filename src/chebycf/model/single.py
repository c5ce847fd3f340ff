"""One list at a time, as a view of the model's own calls."""

from typing import NamedTuple, Unpack

from chebycf.model.answers import Answers
from chebycf.model.requests import Basket, Id
from chebycf.model.restrictions import Limits
from chebycf.model.results import Result
from chebycf.scoring.scorer import Horizon


class Options(Limits, total=False):
    exclude_seen: bool
    horizon: Horizon | None


class Single(NamedTuple):
    """Gives the rows of `recommend`, `recommend_for` and `similar_items`, also without pandas."""

    answers: Answers

    def for_user(self, user: Id, history: Basket | None = None, **options: Unpack[Options]) -> Result:
        """`history` is what the user has had since the fit."""
        [result] = self.answers.best(self.answers.one(user, history), **options)
        return result

    def for_history(self, items: Basket, **options: Unpack[Options]) -> Result:
        [result] = self.answers.best(self.answers.one(None, items), **options)
        return result

    def similar(self, item: Id, **options: Unpack[Limits]) -> Result:
        [result] = self.answers.similar([item], **options)
        return result
