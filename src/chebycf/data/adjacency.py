"""Adjacency lists as LightGCN writes them: on each line a user, then that user's items."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.event_rows import EventRows
from chebycf.data.events import Events, ReadReport
from chebycf.data.files import text_blocks
from chebycf.data.ids import Vocabulary, typed_ids
from chebycf.data.options import Rules
from chebycf.data.rows import RowStore


def read_adjacency(files: list[Path], notes: tuple[str, ...], encoding: str | None, rules: Rules) -> Events:
    """Read adjacency lists. A user whose line has no items stays, as an empty row."""
    store = RowStore()
    # Each block numbers its own ids, after those of the blocks before it. The vocabularies merge them.
    users, items = [pa.array([], pa.large_string())], [pa.array([], pa.large_string())]
    n_rows = 0
    for file in files:
        for block in text_blocks(file, encoding):
            lines = pc.utf8_trim_whitespace(pa.array(block.split("\n"), pa.large_string()))
            words = pc.utf8_split_whitespace(lines.filter(pc.not_equal(lines, "")))
            starts = words.offsets.to_numpy()
            is_item = np.ones(starts[-1], dtype=bool)
            is_item[starts[:-1]] = False
            coded = pc.dictionary_encode(words.values.filter(is_item))
            user_codes = np.arange(len(words), dtype=np.int32) + sum(map(len, users))
            item_codes = coded.indices.to_numpy() + sum(map(len, items))
            store.add(EventRows(np.repeat(user_codes, np.diff(starts) - 1), item_codes))
            users.append(words.values.take(starts[:-1]))
            items.append(coded.dictionary)
            n_rows += len(coded)
    all_users, all_items = (Vocabulary.encode(typed_ids(pa.concat_arrays(ids))) for ids in (users, items))
    report = ReadReport(n_rows, notes=(*notes, "read as adjacency lists, one row an item"))
    return store.finish(all_users, all_items, report, rules)
