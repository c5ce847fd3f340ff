"""Noticing that two logs write the same ids with and without leading zeros."""

import pyarrow as pa
import pyarrow.compute as pc

from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.errors import DataError

_PADDED = r"^0+(\d+)$"


def refuse_other_padding(earlier: Events, later: Events) -> None:
    """Refuse a later log in which known ids would pass for new ones."""
    for kind, old, new in ("user", earlier.users, later.users), ("item", earlier.items, later.items):
        old_padded, new_padded = _padded(old), _padded(new)
        if lost := None if len(new_padded) else _twins(old_padded, old, new):
            raise DataError(
                f"The new {kind} ids have lost their leading zeros: the model has {lost[0]!r}, and they have "
                f"{lost[1]}. Export or read that column as text, as with dtype=str in pandas."
            )
        if gained := None if len(old_padded) else _twins(new_padded, new, old):
            raise DataError(
                f"The new {kind} ids have leading zeros that the model's lack: they have {gained[0]!r}, and the "
                f"model has {gained[1]}. Write them as the first log did, or fit again with that column as text."
            )


def _padded(ids: Vocabulary) -> pa.Array:
    text = pa.array(ids.ids if ids.is_text else [], pa.large_string())
    return text.filter(pc.match_substring_regex(text, _PADDED))


def _twins(padded: pa.Array, own: Vocabulary, other: Vocabulary) -> tuple[str, str] | None:
    """Return one of the `padded` ids of `own`, and its bare form, which only `other` has."""
    if not len(padded):
        return None
    bare = pc.replace_substring_regex(padded, _PADDED, r"\1")
    found = ((other.indices(bare) >= 0) & (own.indices(bare) < 0)).nonzero()[0]
    return (padded[found[0]].as_py(), bare[found[0]].as_py()) if len(found) else None
