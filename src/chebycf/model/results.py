"""Results of raw ids, with RecTools' column names. Only a frame imports pandas."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Indices
from chebycf.model.listing import Ranked
from chebycf.model.requests import Subjects
from chebycf.scoring.scorer import Explanation

if TYPE_CHECKING:
    import pandas as pd

_SOURCES = pa.array(["filter", "popular"], pa.large_string())


class Result(NamedTuple):
    """Columns of numbers in NumPy, and of text in Arrow."""

    columns: dict[str, Any]

    def table(self) -> pa.Table:
        return pa.table(self.columns)

    def records(self) -> list[dict[str, Any]]:
        """Return one dictionary a row, of plain Python values."""
        rows = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row)) for row in rows]  # noqa: B905

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        count, as_text = len(next(iter(self.columns.values()))), _text_maker()
        columns = [own if isinstance(own, np.ndarray) else as_text(own) for own in self.columns.values()]
        # pandas takes a third as long if it need not work out the index and the type of the names.
        frame = pd.DataFrame(dict(enumerate(columns)), _index(count).view(), copy=False)
        frame.columns = _header(*self.columns).view()
        return frame


def frame_of(results: Iterable[Result]) -> "pd.DataFrame":
    import pandas as pd

    frames = [result.frame() for result in results]
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def with_own_ids(frame: "pd.DataFrame", column: str, ids: Vocabulary) -> "pd.DataFrame":
    """Give known integers their type back, where a stranger's text made a whole column text. A frame can hold both."""
    if not ids.is_text and frame[column].dtype != np.int64:
        indices = ids.indices(frame[column])
        frame[column] = np.where(indices < 0, frame[column], ids.ids[indices].astype(object))
    return frame


@cache
def _header(*names: str) -> Any:
    import pandas as pd

    return pd.Index(names)


@lru_cache(256)
def _index(count: int) -> Any:
    import pandas as pd

    return pd.RangeIndex(count)


@cache
def _text_maker() -> Callable[[pa.Array], Any]:
    """Return what makes a column of pandas' usual type for text."""
    import pandas as pd

    text = _header("any text").dtype
    make: Any = pd.arrays.ArrowStringArray if getattr(text, "storage", None) == "pyarrow" else pd.array
    return partial(make, dtype=text)


class Results:
    """Builds the results of one model. They end in a `title` column where it has titles."""

    def __init__(self, items: Vocabulary, catalogue: Catalogue | None) -> None:
        self._items = items
        self._titles = catalogue.titles_for(items) if catalogue and catalogue.has_titles else None

    def of_lists(self, ranked: Ranked, subjects: dict[str, Any], *, sources: bool) -> Result:
        """Return one row a listed item. `subjects` are the first columns, with a value for each list."""
        listed = ranked.items >= 0
        lists, places = listed.nonzero()
        columns = {"score": ranked.scores[listed], "rank": places + 1}
        if sources:
            columns["source"] = _SOURCES.take((places >= ranked.n_filtered[lists]).view(np.int8))
        return self._result({name: ids.take(lists) for name, ids in subjects.items()}, ranked.items[listed], columns)

    def of_audience(self, ranked: Ranked, targets: dict[str, Any], users: Vocabulary) -> Result:
        listed = ranked.items >= 0
        lists, places = listed.nonzero()
        ids = Subjects(users, ranked.items[listed].astype(np.int64), {}).labels()
        first = {name: own.take(lists) for name, own in targets.items()}
        return Result({**first, "user_id": ids, "score": ranked.scores[listed], "rank": places + 1})

    def of_reranking(self, ranked: Ranked, unknown: list[str], n: int) -> Result:
        """Return one list with the `unknown` ids at its end, cut to n rows."""
        known = ranked.items[ranked.items >= 0]
        strangers = dict(enumerate(unknown[: n - len(known)], len(known)))
        items = np.append(known, np.full(len(strangers), -1))
        scores = np.append(ranked.scores[0, : len(known)], np.zeros(len(strangers), np.float32))
        columns = {"item_id": Subjects(self._items, items, strangers).labels(), "score": scores}
        titles = {} if self._titles is None else {"title": self._titles.take(pa.array(items, mask=items < 0))}
        return Result({**columns, "rank": np.arange(1, len(items) + 1), **titles})

    def of_explanation(self, explanation: Explanation) -> Result:
        items, parts, sources, reasons = explanation
        texts = {"source": sources, "reason": reasons}
        causes = {name: pa.array(own, pa.large_string()) for name, own in texts.items() if own is not None}
        return self._result({}, items, {"contribution": parts, **causes})

    def _result(self, before: dict[str, Any], items: Indices, after: dict[str, Any]) -> Result:
        titles = {} if self._titles is None else {"title": self._titles.take(items)}
        ids = self._items.take(items) if self._items.is_text else self._items.ids.take(items)
        return Result({**before, "item_id": ids, **after, **titles})
