"""Adjacency lists as LightGCN writes them: on each line a user, then that user's items."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, ReadReport
from chebycf.data.ids import typed_ids
from chebycf.data.options import Rules
from chebycf.data.reading.files import File
from chebycf.data.reading.gathering import THINNED, Gathering

_LONGEST_LINE = 50_000_000


def read_adjacency(files: list[File], notes: tuple[str, ...], encoding: str | None, rules: Rules) -> Events:
    """Read adjacency lists. A user whose line has no items stays, as an empty row."""
    gathering, n_rows = Gathering(ordered=rules.ordered), 0
    for block in (block for file in files for block in file.blocks(encoding, 1 << 24, _LONGEST_LINE)):
        lines = pc.utf8_trim_whitespace(pa.array(block.split("\n"), pa.large_string()))
        words = pc.utf8_split_whitespace(lines.filter(pc.not_equal(lines, "")))
        if len(words):
            starts = words.offsets.to_numpy()
            is_item = np.ones(starts[-1], dtype=bool)
            is_item[starts[:-1]] = False
            items = words.values.filter(is_item).dictionary_encode()
            users = np.repeat(np.arange(len(words), dtype=np.int32), np.diff(starts) - 1)
            gathering.add(EventRows(users, items.indices.to_numpy()), words.values.take(starts[:-1]), items.dictionary)
            n_rows += len(items)
    parts = gathering.finish(typed_ids, typed_ids)
    notes = (*notes, "read as adjacency lists, one row an item", *[THINNED] * gathering.is_thinned)
    return Events.from_rows(*parts, ReadReport(n_rows, notes=notes), rules)
