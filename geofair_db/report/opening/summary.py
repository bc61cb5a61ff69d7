"""The sentences under the headline: what stood in the way, what was counted, and what came before."""

from collections.abc import Iterator

from geofair_db.metrics.verdict import NOT_CHECKED, NOT_MET, OTHER_SCHEME, PolicyVerdict
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.report.terminal_tables import MARGINS_NEED
from geofair_db.report.wording import BASES, STANDINGS, day, first_sentence, in_points, name, points
from geofair_db.text import counted, quoted


def sentences(data: ReportData, rules: list[Row]) -> list[str]:
    verdict = data.verdict
    if verdict is None:
        return []
    broken = [rule for rule in rules if rule["status"] == NOT_MET]
    found: list[str] = []
    if verdict.status == NOT_CHECKED:
        found += _obstacles(data, verdict, rules, broken)
    if any(rule["reason"] == OTHER_SCHEME for rule in rules):
        found.append(f"To check every rule, pass --basis {quoted(data.policy.basis)} and no --scheme.")
    if any(rule["measured"] for rule in rules):
        found += _targets(data, verdict, broken)
        found += _before_the_repair(data)
    if data.is_log:
        found += _coverage(data, verdict)
        found += _chance(broken, checked=verdict.covered.height)
    return found


def _obstacles(
    data: ReportData, verdict: PolicyVerdict, rules: list[Row], broken: list[Row]
) -> Iterator[str]:
    # The rest of each message names options that `report` may lack, and may quote ids.
    yield from map(first_sentence, verdict.obstacles)
    if verdict.coverage.days and verdict.coverage.impressions and _lacks_too_many_days(data, verdict):
        yield "Load those days, choose another period, or raise --max-missing-days."
    if data.max_unlabelled < max(verdict.groups["unknown_share"], default=0) < 1:
        yield "Label more items, or pass --allow-unlabelled."
    with_gaps = [rule for rule in rules if rule["has_gap"]]
    if broken:
        verb = "is" if len(broken) == 1 else "are"
        yield f"Of the rules that could be checked, {len(broken):,} {verb} broken."
    elif with_gaps:
        worst = with_gaps[0]
        yield (
            f"As far as can be measured, the largest gap is {points(worst['gap'])} points, "
            f"for {data.names.items(worst)}."
        )


def _lacks_too_many_days(data: ReportData, verdict: PolicyVerdict) -> bool:
    periods = [verdict.coverage.days, *verdict.segments_with_gaps.values()]
    return any(days and days.missing_share > data.max_missing_days for days in periods)


def _targets(data: ReportData, verdict: PolicyVerdict, broken: list[Row]) -> Iterator[str]:
    policy = data.policy
    if not data.has_own_targets:
        in_each = ", in each segment of users" if policy.per_segment else ""
        yield f"A group's target is its share of {BASES[policy.basis]}{in_each}."
        if verdict.status == NOT_MET and verdict.covered.height > 2:
            yield f"{len(broken):,} of {verdict.covered.height:,} targets are missed."
        if (
            verdict.passed
            and "country" not in policy.schemes
            and {"majority", "continent"} & {*policy.schemes}
        ):
            finer = "countries" if "continent" in policy.schemes else "continents and countries"
            yield f"This says nothing about single {finer} within those groups."
    if policy.tolerance and verdict.status == NOT_MET:
        yield f"That allows for a tolerance of {in_points(policy.tolerance)}."


def _before_the_repair(data: ReportData) -> Iterator[str]:
    if not data.repair:
        return
    if not data.repair.lists_changed:
        yield "The repair changed no list."
        return
    worst = data.main_rule
    if not worst or not worst["has_gap"]:
        return
    gap = f"{points(worst['gap'])} points"
    if data.has_own_targets:
        missed = sum(rule["has_gap"] for rule in data.rules_before)
        by = "was missed, by" if missed == 1 else "were missed, by up to"
        yield f"Before the repair, {counted(missed, 'rule')} {by} {gap}."
    else:
        standing = STANDINGS[-1 if worst["gap"] < 0 else 1]
        yield f"Before the repair, {data.names.items(worst)} were {standing} by {gap}."


def _coverage(data: ReportData, verdict: PolicyVerdict) -> Iterator[str]:
    days = verdict.coverage.days
    impressions = verdict.coverage.impressions
    if not days or not impressions:
        return
    surface = f" on surface {name(data.period.surface)}" if data.period.surface else ""
    if days.asked == 1:
        when = f"on {day(days.first)}"
    else:
        when = f"on {days.with_data:,} of the {days.asked:,} days from {day(days.first)} to {day(days.last)}"
    yield f"The log has {counted(impressions, 'impression')}{surface}, {when}."


def _chance(broken: list[Row], *, checked: int) -> Iterator[str]:
    """Say how many of a log's gaps could be chance, and what it takes to tell."""
    by_chance = sum(rule["within_chance"] is True for rule in broken)
    unknown = sum(rule["within_chance"] is None for rule in broken)
    if by_chance:
        if by_chance == len(broken):
            gaps = "The gap is" if by_chance == 1 else "Every gap is"
        else:
            gaps = f"{by_chance:,} of the {len(broken):,} gaps {'is' if by_chance == 1 else 'are'}"
        yield f"{gaps} within chance, by the 95% margins, but the verdict goes by the shares as served."
        if by_chance + unknown < len(broken) and checked > 2:
            yield "About one gap in twenty passes its margin by chance alone."
    if unknown:
        which = "these gaps" if unknown == len(broken) else "every gap"
        yield f"Chance cannot be ruled out for {which}. {MARGINS_NEED}"
