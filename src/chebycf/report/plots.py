"""The report's figures. Each function draws what was measured elsewhere."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from chebycf.report.accuracy import HELD_OUT, METRICS, MODEL
from chebycf.report.response import Response
from chebycf.report.style import FAINT, GREY, INK, ORANGE, PALETTE, PURPLE, TEAL, TINT, drawing, shared_legend
from chebycf.report.trials import ERRORS_PER_INTERVAL
from chebycf.scoring.evidence import N

_COLOURS = {MODEL: TEAL, "trending": ORANGE, "most popular": GREY, HELD_OUT: PURPLE}
_TIER_COLOURS = "#1d3557", "#457b9d", "#9cc5d9", "#e0ecf2"
_PANELS_A_ROW = 5
_STEPS = 1, 2, 5, 10


def response(found: Response) -> Figure:
    with drawing(4.9 if found.branches else 2.2) as figure:
        if found.branches:
            above, below = figure.subplots(2, sharex=True, height_ratios=(5, 2))
            _draw_response(above, found)
            shared_legend(figure, above)
        else:
            below = figure.subplots()
        below.bar(found.edges[:-1], found.counts, np.diff(found.edges), align="edge", color="#b9c2be", ec="white")
        below.set_yscale("log")
        below.set_ylim(0.5, 2 * found.counts.max())
        below.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
        below.set(
            xlim=(-1.01, 1.01), ylabel="frequencies", title="The graph's spectrum" + ", estimated" * found.is_estimate
        )
        below.set_xlabel("frequency, from broad tastes that many users share (left) to local ones and noise (right)")
        below.grid(axis="y")
    return figure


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
    axes.set(ylabel="weight", title="The filter's response")
    axes.grid(axis="y")


def tuning(points: pd.DataFrame, n: int) -> Figure:
    settings = list(points.groupby("setting", sort=False))
    n_rows = -(-len(settings) // _PANELS_A_ROW)
    n_columns = -(-len(settings) // n_rows)
    with drawing(0.3 + 2.4 * n_rows) as figure:
        grid = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False)
        for axes, (name, curve) in zip(grid.flat, settings, strict=False):
            places, means, own = _places(axes, list(curve["value"])), curve["mean"], curve["is_own"].to_numpy()
            axes.fill_between(places, means - curve["margin"], means + curve["margin"], color=TINT, lw=0)
            axes.plot(places, means, "o-", color=TEAL)
            axes.plot(places[own], means[own], "o", ms=10, mfc="none", mec=ORANGE, mew=2)
            axes.set(title=name, xmargin=0.08)
            axes.grid(axis="y")
        for axes in grid.flat[len(settings) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel(f"NDCG@{n}")
    return figure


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


def validation(evidence: Mapping[str, Any]) -> Figure:
    scores = pd.DataFrame(evidence["scores"]).T
    metric = next(name for name in scores if str(name).startswith("ndcg"))
    colours = [TEAL if name == evidence["chosen"] else _COLOURS.get(name, "#9ccbc4") for name in scores.index]
    with drawing(0.7 + 0.32 * len(scores)) as figure:
        axes = figure.subplots()
        _bars(axes, scores[metric], ERRORS_PER_INTERVAL * scores["standard_error"], colours)
        axes.set_title(f"{str(metric).upper()} on validation")
    return figure


def signals(losses: Mapping[str, float]) -> Figure:
    """A signal that the lists do as well without gets no bar."""
    with drawing(0.7 + 0.32 * len(losses)) as figure:
        axes = figure.subplots()
        _bars(axes, pd.Series(losses).clip(lower=0), None, [TEAL] * len(losses))
        axes.set_title(f"NDCG@{N} lost without each signal")
    return figure


def accuracy(estimates: pd.DataFrame, n: int) -> Figure:
    with drawing(0.9 + 0.4 * estimates["recommender"].nunique()) as figure:
        for axes, (metric, title) in zip(figure.subplots(1, len(METRICS), sharey=True), METRICS.items(), strict=True):
            rows = estimates[estimates["metric"] == metric].set_index("recommender")
            _bars(axes, rows["mean"], rows["margin"], [_COLOURS[name] for name in rows.index])
            axes.set_title(f"{title}@{n}")
    return figure


def activity(estimates: pd.DataFrame, n: int) -> Figure:
    groups = estimates.drop_duplicates("history")
    labels = [f"{history}\n{users:,} users" for history, users in zip(groups["history"], groups["users"], strict=True)]
    with drawing(3.5) as figure:
        panels = figure.subplots(1, 2)
        for axes, (metric, rows) in zip(panels, estimates.groupby("metric", sort=False), strict=True):
            lines = rows.groupby("recommender", sort=False)
            for number, (name, line) in enumerate(lines):
                places = np.arange(len(line)) + 0.06 * (number - (len(lines) - 1) / 2)
                axes.errorbar(
                    places, line["mean"], line["margin"], fmt="o-", elinewidth=1, color=_COLOURS[str(name)], label=name
                )
            axes.set_xticks(range(len(labels)), labels, fontsize=8.5)
            axes.set(title=f"{METRICS[str(metric)]}@{n}", xlabel="items in the user's history", ylim=(0, None))
            axes.set_xlim(-0.4, len(labels) - 0.6)
            axes.grid(axis="y")
        shared_legend(figure, panels[0])
    return figure


def popularity(exposure: pd.DataFrame) -> Figure:
    with drawing(1.2 + 0.42 * len(exposure)) as figure:
        reach, bias = figure.subplots(1, 2, sharey=True, width_ratios=(1, 2))
        _bars(reach, exposure["coverage"], None, [_COLOURS[name] for name in exposure.index], ".1%")
        reach.set(title="Share of the items that appear", xticks=[0, 0.5, 1], xlim=(0, 1.3))
        starts = np.zeros(len(exposure))
        for number, (tier, shares) in enumerate(exposure.drop(columns=["coverage", "popularity"]).items()):
            bars = bias.barh(range(len(shares)), shares, 0.68, starts, color=_TIER_COLOURS[number], label=tier)
            labels = [f"{share:.0%}" * (share >= 0.05) for share in shares]
            bias.bar_label(bars, labels, label_type="center", color="white" if number < 2 else INK, fontsize=9)
            starts = starts + shares.to_numpy()
        bias.set(title="Where the places go, by the items' popularity", xlim=(0, 1))
        bias.tick_params(left=False)
        for axes in (reach, bias):
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        bias.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=1.8, ncols=len(_TIER_COLOURS))
    return figure


def _bars(
    axes: Axes, values: pd.Series[float], margins: pd.Series[float] | None, colours: list[str], spec: str = ".4f"
) -> None:
    """Draw named bars from the top down, each with its interval and its figure."""
    spans = None if margins is None else margins.fillna(0)
    bars = axes.barh(range(len(values)), values, 0.68, xerr=spans, color=colours, error_kw={"lw": 1.2, "capsize": 3})
    axes.bar_label(bars, [format(value, spec) for value in values], padding=5, fontsize=9.5)
    axes.set_yticks(range(len(values)), list(map(str, values.index)))
    axes.set(xlim=(0, 1.3 * (values if spans is None else values + spans).max() or 1), ylim=(len(values) - 0.4, -0.6))
    axes.tick_params(left=False)
    axes.tick_params(axis="y", labelcolor=INK)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=_STEPS))
