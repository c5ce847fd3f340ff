"""A model in service."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from time import thread_time
from typing import Any

from numpy.typing import NDArray

import chebycf
from chebycf.server.search import ItemSearch
from chebycf.tables.table import WIDE_DEPTH

Rows = list[dict[str, Any]]

_MOST_QUICK_IDS = 256
_QUICK_SECONDS = 1e-3
_TRIALS = 16
_LONGEST_ID = 80


class Served:
    """A model that has been loaded and tried, so that no request waits for a compiler or meets it broken.

    Attributes
    ----------
    modified : datetime
        When its file was written.
    """

    def __init__(self, path: Path, *, device: str, threads: int) -> None:
        self.modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        self.model = chebycf.load(path, device=device, threads=threads, mapped=True)
        self.single = self.model.single
        self._warm_up()
        depth = self.model.info().get("depth", _MOST_QUICK_IDS)
        self._quick_depth = min(depth, _MOST_QUICK_IDS) * _is_quick(self.single.for_user, self.model.user_ids)
        self._similar_is_quick = _is_quick(self.single.similar, self.model.item_ids)

    def is_quick(self, depth: int, n_seen: int = 0) -> bool:
        """Say whether a list that reaches so far down a history's ranking takes about a millisecond or less."""
        return bool(depth <= self._quick_depth and n_seen <= _MOST_QUICK_IDS)

    def similar_is_quick(self, n: int) -> bool:
        """A model that follows trends has another filter for similar items, which may lack a table."""
        return self._similar_is_quick and self.is_quick(n) and n <= WIDE_DEPTH

    @cached_property
    def search(self) -> ItemSearch:
        return ItemSearch(self.model)

    def explain(self, item: str | int, *, user: str | int | None, history: Any = None) -> Rows:
        parts = self.model.explain_for(history, item) if user is None else self.model.explain(user, item)
        columns = {str(name): column.tolist() for name, column in parts.items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def unmatched(self, **lists: Sequence[str | int] | None) -> list[str]:
        """Return a warning for each allow or deny list that has ids, none of which the model knows."""
        return [
            f"{name}: None of its ids is a known item. The first is {str(ids[0])[:_LONGEST_ID]!r}."
            for name, ids in lists.items()
            if ids and not (self.model.items.indices(ids) >= 0).any()
        ]

    def _warm_up(self) -> None:
        single, item = self.single, self.model.item_ids[0]
        for user in self.model.user_ids[:1]:
            single.for_user(user).records()
            self.explain(item, user=user)
        single.similar(item).records()
        self.explain(item, user=None, history=[item])
        for history in ([], [item], {item: 2.0}):
            single.for_history(history)
        single.for_history([item], allow=[item])  # Takes a table of cut rows on to the graph.


def _is_quick(list_for: Callable[[Any], object], ids: NDArray[Any]) -> bool:
    # This thread's own time: during a swap, the clock would also count the requests that are being served.
    deadline = thread_time() + _TRIALS * _QUICK_SECONDS
    for each in ids[:: max(len(ids) // _TRIALS, 1)][:_TRIALS]:
        list_for(each)
        if thread_time() > deadline:
            return False
    return True
