"""The chart of what each step towards the targets costs, for a paper. templates/trade_off.svg draws it."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.report.charts import Axis, axis
from geofair_db.report.given_results import recognised
from geofair_db.report.templating import environment
from geofair_db.text import listed, printable

# A panel's size, and the plotting area inside it.
PANEL_WIDTH = 330
PANEL_HEIGHT = 260
LEFT = 58
RIGHT = 312
TOP = 28
BOTTOM = 212
PANELS_IN_A_ROW = 2
# The legend stands on the right. Its width is a guess from its longest name, since we know no font.
LEGEND_LINE = 18
LEGEND_MARGIN = 44
CHARACTER_WIDTH = 7.5


class Svg(str):
    """The text of an SVG file, which a notebook shows as the picture."""

    def _repr_svg_(self) -> str:
        return str(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text("<SVG>")  # A notebook would otherwise store the text a second time.


@dataclass(frozen=True)
class Panel:
    """One plot. `curves` has the points of each name, by the name's place in the legend."""

    title: str
    left: int
    top: int
    x: Axis
    curves: dict[int, list[dict[str, Any]]]


def to_svg(rows: Any) -> Svg:
    """Return the chart of NDCG against the largest gap, from the steps of `frontier`, as the text of an SVG.

    It takes one frame, in Polars or pandas, or a mapping from names to frames. Each run is a line, and each
    scheme and basis a panel. If no run has NDCG, the chart shows the new items in a list instead.
    """
    _, steps = recognised(rows, "to_svg", ("frontier",))
    if steps.select("run", "scheme", "basis", "step").is_duplicated().any():
        raise InputError(
            'Several of these curves have the same name. Name them as in to_svg({"ALS": steps, ...}).'
        )
    y_column, y_title = "ndcg", "NDCG"
    if not steps["ndcg"].count():
        y_column, y_title = "mean_new_items", "New items in a list"
    elif steps["ndcg"].has_nulls():
        lacking = steps.filter(pl.col("ndcg").is_null())["run"].unique(maintain_order=True)
        raise InputError(f"There is no NDCG for {listed(lacking.to_list())}. Give all runs one, or none.")
    points = steps.sort("step", maintain_order=True).select(
        name=pl.col("run").cast(pl.String),
        panel=pl.format("Scheme: {}, basis: {}", "scheme", "basis"),
        x=pl.max_horizontal("visibility_gap", "exposure_gap"),
        y=y_column,
        x_spread=0.0,
        y_spread=0.0,
    )
    return drawn(points, y_title)


def drawn(points: pl.DataFrame, y_title: str) -> Svg:
    """Return a line through the points of each name, in each panel. All panels have the same y axis.

    `points` has name, panel, x and y. Bars reach x_spread and y_spread each way, where those are above 0.
    """
    points = points.with_columns(pl.col("x_spread", "y_spread").fill_null(0))
    names = points["name"].unique(maintain_order=True).to_list()
    panels = []
    for number, of_panel in enumerate(points.partition_by("panel")):
        row, column = divmod(number, PANELS_IN_A_ROW)
        curves = {names.index(curve["name"][0]): curve.to_dicts() for curve in of_panel.partition_by("name")}
        x = axis([0, *_extent(of_panel, "x")], LEFT, RIGHT)
        panels.append(Panel(of_panel["panel"][0], column * PANEL_WIDTH, row * PANEL_HEIGHT, x, curves))
    legend_left = PANEL_WIDTH * min(len(panels), PANELS_IN_A_ROW)
    longest_name = max((len(printable(name)) for name in names), default=0)
    rows_of_panels = math.ceil(len(panels) / PANELS_IN_A_ROW)
    text = (
        environment()
        .get_template("trade_off.svg")
        .render(
            panels=panels,
            names=names,
            y=axis(_extent(points, "y") or [0], BOTTOM, TOP),
            y_title=y_title,
            legend_left=legend_left,
            legend_line=LEGEND_LINE,
            width=legend_left + LEGEND_MARGIN + math.ceil(CHARACTER_WIDTH * longest_name),
            height=max(PANEL_HEIGHT * rows_of_panels, TOP + LEGEND_LINE * (len(names) + 1)),
        )
    )
    # As ASCII, the text is right in whatever encoding it is saved.
    return Svg(text.strip().encode("ascii", "xmlcharrefreplace").decode() + "\n")


def _extent(points: pl.DataFrame, column: str) -> list[float]:
    """Return both ends of each point's bar along one axis. No figure here lies below zero."""
    spreads = points[f"{column}_spread"]
    return [*(points[column] - spreads).clip(0), *(points[column] + spreads)]
