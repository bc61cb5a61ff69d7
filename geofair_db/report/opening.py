"""The sentences that open the page: who is short, what the repair cost, and whether the bases disagree."""

from dataclasses import replace

from geofair_db.pricing.limits import MET
from geofair_db.report.facts import Facts
from geofair_db.report.gaps import MEASURES, Gaps, is_free, side, sides
from geofair_db.report.lead import Aim, Row, staleness
from geofair_db.report.wording import aim_phrase, brief_percent, name, number, percent, places, points
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.text import counted

STANDINGS = {-1: "under-recommended", 0: "on target", 1: "over-recommended"}
SHARES_OF = {"items": "the catalogue", "ratings": "the training ratings"}


def opening(facts: Facts) -> list[str]:
    """Return two or three sentences."""
    if not facts.run:
        return ["This file holds no run yet, so there is no disparity to show.", "Its groups are below."]
    if facts.before.too_few_labels:
        labelled = 1 - facts.before.unknown_share
        return [
            f"{f'Only {brief_percent(labelled)}' if labelled else 'None'} of the slots in {_lists(facts)} "
            "hold "
            f"an item with a label in scheme {name(facts.aim.scheme)}, which is too few to say who is "
            "under-recommended.",
            "Check that the lists and the labels use the same item ids.",
        ]
    if not facts.before:
        return [
            f"No group has both a share of {_lists(facts)} and a target in {aim_phrase(facts.aim)}.",
            "There is therefore no disparity to show.",
        ]
    return [_who(facts), _repair(facts), _bases(facts)]


def _lists(facts: Facts) -> str:
    assert facts.run
    run = facts.run["parent_run"] or facts.run["run"]
    return (
        f"the top {facts.run['k']} of {name(run)}" + " as it was when re-ranked" * facts.run["parent_changed"]
    )


def subject_of(facts: Facts, row: Row) -> str:
    """Return the items of a row's group and segment, as the subject of a sentence."""
    groups = facts.representation.filter(scheme=row["scheme"])["group_name"].to_list()
    segment = f" in segment {name(row['segment'])}" if row["segment"] else ""
    return facts.names.items_of(row["scheme"], row["group_name"], groups) + segment


def _on_target(gaps: Gaps) -> str:
    exact = {row["min_share"] == row["max_share"] for row in gaps.rows}
    near = f"within {MET * 100:g} points of its target"
    return near if exact == {True} else "inside its allowed range" + f" or {near}" * (True in exact)


def _everywhere(aim: Aim) -> str:
    return " in every segment" * aim.per_segment


def _who(facts: Facts) -> str:
    gaps, aim = facts.before, facts.aim
    if not gaps.off():
        return (
            f"In {_lists(facts)}, every group is already {_on_target(gaps)}{_everywhere(aim)} "
            f"(scheme {name(aim.scheme)}, basis {name(aim.basis)})."
        )
    row, short = gaps.foremost(), gaps.short()
    way = -1 if short else 1
    measures = [measure for measure in MEASURES if side(row, measure) == way]
    state = STANDINGS[way]
    claim = f"{subject_of(facts, row)} are {state}" + f" in {measures[0]}" * (len(measures) == 1)
    if (count := len(short or gaps.off())) > 1:
        targets = sum(not is_free(other) for other in gaps.rows)
        things = "pairs of segment and group" if aim.per_segment else "groups"
        claim = f"{count:,} of {targets:,} {things} are {state}, most of all {subject_of(facts, row)}"
    sizes = [row[f"disparate_{measure}"] for measure in measures]
    decimals = min(max(map(places, sizes)), places(max(sizes, key=abs)) + 1)
    limit = percent(row["min_share" if short else "max_share"], decimals)
    if not aim.is_own:
        wanted = f"{limit} of {SHARES_OF[aim.basis]}"
    else:
        wanted = (
            f"a {'target' if row['representation'] is not None else 'floor' if short else 'cap'} of {limit}"
        )
    aside = "; unlabelled items left out" * (not aim.is_own and facts.has_unlabelled)
    return (
        f"In {_lists(facts)}, {claim}: "
        f"they get {percent(row['visibility'], decimals)} of the slots and "
        f"{percent(row['exposure'], decimals)} of the exposure, against {wanted} "
        f"({' and '.join(map(points, sizes))} points {'short' if short else 'over'}{aside})."
    )


