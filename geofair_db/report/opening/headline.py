"""The one sentence that gives the verdict. It names the run, and claims no more than was checked."""

from geofair_db.metrics.verdict import NOT_CHECKED, NOT_MET, TOLERATED, PolicyVerdict
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import EXACT_SLACK, Row
from geofair_db.report.wording import STANDINGS, in_points, listed, name, points


def headline(data: ReportData, rules: list[Row]) -> str:
    verdict = data.verdict
    if verdict is None:
        return "This file holds no run yet, so there is nothing to judge."
    if verdict.status == NOT_CHECKED:
        return f"No verdict on {name(data.run.run)}."
    broken = [rule for rule in rules if rule["status"] == NOT_MET]
    if data.has_own_targets:
        return _policy_broken(data, verdict, broken) if broken else _policy_holds(data, verdict)
    return _shares_missed(data, verdict, broken) if broken else _shares_hold(data, verdict)


def _policy_broken(data: ReportData, verdict: PolicyVerdict, broken: list[Row]) -> str:
    checked = verdict.covered.height
    rules = "checked rule" if verdict.narrowed else "rule"
    if checked == 1:
        count = f"its one {rules} is"
    elif len(broken) == checked:
        count = f"{_all(checked)} of its {rules}s are"
    else:
        count = f"{len(broken):,} of its {checked:,} {rules}s {'is' if len(broken) == 1 else 'are'}"
    so_far = "" if verdict.coverage.ended else " so far"
    chance = ", though by no more than chance could explain" if _all_within_chance(broken) else ""
    return (
        f"The policy {name(data.policy.basis)} is not met by {name(data.run.run)}{so_far}: "
        f"{count} broken{chance}."
    )


def _policy_holds(data: ReportData, verdict: PolicyVerdict) -> str:
    policy = name(data.policy.basis)
    run = name(data.run.run)
    when = _when(verdict)
    tolerance = ""
    if verdict.status == TOLERATED:
        tolerance = f", but only within a tolerance of {in_points(_largest_tolerance(verdict))}"
    if verdict.narrowed:
        return f"Only part of the policy {policy} was checked. That part holds for {run}{when}{tolerance}."
    if verdict.partial:
        return f"The rules of the policy {policy} hold for {run}{when}{tolerance}."
    checked = verdict.covered.height
    count = f": {_all(checked)} of its rules hold" if checked > 1 else ""
    return f"The policy {policy} is met by {run}{when}{tolerance or count}."


def _shares_missed(data: ReportData, verdict: PolicyVerdict, broken: list[Row]) -> str:
    where = f"In {name(data.run.run)}{'' if verdict.coverage.ended else ' so far'}"
    if _all_within_chance(broken):
        return f"{where}, {_groups(data)} are off their shares by no more than chance could explain."
    clear = [rule for rule in broken if not rule.get("within_chance")]
    short = [rule for rule in clear if rule["gap"] < 0]
    worst = (short or clear)[0]
    if data.is_log and worst["within_chance"] is None:
        # Without margins the gap may be chance, so it is stated and not blamed on the recommender.
        gap = f"{points(worst['gap'])} points {'under' if short else 'over'}"
        return f"{where}, {data.names.items(worst)} are {gap} their share."
    still = "still " if data.repair else ""
    standing = STANDINGS[-1 if short else 1]
    return f"{where}, {data.names.items(worst)} are {still}{standing}, by {points(worst['gap'])} points."


def _shares_hold(data: ReportData, verdict: PolicyVerdict) -> str:
    where = f"In {name(data.run.run)}{_when(verdict)}"
    if verdict.narrowed:
        where += ", as far as it was checked"
    if verdict.status != TOLERATED:
        return f"{where}, {_groups(data)} each get their share of the recommendations."
    largest_gap = max(verdict.covered["gap"].abs())
    bound = in_points(max(data.policy.tolerance, largest_gap, EXACT_SLACK))
    return f"{where}, {_groups(data)} each get their share, to within {bound}."


def _groups(data: ReportData) -> str:
    """Name the groups that a built-in basis has targets for, since other groups may fare otherwise."""
    return listed(data.names.groups_of(scheme) for scheme in data.policy.schemes)


def _when(verdict: PolicyVerdict) -> str:
    """Return the words that keep a pass to the days and segments that it rests on."""
    days = verdict.coverage.days
    lacks_days = bool(days and days.missing) or bool(verdict.segments_with_gaps)
    so_far = "" if verdict.coverage.ended else " so far"
    on_days = " on the days with data" if lacks_days else ""
    in_segments = " in the segments with data" if verdict.absent_segments else ""
    return so_far + on_days + in_segments


def _largest_tolerance(verdict: PolicyVerdict) -> float:
    return max(verdict.rules.filter(status=TOLERATED)["tolerance"])


def _all_within_chance(broken: list[Row]) -> bool:
    return all(rule.get("within_chance") for rule in broken)


def _all(count: int) -> str:
    return "both" if count == 2 else f"all {count:,}"
