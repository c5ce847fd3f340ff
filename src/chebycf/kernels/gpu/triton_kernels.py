"""The sparse products as Triton kernels."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from chebycf.kernels.gpu.sparse import Rows

# A tile's share of the source is read once an edge, so it should fit the cache: 10 MB for 40,000 nodes.
_MOST_LANES = 64
_TILE = 1024
_MOST_EDGES = 128
_RUN = 2048  # Longer rows are summed in runs, or a hub's float32 sum would lose digits.
_ENTRIES = 512


@triton.jit  # type: ignore[untyped-decorator]
def _gather(
    starts: tl.tensor,
    ends: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    source: tl.tensor,
    source_stride: tl.tensor,
    target: tl.tensor,
    target_stride: tl.tensor,
    n_lanes: tl.tensor,
    scale: tl.tensor,
    gain: tl.tensor,
    keep: tl.tensor,
    finish: tl.tensor,
    KEEPS: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """One program sums one row's neighbours for one tile of lanes. All rows of a tile run before the next tile."""
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    is_lane = lanes < n_lanes
    first, end = tl.load(starts + row), tl.load(ends + row)
    total = tl.zeros([LANES], tl.float32)
    while first < end:
        run_end = tl.minimum(first + RUN, end)
        sums = tl.zeros([EDGES, LANES], tl.float32)
        while first < run_end:
            edges = first + tl.arange(0, EDGES)
            is_edge = edges < end
            nodes = tl.load(columns + edges, mask=is_edge, other=0).to(tl.int64)
            places = source + nodes[:, None] * source_stride + lanes[None, :]
            neighbours = tl.load(places, mask=is_edge[:, None] & is_lane[None, :], other=0.0)
            if values is not None:
                neighbours *= tl.load(values + edges, mask=is_edge, other=0.0)[:, None]
            sums += neighbours
            first += EDGES
        total += tl.sum(sums, axis=0)
    if scale is not None:
        total *= gain * tl.load(scale + row)
    else:
        total *= gain
    own = target + row * target_stride + lanes
    if KEEPS:
        total += keep * tl.load(own, mask=is_lane, other=0.0)
    if finish is not None:
        total *= tl.load(finish + row)
    tl.store(own, total, mask=is_lane)


@triton.jit  # type: ignore[untyped-decorator]
def _scatter(
    signal_starts: tl.tensor,
    signal_ends: tl.tensor,
    nodes: tl.tensor,
    strengths: tl.tensor,
    starts: tl.tensor,
    ends: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    lines: tl.tensor,
    line_stride: tl.tensor,
    column_stride: tl.tensor,
    ENTRIES: tl.constexpr,
) -> None:
    """One program owns one line, and adds its signal's rows to it in order."""
    signal = tl.program_id(0).to(tl.int64)
    line = lines + signal * line_stride
    place, signal_end = tl.load(signal_starts + signal), tl.load(signal_ends + signal)
    while place < signal_end:
        node = tl.load(nodes + place)
        first, end = tl.load(starts + node), tl.load(ends + node)
        while first < end:
            entries = first + tl.arange(0, ENTRIES)
            is_entry = entries < end
            own = line + tl.load(columns + entries, mask=is_entry, other=0).to(tl.int64) * column_stride
            terms = tl.full([ENTRIES], 1.0, tl.float32)
            if values is not None:
                terms = tl.load(values + entries, mask=is_entry, other=0.0)
            if strengths is not None:
                terms *= tl.load(strengths + place)
            tl.store(own, tl.load(own, mask=is_entry, other=0.0) + terms, mask=is_entry)
            first += ENTRIES
        # Another thread may meet the same column in the next row.
        tl.debug_barrier()
        place += 1


def gather(
    rows: Rows,
    source: Tensor,
    target: Tensor,
    scale: Tensor | None = None,
    gain: float = 1,
    keep: float = 0,
    finish: Tensor | None = None,
) -> None:
    n_rows, n_lanes = target.shape
    lanes = min(triton.next_power_of_2(n_lanes), _MOST_LANES)
    panels = source, source.stride(0), target, target.stride(0), n_lanes
    constants = {"KEEPS": bool(keep), "LANES": lanes, "EDGES": min(_TILE // lanes, _MOST_EDGES), "RUN": _RUN}
    with torch.cuda.device_of(target):
        _gather[n_rows, triton.cdiv(n_lanes, lanes)](
            *rows, *panels, scale, float(gain), float(keep), finish, **constants, num_warps=1, enable_fp_fusion=True
        )


def scatter(signals: Rows, rows: Rows, lines: Tensor) -> None:
    with torch.cuda.device_of(lines):
        # Unfused, a table's sums are those of the Numba kernel to the bit.
        _scatter[(len(signals.starts),)](
            *signals, *rows, lines, *lines.stride(), ENTRIES=_ENTRIES, num_warps=4, enable_fp_fusion=False
        )
