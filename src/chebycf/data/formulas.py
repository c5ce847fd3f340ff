"""Keeping text from being run as a spreadsheet's formula, in a way that reading undoes."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that only looks escaped is escaped too, so that every value comes back as it was.
_FORMULA = r"^'*([\s\pZ]*[-=+@]|[\t\r])"
_NUMBER = r"^'*[-+]?\d+(\.\d+)?$"


def escaped(text: pa.Array) -> pa.Array:
    """Put an apostrophe before each formula."""
    return pc.if_else(_is_formula(text), pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unescaped(text: pa.Array) -> pa.Array:
    """Undo `escaped`."""
    if not (has_apostrophe := pc.starts_with(text, "'")).true_count:
        return text
    return pc.if_else(pc.and_(has_apostrophe, _is_formula(text)), pc.utf8_slice_codeunits(text, 1), text)


def _is_formula(text: pa.Array) -> pa.Array:
    return pc.and_not(*(pc.match_substring_regex(text, pattern) for pattern in (_FORMULA, _NUMBER)))
