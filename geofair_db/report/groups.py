"""The lead's groups more closely: their sizes, their members, their segments and their ranks."""

from geofair_db.report.choice import Row
from geofair_db.report.report_data import MEASURES, ReportData, key, side
from geofair_db.store.labels import BUILT_IN_BASES

MOST_RANKED = 2


def sizes(data: ReportData) -> list[Row]:
    """Return the policy's groups with their shares of items and ratings. Continents detail `majority`."""
    schemes = (*data.policy.schemes, *["continent"] * (data.policy.schemes == ("majority",)))
    shown = data.changes(schemes=schemes, basis="items", per_segment=False)
    rows = {(row["basis"], row["scheme"], row["group_name"]): row for row in data.representation}
    return [
        shown.get((None, scheme, group), {}) | row | {"rated": rows.get(("ratings", scheme, group))}
        for wanted in schemes
        for (basis, scheme, group), row in rows.items()
        if (basis, scheme) == ("items", wanted)
    ]


def other_basis(data: ReportData) -> Row | None:
    """Return the subject's row on the other built-in basis, before any repair, and whether the two agree."""
    if data.has_own_targets or not data.has_ratings or not data.main_rule:
        return None
    other = data.gaps(before=True, basis=next(name for name in BUILT_IN_BASES if name != data.policy.basis))
    row = other.get(key(data.main_rule))
    return row and row | {"agrees": all(side(row, each) == side(data.main_rule, each) for each in MEASURES)}


def members(data: ReportData) -> list[Row]:
    """Return each group that the user's own policy limits, with its limits and its countries or its size."""
    return data.select(
        """
        scheme, group_name, limits, countries, coalesce(item_count, 0) as item_count, representation
        from (
            select scheme, group_name, list(own order by segment) as limits
            from {ns}.geofair_own_targets as own where basis = ? and list_contains(?, scheme) group by all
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
        list(data.policy.schemes),
    )


def segments(data: ReportData) -> list[Row]:
    """Return the worst rule of each segment, with the others that are off, for a verdict that pools them."""
    if data.policy.per_segment or len(data.select("segment from {ns}.geofair_populations")) == 1:
        return []
    found: dict[str, Row] = {}
    for row in data.changes(per_segment=True).values():
        found.setdefault(row["segment"], row | {"off_rules": []})["off_rules"].extend([row] * row["off"])
    return list(found.values()) if len(found) > 1 else []


def ranks(data: ReportData) -> list[Row]:
    """Return the rules that were furthest off, with their group's share of each rank before and now."""
    # Two groups that fill the lists between them have the same picture, upside down.
    rules = [data.main_rule] if data.policy.schemes == ("majority",) else data.rules_before[:MOST_RANKED]
    states = {"before": True, "now": False} if data.repair else {"now": False}
    return [
        rule | {state: _by_rank(data, rule, before) for state, before in states.items()}
        for rule in rules
        if rule and data.run.k > 1
    ]


def _by_rank(data: ReportData, rule: Row, before: bool) -> dict[int, float]:
    """Read `exposure_by_rank` for the rule's own users, and as a share of the same slots as its limit."""
    views = data.views([data.run], [rule["scheme"]], before=before)
    rows = views.exposure_by_rank(segment=rule["segment"], of_all_slots=data.has_own_targets)
    shares = dict(rows.filter(group_name=rule["group_name"]).select("rank", "share").rows())
    return {rank: shares.get(rank, 0.0) for rank in sorted(set(rows["rank"]))}
