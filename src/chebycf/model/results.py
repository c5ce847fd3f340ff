"""Results as Arrow tables of raw ids, with RecTools' column names."""

from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Floats, Indices
from chebycf.model.frames import Columns, small_frame
from chebycf.model.ranking import Ranked
from chebycf.model.requests import Subjects

if TYPE_CHECKING:
    import pandas as pd

_SOURCES = pa.array(["filter", "popular"], pa.large_string())
_SOURCE_OBJECTS = _SOURCES.to_numpy(zero_copy_only=False)


class Results:
    """Builds the results of one model. They end in a `title` column where it has a catalogue."""

    def __init__(self, items: Vocabulary, catalogue: Catalogue | None) -> None:
        self.items = items
        self._titles = None if catalogue is None else catalogue.titles_for(items)

    @property
    def n_titles(self) -> int:
        return 0 if self._titles is None else int(len(self._titles) - self._titles.null_count)

    @cached_property
    def title_objects(self) -> NDArray[Any] | None:
        return None if self._titles is None else self._titles.to_numpy(zero_copy_only=False)

    def short_frame(self, indices: NDArray[np.integer], before: Columns, after: Columns) -> pd.DataFrame:
        """Return a few items, between other columns."""
        titles = {} if self.title_objects is None else {"title": self.title_objects.take(indices)}
        return small_frame({**before, "item_id": self.items.ids.take(indices), **after, **titles})

    def of_lists(self, ranked: Ranked, subjects: tuple[str, pa.Array] | None, *, sources: bool) -> pa.Table:
        """Return one row a listed item. `subjects` is the name of the first column and its value for each list."""
        listed = ranked.items >= 0
        lists, places = np.nonzero(listed)
        columns = {"score": ranked.scores[listed], "rank": places + 1}
        if sources:
            columns["source"] = _SOURCES.take((places >= ranked.n_filtered[lists]).view(np.int8))
        indices = ranked.items[listed]
        titles = {} if self._titles is None else {"title": self._titles.take(indices)}
        table = pa.table({"item_id": self.items.take(indices), **columns, **titles})
        return table if subjects is None else table.add_column(0, subjects[0], subjects[1].take(lists))


class OneList(NamedTuple):
    """The rows that `Results.of_lists` gives for one list, in forms that are quicker to make than an Arrow table."""

    results: Results
    ranked: Ranked
    subject: tuple[str, str | int] | None
    has_sources: bool

    def records(self) -> list[dict[str, Any]]:
        """Return one dictionary a row, of plain Python values."""
        indices, scores, n_filtered = self._listed()
        rows = zip(self.results.items.ids.take(indices).tolist(), scores.tolist(), count(1))
        if self.subject is None:
            records = [{"item_id": item, "score": score, "rank": rank} for item, score, rank in rows]
        else:
            name, label = self.subject
            records = [{name: label, "item_id": item, "score": score, "rank": rank} for item, score, rank in rows]
        if self.has_sources:
            for record in records:
                record["source"] = "filter"
            for record in records[n_filtered:]:
                record["source"] = "popular"
        if (titles := self.results.title_objects) is not None:
            for record, title in zip(records, titles.take(indices).tolist(), strict=True):
                record["title"] = title
        return records

    def frame(self) -> pd.DataFrame:
        indices, scores, n_filtered = self._listed()
        length, subjects = len(indices), {}
        if self.subject is not None:
            name, label = self.subject
            subjects[name] = np.full(length, label, object if isinstance(label, str) else np.int64)
        columns: dict[str, NDArray[Any]] = {"score": scores, "rank": np.arange(1, length + 1)}
        if self.has_sources:
            columns["source"] = _SOURCE_OBJECTS.repeat((n_filtered, length - n_filtered))
        return self.results.short_frame(indices, subjects, columns)

    def _listed(self) -> tuple[Indices, Floats, int]:
        items, scores, n_filtered = self.ranked
        end = None if items.item(-1) >= 0 else np.count_nonzero(items >= 0)
        return items[0, :end], scores[0, :end], n_filtered.item()


def labels(subjects: Subjects) -> pa.Array:
    """Return each subject's id. Integer ids become text only where a stranger's id is not an integer."""
    if not subjects.strangers:
        return subjects.vocabulary.take(subjects.indices)
    unknown = subjects.indices < 0
    known = subjects.vocabulary.take(pa.array(subjects.indices, mask=unknown))
    texts = list(subjects.strangers.values())
    echoes = list(map(subjects.vocabulary.echo, texts))
    strangers = pa.array(texts, pa.large_string()) if str in map(type, echoes) else pa.array(echoes, pa.int64())
    return pc.replace_with_mask(known.cast(strangers.type), unknown, strangers)
