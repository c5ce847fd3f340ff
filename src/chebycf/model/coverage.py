"""Which catalogue describes a log's items, and how many of them it covers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.catalogue import AVAILABLE, Catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.errors import warn_unmatched
from chebycf.progress import Reporter

_SAMPLE = 1000


def catalogue_for(events: Events | None, given: Catalogue | None) -> Catalogue | None:
    """Return the given catalogue. Where that has no titles, the log's own titles and categories join it."""
    own = None if events is None else events.catalogue
    return own if given is None else given if given.has_titles else given.filled_from(own)


def restocked(old: Catalogue | None, given: Catalogue) -> Catalogue:
    """Return the given catalogue if it is a whole one. If it is only some columns, what it leaves out stays."""
    if old is None or given.has_titles:
        return given
    described = old.attributes.keys() - {AVAILABLE}
    is_whole = not old.has_titles and described and described <= given.attributes.keys()
    return given if is_whole else given.filled_from(old)


def n_covered(catalogue: Catalogue | None, items: Vocabulary) -> int:
    return 0 if catalogue is None else int((catalogue.items.indices_of(items) >= 0).sum())


def n_titled(catalogue: Catalogue | None, items: Vocabulary) -> int:
    return 0 if catalogue is None else int(len(items) - catalogue.titles_for(items).null_count)


def report_coverage(catalogue: Catalogue | None, items: Vocabulary, reporter: Reporter) -> None:
    if catalogue is None:
        return
    for note in catalogue.notes:
        reporter.remark(note)
    missing = items.take((catalogue.items.indices_of(items) < 0).nonzero()[0])
    if len(missing) == len(items):
        reporter.remark("No item of the log is in the catalogue, so no result will have a title.")
    else:
        reporter.remark(f"The catalogue covers {len(items) - len(missing):,} of the log's {len(items):,} items.")
    unused = catalogue.items.take(np.flatnonzero(items.indices_of(catalogue.items) < 0))
    if len(missing) and (pair := _spelt_otherwise(missing[:_SAMPLE], unused)):
        warn_unmatched(f"The log has the id {pair[0]!r} where the catalogue has {pair[1]!r}. Write them alike.")


def _spelt_otherwise(missing: pa.Array, listed: pa.Array) -> tuple[object, object] | None:
    """Find two ids that differ only in case, spaces or leading zeros."""

    def bare(ids: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.utf8_lower(pc.utf8_trim_whitespace(ids.cast(pa.large_string()))), "0")

    found = pc.index_in(bare(missing), bare(listed))
    if 2 * found.null_count > len(found):
        return None
    return missing.filter(found.is_valid())[0].as_py(), listed[found.drop_null()[0].as_py()].as_py()
