"""The kinds of chart on the page. They take plain numbers, and read in black and white too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from geofair_db.report.blocks import Chart
from geofair_db.report.svg import FAINT, INK, MUTED, drawing, inline, shortened

Values = Sequence[float | None]
LOOKS: dict[str, dict[str, Any]] = {
    "before": {"color": "#c75b12", "marker": "o", "markerfacecolor": "white", "markeredgewidth": 1.6},
    "after": {"color": "#1b5fa8", "marker": "o"},
    "items": {"color": "#3d4a5c", "marker": "s"},
    "ratings": {"color": "#4fae9b", "marker": "D"},
}


@dataclass(frozen=True)
class Series:
    """Values with their entry in the legend and one of LOOKS. None leaves a point out."""

    label: str
    look: str
    values: Values

    def scaled(self, factor: float) -> np.ndarray:
        return np.array(self.values, dtype=float) * factor


def bars(title: str, labels: Sequence[str], series: Sequence[Series], axis: str) -> Chart:
    """Return shares as bars, a row to a label."""
    with drawing(0.9 + len(labels) * (0.1 + 0.15 * len(series))) as axes:
        height = 0.76 / len(series)
        for number, one in enumerate(series):
            places = np.arange(len(labels)) + (number - (len(series) - 1) / 2) * height
            drawn = axes.barh(
                places, one.scaled(100), height, color=LOOKS[one.look]["color"], label=one.label
            )
            axes.bar_label(
                drawn,
                fmt=lambda value: f"{value:.1f}" if value >= 0.05 or not value else "<0.1",
                padding=3,
                fontsize=8.5,
            )
        axes.margins(x=0.14)
        _rows(axes, labels, axis)
        return _finished(axes, title)


def dots(title: str, labels: Sequence[str], series: Sequence[Series], axis: str) -> Chart:
    """Return gaps as dots about a line at zero, a row to a label."""
    with drawing(1.0 + 0.24 * len(labels)) as axes:
        places, values = np.arange(len(labels)), np.array([one.scaled(100) for one in series])
        axes.axvline(0, color=INK, linewidth=0.9)
        axes.hlines(places, np.fmin.reduce(values), np.fmax.reduce(values), color="#b4bbc4", linewidth=2)
        for one, row in zip(series, values, strict=True):
            axes.plot(row, places, linestyle="none", label=one.label, **LOOKS[one.look])
        # Without a least width, gaps that are all but closed would fill the chart.
        axes.update_datalim([(0, 0), (0.1, 0)])
        axes.margins(x=0.08)
        _rows(axes, labels, axis)
        return _finished(axes, title)


def by_rank(
    title: str, ranks: Sequence[int], series: Sequence[Series], level: tuple[str, float | None]
) -> Chart:
    """Return shares at each rank, with a level to compare them with."""
    with drawing(2.7) as axes:
        for one in series:
            look: dict[str, Any] = LOOKS[one.look] | {"markersize": 5 if len(ranks) <= 25 else 0}
            axes.plot(ranks, one.scaled(100), label=one.label, clip_on=False, **look)
        if level[1] is not None:
            axes.axhline(level[1] * 100, color=INK, linewidth=1, linestyle="--", label=level[0])
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
        axes.set(xlabel="Rank", ylabel="Share of labelled slots, %", ylim=(0, axes.get_ylim()[1] * 1.1))
        axes.grid(axis="y")
        return _finished(axes, title)


def curve(
    title: str, x: Values, y: Values, axis: tuple[str, str], *, band: tuple[Values, Values] | None = None
) -> Chart:
    """Return one line, with an interval about it if there is a `band`."""
    with drawing(2.7) as axes:
        across, colour = np.array(x, dtype=float), LOOKS["after"]["color"]
        if band:
            low, high = np.array(band, dtype=float)
            axes.fill_between(across, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.axhline(0, color=MUTED, linewidth=0.8)
        axes.plot(across, np.array(y, dtype=float), color=colour, marker="o", markersize=4 * (len(x) <= 25))
        axes.set(xlabel=axis[0], ylabel=axis[1])
        axes.grid()
        return _finished(axes, title)


def frontier_svg(frame: pl.DataFrame) -> str:
    """Return the curve of a frame from `frontier`, as an SVG that needs nothing outside itself."""
    gaps = frame.select(100 * pl.max_horizontal("visibility_gap", "exposure_gap")).to_series()
    absolute = frame["relative_score_loss"].has_nulls()
    lost = frame["score_loss"] if absolute else frame["relative_score_loss"] * 100
    axis = "Largest gap, points", "Score loss" + ", %" * (not absolute)
    svg = curve("The price of each step", gaps.to_list(), lost.to_list(), axis).svg
    return svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg" width="440"', 1)


def columns(title: str, x: Sequence[int], shares: Sequence[float], axis: tuple[str, str]) -> Chart:
    """Return shares as columns over whole numbers."""
    with drawing(2.7) as axes:
        axes.bar(x, np.array(shares) * 100, color=LOOKS["after"]["color"])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel=axis[0], ylabel=axis[1])
        axes.grid(axis="y")
        return _finished(axes, title)


Point = tuple[float, float]


def trade_off(title: str, families: dict[str, tuple[Point, list[Point]]], metric: str) -> Chart:
    """Return accuracy against the largest gap: a named point for each plain run, joined to its repairs."""
    with drawing(max(2.7, 1.2 + 0.27 * len(families))) as axes:
        for (gap, score), repairs in families.values():
            for gap_after, score_after in repairs:
                axes.plot([gap * 100, gap_after * 100], [score, score_after], color="#b4bbc4", linewidth=1)
        plain = [point for point, _ in families.values()]
        repaired = [point for _, repairs in families.values() for point in repairs]
        for label, look, points in (("Plain", "before", plain), ("Re-ranked", "after", repaired)):
            if points:
                x, y = np.array(points).T
                axes.plot(x * 100, y, linestyle="none", label=label, clip_on=False, **LOOKS[look])
        top = max(score for _, score in plain + repaired) * 1.12 or 1
        axes.set(xlabel="Largest gap, points", ylabel=metric, ylim=(0, top))
        axes.grid()
        # Names stand in the margin, at their points' heights as far as they can without touching.
        height, step = 0.0, min(0.085, 0.9 / len(families))
        for number, (label, ((gap, score), _)) in enumerate(
            sorted(families.items(), key=lambda f: f[1][0][1])
        ):
            height = min(max(score / top, height + step), 1 - step * (len(families) - number - 1))
            axes.annotate(
                shortened(label, 14),
                (gap * 100, score),
                (1.04, height),
                textcoords="axes fraction",
                va="center",
                arrowprops={
                    "arrowstyle": "-",
                    "color": MUTED,
                    "linestyle": ":",
                    "relpos": (0, 0.5),
                    "shrinkB": 4,
                },
            )
        return _finished(axes, title)


def _rows(axes: Axes, labels: Sequence[str], axis: str) -> None:
    axes.set_yticks(range(len(labels)), [shortened(label) for label in labels])
    axes.set(xlabel=axis, ylim=(len(labels) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_color(FAINT)
    axes.grid(axis="x")


def _finished(axes: Axes, title: str) -> Chart:
    if axes.get_legend_handles_labels()[1]:
        axes.figure.legend(loc="outside upper right", ncols=3, borderaxespad=0.1)
    return Chart(title, inline(axes, title))
