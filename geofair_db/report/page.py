"""Gather the parts of the page, and fill the templates."""

import json

from geofair_db.policies import audit
from geofair_db.report import charts, comparison, costs, groups, trend, world
from geofair_db.report.judging import judge
from geofair_db.report.report_data import MEASURES, ReportData, side
from geofair_db.report.templating import environment
from geofair_db.version import VERSION


def render(data: ReportData, *, title: str, note: str | None, steps: int) -> tuple[str, list[str], list[str]]:
    """Return the page, and as plain text the sentences and the cautions that it opens with."""
    rules, unchecked = judge(data)
    log = trend.extent(data) if data.is_log else None
    settings = data.select(
        "*, exists (from {ns}.geofair_traffic where run_id = ?) as has_traffic, "
        "array(select name from {ns}.unrecognised_countries order by items desc, name) as unrecognised "
        "from {ns}.geofair_settings",
        data.run.run_id,
    )[0]
    context = vars(data) | {
        "run": data.run_row,
        "data": data,
        "rules": rules,
        "unchecked": unchecked,
        "log": log,
    }
    context |= {"title": title, "note": note, "version": VERSION, "settings": settings}
    context |= {"charts": charts, "side": side, "largest": comparison.largest, "MEASURES": MEASURES}
    context |= {
        "cost": costs.cost(data, rules, steps),
        "other_basis": groups.other_basis(data),
        "unlabelled": data.unlabelled(data.run.run, data.policy.schemes) if data.run_row else 0,
        "other_policies": sorted({basis for _, basis in audit.own_bases(data.store)} - {data.policy.basis}),
        "trend": log and rules and trend.trend(data, rules, log),
        "world": rules and world.countries(data),
        "sizes": [] if data.has_own_targets and data.run_row else groups.sizes(data),
        "segments": groups.segments(data),
        "ranks": groups.ranks(data),
        "frontier": costs.frontier(data, steps),
        "gains": costs.gains(data) if data.repair else [],
        "every": comparison.every_run(data),
        "members": groups.members(data) if data.has_own_targets else [],
        "split": json.loads(settings["split_options"] or "{}"),
    }
    words = environment().get_template("opening.html").make_module(context)
    page = environment().get_template("page.html").render(context, words=words)
    opening, cautions = ([text.striptags() for text in vars(words)[name]] for name in ("lines", "cautions"))
    return page, [line for line in opening if line], cautions
