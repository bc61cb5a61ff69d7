"""What a reader must know before quoting the page: its cautions, and the rules in force."""

import json
from typing import Any

from geofair_db.report.blocks import Section
from geofair_db.report.facts import Facts
from geofair_db.report.gaps import side
from geofair_db.report.lead import Aim, Row, is_repair, staleness
from geofair_db.report.opening import STANDINGS, subject_of
from geofair_db.report.wording import aim_phrase, brief_percent, listed, name, number, percent
from geofair_db.store import runs
from geofair_db.text import counted

NOTABLE_UNKNOWN_SHARE = 0.05
STALE = {
    "parent": "the run that it was made from has been replaced or dropped",
    "labels": "the labels have changed",
    "targets": "the targets have changed",
}
VERDICTS: dict[Any, str] = {**STANDINGS, None: "not measured"}
SCHEMES = {
    "majority": "the country with the largest share of items, against all others",
    "continent": "the continent of each item's countries",
    "country": "each country on its own",
}
BASES = {
    "items": "each group's share of the catalogue's labelled items. Shares are of labelled slots",
    "ratings": "each group's share of the training ratings of labelled items. Shares are of labelled slots",
}
OWN_BASIS = "floors, caps or exact shares that were loaded into this file. Shares are of all slots"
COPRODUCTIONS = {
    "split": "an item with n countries or labels counts 1/n for each",
    "first": "an item counts for the first country or label listed",
    "whole": "an item counts wholly for each listed group that it is in, so shares can add up to over 100%",
}


def cautions(facts: Facts) -> list[str]:
    """Return what qualifies the opening."""
    found = []
    if facts.repair and (stale := staleness(facts.repair)):
        found.append(
            f"{name(facts.repair['run'])} is out of date: "
            f"{listed([STALE[what] for what in stale])} since it was "
            "made. Its lists, before and after, are measured here against today's labels and targets."
        )
    if (
        facts.repair
        and (others := [name(each) for each in facts.repair["schemes"] if each != facts.aim.scheme])
        and len(facts.repair["schemes"]) > 1
    ):
        found.append(
            f"{name(facts.repair['run'])} was also made for {listed(others)}. Pass --scheme to see each."
        )
    if facts.run and facts.before and facts.before.unknown_share > NOTABLE_UNKNOWN_SHARE:
        found.append(
            f"{brief_percent(facts.before.unknown_share)} of the slots hold an item with no label. Labelling "
            "those items could move every figure here."
        )
    if served := [name(run.run) for run in runs.every(facts.store) if run.kind == "served"]:
        found.append(f"What was served is not on this page: `geofair measure` has it for {listed(served)}.")
    return found + _other_runs(facts)


def _other_runs(facts: Facts) -> list[str]:
    """Say how all plain runs treat the group that the page opens with: one run may not be typical."""
    plain = [run for run in facts.runs if not is_repair(run)]
    if len(plain) < 2 or not facts.before:
        return []
    row = facts.before.foremost()
    verdicts: dict[str, list[str]] = {verdict: [] for verdict in VERDICTS.values()}
    for run in plain:
        found = facts.gaps(run, facts.aim).like(row)
        verdicts[VERDICTS[found and side(found, "exposure")]].append(name(run["run"]))
    parts = [f"{verdict} in {len(names)} ({listed(names)})" for verdict, names in verdicts.items() if names]
    return [
        f"Over the {len(plain)} plain runs in this file, by exposure, "
        f"{subject_of(facts, row)} are {listed(parts)}."
    ]


