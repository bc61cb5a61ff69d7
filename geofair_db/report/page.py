"""Gather the parts of the page, and fill the templates."""

import json

from geofair_db.policies import audit
from geofair_db.report import charts, comparison, costs, groups, trend, world
from geofair_db.report.judging import judge
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import MEASURES, Row, side
from geofair_db.report.templating import environment
from geofair_db.version import VERSION


def render(data: ReportData, *, title: str, note: str | None, steps: int) -> tuple[str, list[str], list[str]]:
    """Return the page, and as plain text the sentences and the cautions that it opens with."""
    rules, unchecked = judge(data)
    log = trend.extent(data) if data.is_log else None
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
        # The first screen.
        "rules": rules,
        "unchecked": unchecked,
        "log": log,
        "cost": costs.cost(data, rules, steps),
        "other_basis": groups.other_basis(data),
        "unlabelled": data.unlabelled(data.run.run, data.policy.schemes) if data.run_row else 0,
        "other_policies": sorted({basis for _, basis in audit.own_bases(data.store)} - {data.policy.basis}),
        # The sections. One whose figures are None or empty is left out.
        "trend": trend.trend(data, rules, log) if log and rules else None,
        "world": world.countries(data) if rules else None,
        "sizes": [] if data.has_own_targets and data.run_row else groups.sizes(data),
        "segments": groups.segments(data),
        "ranks": groups.ranks(data),
        "frontier": costs.frontier(data, steps),
        "gains": costs.gains(data) if data.repair else [],
        "every_run": comparison.every_run(data),
        "members": groups.members(data) if data.has_own_targets else [],
        "split": json.loads(settings["split_options"] or "{}"),
    }
    opening = environment().get_template("opening.html").make_module(context)
    page = environment().get_template("page.html").render(context, opening=opening)
    lines = [text.striptags() for text in vars(opening)["lines"]]
    cautions = [text.striptags() for text in vars(opening)["cautions"]]
    return page, [line for line in lines if line], cautions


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
