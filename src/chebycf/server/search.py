"""Finding items by title or id."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import chebycf


class ItemSearch:
    """The items of one model, most popular first."""

    def __init__(self, model: chebycf.Model) -> None:
        items, order = model.items, np.argsort(-model.item_counts, kind="stable")
        columns = {"item_id": items.take(order)}
        if model.catalogue is not None:
            columns["title"] = model.catalogue.titles_for(items).take(order)
        self._items = pa.table(columns)
        self._names = [_folded(column.cast(pa.large_string()).fill_null("")) for column in columns.values()]
        self._text = pc.binary_join_element_wise(*self._names, pa.scalar(" ", pa.large_string()))

    def find(self, query: str, n: int) -> pa.Table:
        """Return the first n items that contain every word of the query. An exact title or id comes first."""
        query = _folded(pa.array([query.strip()]))[0].as_py()
        found = np.arange(len(self._items))
        for word in set(query.split()):
            found = found[np.asarray(pc.match_substring(self._text.take(found), word))]
        if query:
            exact = np.any([np.asarray(pc.equal(names.take(found), query)) for names in self._names], axis=0)
            found = np.concatenate([found[exact], found[~exact]])
        return self._items.take(found[:n])


def _folded(text: pa.Array) -> pa.Array:
    """Return text in lower case and without accents."""
    return pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKD")), r"[\x{300}-\x{36f}]", "")
