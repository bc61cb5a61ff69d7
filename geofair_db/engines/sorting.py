"""Steps that turn priced candidates into lists. They are the two sorts of pricing/lists.py."""

from geofair_db.engines.dialects import Dialect
from geofair_db.engines.rule import Order, Rule, numbered


def sort_steps(rule: Rule, d: Dialect, *, ranked: bool) -> dict[str, str]:
    """Return the steps from geofair_offers to geofair_lists. `ranked` offers have their plain_rank."""
    k, top, limited = rule.k, rule.protect_top, rule.newcomers is not None
    steps, source = {}, "geofair_offers"
    if (limited or top) and not ranked:
        steps["geofair_ranked"] = numbered(source, rule.plain_order(d), "plain_rank")
        source, ranked = "geofair_ranked", True
    plain = "plain_rank" if ranked else rule.plain_order(d)
    protected = f"least(plain_rank, {top} + 1), " if top else ""
    admission, allowed = f"{protected}worth + admit_price desc, {plain}", ""
    if limited:
        steps["geofair_outsiders"] = numbered(source, admission, "outsider", f"user_id, plain_rank > {k}")
        source, allowed = "geofair_outsiders", f"\nwhere plain_rank <= {k} or outsider <= {rule.newcomers}"
    steps["geofair_admitted"] = numbered(source, admission, "admitted") + allowed
    order = f"{protected}worth + position_price desc, {plain}" if rule.both_passes else plain
    steps["geofair_lists"] = numbered("geofair_admitted", order, "rank") + f"\nwhere admitted <= {k}"
    return steps


def checked_lists(order: Order, d: Dialect, columns: str = "") -> str:
    """Return the lists, with any further columns. A row that a load would refuse stops the query."""
    cases = "".join(f"\n            when {test} then '{fault}'" for test, fault in order.faults(d).items())
    message = f"'user ' || coalesce(cast(user_id as {d.text}), 'null') || ' ' || fault"
    return f"""select user_id, item_id, cast(rank as integer) as rank{columns}
from (
    select
        *,
        case{cases}
        end as fault
    from geofair_lists
) as lists
where case when fault is null then '' else {d.stop(message)} end = ''"""
