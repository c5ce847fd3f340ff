"""The look that all figures share, and how one goes into a page."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

TEAL, ORANGE, GREY, PURPLE, BLUE = "#0f766e", "#d9822b", "#8a9591", "#7c5cb0", "#3b82c4"
PALETTE = TEAL, ORANGE, PURPLE, BLUE, GREY
INK, FAINT, LINE, TINT = "#1c2422", "#626d69", "#e2e5e1", "#e3f3f0"

WIDTH = 10.0

_STYLE: Any = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # A label with two dollar signs is still text.
    "text.usetex": False,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.edgecolor": GREY,
    "axes.labelcolor": FAINT,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "grid.color": LINE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": FAINT,
    "ytick.labelcolor": FAINT,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "lines.markersize": 4,
}


class _NotebookFigure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has been used, and pyplot would keep every one alive."""

    def _repr_png_(self) -> bytes:
        return _saved(self, format="png")


@contextmanager
def drawing(height: float, width: float = WIDTH) -> Iterator[Figure]:
    """Yield an empty figure. The style holds inside the block, and the caller's Matplotlib settings stay theirs."""
    with rc_context(_STYLE):
        yield _NotebookFigure((width, height), layout=ConstrainedLayoutEngine(wspace=0.04, hspace=0.06))


def shared_legend(figure: Figure, axes: Axes) -> None:
    """Put the legend of these axes under the whole figure."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels) if sum(map(len, labels)) < 100 else 2)


def data_url(figure: Figure) -> str:
    """Return a figure as the source of an image. The same figure always gives the same text."""
    with rc_context({"svg.hashsalt": "chebycf", "svg.fonttype": "path"}):
        svg = _saved(figure, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def _saved(figure: Figure, **options: Any) -> bytes:
    image = BytesIO()
    figure.savefig(image, **options)
    return image.getvalue()
