"""The charts with two axes. This works out where their marks go, and templates/plot.svg draws them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from geofair_db.metrics.scope import MEASURES
from geofair_db.report.rules import Row, limits_in_percent
from geofair_db.report.templating import environment
from geofair_db.report.wording import number

# The plotting area, inside a picture of 400 by 240.
LEFT = 52
RIGHT = 380
TOP = 26
BOTTOM = 198
# Keeps a value that lies on a tick, but for floating-point error, from adding a tick.
EPSILON = 1e-9
LONGEST_UNIT_IN_DAYS = {"day": 1, "week": 7, "month": 31}


class Point(NamedTuple):
    """A point of a line, perhaps with an interval around its y."""

    x: float
    y: float
    low: float | None = None
    high: float | None = None

    @property
    def heights(self) -> list[float]:
        """The values that the y axis must take in."""
        return [value for value in (self.y, self.low, self.high) if value is not None]


@dataclass(frozen=True)
class Line:
    """Points to join. `style` is one of the colours in plot.svg, and `label` is drawn on the first point."""

    points: Sequence[Point]
    style: str = "now"
    label: int | None = None
    # Two points that lie further apart on the x axis than this are not joined.
    longest_step: float = math.inf

    @property
    def pieces(self) -> list[list[Point]]:
        """The runs of points that are joined."""
        pieces: list[list[Point]] = []
        for point in self.points:
            if pieces and point.x - pieces[-1][-1].x <= self.longest_step:
                pieces[-1].append(point)
            else:
                pieces.append([point])
        return pieces


@dataclass(frozen=True)
class Axis:
    """Maps the values from `low` to `high` onto the coordinates from `start` to `end`."""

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
    low = min(values)
    high = max(values)
    span = high - low
    if span <= EPSILON:
        span = abs(high) or 1
    step = _round_step(span / 5)
    first = math.floor(low / step + EPSILON)
    last = max(math.ceil(high / step - EPSILON), first + 1)
    decimals = max(0, -math.floor(math.log10(step) + EPSILON))
    ticks = {n * step: number(n * step, f",.{decimals}f") for n in range(first, last + 1)}
    return Axis(ticks, first * step, last * step, start, end)


def _round_step(least: float) -> float:
    """Return the smallest step of at least this size that is 1, 2 or 5 times a power of ten."""
    power_of_ten = 10.0 ** math.floor(math.log10(least))
    steps = [factor * power_of_ten for factor in (1, 2, 5, 10)]
    return next(step for step in steps if step >= least * (1 - EPSILON))


def plot(
    lines: Sequence[Line],
    x_title: str,
    y_title: str,
    *,
    limits: Sequence[float] = (),
    y_includes: Sequence[float] = (0,),
    x: Axis | None = None,
    shaded: Sequence[tuple[float, float]] = (),
) -> str:
    """Return an SVG of the lines, with a horizontal rule at each of the `limits`.

    `shaded` has the start and end of each stretch of the x axis that has no data.
    """
    points = [point for line in lines for point in line.points]
    heights = [height for point in points for height in point.heights]
    x = x or axis([0, *(point.x for point in points)], LEFT, RIGHT)
    y = axis([*heights, *limits, *y_includes], BOTTOM, TOP)
    template = environment().get_template("plot.svg")
    return template.render(
        lines=lines, x=x, y=y, x_title=x_title, y_title=y_title, limits=limits, shaded=shaded
    )


def frontier_svg(frame: pl.DataFrame, *, of: str = "loss", measures: Sequence[str] = MEASURES) -> str:
    """Return the curve of a frame from `frontier`, as an SVG that needs nothing outside itself.

    `of` is "loss", in per cent if there is such a figure, or "score_loss" as it is, or "ndcg" for its change,
    or "new_items" for their mean number in a list.
    """
    if of == "ndcg":
        y_title = "Change in NDCG, with its 95% interval"
        y = pl.col("ndcg_change", "ndcg_change_low", "ndcg_change_high").fill_null(pl.col("ndcg_change"))
    elif of == "new_items":
        y_title = "New items in a list, on average"
        y = pl.col("mean_new_items")
    elif of == "loss" and not frame["relative_score_loss"].has_nulls():
        y_title = "Score given up, %"
        y = 100 * pl.col("relative_score_loss")
    else:
        y_title = "Score given up"
        y = pl.col("score_loss")
    gap = 100 * pl.max_horizontal(f"{measure}_gap" for measure in measures)
    points = [Point(*row) for row in frame.select(gap.alias("gap"), y).rows()]
    return plot([Line(points)], "Largest gap left, points", y_title)


def percentiles(losses: Sequence[float], in_percent: bool) -> str:
    """Return the users' losses, from the 0th percentile to the 100th."""
    scale = 100 if in_percent else 1
    points = [Point(percentile, scale * loss) for percentile, loss in enumerate(losses)]
    return plot(
        [Line(points)], "Percentile of users", "Score given up, %" if in_percent else "Score given up"
    )


