"""The charts with two axes. This works out where their marks go, and templates/plot.svg draws them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from geofair_db.report.choice import Row
from geofair_db.report.report_data import MEASURES
from geofair_db.report.templating import environment
from geofair_db.report.wording import number

# The plotting area, inside a picture of 400 by 240.
LEFT, RIGHT, TOP, BOTTOM = 52, 380, 26, 198


@dataclass(frozen=True)
class Axis:
    """Round ticks, and the place of a value between the ends `start` and `end`."""

    ticks: Mapping[float, str]
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low), 2)


def axis(values: Sequence[float], start: float = 0, end: float = 100) -> Axis:
    """Return an axis that spans the values in about five round steps.

    >>> list(axis([0, 0.47]).ticks.values()), axis([0, 0.47])(0.25)
    (['0.0', '0.1', '0.2', '0.3', '0.4', '0.5'], 50.0)
    """
    low, high = min(values), max(values)
    rough = (high - low if high - low > 1e-9 else abs(high) or 1) / 5
    power = math.floor(math.log10(rough))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= rough * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    form = f",.{max(0, -math.floor(math.log10(step) + 1e-9))}f"
    ticks = {n * step: number(n * step, form) for n in range(first, last + 1)}
    return Axis(ticks, first * step, last * step, start, end)


def plot(
    lines: Sequence[Mapping[str, Any]],
    across: str,
    up: str,
    *,
    limits: Sequence[float] = (),
    span: Sequence[float] = (),
    x: Axis | None = None,
) -> str:
    """Return an SVG of lines, each with `points` (x, y) or (x, y, low, high), a `look` and perhaps a `mark`.

    `limits` are drawn as levels, and the upright axis takes in `span`.
    """
    points = [point for line in lines for point in line["points"]]
    x = x or axis([0, *(point[0] for point in points)], LEFT, RIGHT)
    y = axis([*(value for point in points for value in point[1:]), *limits, *span], BOTTOM, TOP)
    template = environment().get_template("plot.svg")
    return template.render(lines=lines, x=x, y=y, across=across, up=up, limits=limits)


def frontier_svg(frame: pl.DataFrame, *, of: str = "loss", measures: Sequence[str] = MEASURES) -> str:
    """Return the curve of a frame from `frontier`, as an SVG that needs nothing outside itself.

    `of` is "loss", in per cent if there is such a figure, or "score_loss" as it is, or "ndcg" for its change.
    """
    if of == "ndcg":
        up = "Change in NDCG, with its 95% interval"
        values = pl.col("^ndcg_change.*$").fill_null(pl.col("ndcg_change"))
    elif of == "loss" and not frame["relative_score_loss"].has_nulls():
        up, values = "Score given up, %", 100 * pl.col("relative_score_loss")
    else:
        up, values = "Score given up", pl.col("score_loss")
    gap = 100 * pl.max_horizontal(f"{measure}_gap" for measure in measures)
    line = {"points": frame.select(gap.alias("gap"), values).rows(), "look": "now"}
    return plot([line], "Largest gap left, points", up, span=[0])


def percentiles(losses: Sequence[float], in_percent: bool) -> str:
    """Return the users' losses, from the 0th percentile to the 100th."""
    points = [(place, loss * (100 if in_percent else 1)) for place, loss in enumerate(losses)]
    up = "Score given up" + ", %" * in_percent
    return plot([{"points": points, "look": "now"}], "Percentile of users", up, span=[0])


def by_rank(rule: Row) -> str:
    """Return the share of each rank that a rule's group has, against its limits."""
    lines = [
        {"points": [(rank, 100 * share) for rank, share in rule[state].items()], "look": state}
        for state in ("before", "now")
        if state in rule
    ]
    last = max(rule["now"], default=1)
    x = Axis({rank: str(rank) for rank in range(1, last + 1, -(-last // 10))}, 0.5, last + 0.5, LEFT, RIGHT)
    return plot(lines, "Rank", "Share of the slots, %", limits=_limits(rule), span=[0], x=x)


def course(part: Row, alike: Sequence[Row], unit: str) -> str:
    """Return a rule's shares over time with their margins, on the same axes as the parts `alike`."""

    def point(row: Row, measure: str) -> tuple[float, ...]:
        share, margin = 100 * row[measure], row[f"{measure}_margin"]
        band = () if margin is None else (max(share - 100 * margin, 0), min(share + 100 * margin, 100))
        return row["period"].toordinal(), share, *band

    lines = [
        {"points": [point(row, measure) for row in part["course"]], "look": measure} for measure in MEASURES
    ]
    every = [point(row, measure) for other in alike for row in other["course"] for measure in MEASURES]
    days = sorted({int(each[0]) for each in every})
    named = range(days[0], days[-1] + 1, max(-(-(days[-1] - days[0]) // 4), 1))
    form = "%b %Y" if unit == "month" else "%d %b"
    ticks: dict[float, str] = {day: date.fromordinal(day).strftime(form).lstrip("0") for day in named}
    span = [value for each in every for value in each[1:]]
    x = Axis(ticks, days[0] - 0.5, days[-1] + 0.5, LEFT, RIGHT)
    return plot(lines, f"{unit.capitalize()}, UTC", "Share, %", limits=_limits(part), span=span, x=x)


def trade_off(families: Sequence[Sequence[tuple[float, float]]]) -> str:
    """Return NDCG against the largest gap: a numbered point for each plain run, joined to its repairs."""
    lines = [
        {"points": [(100 * gap, score) for gap, score in (family[0], repair)], "look": "now", "mark": place}
        for place, family in enumerate(families, 1)
        for repair in family[1:] or family
    ]
    return plot(lines, "Largest gap, points", "NDCG", span=[0])


def _limits(rule: Row) -> list[float]:
    low, high = rule["min_share"], rule["max_share"]
    return sorted({100 * share for share in [low] * (low > 0) + [high] * (high < 1)})
