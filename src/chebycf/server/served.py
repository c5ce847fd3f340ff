"""A model in service."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from time import thread_time
from typing import Any

from numpy.typing import NDArray

import chebycf
from chebycf.errors import SettingError
from chebycf.server.columns import described_columns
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
        self.single, self.answers = self.model.single, self.model.answers
        self._warm_up()
        depth = self.model.info().get("depth", _MOST_QUICK_IDS)
        self._quick_depth = min(depth, _MOST_QUICK_IDS) * _is_quick(self.single.for_user, self.model.user_ids)
        self._similar_is_quick = _is_quick(self.single.similar, self.model.item_ids)

    def is_quick(self, limits: Mapping[str, Any], n_seen: int = 0) -> bool:
        """Say whether a list within these limits takes about a millisecond or less.

        However short an allow list is, ranking it may take the whole graph filter. So may any other limit.
        """
        is_plain = all(value is None or value is False for name, value in limits.items() if name not in ("n", "deny"))
        return is_plain and _depth(limits) <= self._quick_depth and n_seen <= _MOST_QUICK_IDS

    def similar_is_quick(self, limits: Mapping[str, Any]) -> bool:
        """A model that follows trends has another filter for similar items, which may lack a table."""
        return self._similar_is_quick and self.is_quick(limits) and _depth(limits) <= WIDE_DEPTH

    @cached_property
    def search(self) -> ItemSearch:
        return ItemSearch(self.model)

    @cached_property
    def columns(self) -> Rows:
        return described_columns(self.model.catalogue)

    def unmatched(self, kind: str, **lists: Sequence[str | int] | None) -> list[str]:
        """Return a warning for each allow or deny list that has ids, none of which is a known item or user."""
        known = self.model.every_item if kind == "item" else self.model.events.users
        return [
            f"{name}: None of its ids is a known {kind}. The first is {str(ids[0])[:_LONGEST_ID]!r}."
            for name, ids in lists.items()
            if ids and not (known.indices(ids) >= 0).any()
        ]

    def _warm_up(self) -> None:
        single, answers, item = self.single, self.answers, self.model.item_ids[0]
        shoppers = [answers.one(None, history) for history in ([], [item], {item: 2.0})]
        shoppers += [answers.one(user, history) for user in self.model.user_ids[:1] for history in (None, [item])]
        for whom in shoppers:
            next(answers.best(whom)).records()
            answers.explain(whom, item).records()
        answers.rerank([item], shoppers[-1])
        single.similar(item).records()
        single.for_history([item], allow=[item])  # Takes a table of cut rows on to the graph.
        kinds = self.model.catalogue.kinds if self.model.catalogue else {}
        for name in [name for name, kind in kinds.items() if kind != "vector"][:1]:
            single.for_history([item], limit_per={name: 1})
        for ask in answers.together, answers.audience:
            with suppress(SettingError):  # The model cannot answer that question.
                next(ask([item]))


def _depth(limits: Mapping[str, Any]) -> int:
    """Say how far down a ranking a list may reach."""
    return int(limits["n"]) + len(limits.get("deny") or ())


def _is_quick(list_for: Callable[[Any], object], ids: NDArray[Any]) -> bool:
    # This thread's own time: during a swap, the clock would also count the requests that are being served.
    deadline = thread_time() + _TRIALS * _QUICK_SECONDS
    for each in ids[:: max(len(ids) // _TRIALS, 1)][:_TRIALS]:
        list_for(each)
        if thread_time() > deadline:
            return False
    return True
