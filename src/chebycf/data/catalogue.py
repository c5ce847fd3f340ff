"""The catalogue: what is known about items besides their events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from chebycf.data.arrays import nest_arrays, nested_arrays, stored_array, text_from_arrays, text_to_arrays
from chebycf.data.ids import Vocabulary
from chebycf.kernels.arrays import Longs, SparseRows

type Kind = Literal["labels", "number", "yes/no", "vector"]

AVAILABLE = "available"
LABELS = pa.large_list(pa.large_string())


class Coded(NamedTuple):
    """A column's distinct values, and for each item of the catalogue the places of its own among them."""

    values: pa.Array
    rows: SparseRows


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The titles and attributes of some items. `read_catalogue` makes it.

    Attributes
    ----------
    items : Vocabulary
    titles : pyarrow.Array
        In the order of `items`, and null where an item has none.
    attributes : mapping
        Each other column, in the order of `items` and null where blank. It holds lists of labels (a category or a text
        is a list of one), float64, booleans, or float16 vectors of length 1.
    notes : tuple of str
        What reading had to settle.
    """

    items: Vocabulary
    titles: pa.Array
    attributes: Mapping[str, pa.Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        columns = ["titles"] * self.has_titles + [f"{name} ({kind})" for name, kind in self.kinds.items()]
        return f"<Catalogue of {len(self):,} items: {', '.join(columns) or 'ids alone'}>"

    @property
    def has_titles(self) -> bool:
        return bool(self.titles.null_count < len(self))

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind_of(column) for name, column in self.attributes.items()}

    def titles_for(self, items: Vocabulary) -> pa.Array:
        """Return the title of each id of `items`, null where the catalogue has none."""
        return taken(self.titles, self.items.indices_of(items))

    def coded(self, name: str) -> Coded:
        """Return an attribute that is no vector by its distinct values."""
        if name not in self._coded:
            self._coded[name] = coded(self.attributes[name])
        return self._coded[name]

    def without(self, ids: Iterable[object]) -> Self | None:
        """Return the catalogue with no trace of these items, or None if nothing is left."""
        kept = np.setdiff1d(np.arange(len(self)), self.items.indices(ids))
        if len(kept) == len(self):
            return self
        return self._over(Vocabulary(self.items.take(kept)), kept) if len(kept) else None

    def filled_from(self, other: Catalogue | None) -> Catalogue:
        """Return the items and columns of both. The other's values count only where this one has none."""
        if other is None:
            return self
        items, own, others = self.items.union(other.items)
        first, second = (side._over(items, _inverse(at, len(items))) for side, at in ((self, own), (other, others)))
        attributes = {**second.attributes, **first.attributes}
        for name, column in second.attributes.items():
            if column.type == attributes[name].type:
                attributes[name] = pc.coalesce(attributes[name], column)
        return Catalogue(items, pc.coalesce(first.titles, second.titles), attributes, self.notes)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return plain numeric arrays that `from_arrays` reads back."""
        titles = text_to_arrays(self.titles.fill_null(""))
        arrays = nest_arrays("items", self.items.to_arrays()) | nest_arrays("titles", titles)
        if self.attributes:
            stream = pa.record_batch(dict(self.attributes))
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), stream.schema) as writer:
                writer.write(stream)
            arrays["attributes"] = np.frombuffer(sink.getvalue(), np.uint8)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Catalogue:
        """Rebuild a catalogue. Arrays that do not make one raise `ValueError`."""
        items = Vocabulary.from_arrays(nested_arrays("items", arrays))
        titles = text_from_arrays(nested_arrays("titles", arrays))
        attributes = _attributes(stored_array(arrays, "attributes", np.uint8)) if "attributes" in arrays else {}
        if any(len(column) != len(items) for column in (titles, *attributes.values())):
            raise ValueError("a column of the catalogue does not match its items")
        return cls(items, blanks_as_null(titles), attributes)

    @cached_property
    def _coded(self) -> dict[str, Coded]:
        return {}

    def _over(self, items: Vocabulary, rows: Longs) -> Self:
        attributes = {name: taken(column, rows) for name, column in self.attributes.items()}
        return replace(self, items=items, titles=taken(self.titles, rows), attributes=attributes)


def kind_of(column: pa.Array) -> Kind:
    if pa.types.is_fixed_size_list(column.type) and column.type.value_type == pa.float16():
        return "vector"
    kinds: dict[Any, Kind] = {LABELS: "labels", pa.float64(): "number", pa.bool_(): "yes/no"}
    if column.type not in kinds:
        raise ValueError(f"an attribute is of type {column.type}")
    return kinds[column.type]


def coded(column: pa.Array) -> Coded:
    """Number the distinct values of a column of plain values or of lists."""
    is_list = pa.types.is_nested(column.type)
    values = (column.flatten() if is_list else column.drop_null()).dictionary_encode()
    lengths = pc.list_value_length(column).fill_null(0) if is_list else column.is_valid()
    offsets = np.append(0, lengths.to_numpy(zero_copy_only=False).cumsum())
    return Coded(values.dictionary, SparseRows.of(offsets, values.indices.to_numpy()))


def taken(column: pa.Array, rows: NDArray[np.integer]) -> pa.Array:
    """Return some rows of a column, and null for a row of -1."""
    return column.take(pa.array(rows, mask=rows < 0))


def blanks_as_null(text: pa.Array) -> pa.Array:
    is_blank = pc.equal(text, "")
    return pc.if_else(is_blank, None, text) if is_blank.true_count else text


def _inverse(places: Longs, size: int) -> Longs:
    rows = np.full(size, -1)
    rows[places] = np.arange(len(places))
    return rows


def _attributes(stream: NDArray[np.uint8]) -> dict[str, pa.Array]:
    try:
        batch = pa.ipc.open_stream(pa.py_buffer(stream)).read_next_batch()
        batch.validate(full=True)
    except (pa.ArrowException, OSError, StopIteration) as error:
        raise ValueError("the catalogue's attributes cannot be read") from error
    for column in batch.columns:
        if kind_of(column) in ("labels", "vector") and column.flatten().null_count:
            raise ValueError("an attribute has a gap")
    return dict(zip(batch.schema.names, batch.columns, strict=True))
