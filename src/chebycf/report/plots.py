"""The report's figures. Each function lays out what was measured elsewhere."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from chebycf.comparison.baselines import POPULAR, TRENDING
from chebycf.evaluation.estimates import ERRORS_PER_INTERVAL
from chebycf.progress import printable
from chebycf.report.accuracy import HELD_OUT, METRICS, MODEL
from chebycf.report.charts import Chart
from chebycf.report.response import Response
from chebycf.report.style import BLUE, FAINT, GREY, INK, ORANGE, PALETTE, PURPLE, TEAL, TINT
from chebycf.scoring.evidence import N

_COLOURS = {MODEL: TEAL, TRENDING: ORANGE, POPULAR: GREY, HELD_OUT: PURPLE}
_TIER_COLOURS = "#1d3557", "#457b9d", "#9cc5d9", "#e0ecf2"
_OTHER_COLOURS = BLUE, "#c2477c", "#8a6d1f", INK
_THIRD = 3.8  # The inches of a panel of which three fit a wide page.
_LINE = 18  # The characters in a line of a label.
_STEPS = 1, 2, 5, 10


def response(found: Response) -> Chart:
    panels = [partial(draw, found=found) for draw in (_draw_response, _draw_spectrum)]
    return Chart(panels if found.branches else panels[1:], 3.3 if found.branches else 2.4, is_stacked=True)


def _draw_spectrum(axes: Axes, found: Response) -> None:
    axes.bar(found.edges[:-1], found.counts, np.diff(found.edges), align="edge", color="#b9c2be", ec="white", lw=0.4)
    axes.set_yscale("log")
    axes.set_ylim(0.5, 2 * found.counts.max())
    axes.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    axes.set(xlim=(-1.01, 1.01), ylabel="frequencies", title="The graph's spectrum" + ", estimated" * found.is_estimate)
    axes.set_xlabel("frequency, from broad tastes that many share (left)\nto local ones and noise (right)")
    axes.grid(axis="y")


def _draw_response(axes: Axes, found: Response) -> None:
    for line, colour in zip(found.branches, cycle(PALETTE)):
        known = slice(len(line.weights) - line.n_known, None)
        axes.plot(line.frequencies, line.weights, color=colour, label=line.label, zorder=3)
        axes.plot(line.frequencies[known], line.weights[known], "|", color=colour, ms=8, mew=0.6)
    if (widest := max(found.branches, key=lambda line: line.n_known)).n_known:
        label = f"the lowest {widest.n_known:,}, held as eigenvectors"
        axes.axvspan(-1, widest.frequencies[-widest.n_known], color=TINT, lw=0, label=label)
    if found.series is not None:
        axes.plot(found.series.frequencies, found.series.weights, "--", color=FAINT, lw=1.2, label=found.series.label)
    axes.axhline(0, color=GREY, lw=0.8)
    axes.set(xlim=(-1.01, 1.01), ylabel="weight", title="The filter's response")
    axes.grid(axis="y")
    _legend_below(axes, 1)


def tuning(points: pd.DataFrame, n: int) -> Chart:
    margins = points["margin"].fillna(0)
    span = [(0, (points["mean"] - margins).min()), (0, (points["mean"] + margins).max())]

    def draw(axes: Axes, curve: pd.DataFrame) -> None:
        places, means, own = _places(axes, list(curve["value"])), curve["mean"], curve["is_own"].to_numpy()
        axes.fill_between(places, means - curve["margin"], means + curve["margin"], color=TINT, lw=0)
        axes.plot(places, means, "o-", color=TEAL)
        axes.plot(places[own], means[own], "o", ms=10, mfc="none", mec=ORANGE, mew=2)
        axes.update_datalim(span, updatex=False)
        axes.set(title=curve["setting"].iloc[0], xmargin=0.08, ylabel=f"NDCG@{n}")
        axes.grid(axis="y")

    return Chart([partial(draw, curve=curve) for _, curve in points.groupby("setting", sort=False)], 2.4, _THIRD)


def _places(axes: Axes, values: list[Any]) -> NDArray[Any]:
    """Put evenly spaced numbers on a linear scale, and any other values side by side."""
    if all(type(value) in (int, float) for value in values):
        gaps = np.diff(values)
        if len(gaps) and gaps.max() <= 1.5 * np.median(gaps):
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=_STEPS, integer=all(v % 1 == 0 for v in values)))
            return np.array(values, float)
    labels = [_value_label(value) for value in values]
    axes.set_xticks(range(len(values)), labels, rotation=45 * (sum(map(len, labels)) > 16), fontsize=9)
    return np.arange(len(values))


def _value_label(value: Any) -> str:
    if not isinstance(value, float):
        return str(value).lower()
    return f"1/{1 / value:.0f}" if 0 < value <= 0.25 and np.log2(value).is_integer() else f"{value:g}"


def validation(evidence: Mapping[str, Any]) -> Chart:
    scores = pd.DataFrame(evidence["scores"]).T
    metric = next(name for name in scores if str(name).startswith("ndcg"))
    colours = [TEAL if name == evidence["chosen"] else _COLOURS.get(name, "#9ccbc4") for name in scores.index]
    title, margins = f"{str(metric).upper()} on validation", ERRORS_PER_INTERVAL * scores["standard_error"]
    return Chart([lambda axes: _bars(axes, title, scores[metric], margins, colours)], 0.7 + 0.36 * len(scores))


def signals(losses: Mapping[str, float]) -> Chart:
    """A signal that the lists do as well without gets no bar."""
    title, values = f"NDCG@{N} lost without it", pd.Series(losses).clip(lower=0)
    return Chart([lambda axes: _bars(axes, title, values, None, [TEAL] * len(losses))], 0.7 + 0.36 * len(losses))


def accuracy(estimates: pd.DataFrame, n: int) -> Chart:
    def draw(axes: Axes, metric: str) -> None:
        rows = estimates[estimates["metric"] == metric].set_index("recommender")
        _bars(axes, f"{METRICS[metric]}@{n}", rows["mean"], rows["margin"], _colours(rows.index))

    height = 0.7 + 0.4 * estimates["recommender"].nunique()
    return Chart([partial(draw, metric=metric) for metric in METRICS], height, _THIRD)


def activity(estimates: pd.DataFrame, n: int) -> Chart:
    return _by_group(estimates, n, "items in the history, and the number of users")


def tail(estimates: pd.DataFrame, n: int) -> Chart:
    return _by_group(estimates, n, "the items by popularity, and their number of users")


def _by_group(estimates: pd.DataFrame, n: int, label: str) -> Chart:
    groups = estimates.drop_duplicates("group")
    labels = [f"{group}\n{users:,}" for group, users in zip(groups["group"], groups["users"], strict=True)]

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        lines = list(rows.groupby("recommender", sort=False))
        for number, ((name, line), colour) in enumerate(zip(lines, _colours(name for name, _ in lines), strict=True)):
            places = np.arange(len(line)) + 0.06 * (number - (len(lines) - 1) / 2)
            axes.errorbar(
                places, line["mean"], line["margin"], fmt="o-", elinewidth=1, c=colour, label=f" {_short(name)}"
            )
        axes.set_xticks(range(len(labels)), labels, fontsize=8.5)
        axes.set(title=f"{METRICS[rows['metric'].iloc[0]]}@{n}", xlabel=label, ylim=(0, None))
        axes.set_xlim(-0.4, len(labels) - 0.6)
        axes.grid(axis="y")
        _legend_below(axes, 2, clearance=4.8)

    height = 3.2 + 0.1 * estimates["recommender"].nunique()
    return Chart([partial(draw, rows=rows) for _, rows in estimates.groupby("metric", sort=False)], height)


def popularity(exposure: pd.DataFrame) -> Chart:
    def reach(axes: Axes) -> None:
        _bars(axes, "Share of the items that appear", exposure["coverage"], None, _colours(exposure.index), ".1%")
        axes.set(xticks=[0, 0.5, 1], xlim=(0, 1.3))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))

    def bias(axes: Axes) -> None:
        starts = np.zeros(len(exposure))
        for number, (tier, shares) in enumerate(exposure.drop(columns=["coverage", "popularity"]).items()):
            bars = axes.barh(range(len(shares)), shares, 0.68, starts, color=_TIER_COLOURS[number], label=tier)
            labels = [f"{share:.0%}" * (share >= 0.12) for share in shares]
            axes.bar_label(bars, labels, label_type="center", color="white" if number < 2 else INK, fontsize=9)
            starts = starts + shares.to_numpy()
        _name_rows(axes, exposure.index)
        axes.set(title="Places, by the items' popularity", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        _legend_below(axes, 2)

    return Chart([reach, bias], 1.2 + 0.4 * len(exposure))


def _colours(names: Iterable[object]) -> list[str]:
    spare = cycle(_OTHER_COLOURS)
    return [_COLOURS.get(str(name)) or next(spare) for name in names]


def _short(name: object) -> str:
    """Cut the middle out of a long name, as paths differ at their ends."""
    text, half = printable(name), _LINE // 2
    return text if len(text) <= _LINE else f"{text[: half - 1]}…{text[-half:]}"


def _legend_below(axes: Axes, n_columns: int, clearance: float = 2.2) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=clearance, ncols=n_columns, fontsize=9)


def _name_rows(axes: Axes, names: Iterable[object]) -> None:
    labels = [
        fill(name if " " in name and len(name) <= 3 * _LINE else _short(name), _LINE) for name in map(printable, names)
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", left=False, labelcolor=INK)


def _bars(
    axes: Axes,
    title: str,
    values: pd.Series[float],
    margins: pd.Series[float] | None,
    colours: list[str],
    spec: str = ".4f",
) -> None:
    """Draw named bars from the top down, each with its interval and its figure."""
    spans = None if margins is None else margins.fillna(0)
    bars = axes.barh(range(len(values)), values, 0.68, xerr=spans, color=colours, error_kw={"lw": 1.2, "capsize": 3})
    axes.bar_label(bars, [format(value, spec) for value in values], padding=5, fontsize=9.5)
    _name_rows(axes, values.index)
    axes.set(title=title, xlim=(0, 1.4 * (values if spans is None else values + spans).max() or 1))
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=_STEPS))
