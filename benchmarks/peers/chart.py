"""Draw each method's time against its largest gap, in one panel for each case."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.peers.cases import SCHEMES
from benchmarks.peers.contest import Case

# Okabe and Ito's colours, with a shape each, so that the marks can be told apart without colour.
MARKS = (
    ("*", "#D55E00"),
    ("o", "#0072B2"),
    ("s", "#009E73"),
    ("D", "#CC79A7"),
    ("^", "#E69F00"),
    ("v", "#56B4E9"),
)
SMALLEST_GAP = 1e-6
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "peers", "font.size": 9, "font.family": "sans-serif"}


def draw(cases: Sequence[Case], path: Path) -> None:
    """Write the chart, with a column for each data set and model and a row for each scheme."""
    columns = len(cases) // len(SCHEMES)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(max(2.7 * columns, 6.5), 5.2), layout="constrained")
        panels = figure.subplots(len(SCHEMES), columns, sharex=True, sharey=True, squeeze=False)
        legend = {}
        for case, panel in zip(cases, panels.T.flat, strict=True):
            for row, (shape, colour) in zip((case.ours, *case.peers), MARKS, strict=False):
                if row.scores:
                    size = 14 if row is case.ours else 6
                    point = row.seconds, max(row.scores.gap, SMALLEST_GAP)
                    (legend[row.title],) = panel.plot(*point, shape, color=colour, ms=size)
            assert case.plain.scores
            legend["No re-ranking"] = panel.axhline(case.plain.scores.gap, color="0.45", ls="--", lw=0.8)
            panel.set(xscale="log", yscale="log")
            panel.set_title(case.title, fontsize=9)
            panel.margins(0.1)
            panel.grid(color="0.92")
            panel.spines[["top", "right"]].set_visible(False)
            for axis in (panel.xaxis, panel.yaxis):
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:f}".rstrip("0").rstrip(".")))
                axis.set_minor_locator(NullLocator())
        figure.supxlabel("Seconds for one call (log scale). Lower left is better.", fontsize=10)
        figure.supylabel("Largest gap in visibility or exposure (log scale)", fontsize=10)
        figure.legend(
            legend.values(), legend, loc="outside upper center", ncols=min(4, columns + 2), frameon=False
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None})
