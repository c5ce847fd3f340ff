"""Gathering the rows of a log, whose ids are known only once all have been read."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from chebycf.data.event_rows import EventRows
from chebycf.data.ids import Vocabulary
from chebycf.data.pairs import AMOUNTS_PER_WEIGHT, to_amounts
from chebycf.data.sorting import sort_order, starts_of_runs
from chebycf.kernels.arrays import Indices
from chebycf.kernels.memory import free_bytes, require_memory

LATEST_KEPT = 3
THINNED = f"memory was short, so a pair keeps only its first and its {LATEST_KEPT} latest events of each type"

_CHUNK_BYTES = 1 << 29
_SMALL_BYTES = 1 << 22
_BYTES_TO_SORT = 40  # For each row, beside a copy of it.


def chunks_of(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join batches as far as memory allows, as each chunk's ids have to be numbered afresh."""
    held: list[pa.RecordBatch] = []
    n_bytes, most = 0, None
    for batch in batches:
        held.append(batch)
        if (n_bytes := n_bytes + batch.nbytes) > _SMALL_BYTES:
            most = most or min(_CHUNK_BYTES, free_bytes() / 8)
            if n_bytes > most:
                yield pa.Table.from_batches(held)
                held, n_bytes = [], 0
    if n_bytes:
        yield pa.Table.from_batches(held)


def coded(columns: list[pa.ChunkedArray], threads: int) -> list[tuple[pa.Array, Indices]]:
    """Return each column's distinct values, null included, and each row's place among them."""

    def encode(column: pa.ChunkedArray) -> tuple[pa.Array, Indices]:
        parts = column.dictionary_encode("encode").chunks
        return parts[-1].dictionary, np.concatenate([part.indices.to_numpy() for part in parts])

    if threads == 1 or columns[0].nbytes < _SMALL_BYTES:
        return list(map(encode, columns))
    with ThreadPoolExecutor(threads, "chebycf-read") as pool:
        return list(pool.map(encode, columns))


class Gathering:
    """Rows that come in parts, each with its own lists of users and items."""

    def __init__(self, *, ordered: bool | None) -> None:
        self._ordered, self.is_thinned = ordered, False
        self._parts: list[EventRows] = []
        self._ids: dict[str, list[pa.Array]] = {"users": [], "items": []}

    def add(self, rows: EventRows, users: pa.Array, items: pa.Array) -> None:
        """Keep more rows, whose numbers are places in `users` and `items`."""
        n_users, n_items = (sum(map(len, ids)) for ids in self._ids.values())
        self._parts.append(replace(rows, users=rows.users + n_users, items=rows.items + n_items) if n_users else rows)
        self._ids["users"].append(users)
        self._ids["items"].append(items)
        # Thinning needs as much room as the last sort does, so it starts while there is twice that.
        if len(self._parts) > 1 and 2 * self._bytes_needed() > free_bytes():
            self._thin()
        n_rows = sum(map(len, self._parts))
        way_out = "Read a shorter period or a sample of the users."
        require_memory(self._bytes_needed(), f"Sorting the first {n_rows:,} rows", way_out)

    def finish(self, *typed: Callable[[pa.Array], pa.Array]) -> tuple[Vocabulary, Vocabulary, EventRows]:
        """Return the users, the items and all rows, given what makes the final ids of each kind."""
        if not self._parts:
            nobody = np.empty(0, np.int32)
            return Vocabulary(nobody), Vocabulary(nobody), EventRows(nobody, nobody)
        if self.is_thinned:
            self._thin()
        self._join()
        (users, user_places), (items, item_places) = (
            Vocabulary.encode(final(ids[0])) for final, ids in zip(typed, self._ids.values(), strict=True)
        )
        return users, items, self._parts.pop().renumbered(users=user_places, items=item_places)

    def _bytes_needed(self) -> int:
        return sum(_BYTES_TO_SORT * len(part) + sum(c.nbytes for c in part.columns.values()) for part in self._parts)

    def _join(self) -> None:
        if len(self._parts) > 1:
            self._parts = [EventRows.joined(self._parts)]
            distinct = coded([pa.chunked_array(ids) for ids in self._ids.values()], threads=1)
            (users, user_places), (items, item_places) = distinct
            self._parts = [self._parts[0].renumbered(users=user_places, items=item_places)]
            self._ids = {"users": [users], "items": [items]}

    def _thin(self) -> None:
        """Drop the middle events of each much-repeated pair. Their weights go to its first."""
        self._join()
        rows = self._parts[0]
        ties = () if self._ordered else (rows.baskets, rows.weights)
        order = sort_order(rows.users, rows.items, rows.kinds, rows.times, *ties)
        starts = starts_of_runs(*(None if own is None else own[order] for own in (rows.users, rows.items, rows.kinds)))
        ends = np.append(starts[1:], len(rows))
        is_early = np.arange(len(rows)) < np.repeat(ends - LATEST_KEPT, ends - starts)
        is_early[starts] = True
        if (n_dropped := int(is_early.sum()) - len(starts)) and rows.weights is not None:
            weights = rows.weights.astype(np.float64)
            weights[order[starts]] = np.add.reduceat(to_amounts(weights[order]) * is_early, starts) / AMOUNTS_PER_WEIGHT
            rows = replace(rows, weights=weights)
        is_early[starts] = False
        self._parts, self.is_thinned = [rows[np.sort(order[~is_early])]], self.is_thinned or n_dropped > 0
