"""Sparse rows in a device's memory, and the two products that every sparse operation there is made of."""

from typing import NamedTuple, Protocol

from torch import Tensor


class Rows(NamedTuple):
    """Row r has the entries from `starts[r]` up to `ends[r]`. `values` is None where every entry is 1."""

    starts: Tensor
    ends: Tensor
    columns: Tensor
    values: Tensor | None

    @classmethod
    def compressed(cls, offsets: Tensor, columns: Tensor, values: Tensor | None) -> Rows:
        return cls(offsets[:-1], offsets[1:], columns, values)


class SparseKernels(Protocol):
    """Neither adds atomically, so a repeated call gives the same bits."""

    def gather(
        self,
        rows: Rows,
        source: Tensor,
        target: Tensor,
        scale: Tensor | None = None,
        gain: float = 1,
        keep: float = 0,
        finish: Tensor | None = None,
    ) -> None:
        """Set `target = finish * (gain * scale * (rows @ source) + keep * target)`, with scales a row.

        The rows follow each other without gaps. In the source and the target, the lanes of a row are adjacent.
        """

    def scatter(self, signals: Rows, rows: Rows, lines: Tensor) -> None:
        """Add `signals @ rows` to one line a signal. The signals follow each other, and no row names a column twice."""
