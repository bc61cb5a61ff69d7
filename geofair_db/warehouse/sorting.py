"""Steps that turn priced candidates into lists. They are the two sorts of solver/lists.py."""

from geofair_db.solver.ties import MODULUS
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.rule import Order, Rule, numbered


def sort_steps(rule: Rule, d: Dialect) -> dict[str, str]:
    """Return the steps from geofair_contenders to geofair_lists.

    The rows have both prices and, if there is a term for ties, a tie_width, tie_slope, tie_key and user_hash.
    """
    k, top, limited = rule.k, rule.protect_top, rule.newcomers is not None
    source = "geofair_offers"
    steps = {source: f"select *, {_worth(rule)} as worth from geofair_contenders"}
    plain = "plain_rank" if rule.ranked else rule.plain_order(d)
    protected = f"least(plain_rank, {top} + 1), " if top else ""
    admission, allowed = f"{protected}worth + admit_price desc, {plain}", ""
    if limited:
        steps["geofair_outsiders"] = numbered(source, admission, "outsider", f"user_id, plain_rank > {k}")
        source, allowed = "geofair_outsiders", f"\nwhere plain_rank <= {k} or outsider <= {rule.newcomers}"
    steps["geofair_admitted"] = numbered(source, admission, "admitted") + allowed
    order = f"{protected}worth + position_price desc, {plain}" if rule.both_passes else plain
    steps["geofair_lists"] = numbered("geofair_admitted", order, "rank") + f"\nwhere admitted <= {k}"
    return steps


def _worth(rule: Rule) -> str:
    """Return the score plus `ties.tie_term`."""
    term = f"tie_width * ((user_hash * tie_key) % {MODULUS}) / {MODULUS}"
    term += f" + tie_slope * {rule.k} / ({rule.k} + plain_rank)" * rule.sloped
    return f"base + ({term})" if rule.widest_tie else "base"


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
