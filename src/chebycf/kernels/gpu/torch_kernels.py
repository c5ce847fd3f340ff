"""The sparse products in PyTorch's own operations, for the CPU, where Triton can only be interpreted."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from chebycf.kernels.gpu.sparse import Rows

_RUN = 1024  # Longer rows are summed in runs, or a hub's float32 sum would lose digits.
_ENTRIES_AT_ONCE = 1 << 21


def gather(
    rows: Rows,
    source: Tensor,
    target: Tensor,
    scale: Tensor | None = None,
    gain: float = 1,
    keep: float = 0,
    finish: Tensor | None = None,
) -> None:
    if (rows.ends - rows.starts).max() <= _RUN:
        sums = _bags(rows.columns, source, rows.starts, rows.values)
    else:
        cuts = torch.arange(0, len(rows.columns), _RUN, device=source.device)
        starts = torch.cat([rows.starts, cuts]).unique()
        runs = _bags(rows.columns, source, starts, rows.values)
        sums = _bags(torch.arange(len(runs), device=source.device), runs, torch.searchsorted(starts, rows.starts), None)
    sums *= gain if scale is None else gain * scale[:, None]
    if keep:
        sums.add_(target, alpha=keep)
    if finish is not None:
        sums *= finish[:, None]
    target.copy_(sums)


def _bags(columns: Tensor, source: Tensor, starts: Tensor, values: Tensor | None) -> Tensor:
    return embedding_bag(columns, source, starts, mode="sum", per_sample_weights=values)


def scatter(signals: Rows, rows: Rows, lines: Tensor) -> None:
    owners = torch.repeat_interleave(signals.ends - signals.starts)
    starts = rows.starts[signals.columns]
    lengths = rows.ends[signals.columns] - starts
    if not lengths.any():
        return
    step = max(_ENTRIES_AT_ONCE // int(lengths.max()), 1)
    for first in range(0, len(owners), step):
        some = slice(first, first + step)
        sources = torch.repeat_interleave(lengths[some])
        shifts = starts[some] + lengths[some] - lengths[some].cumsum(0)
        entries = shifts[sources] + torch.arange(len(sources), device=lines.device)
        terms = lines.new_ones(len(entries)) if rows.values is None else rows.values[entries]
        if signals.values is not None:
            terms *= signals.values[some][sources]
        # Unlike `index_put_`, this adds in order on any number of threads.
        places = owners[some][sources] * lines.stride(0) + rows.columns[entries].long() * lines.stride(1)
        lines.as_strided([lines.numel()], [1]).index_add_(0, places, terms)
