"""Gather the parts of the page, and fill the templates."""

import json

from geofair_db.policies import audit
from geofair_db.report import charts, comparison, costs, groups, trend, world
from geofair_db.report.facts import MEASURES, Facts, side
from geofair_db.report.templating import environment
from geofair_db.report.verdict import judge
from geofair_db.version import VERSION


def render(facts: Facts, *, title: str, note: str | None, steps: int) -> tuple[str, list[str], list[str]]:
    """Return the page, and as plain text the sentences and the cautions that it opens with."""
    rules, unchecked = judge(facts)
    log = trend.extent(facts) if facts.is_log else None
    settings = facts.select(
        "*, exists (from {ns}.geofair_traffic where run_id = ?) as has_traffic, "
        "array(select name from {ns}.unrecognised_countries order by items desc, name) as unrecognised "
        "from {ns}.geofair_settings",
        facts.lead.run_id,
    )[0]
    context = vars(facts) | {"facts": facts, "rules": rules, "unchecked": unchecked, "log": log}
    context |= {"title": title, "note": note, "version": VERSION, "settings": settings}
    context |= {"charts": charts, "side": side, "largest": comparison.largest, "MEASURES": MEASURES}
    context |= {
        "cost": costs.cost(facts, rules, steps),
        "other_basis": groups.other_basis(facts),
        "unlabelled": facts.unlabelled(facts.lead.run, facts.policy.schemes) if facts.run else 0,
        "other_policies": sorted({basis for _, basis in audit.own_bases(facts.store)} - {facts.policy.basis}),
        "trend": log and rules and trend.trend(facts, rules, log),
        "world": rules and world.countries(facts),
        "sizes": [] if facts.is_own and facts.run else groups.sizes(facts),
        "segments": groups.segments(facts),
        "ranks": groups.ranks(facts),
        "frontier": costs.frontier(facts, steps),
        "gains": costs.gains(facts) if facts.repair else [],
        "every": comparison.every_run(facts),
        "members": groups.members(facts) if facts.is_own else [],
        "split": json.loads(settings["split_options"] or "{}"),
    }
    words = environment().get_template("opening.html").make_module(context)
    page = environment().get_template("page.html").render(context, words=words)
    opening, cautions = ([text.striptags() for text in vars(words)[name]] for name in ("lines", "cautions"))
    return page, [line for line in opening if line], cautions
