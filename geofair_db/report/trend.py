"""A log's rules over time and by surface, with their margins."""

from collections import defaultdict
from dataclasses import replace

import polars as pl

from geofair_db.metrics import figures
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, RuleKey, key, worst_first
from geofair_db.store.labels import UNASSIGNED

# Each unit of time serves up to so many days, which leaves a chart about a hundred points at most.
MOST_DAYS_BY_UNIT = {"day": 100, "week": 700, "month": float("inf")}
# Figures by rule and surface. The surface None stands for all.
RowsByRule = defaultdict[tuple[RuleKey, str | None], list[Row]]


def trend(data: ReportData, rules: list[Row]) -> Row:
    """Return the unit of time, and a list of panels for each rule.

    A panel is the rule's row for the whole period. Its `series` has a row for each day, week or month with
    impressions, and its `gaps` are the days that the log, or the rule's segment, lacks.
    The first panel is of all surfaces. If the log has several, one follows for each.
    """
    assert data.verdict and data.verdict.coverage.days, "Only a log has a trend."
    days = data.verdict.coverage.days
    days_by_segment = data.verdict.coverage.days_by_segment
    unit = next(unit for unit, most_days in MOST_DAYS_BY_UNIT.items() if days.due <= most_days)
    named_surfaces = _surfaces(data)
    by_surface = len(named_surfaces) > 1
    totals = _by_rule(data.verdict.groups)
    series = _measured(data, by=(unit,))
    surfaces: list[str | None] = [None]
    if by_surface:
        totals |= _measured(data, by=("surface",))
        series |= _measured(data, by=(unit, "surface"))
        surfaces += named_surfaces

    def panels(rule: Row) -> list[Row]:
        gaps = days_by_segment.get(rule["segment"], days).gaps
        shared = {"decimals": rule["decimals"], "gaps": gaps}
        found = []
        for surface in surfaces:
            over_time = sorted(series[key(rule), surface], key=lambda row: row["period"])
            for total in totals[key(rule), surface]:
                found.append(total | shared | {"surface": surface, "series": over_time})
        return found

    return {
        "unit": unit,
        "surfaces": named_surfaces,
        "by_surface": by_surface,
        "panels": [panels(rule) for rule in rules],
    }


def _surfaces(data: ReportData) -> list[str]:
    """Return the surfaces that have impressions in the period, the largest first."""
    rows = data.store.rows(
        f"""
        select coalesce(surface, '{UNASSIGNED}') as name
        from {data.store.ns}.geofair_batches
        where run_id = {data.run.run_id} and {data.period.where}
        group by name
        order by sum(impressions) desc, name
        """
    )
    return [name for (name,) in rows]


def _measured(data: ReportData, by: tuple[str, ...]) -> RowsByRule:
    """Return the log's figures with their margins."""
    rows = figures.disparity(
        data.store,
        [data.run],
        schemes=data.policy.schemes,
        basis=data.policy.basis,
        per_segment=data.policy.per_segment,
        period=replace(data.period, by=by),
        margins=True,
    )
    return _by_rule(rows)


def _by_rule(rows: pl.DataFrame) -> RowsByRule:
    found = defaultdict(list)
    for row in worst_first(rows):
        found[key(row), row.get("surface")].append(row)
    return found
