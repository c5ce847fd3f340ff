"""The types of events, and which of them are to be predicted."""

import re
from collections.abc import Sequence

MOST_KINDS = 255

# A later tier counts only where the log has no word of an earlier one.
_PURCHASES = (
    {"purchase", "purchased", "purchases", "buy", "buys", "bought", "transaction", "ordercompleted"},
    {"order", "ordered", "orderplaced", "placedorder", "orderedproduct", "sale", "sold", "conversion", "paid"},
    {"checkout", "booking", "booked"},
)


def kind_named(name: object) -> str:
    """Return the spelling under which a log keeps a type, so that "Buy " is "buy", and 4.0 is "4"."""
    return re.sub(r"^(\d+)\.0$", r"\1", str(name).strip().lower())


def is_usual_kind(name: str) -> bool:
    """Tell whether logs commonly have a type of this name."""
    return bool(target_places([name.lower()], None) or re.search(r"(?i)view|click|cart", name))


def target_places(kinds: Sequence[str], target: Sequence[str] | None) -> tuple[int, ...]:
    """Return the places of the types that were asked for, or else of the usual words for a purchase."""
    if target is not None:
        return tuple(place for place, kind in enumerate(kinds) if kind in target)
    words = [re.sub(r"[\W_]", "", kind) for kind in kinds]
    found = (tuple(place for place, word in enumerate(words) if word in tier) for tier in _PURCHASES)
    return next(filter(None, found), ())
