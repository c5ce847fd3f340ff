"""A figure as panels, which Python sets side by side and the page lays out to fit any screen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chebycf.report.style import drawing

type Panel = Callable[[Axes], object]

_PANELS_A_ROW = 5


class Chart(NamedTuple):
    """`height` and `width` are one panel's on the page, in inches. At that width a phone can read it."""

    panels: Sequence[Panel]
    height: float
    width: float = 4.6
    is_stacked: bool = False

    def figure(self) -> Figure:
        n_rows = len(self.panels) if self.is_stacked else -(-len(self.panels) // _PANELS_A_ROW)
        n_columns = -(-len(self.panels) // n_rows)
        with drawing(self.height * n_rows) as figure:
            for number, panel in enumerate(self.panels, 1):
                panel(figure.add_subplot(n_rows, n_columns, number))
        return figure

    def parts(self) -> list[Figure]:
        """Draw each panel as a figure of its own."""
        figures = []
        for panel in self.panels:
            with drawing(self.height, self.width) as figure:
                panel(figure.add_subplot())
            figures.append(figure)
        return figures