def by_rank(rule: Row) -> str:
    """Return the share of each rank that a rule's group has, against its limits."""
    lines = [
        Line([Point(rank, 100 * share) for rank, share in rule[state].items()], style=state)
        for state in ("before", "now")
        if state in rule
    ]
    last = max(rule["now"], default=1)
    ticks: dict[float, str] = {rank: str(rank) for rank in range(1, last + 1, math.ceil(last / 10))}
    x = Axis(ticks, 0.5, last + 0.5, LEFT, RIGHT)
    return plot(lines, "Rank", "Share of the slots, %", limits=limits_in_percent(rule), x=x)


def over_time(panel: Row, panels: Sequence[Row], unit: str) -> str:
    """Return a rule's shares over time with their margins, on axes that suit all of the rule's `panels`.

    Missing days are shaded, and no line crosses a day, week or month without impressions.
    """
    lines = [
        Line(
            [_dated(row, measure) for row in panel["series"]],
            measure,
            longest_step=LONGEST_UNIT_IN_DAYS[unit],
        )
        for measure in MEASURES
    ]
    every_point = [_dated(row, measure) for each in panels for row in each["series"] for measure in MEASURES]
    gaps = [(gap.first.toordinal(), gap.last.toordinal()) for gap in panel["gaps"]]
    days = [int(point.x) for point in every_point] + [day for gap in gaps for day in gap]
    return plot(
        lines,
        f"{unit.capitalize()}, UTC",
        "Share, %",
        limits=limits_in_percent(panel),
        y_includes=[height for point in every_point for height in point.heights],
        x=_date_axis(min(days), max(days), unit),
        shaded=[(first - 0.5, last + 0.5) for first, last in gaps],
    )


def _dated(row: Row, measure: str) -> Point:
    """Return a share in per cent with its margin, at the ordinal of its first day."""
    day = row["period"].toordinal()
    share = 100 * row[measure]
    margin = row[f"{measure}_margin"]
    if margin is None:
        return Point(day, share)
    return Point(day, share, low=max(share - 100 * margin, 0), high=min(share + 100 * margin, 100))


def _date_axis(first: int, last: int, unit: str) -> Axis:
    """Return an axis between two ordinals of days, with up to five ticks."""
    step = max(math.ceil((last - first) / 4), 1)
    form = "%b %Y" if unit == "month" else "%d %b"
    ticks: dict[float, str] = {
        day: date.fromordinal(day).strftime(form).lstrip("0") for day in range(first, last + 1, step)
    }
    return Axis(ticks, first - 0.5, last + 0.5, LEFT, RIGHT)


def trade_off(runs: Sequence[Sequence[tuple[float, float]]]) -> str:
    """Return NDCG against the largest gap: a numbered point for each plain run, joined to its repairs.

    Each of `runs` has the (gap, NDCG) of a plain run, and then those of its repairs.
    """
    lines = []
    for label, figures in enumerate(runs, 1):
        plain, *repairs = [Point(100 * gap, ndcg) for gap, ndcg in figures]
        lines += [Line([plain, repair], label=label) for repair in repairs or [plain]]
    return plot(lines, "Largest gap, points", "NDCG")


def rule_axis(rules: Sequence[Row]) -> Axis:
    """Return the axis in per cent that the first screen's rules share, wide enough for every mark."""
    shares = [0.0]
    for rule in rules:
        shares += [limit / 100 for limit in limits_in_percent(rule)]
        for figures in filter(None, [rule, rule["before"]]):
            shares += [figures[measure] for measure in MEASURES]
    # A twentieth more keeps the furthest mark off the edge.
    return axis([0, min(105 * max(shares), 100)])
