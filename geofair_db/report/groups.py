"""A closer look at the groups: their sizes and members, and their shares by segment and by rank."""

from geofair_db.metrics.scope import MEASURES
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, key, side
from geofair_db.store import derived

MOST_RANK_CHARTS = 2


def sizes(data: ReportData) -> list[Row]:
    """Return the policy's groups with their shares of items, of ratings and of the lists."""
    schemes = data.policy.schemes
    if schemes == ("majority",):
        schemes = ("majority", "continent")  # The continents show who "the rest" are.
    shown = data.rules_with_before(schemes=schemes, basis="items", per_segment=False)
    of_items = [row for row in data.representation if row["basis"] == "items"]
    of_ratings = {
        (row["scheme"], row["group_name"]): row for row in data.representation if row["basis"] == "ratings"
    }
    groups = []
    for scheme in schemes:
        for row in of_items:
            if row["scheme"] == scheme:
                in_lists = shown.get((None, scheme, row["group_name"]), {})
                groups.append(in_lists | row | {"rated": of_ratings.get((scheme, row["group_name"]))})
    return groups


def other_basis(data: ReportData) -> Row | None:
    """Return the main rule on the other built-in basis, before any repair, and whether the bases agree."""
    if data.has_own_targets or not data.has_ratings or not data.main_rule:
        return None
    basis = "ratings" if data.policy.basis == "items" else "items"
    rule = data.rules(before=True, basis=basis).get(key(data.main_rule))
    if rule is None:
        return None
    agrees = all(side(rule, measure) == side(data.main_rule, measure) for measure in MEASURES)
    return rule | {"agrees": agrees}


def members(data: ReportData) -> list[Row]:
    """Return each group that the user's own policy limits, with its limits and its countries or its size."""
    return data.query(
        """
        select scheme, group_name, limits, countries, coalesce(item_count, 0) as item_count, representation
        from (
            select scheme, group_name, list(own order by segment) as limits
            from {ns}.geofair_own_targets as own where basis = ? group by all
        )
        left join (
            select scheme, group_name, list(name order by name) as countries
            from (
                select scheme, group_name, country from {ns}.geofair_country_groups
                union all
                select 'continent', continent, country from {ns}.geofair_countries
            )
            inner join {ns}.geofair_countries using (country) group by all
        ) using (scheme, group_name)
        left join (from {ns}.representation where basis = 'items') using (scheme, group_name)
        order by scheme, group_name
        """,
        data.policy.basis,
    )


def segments(data: ReportData) -> list[Row]:
    """Return each segment's worst rule, if the verdict pools several segments.

    Its `rules_with_gaps` are all of the segment's rules that are off their limits, worst first.
    """
    if data.policy.per_segment or not derived.segments(data.store):
        return []
    by_segment: dict[str, list[Row]] = {}
    for rule in data.rules_with_before(per_segment=True).values():
        by_segment.setdefault(rule["segment"], []).append(rule)
    if len(by_segment) < 2:
        return []
    return [
        rules[0] | {"rules_with_gaps": [rule for rule in rules if rule["has_gap"]]}
        for rules in by_segment.values()
    ]


def ranks(data: ReportData) -> list[Row]:
    """Return the rules that were furthest off. In `before` and `now` is their group's share of each rank."""
    if data.run.k == 1 or data.main_rule is None:
        return []
    # Two groups that fill the lists between them have the same picture, upside down.
    two_groups = data.policy.schemes == ("majority",)
    rules = [data.main_rule] if two_groups else data.rules_before[:MOST_RANK_CHARTS]
    states = {"before": True, "now": False} if data.repair else {"now": False}
    return [
        rule | {state: _by_rank(data, rule, before) for state, before in states.items()} for rule in rules
    ]


def _by_rank(data: ReportData, rule: Row, before: bool) -> dict[int, float]:
    """Read `exposure_by_rank` for the rule's own users, and as a share of the same slots as its limit."""
    views = data.views([data.run], [rule["scheme"]], before=before)
    rows = views.exposure_by_rank(segment=rule["segment"], of_all_slots=data.has_own_targets)
    shares = dict(rows.filter(group_name=rule["group_name"]).select("rank", "share").rows())
    return {rank: shares.get(rank, 0.0) for rank in sorted(set(rows["rank"]))}
