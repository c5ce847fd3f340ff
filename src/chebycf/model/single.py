"""One list at a time. A list from an item table takes microseconds, so this spares it the set-up of a batch."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from chebycf.checks import whole_number
from chebycf.data.events import Events
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Eligibility, SparseRows
from chebycf.model.detached import with_users
from chebycf.model.histories import Histories
from chebycf.model.ranking import Ranker
from chebycf.model.requests import Id, Ids, distinct_indices, history, item_list, known_indices, stranger_text
from chebycf.model.results import OneList, Results
from chebycf.progress import no_progress


class Options(TypedDict, total=False):
    n: int
    allow: Ids | None
    deny: Ids | None
    exclude_seen: bool


class Single(NamedTuple):
    """Gives the same rows as the model's calls, with the same options. An allow or deny list is a list of items."""

    events: Events
    histories: Histories
    ranker: Ranker
    similarity_ranker: Ranker
    results: Results

    def for_user(self, user: Id, **options: Unpack[Options]) -> OneList:
        users = with_users(self.events).users
        index = users.index(user)
        label = users.ids.item(index) if index >= 0 else users.echo(stranger_text(user))
        return self._list(self.histories.one(index), ("user_id", label), False, **options)

    def for_history(self, items: Ids | Mapping[Any, float], **options: Unpack[Options]) -> OneList:
        return self._list(self.histories.fresh(history(self.events.items, items)), None, False, **options)

    def similar(self, item: Id, **options: Unpack[Options]) -> OneList:
        items = self.events.items
        target = known_indices(items, "item", [item])
        return self._list(SparseRows.row(target), ("target_item_id", items.ids.item(target[0])), True, **options)

    def _list(
        self,
        seen: SparseRows,
        subject: tuple[str, str | int] | None,
        personal_only: bool,
        n: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool = True,
    ) -> OneList:
        n, eligible = whole_number("n", n, 1), self.ranker.anything
        if allow is not None or deny is not None:
            denied, allowed = self._row("deny", deny), self._row("allow", allow)
            eligible = Eligibility(eligible.candidates, denied, allowed, np.array([allow is not None]))
        ranked = (self.similarity_ranker if personal_only else self.ranker).rank(
            seen, eligible, n, exclude_seen=exclude_seen, personal_only=personal_only, advance=no_progress
        )
        return OneList(self.results, ranked, subject, not personal_only)

    def _row(self, name: str, ids: Ids | None) -> SparseRows:
        if isinstance(ids, Mapping):
            raise SettingError(f"{name} must be one list of items here, as there is no user to look up.")
        return SparseRows.row([] if ids is None else distinct_indices(self.events.items, name, item_list(name, ids)))
