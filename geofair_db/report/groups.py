"""The lead's groups more closely: their sizes, their members, their segments and their ranks."""

from geofair_db.metrics import views
from geofair_db.policies import policy_options
from geofair_db.report.facts import MEASURES, Facts, key, side
from geofair_db.report.lead import Row
from geofair_db.store.labels import BUILT_IN_BASES, UNKNOWN
from geofair_db.store.sqltext import literal

MOST_RANKED = 2


def sizes(facts: Facts) -> list[Row]:
    """Return the policy's groups with their shares of items and ratings. Continents detail `majority`."""
    schemes = (*facts.policy.schemes, *["continent"] * (facts.policy.schemes == ("majority",)))
    shown = facts.changes(schemes=schemes, basis="items", per_segment=False)
    rows = {(row["basis"], row["scheme"], row["group_name"]): row for row in facts.sizes}
    return [
        shown.get((None, scheme, group), {}) | row | {"rated": rows.get(("ratings", scheme, group))}
        for wanted in schemes
        for (basis, scheme, group), row in rows.items()
        if (basis, scheme) == ("items", wanted)
    ]


def other_basis(facts: Facts) -> Row | None:
    """Return the subject's row on the other built-in basis, before any repair, and whether the two agree."""
    if facts.is_own or not facts.has_ratings or not facts.subject:
        return None
    other = facts.gaps(before=True, basis=next(name for name in BUILT_IN_BASES if name != facts.policy.basis))
    row = other.get(key(facts.subject))
    return row and row | {"agrees": all(side(row, each) == side(facts.subject, each) for each in MEASURES)}


def members(facts: Facts) -> list[Row]:
    """Return each group that the user's own policy limits, with its limits and its countries or its size."""
    return facts.select(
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
        facts.policy.basis,
        list(facts.policy.schemes),
    )


def segments(facts: Facts) -> list[Row]:
    """Return the worst rule of each segment, with the others that are off, for a verdict that pools them."""
    if facts.policy.per_segment or len(facts.select("segment from {ns}.geofair_audiences")) == 1:
        return []
    found: dict[str, Row] = {}
    for row in facts.changes(per_segment=True).values():
        found.setdefault(row["segment"], row | {"off_rules": []})["off_rules"].extend([row] * row["off"])
    return list(found.values()) if len(found) > 1 else []


def ranks(facts: Facts) -> list[Row]:
    """Return the rules that were furthest off, with their group's share of each rank before and now."""
    # Two groups that fill the lists between them have the same picture, upside down.
    rules = [facts.subject] if facts.policy.schemes == ("majority",) else facts.plain[:MOST_RANKED]
    states = {"before": True, "now": False} if facts.repair else {"now": False}
    return [
        rule | {state: _by_rank(facts, rule, before) for state, before in states.items()}
        for rule in rules
        if rule and facts.lead.k > 1
    ]


def _by_rank(facts: Facts, rule: Row, before: bool) -> dict[int, float]:
    """Read `exposure_by_rank` for the rule's own users, and as a share of the same slots as its limit."""
    ns, unknown = facts.store.ns, "" if facts.is_own else UNKNOWN
    replaced = {
        "geofair_counts": f"""
            select * replace (true as pooled) from {facts.source("geofair_counts", before=before)}
            where run = {literal(facts.lead.run)} and segment = {literal(rule["segment"] or "")}
        """,
        "geofair_profiles": f"""
            select * replace (if(group_name = '{UNKNOWN}', '{unknown}', group_name) as group_name)
            from {ns}.geofair_profiles where {policy_options.among([rule["scheme"]])}
        """,
    }
    view = views.rebuilt(facts.store, "exposure_by_rank", replaced)
    query = f"select rank, max(if(group_name = ?, share, 0)) from {view} group by rank order by rank"
    return dict(facts.store.rows(query, [rule["group_name"]]))
