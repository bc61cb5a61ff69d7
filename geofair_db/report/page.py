"""Put the sections together, and fill the template."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from geofair_db.report import accuracy, comparison, costs, groups, rules, world
from geofair_db.report.blocks import Section, Table
from geofair_db.report.facts import Facts
from geofair_db.report.wording import ARROW, aim_phrase, brief_percent, name, number
from geofair_db.text import counted
from geofair_db.version import VERSION


def render(
    facts: Facts, opening: list[str], cautions: list[str], *, title: str, note: str | None, steps: int
) -> str:
    """Return the whole page."""
    sections: list[Section | None] = [groups.representation(facts)]
    if facts.run:
        sections += [
            groups.disparity(facts),
            groups.segments(facts),
            comparison.every_run(facts),
            groups.ranks(facts),
            accuracy.accuracy(facts),
            costs.steps_to_repair(facts, steps),
            costs.who_pays(facts),
            world.world(facts),
        ]
    environment = Environment(
        loader=PackageLoader("geofair_db.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment.get_template("page.html").render(
        title=title,
        note=note,
        subject=_subject(facts),
        opening=opening,
        cautions=cautions,
        figures=_figures(facts),
        sections=[section for section in (*sections, rules.rules(facts)) if section],
        version=VERSION,
        newest=facts.runs[-1]["created_at"] if facts.runs else None,
    )


def _subject(facts: Facts) -> str:
    rule = f"{aim_phrase(facts.aim)} · co-productions: {facts.rules[facts.aim.scheme]}"
    if not facts.run:
        return rule[0].upper() + rule[1:]
    among = f", one of {len(facts.runs):,} in the file" * (len(facts.runs) > 2)
    return f"Run {name(facts.run['run'])}{among} · {counted(facts.run['users'], 'user')} · {rule}"


def _figures(facts: Facts) -> list[tuple[str, str, str]]:
    """Return the key figures of a repair, each with its name and a word on its unit."""
    if not (facts.repair and facts.before and facts.after):
        return []
    repair = facts.repair
    gaps = ARROW.join(number(gaps.largest() * 100, ".2f") for gaps in (facts.before, facts.after))
    figures = [("Largest gap", gaps, "percentage points")]
    if facts.rule.scored_by == "score" and repair["relative_score_loss"] is not None:
        figures.append(
            ("Score given up", brief_percent(repair["relative_score_loss"]), "of the plain lists' score")
        )
    if (scored := facts.accuracy.get(repair["run"])) and scored["ndcg_change_low"] is not None:
        change, low, high = (number(scored[f"ndcg_change{end}"], "+.4f") for end in ("", "_low", "_high"))
        figures.append((f"Change in NDCG@{repair['k']}", change, f"95%: {low} to {high}"))
    changed = f"{repair['lists_changed']:,} of {repair['users']:,}"
    return [*figures, ("Lists changed", brief_percent(repair["lists_changed"] / repair["users"]), changed)]
