"""The map: each country's exposure as a multiple of its representation."""

import json
from bisect import bisect_right
from functools import cache
from importlib.resources import files

import numpy as np
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from geofair_db.report.blocks import Chart, Section, table
from geofair_db.report.facts import Facts
from geofair_db.report.gaps import Gaps
from geofair_db.report.lead import Aim, Row
from geofair_db.report.svg import MUTED, drawing, inline
from geofair_db.report.wording import NOTHING, listed, name, number, percent

NEVER_SHOWN, NO_ITEMS = "#67290a", "#eceef1"
LIMITS = (0.5, 0.95, 1.05, 2)
COLOURS = ("#c75b12", "#f2b279", "#d9d2b8", "#8fbbe0", "#1b5fa8")
KEY = (
    (NEVER_SHOWN, "never shown"),
    *zip(COLOURS, ("under 0.5", "0.5 to 0.95", "0.95 to 1.05", "1.05 to 2", "2 or more"), strict=True),
    (NO_ITEMS, "no share"),
)


@cache
def shapes() -> dict[str, dict[str, list]]:
    """Return the outlines and dots that derive_outlines.py wrote."""
    return json.loads((files("geofair_db.report") / "world.json").read_text(encoding="utf-8"))


def world(facts: Facts) -> Section | None:
    """Return the maps before and after, with a table of every country."""
    assert facts.run
    if "country" not in facts.rules:
        return None
    aim = Aim("country", facts.built_in_basis)
    before = facts.gaps(facts.run, aim, before=True)
    after = (facts.repair and facts.gaps(facts.repair, aim)) or None
    if not before:
        return None
    rows = sorted(before.rows, key=lambda row: (-row["representation"], row["group_name"]))
    columns = {
        "Country": facts.names.label,
        f"Share of {aim.basis}": lambda row: percent(row["representation"]),
        "Exposure": lambda row: percent(row["exposure"]),
        "Multiple": _multiple_cell,
    }
    if after:
        columns["Exposure after"] = lambda row: percent((after.like(row) or {}).get("exposure"))
        columns["Multiple after"] = lambda row: _multiple_cell(after.like(row))
    notes = ["Small countries are dots."]
    drawn = shapes()["outlines"].keys() | shapes()["dots"].keys()
    if missing := [facts.names.label(row) for row in rows if row["group_name"] not in drawn]:
        notes.append(f"In the table but without a place of their own on the map: {listed(missing, 30)}.")
    notes.append("The outlines are from Natural Earth, and some borders are disputed.")
    text = (
        f"Each country's share of exposure, over all users, as a multiple of its share of {aim.basis}. "
        "At 1 the "
        "two are equal. For a country with few items, a few slots move the multiple a long way."
    )
    if facts.repair and facts.repair["scheme"] != "country":
        text += f" The repair aimed at scheme {name(facts.repair['scheme'])}, not at single countries."
    maps = [_map(facts, "Before re-ranking" if facts.repair else "The plain lists", before)]
    maps += [_map(facts, "After re-ranking", after)] if after else []
    return Section("map", "By country", [text, maps, " ".join(notes), table("Every country", rows, columns)])


def colour(row: Row | None) -> str:
    """Return the colour of a country's row of `disparity`."""
    if row is None or not (row["representation"] or row["exposure"]):
        return NO_ITEMS
    if not row["exposure"]:
        return NEVER_SHOWN
    return COLOURS[bisect_right(LIMITS, _multiple(row)) if row["representation"] else -1]


def _multiple(row: Row) -> float:
    return row["exposure"] / row["representation"]


def _multiple_cell(row: Row | None) -> str:
    if row is None or not row["representation"]:
        return NOTHING
    return number(_multiple(row), ",.2f") if row["exposure"] else "never shown"


def _map(facts: Facts, title: str, gaps: Gaps) -> Chart:
    rows = {row["group_name"]: row for row in gaps.rows}
    with drawing(4.2, 9.0) as axes:
        for code, rings in shapes()["outlines"].items():
            closed = [Path(np.reshape(ring + ring[:2], (-1, 2)), closed=True) for ring in rings]
            look = {"facecolor": colour(rows.get(code)), "edgecolor": "white", "linewidth": 0.35}
            axes.add_artist(PathPatch(Path.make_compound_path(*closed), gid=code, clip_on=False, **look))
        for code, (x, y) in shapes()["dots"].items():
            if (fill := colour(rows.get(code))) != NO_ITEMS:
                axes.plot(x, y, "o", gid=code, color=fill, markersize=4.5, mec=MUTED, mew=0.5, clip_on=False)
        axes.set(xlim=(-980, 1080), ylim=(-430, 530), aspect="equal")
        axes.set_axis_off()
        axes.set_position((0, 0, 1, 1))
        axes.figure.set_layout_engine(None)  # type: ignore[union-attr]
        tips = {
            code: f"{facts.names.label(row)}: {percent(row['exposure'])} of exposure, "
            f"{percent(row['representation'])} of {row['basis']}"
            for code, row in rows.items()
        }
        return Chart(title, inline(axes, f"World map. {title}", tips), wide=True, key=KEY)
