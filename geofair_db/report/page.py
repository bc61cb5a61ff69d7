"""Gather the parts of the page, and fill the templates."""

import json

from geofair_db.metrics.scope import MEASURES
from geofair_db.report import (
    charts,
    comparison,
    costs,
    gains,
    groups,
    judged_rules,
    opening,
    trend,
    wording,
    world,
)
from geofair_db.report.opening import Opening
from geofair_db.report.opening.summary import MARGINS_NEED
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, side
from geofair_db.report.templating import environment
from geofair_db.version import VERSION


def render(data: ReportData, *, title: str, note: str | None, steps: int) -> tuple[str, Opening]:
    """Return the page, and the sentences that it opens with."""
    rules = judged_rules.for_page(data)
    measured = [rule for rule in rules if rule["measured"]]
    cost = costs.cost(data, rules, steps)
    other_basis = groups.other_basis(data)
    first_screen = opening.write(data, rules, cost, other_basis)
    settings = _settings(data)
    context = {
        "title": title,
        "note": note,
        "version": VERSION,
        # What every template may use.
        "data": data,
        "run": data.run_row,
        "policy": data.policy,
        "repair": data.repair,
        "options": data.options,
        "names": data.names,
        "settings": settings,
        "charts": charts,
        "side": side,
        "largest_gap": comparison.largest_gap,
        "MEASURES": MEASURES,
        "BASES": wording.BASES,
        "STANDINGS": wording.STANDINGS,
        "MARGINS_NEED": MARGINS_NEED,
        "now_label": "after" if data.repair else "served" if data.is_log else "now",
        "limit_label": "limit" if data.has_own_targets else "target",
        # The first screen. `rules` are those that have figures.
        "opening": first_screen,
        "rules": measured,
        "coverage": data.verdict.coverage if data.verdict else None,
        "cost": cost,
        "other_basis": other_basis,
        "unlabelled": data.unlabelled(data.run.run, data.policy.schemes) if data.run_row else 0,
        # The sections. One whose figures are None or empty is left out.
        "trend": trend.trend(data, measured) if data.is_log and measured else None,
        "world": world.countries(data) if measured else None,
        "sizes": [] if data.has_own_targets and data.run_row else groups.sizes(data),
        "segments": groups.segments(data),
        "ranks": groups.ranks(data),
        "frontier": costs.frontier(data, steps),
        "titles": gains.of_items(data),
        "every_run": comparison.every_run(data),
        "members": groups.members(data) if data.has_own_targets else [],
        "split": json.loads(settings["split_options"] or "{}"),
    }
    return environment().get_template("page.html").render(context), first_screen


def _settings(data: ReportData) -> Row:
    """Return the file's settings, whether the judged run has traffic, and the countries not recognised."""
    (settings,) = data.query(
        """
        select
            *,
            exists (from {ns}.geofair_traffic where run_id = ?) as has_traffic,
            array(select name from {ns}.unrecognised_countries order by items desc, name) as unrecognised
        from {ns}.geofair_settings
        """,
        data.run.run_id,
    )
    return settings
