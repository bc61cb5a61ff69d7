"""Countries by the gap between their exposure and their share, in a ranking and on a map."""

import json
from functools import cache
from importlib.resources import files

from geofair_db.report.facts import Facts, side
from geofair_db.report.lead import Row
from geofair_db.report.wording import places

MOST_RANKED = 5
# A shade starts at this part of the largest shortfall, so the darkest countries head the ranking.
SHADES = {"worst": 1 / 2, "bad": 1 / 5, "short": 1 / 20}


@cache
def shapes() -> dict[str, dict[str, list]]:
    """Return the outlines and dots that derive_outlines.py wrote."""
    return json.loads((files("geofair_db.report") / "world.json").read_text(encoding="utf-8"))


def countries(facts: Facts) -> Row | None:
    """Return each country's gap in exposure over all users, before any repair and now, shortest first."""
    basis = "items" if facts.is_own else facts.policy.basis
    states = {"before": True, "now": False} if facts.repair and facts.repair.lists_changed else {"now": False}
    found = {
        state: sorted(
            facts.gaps(before=before, schemes=("country",), basis=basis, per_segment=False).values(),
            key=lambda row: (round(row["disparate_exposure"], 10), row["group_name"]),
        )
        for state, before in states.items()
    }
    if not all(found.values()):
        return None
    worst = max(-rows[0]["disparate_exposure"] for rows in found.values())
    steps = {shade: float(f"{worst * part:.1g}") for shade, part in SHADES.items()}
    views = {
        state: {
            "rows": {row["group_name"]: row | {"shade": shade(row, steps)} for row in rows},
            "shortest": [row["group_name"] for row in rows[:MOST_RANKED] if side(row, "exposure") < 0],
        }
        for state, rows in found.items()
    }
    return {"basis": basis, "worst": worst, "steps": steps, "views": views, **shapes()}


def shade(row: Row, steps: dict[str, float]) -> str:
    """Return the class that colours a country's row of `disparity`."""
    gap = round(row["disparate_exposure"], 2 + places(row["disparate_exposure"]))  # As the ranking gives it.
    if not side(row, "exposure") or abs(gap) < steps["short"]:
        return "even"
    return next((name for name, least in steps.items() if -gap >= least), "over")
