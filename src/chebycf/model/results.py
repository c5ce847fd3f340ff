"""Results as Arrow tables of raw ids, with RecTools' column names. Only a frame imports pandas."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Indices
from chebycf.model.listing import Ranked
from chebycf.scoring.scorer import Explanation

if TYPE_CHECKING:
    import pandas as pd

_SOURCES = pa.array(["filter", "popular"], pa.large_string())


class Result(NamedTuple):
    table: pa.Table

    def records(self) -> list[dict[str, Any]]:
        """Return one dictionary a row, of plain Python values."""
        return list(self.table.to_pylist())

    def frame(self) -> pd.DataFrame:
        frame: pd.DataFrame = self.table.to_pandas(use_threads=False)
        return frame


class Results:
    """Builds the results of one model. They end in a `title` column where it has a catalogue."""

    def __init__(self, items: Vocabulary, catalogue: Catalogue | None) -> None:
        self._items = items
        self._titles = None if catalogue is None else catalogue.titles_for(items)

    @property
    def n_titles(self) -> int:
        return 0 if self._titles is None else int(len(self._titles) - self._titles.null_count)

    def of_lists(self, ranked: Ranked, subjects: dict[str, pa.Array], *, sources: bool) -> pa.Table:
        """Return one row a listed item. `subjects` are the first columns, with a value for each list."""
        listed = ranked.items >= 0
        lists, places = listed.nonzero()
        columns = {"score": ranked.scores[listed], "rank": places + 1}
        if sources:
            columns["source"] = _SOURCES.take((places >= ranked.n_filtered[lists]).view(np.int8))
        return self._table({name: ids.take(lists) for name, ids in subjects.items()}, ranked.items[listed], columns)

    def of_explanation(self, explanation: Explanation) -> pa.Table:
        items, parts, sources = explanation
        causes = {} if sources is None else {"source": pa.array(sources, pa.large_string())}
        return self._table({}, items, {"contribution": parts, **causes})

    def _table(self, before: dict[str, Any], items: Indices, after: dict[str, Any]) -> pa.Table:
        titles = {} if self._titles is None else {"title": self._titles.take(items)}
        return pa.table({**before, "item_id": self._items.take(items), **after, **titles})
