"""A log's rules over time and by surface, with their margins."""

from collections import defaultdict
from dataclasses import replace

from geofair_db.metrics import figures
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, RuleKey, key, worst_first
from geofair_db.store.labels import UNASSIGNED

# Each unit of time serves up to so many days, which leaves a chart about a hundred points at most.
MOST_DAYS_BY_UNIT = {"day": 100, "week": 700, "month": float("inf")}


def extent(data: ReportData) -> Row:
    """Return the first and last day that the page counts, its impressions, and its surfaces by size."""
    rows = data.store.frame(
        f"""
        select coalesce(surface, '{UNASSIGNED}') as surface, min("day") as first, max("day") as last,
            sum("rows")::bigint as impressions
        from {data.store.ns}.geofair_batches where run_id = {data.run.run_id} and {data.period.where}
        group by all order by impressions desc, surface
        """
    )
    return {
        "first": rows["first"].min(),
        "last": rows["last"].max(),
        "impressions": rows["impressions"].sum(),
        "surfaces": rows["surface"].to_list(),
    }


def trend(data: ReportData, rules: list[Row], log: Row) -> Row:
    """Return the unit of time, and a list of panels for each rule.

    A panel is the rule's row for the whole period, and its `series` has a row for each day, week or month.
    The first panel is of all surfaces. If the log has several, one follows for each.
    """
    days = (log["last"] - log["first"]).days
    unit = next(unit for unit, most_days in MOST_DAYS_BY_UNIT.items() if days < most_days)
    by_surface = len(log["surfaces"]) > 1
    totals = _measured(data, by=())
    series = _measured(data, by=(unit,))
    surfaces = [None]
    if by_surface:
        totals |= _measured(data, by=("surface",))
        series |= _measured(data, by=(unit, "surface"))
        surfaces += log["surfaces"]

    def panels(rule: Row) -> list[Row]:
        found = []
        for surface in surfaces:
            over_time = sorted(series[key(rule), surface], key=lambda row: row["period"])
            for total in totals[key(rule), surface]:
                found.append(total | {"surface": surface, "decimals": rule["decimals"], "series": over_time})
        return found

    return {"unit": unit, "by_surface": by_surface, "panels": [panels(rule) for rule in rules]}


def _measured(data: ReportData, by: tuple[str, ...]) -> defaultdict[tuple[RuleKey, str | None], list[Row]]:
    """Return the log's figures with their margins, by rule and surface. The surface None stands for all."""
    rows = figures.disparity(
        data.store,
        [data.run],
        schemes=data.policy.schemes,
        basis=data.policy.basis,
        per_segment=data.policy.per_segment,
        period=replace(data.period, by=by),
        margins=True,
    )
    found = defaultdict(list)
    for row in worst_first(rows):
        found[key(row), row.get("surface")].append(row)
    return found
