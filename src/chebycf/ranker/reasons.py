"""The parts of an explanation in a shopper's words. "It" is the scored item, and "this" an item of the history."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from chebycf.ranker.layout import Layout
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History

AGAINST = "this counts against it"
LITTLE_BEARING = "this has little bearing on it"
ALIKE = "described like this"

_TRACE = 0.02
_DEEDS = {
    "viewed it": "view views viewed pageview productview viewitem pv",
    "clicked it": "click clicks clicked",
    "put it in the cart": "cart addtocart addedtocart basket addtobasket",
    "bought it": "buy buys bought purchase purchases purchased transaction sale",
    "ordered it": "order ordered",
    "liked it": "like liked fav favorite favourite",
    "saved it": "save saved wishlist addtowishlist bookmark",
    "rated it": "rate rated rating",
    "watched it": "watch watched",
    "played it": "play played",
}
_DEED_OF_TYPE = {word: deed for deed, words in _DEEDS.items() for word in words.split()}
_OF_TABLES = {
    "alike": ALIKE,
    "next": "often follows this",
    "onward": "often follows this",
    "previous": "often comes before this",
}


def signal_reasons(layout: Layout, setting: Setting, history: History) -> list[str]:
    """Return what each signal says of an item of the history."""
    together = f"often {'bought' if _is_shop(setting, history) else 'chosen'} by the same people as this"
    given = {table: _OF_TABLES.get(table, together) for family in layout.families for table in family.readings}
    return [given.get(signal.partition(":")[0], "liked by people who like this") for signal in layout.signals]


def with_signs(reasons: NDArray[np.object_], parts: NDArray[np.floating]) -> NDArray[np.object_]:
    """Keep the reasons of the parts that are positive, and not a mere trace beside the largest."""
    trace = _TRACE * np.abs(parts).max(initial=0)
    return np.where(parts > trace, reasons, np.where(parts < -trace, AGAINST, LITTLE_BEARING).astype(object))


def own_past(setting: Setting, history: History, item: int, kinds: tuple[str, ...]) -> str:
    """Say what one user did with an item, such as "viewed it 3 times, bought it". `kinds` name the event types."""
    is_own = history.items == item
    plain = "bought it" if _is_shop(setting, history) else "chose it"
    own_kinds = [len(kinds)] * int(is_own.sum()) if history.kinds is None else history.kinds[is_own].tolist()
    deeds = Counter(_deed(kinds[kind]) if kind < len(kinds) else plain for kind in own_kinds)
    return ", ".join(deed if count == 1 else f"{deed} {count} times" for deed, count in deeds.items())


def _deed(kind: str) -> str:
    return _DEED_OF_TYPE.get(re.sub(r"[\W_]", "", kind), f'"{kind}" on it')


def _is_shop(setting: Setting, history: History) -> bool:
    """A log of films or places has no purchases, no baskets and nobody who comes back for the same item."""
    return bool(setting.targets) or history.baskets is not None or (setting.repeats and setting.returning)