def rules(facts: Facts) -> Section:
    """Return the definitions and options behind the figures."""
    aim, rule = facts.aim, facts.rules[facts.aim.scheme]
    terms = {
        "Groups": f"Scheme {name(aim.scheme)}: "
        f"{SCHEMES.get(aim.scheme, 'groups that were loaded into this file')}.",
        "Targets": f"Basis {name(aim.basis)}: "
        f"{BASES.get(aim.basis, OWN_BASIS)}."
        + " Each segment of users has its own." * aim.per_segment
        + " A target is a choice: meeting it says nothing about any law.",
        "Co-productions": f"Rule {name(rule)}: {COPRODUCTIONS[rule]}.",
        "Labels": _labels(facts),
    }
    if (by_country := facts.rules.get("country", rule)) != rule:
        terms["Co-productions"] += f" The map follows rule {name(by_country)}."
    if facts.run:
        terms["Lists"] = f"The top {facts.run['k']} of {counted(facts.run['users'], 'user')}."
        terms["Gaps"] = (
            "Visibility is a group's share of the slots. Exposure weights rank r by 1 / log2(r + 1). "
            "A gap is the "
            "distance from a share to its target or allowed range, in percentage points. "
            "Each figure is rounded on its own."
        )
    if facts.repair:
        terms["Repair"] = _repair(facts, facts.repair)
        terms["Score loss"] = (
            "The fall in the rank-weighted sum of scores against the plain lists. "
            + (
                "These lists were re-ranked by their ranks, with -ln(rank) as the score."
                if facts.rule.scored_by == "rank"
                else "As a percentage it depends on where a model's scores have their zero, "
                "so it does not compare "
                "between models."
            )
            + _certificate(facts.repair)
        )
    if facts.accuracy:
        terms["NDCG"] = _split(facts)
    terms["Method"] = (
        "After Gómez, Boratto and Salamó, “Disparate Impact in Item Recommendation: A Case of Geographic "
        "Imbalance”, ECIR 2021. The rank weight and the rule for co-productions are this tool's choices."
    )
    return Section("rules", "The rules in force", [terms])


def _labels(facts: Facts) -> str:
    text = "Labels are as they were loaded. Country labels are coarse, and some are disputed."
    if facts.run:
        text += (
            f" {percent(facts.before.unknown_share)} of the plain lists' slots hold an item with no label."
        )
    strange = facts.select("name from {ns}.unrecognised_countries order by items desc, name")["name"]
    if len(strange):
        text += f" Not recognised as countries: {listed([name(one) for one in strange], 5)}."
    return text


def _repair(facts: Facts, repair: Row) -> str:
    rule = facts.rule.policy
    parts = ["both passes" if rule.passes == "both" else "the visibility pass only"]
    parts += [f"a tolerance of {rule.tolerance * 100:g} points"] * bool(rule.tolerance)
    parts += [f"the top {rule.protect_top} left as it was"] * bool(rule.protect_top)
    if rule.max_changes is not None:
        parts.append(f"at most {counted(rule.max_changes, 'new item')} in a list")
    parts += ["relative loss"] * rule.relative
    if earlier := json.loads(repair["options"]).get("prices_from"):
        parts.append(f"the prices of {name(earlier)}")
    return (
        f"{name(repair['run'])} was made from {name(repair['parent_run'])} on "
        f"{repair['created_at']:%Y-%m-%d} for "
        f"{aim_phrase(Aim.of(repair))}, with {listed(parts)}."
    )


def _certificate(repair: Row) -> str:
    if repair["loss_bound"] is None:
        return ""
    return (
        f" This run loses {number(repair['score_loss'], ',.6g')}, "
        "and it is proven that no lists as near to the "
        f"targets lose less than {number(repair['loss_bound'], ',.6g')}."
    )


def _split(facts: Facts) -> str:
    stored, least = facts.select("split_options, min_relevant_rating from {ns}.geofair_settings").row(0)
    split = json.loads(stored or "{}")
    how = "The test ratings were loaded with the data."
    if "test_share" in split:
        which = "at random" if split["by"] == "random" else "the latest"
        share = f"{split['test_share'] * 100:g}%"
        how = f"{share} of each user's ratings are held out, {which} (seed {split['seed']})."
    relevant = "Every test rating" if least is None else f"A test rating of {least:g} or more"
    return (
        f"{how} {relevant} is relevant. NDCG has binary gain, "
        "and is the mean over users with a relevant test item. "
        "Intervals are paired by user, and do not cover the choice of split or the training of the model."
    )
