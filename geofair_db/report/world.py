"""Countries by the gap between their exposure and their share, in a ranking and on a map."""

import json
from functools import cache
from importlib.resources import files

from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, side
from geofair_db.report.wording import places

MOST_RANKED = 5
# A shade starts at this part of the largest shortfall, so the darkest countries head the ranking.
SHADES = {"worst": 1 / 2, "bad": 1 / 5, "short": 1 / 20}


@cache
def shapes() -> dict[str, dict[str, list]]:
    """Return the outlines and dots that tools/derive_outlines.py wrote."""
    return json.loads((files("geofair_db.report") / "world.json").read_text(encoding="utf-8"))


def countries(data: ReportData) -> Row | None:
    """Return each country's gap in exposure over all users, before any repair and now.

    Returns None if the countries cannot be measured, as when too few items have one.
    """
    basis = "items" if data.has_own_targets else data.policy.basis
    rows_by_state = {}
    if data.repair and data.repair.lists_changed:
        rows_by_state["before"] = _by_shortfall(data, basis, before=True)
    rows_by_state["now"] = _by_shortfall(data, basis, before=False)
    if not all(rows_by_state.values()):
        return None
    # Both maps share one scale, so that they can be compared.
    worst = max(-rows[0]["disparate_exposure"] for rows in rows_by_state.values())
    thresholds = {name: float(f"{worst * part:.1g}") for name, part in SHADES.items()}
    maps = {state: _one_map(rows, thresholds) for state, rows in rows_by_state.items()}
    return {"basis": basis, "worst": worst, "thresholds": thresholds, "maps": maps, **shapes()}


def _by_shortfall(data: ReportData, basis: str, *, before: bool) -> list[Row]:
    """Return the countries' rows of `disparity`, from the largest shortfall in exposure."""
    rows = data.rules(before=before, schemes=("country",), basis=basis, per_segment=False).values()
    return sorted(rows, key=lambda row: (round(row["disparate_exposure"], 10), row["group_name"]))


def _one_map(rows: list[Row], thresholds: dict[str, float]) -> Row:
    """Return each country's row with its shade, and the countries that the ranking names."""
    return {
        "rows": {row["group_name"]: row | {"shade": _shade(row, thresholds)} for row in rows},
        "ranked": [row["group_name"] for row in rows[:MOST_RANKED] if side(row, "exposure") < 0],
    }


def _shade(row: Row, thresholds: dict[str, float]) -> str:
    """Return the CSS class that colours a country. `thresholds` has the least shortfall of each shade."""
    # The gap is rounded as the ranking prints it, so that the figure and the colour agree.
    gap = round(row["disparate_exposure"], 2 + places(row["disparate_exposure"]))
    if not side(row, "exposure") or abs(gap) < thresholds["short"]:
        return "even"
    for name, least in thresholds.items():
        if -gap >= least:
            return name
    return "over"
