"""Steps that drop the candidates which no price can bring into a list, before anything is joined or sorted.

A user's k-th best score plus the lowest price is a floor: k candidates reach it, so one that cannot is out.
"""

import math

from geofair_db.engines.dialects import Dialect
from geofair_db.engines.rule import Rule, numbered, text_hash

# Spark sends this many floors to every executor, and so need not shuffle the candidates. A user without
# a floor keeps all candidates, which costs time and changes no list.
MOST_BROADCAST = 1_000_000


def narrow_steps(rule: Rule, d: Dialect, candidates: str, users: int) -> dict[str, str]:
    """Return geofair_contenders, with `base` as the score to price and `bar` as the floor to reach."""
    given = rule.given(d, candidates)
    if rule.by_rank:
        return {
            "geofair_ranked": numbered(given, rule.plain_order(d), "plain_rank"),
            "geofair_contenders": _near_ranks(rule, d),
        }
    broadcast = d.takes_hints and users <= MOST_BROADCAST
    bar = f"coalesce(floors.bar, {d.number(-math.inf)})"
    if rule.input_order:
        # The plain top k stay in, whatever their scores.
        bar = f"case when given.input_rank > floors.last_rank then {bar} else {d.number(-math.inf)} end"
    hashed = f",\n    coalesce(floors.user_hash, {text_hash(d, 'given.user_id')}) as user_hash"
    return {
        "geofair_floors": _floors(rule, d, given) + (f"\nlimit {MOST_BROADCAST}" if broadcast else ""),
        "geofair_contenders": f"""select{d.hint("broadcast(floors)" if broadcast else "shuffle_hash(floors)")}
    given.*,
    given.score as base,
    {bar} as bar{hashed if rule.widest_tie else ""}
from {given}
left join geofair_floors as floors on floors.user_id = given.user_id
where given.score + {d.number(rule.widest_tie)} + {d.number(rule.price_range[1])} >= {bar}""",
    }


def _near_ranks(rule: Rule, d: Dialect) -> str:
    """Where -ln(rank) is the score, all users have the same floor, and it comes down to a deepest rank."""
    low, high = rule.price_range
    # The small allowance covers engines whose logarithms differ in the last bit.
    bar, spread = low - math.log(rule.rails.k) - 1e-9, high + rule.widest_tie - low
    reach = f"\nwhere plain_rank <= {int(rule.rails.k * math.exp(spread)) + 1}" if spread < 10 else ""
    base = f"-ln(cast(plain_rank as {d.double}))"
    return (
        f"select *, {base} as base, {d.number(bar)} as bar{_user_hash(rule, d)}\nfrom geofair_ranked{reach}"
    )


def _user_hash(rule: Rule, d: Dialect) -> str:
    return f", {text_hash(d, 'user_id')} as user_hash" if rule.widest_tie else ""


def _floors(rule: Rule, d: Dialect, given: str) -> str:
    """Deal a user's items into k or more heaps. The worst of the heaps' bests is at most the k-th best."""
    k, low = rule.rails.k, d.number(rule.price_range[0])
    heap = d.scatter.format(f"cast(item_id as {d.text})")
    heap = "cast(item_id as bigint)" if rule.numeric_items else heap
    first = ", min(input_rank) as first_rank"
    last = f",\n    case when count(first_rank) >= {k} then max(first_rank) end as last_rank"
    return f"""select
    user_id{_user_hash(rule, d)},
    case when count(*) >= {k} then min(best) + {low} end as bar{last * rule.input_order}
from (
    select user_id, max(score) as best{first * rule.input_order}
    from {given}
    group by user_id, abs({heap} % {_heaps(k)})
) as heaps
group by user_id"""


def _heaps(k: int) -> int:
    """Return a number of heaps that round ids, such as 100, 200 and 300, fill evenly."""
    return next(n for n in range(k, k + 4) if n % 2 and n % 5)
