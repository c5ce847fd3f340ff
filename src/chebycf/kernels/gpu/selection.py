"""Choosing the best entries of many signals at once, with the same ties as on the CPU."""

from math import inf, isqrt

import torch
from torch import Tensor


def best_rows(panel: Tensor, order: Tensor, n: int) -> tuple[Tensor, Tensor]:
    """Return each lane's n highest scores among the rows in `order`, and their places in it, as lanes x n.

    Ties go to the earlier place, and a zero counts as minus infinity. The best n rows lie in the n runs of rows whose
    maxima are highest, so only those are sorted.
    """
    lanes, length = panel.shape[1], max(isqrt(len(order) // n), 1)
    n_runs = -(-len(order) // length)
    scores = panel.new_zeros(n_runs * length, lanes)
    torch.index_select(panel, 0, order, out=scores[: len(order)])
    scores.masked_fill_(scores == 0, -inf)
    runs = _highest(scores.view(n_runs, length, lanes).amax(1).T, n)[1].sort().values
    places = (runs[:, :, None] * length + torch.arange(length, device=panel.device)).flatten(1)
    highest, chosen = _highest(scores.T.gather(1, places), n)
    return highest, places.gather(1, chosen).clamp_(max=len(order) - 1)


def _highest(lines: Tensor, n: int) -> tuple[Tensor, Tensor]:
    values, places = lines.contiguous().sort(descending=True, stable=True)
    return values[:, :n], places[:, :n]


def largest_entries(lines: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Return the columns and the values of each line's `width` entries of largest magnitude, with ties to the earlier.

    The columns rise. Where a line has too few that are not zero, it ends in zeros.
    """
    n_columns = lines.shape[1]
    # Magnitudes sort as their bits do.
    keys = lines.abs().view(torch.int32).long()
    keys *= n_columns
    keys -= torch.arange(n_columns, device=lines.device)
    highest, columns = keys.topk(width, sorted=False)
    columns = columns.masked_fill_(highest <= 0, n_columns).sort().values
    is_spare = columns == n_columns
    columns.masked_fill_(is_spare, 0)
    return columns.int(), lines.gather(1, columns).masked_fill_(is_spare, 0)