def _repair(facts: Facts) -> str:
    repair, before, after = facts.repair, facts.before, facts.after
    if not repair:
        if not before.off():
            return "There is nothing to repair."
        return f"These lists have not been re-ranked for {aim_phrase(facts.aim)}."
    made_for_this = Aim.of(repair) == facts.aim
    asides = [f"made for {aim_phrase(Aim.of(repair))}"] * (not made_for_this)
    asides += ["now out of date"] * bool(staleness(repair))
    subject = f"The re-ranked run {name(repair['run'])}" + (f", {' and '.join(asides)}," if asides else "")
    if not repair["lists_changed"]:
        effect = "changes no list"
    elif not after:
        effect = "has too few labelled slots to be measured"
    elif not after.off():
        effect = f"puts every group {_on_target(after)}{_everywhere(facts.aim)}"
    elif not after.off("visibility"):
        effect = (
            "meets every target for visibility but leaves exposure up to "
            f"{points(after.largest('exposure'))} points off"
        )
    elif points(before.largest()) == points(after.largest()):
        effect = f"leaves the largest gap at {points(after.largest())} points"
    else:
        effect = f"takes the largest gap from {points(before.largest())} to {points(after.largest())} points"
    if made_for_this and not staleness(repair) and (missed := facts.shortfalls).height:
        how = "missed" if "missed" in missed["status"] else "out of reach"
        effect += f", with {counted(missed.height, 'target')} {how}"
    if not repair["lists_changed"]:
        return f"{subject} {effect}."
    return f"{subject} {effect}; it {_cost(facts, repair)}, {_accuracy(facts, repair)}."


def _cost(facts: Facts, repair: Row) -> str:
    if facts.rule.scored_by == "rank" or repair["relative_score_loss"] is None:
        return f"changes {repair['lists_changed']:,} of {counted(repair['users'], 'list')}"
    return f"gives up {brief_percent(repair['relative_score_loss'])} of the model's score"


def _accuracy(facts: Facts, repair: Row) -> str:
    if not (row := facts.accuracy.get(repair["run"])):
        return "and without test ratings its effect on accuracy is not known"
    if row["withheld"]:
        return f"and NDCG is withheld ({row['withheld']})"
    low, high, metric = row["ndcg_change_low"], row["ndcg_change_high"], f"NDCG@{repair['k']}"
    values = f"from {number(row['ndcg'] - row['ndcg_change'], '.4f')} to {row['ndcg']:.4f}"
    if low is None:
        return f"and {metric} goes {values} for the one user who can be scored"
    if low <= 0 <= high:
        return f"and {metric} shows no clear change ({values})"
    return f"and {metric} {'rises' if low > 0 else 'falls'} {values}"


def _bases(facts: Facts) -> str:
    assert facts.run
    if not facts.has_ratings:
        return "There are no training ratings of labelled items, so the basis “ratings” cannot be compared."
    gaps = {
        basis: facts.gaps(facts.run, replace(facts.aim, basis=basis), before=True) for basis in BUILT_IN_BASES
    }
    pairs = [(row, other) for row in gaps["items"].rows if (other := gaps["ratings"].like(row))]
    differing = [pair for pair in pairs if sides(pair[0]) != sides(pair[1])]
    foremost = facts.before.foremost()
    rows = {basis: row for basis in BUILT_IN_BASES if (row := gaps[basis].like(foremost))}
    if len(rows) < len(BUILT_IN_BASES):
        return f"The two bases do not both give a target for {subject_of(facts, foremost)}."
    agree = sides(rows["items"]) == sides(rows["ratings"])
    others = len(differing) - (not agree)
    if not agree:
        verdict = "The two bases disagree"
    elif others:
        verdict = f"The two bases agree here, though not in {counted(others, 'other case')}"
    else:
        verdict = "The two bases agree"
    if agree and others and not facts.before.off():
        rows, verdict = dict(zip(BUILT_IN_BASES, differing[0], strict=True)), "The two bases disagree"
    standings = [
        f"{_standing(row)} against their {brief_percent(row['representation'])} of {SHARES_OF[basis]}"
        for basis, row in rows.items()
        if basis != facts.aim.basis
    ]
    when = "before re-ranking, " * bool(facts.repair)
    return f"{verdict}: {when}{subject_of(facts, rows['items'])} are {', and '.join(standings)}."


def _standing(row: Row) -> str:
    visibility, exposure = sides(row)
    if visibility != exposure:
        return f"{STANDINGS[visibility]} in visibility but {STANDINGS[exposure]} in exposure"
    return STANDINGS[exposure] + f" by {points(row['disparate_exposure'])} points of exposure" * bool(
        exposure
    )
