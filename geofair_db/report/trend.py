"""A log's rules over time and by surface, with their margins."""

from collections import defaultdict
from dataclasses import replace

from geofair_db.metrics import figures
from geofair_db.report.choice import Row
from geofair_db.report.report_data import ReportData, key, ranked
from geofair_db.store.labels import UNASSIGNED

# The finest cut that leaves a chart about a hundred points at most, by the days that it spans.
UNITS = {"day": 100, "week": 700, "month": float("inf")}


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
    """Return each rule's standing and course: on all surfaces, and then on each if there are several."""
    unit = next(unit for unit, days in UNITS.items() if (log["last"] - log["first"]).days < days)
    policy, several = data.policy, len(log["surfaces"]) > 1
    found: defaultdict[tuple, list[Row]] = defaultdict(list)
    for by in [(), (unit,), *[("surface",), (unit, "surface")] * several]:
        rows = figures.disparity(
            data.store,
            [data.run],
            schemes=policy.schemes,
            basis=policy.basis,
            per_segment=policy.per_segment,
            period=replace(data.period, by=by),
            margins=True,
        )
        for row in ranked(rows):
            found[key(row), row.get("surface"), unit in by].append(row)

    def parts(rule: Row) -> list[Row]:
        return [
            whole
            | {"surface": surface, "decimals": rule["decimals"]}
            | {"course": sorted(found[key(rule), surface, True], key=lambda row: row["period"])}
            for surface in [None, *log["surfaces"] * several]
            for whole in found[key(rule), surface, False]
        ]

    return {"unit": unit, "several": several, "rules": [parts(rule) for rule in rules]}
