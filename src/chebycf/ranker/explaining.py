"""Sharing a score out over a history's items and a few named causes.

Every signal is a sum over the history. All of them are raised together from nothing, in steps, and each step's gain
in score goes to the signals by what each adds alone, as in integrated gradients. A signal passes its share on to the
items that make it up. What the item scores with no signal at all is its popularity's or its trend's. A part's reason
is that of the signals that gave it most.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Indices, as_floats
from chebycf.kernels.cpu.ranker.network import forward
from chebycf.ranker.gathering import Folded, Gatherer
from chebycf.ranker.reasons import own_past, signal_reasons, with_signs
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Explanation

# Signals are squashed, so most of their effect comes early.
_LEVELS = (np.arange(17, dtype=np.float32) / 16) ** 3


def explained(
    gatherer: Gatherer,
    networks: Floats,
    history: History,
    kinds: tuple[str, ...],
    folded: Folded,
    units: Floats,
    row: Indices,
    to_scores: Callable[[Floats], Floats],
) -> Explanation:
    """Explain one history's score for the first item of a padded row."""
    pairs, item, layout = folded.pairs, row.item(0), gatherer.layout
    alone = pairs._replace(offsets=np.arange(len(pairs.items) + 1))
    by_item = gatherer.signals(alone, row.repeat(len(pairs.items), axis=0))[:, :, 0].astype(np.float64)
    signals, n_signals = gatherer.signals(pairs, row)[0, :, 0], len(layout.signals)

    def logits(values: Floats) -> Floats:
        """Return the logit for each column of signals."""
        values = np.ascontiguousarray(np.pad(values, ((0, 0), (0, -values.shape[1] % row.shape[1])))[None])
        items = np.full((1, values.shape[2]), item, np.int32)
        return forward(gatherer.inputs(values, units, folded.habits, items), networks).ravel()

    path = as_floats(signals[:, None] * _LEVELS)
    on_path = logits(path)[: len(_LEVELS)]
    moved = np.where(np.eye(n_signals, dtype=bool)[:, None, :], path[:, 1:, None], path[:, :-1, None])
    gains = logits(moved.reshape(n_signals, -1))[: moved[0].size].reshape(-1, n_signals) - on_path[:-1, None].astype(
        np.float64
    )
    # What the signals add only together is shared by the size of what each adds alone.
    sizes = np.abs(gains).sum(axis=1, keepdims=True)
    gains += _ratio(np.abs(gains), sizes) * (np.diff(on_path)[:, None] - gains.sum(axis=1, keepdims=True))
    base, score = to_scores(on_path[[0, -1]]).astype(np.float64)
    shares = gains.sum(axis=0) * _ratio(score - base, gains.sum(keepdims=True)[0])
    order = pairs.items.argsort()
    items, pieces = pairs.items[order], _ratio(by_item, by_item.sum(axis=0))[order] * shares
    parts, reasons = pieces.sum(axis=1), _reasons(pieces, signal_reasons(layout, gatherer.setting, history))
    reasons[items == item] = own_past(gatherer.setting, history, item, kinds)
    sources = np.full(len(items), "history", object)
    if not score:
        return Explanation(items, np.zeros(len(items), np.float32), sources, reasons)
    cause = "trending" if gatherer.setting.clock else "popular"
    return Explanation(
        np.append(items, np.int32(item)),
        np.append(parts, score - parts.sum()).astype(np.float32),
        np.append(sources, cause),
        np.append(reasons, cause),
    )


def _reasons(pieces: Doubles, of_signals: list[str]) -> NDArray[np.object_]:
    """Return a reason for each item, given what it adds through each signal."""
    distinct, places = np.unique(of_signals, return_inverse=True)
    reasons = distinct.astype(object)[(pieces @ np.eye(len(distinct))[places]).argmax(axis=1)]
    return with_signs(reasons, pieces.sum(axis=1))


def _ratio(above: Doubles, below: Doubles) -> Doubles:
    return above / np.where(below == 0, np.inf, below)
