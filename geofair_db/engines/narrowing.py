"""Steps that drop the candidates which no price can bring into a list, before anything is sorted.

A floor is a priced score that k of a user's candidates are sure to reach, so one that cannot is out. With
prices close together, the k-th best score plus the lowest price makes a good floor, and needs no join.
"""

import math
from textwrap import indent

from geofair_db.engines.dialects import Dialect
from geofair_db.engines.rule import Rule, numbered, text_hash

# Spark sends this many floors to every executor, and so need not shuffle the candidates. A user without
# a floor keeps all candidates, which costs time and changes no list.
MOST_BROADCAST = 1_000_000


def narrow_steps(
    rule: Rule, d: Dialect, candidates: str, users: int, priced: tuple[str, str]
) -> dict[str, str]:
    """Return geofair_contenders, with `base` as the score to price and `bar` as the floor to reach.

    They have their plain_rank if the rule goes by rank or is sloped.
    `priced` is the least admit price of a row of `contenders`, and the joins that give it.
    """
    given = f"{rule.given(d, candidates)} as given"
    steps = {"geofair_numbered": numbered(given, rule.plain_order(d), "plain_rank")}
    if rule.by_rank:
        return steps | {"geofair_contenders": _near_ranks(rule, d)}
    based = f"(\nselect given.*, score as base from {given}\n)"
    if rule.relative:
        top = rule.protect_top
        unprotected = f"geofair_numbered where plain_rank > {top}" if top else given
        unit = "case when max(score) > 0 then max(score) else 1 end as unit"
        steps["geofair_units"] = f"select user_id, {unit}\nfrom {unprotected}\ngroup by user_id"
        based = f"""(
select given.*, score / coalesce(unit, 1) as base from {given}
left join geofair_units as units on units.user_id = given.user_id
)"""
    none, broadcast = d.number(-math.inf), d.takes_hints and users <= MOST_BROADCAST
    bar = f"coalesce(floors.bar, {none})"
    if rule.input_order or rule.far_apart:
        # Guard rails and the plain counts need the plain top k, which this floor could cut into.
        bar = f"case when {_standing(rule, 'given')} < floors.standing then {bar} else {none} end"
    hashed = f",\n    coalesce(floors.user_hash, {text_hash(d, 'given.user_id')}) as user_hash"
    steps["geofair_floors"] = _floors(rule, d, based, priced) + f"\nlimit {MOST_BROADCAST}" * broadcast
    near = f"""select{d.hint("broadcast(floors)" if broadcast else "shuffle_hash(floors)")}
    given.*,
    {bar} as bar{hashed if rule.widest_tie else ""}
from {based} as given
left join geofair_floors as floors on floors.user_id = given.user_id
where given.base + {d.number(rule.widest_tie)} + {d.number(rule.highest)} >= {bar}"""
    # These rows are the first of each user's, so they are numbered as they would be among all.
    ranked = numbered("geofair_near", rule.plain_order(d), "plain_rank")
    return steps | {"geofair_near": near, "geofair_contenders": ranked if rule.sloped else near}


def _floors(rule: Rule, d: Dialect, given: str, priced: tuple[str, str]) -> str:
    """Deal a user's items into k or more heaps. The worst of the heaps' bests is at most the k-th best."""
    k, item = rule.k, "contenders.item_id"
    heap = f"cast({item} as bigint)" if rule.numeric_items else d.scatter.format(f"cast({item} as {d.text})")
    bests = {"bar": f"max(base) + {d.number(rule.lowest)}"}
    if rule.far_apart:
        bests["bar"] = f"max(base + {priced[0]})"
    if rule.far_apart or rule.input_order:
        bests["standing"] = f"max({_standing(rule, 'contenders')})"
    worst = "".join(f",\n    case when count({name}) >= {k} then min({name}) end as {name}" for name in bests)
    hint, joins = (d.hint("broadcast(prices)"), f"\n{priced[1]}") if rule.far_apart else ("", "")
    named = ", ".join(f"{best} as {name}" for name, best in bests.items())
    heaps = f"""select{hint} contenders.user_id, {named}
from {given} as contenders{joins}
group by contenders.user_id, abs({heap} % {rule.heaps})"""
    columns = f"user_id{_user_hash(rule, d)}{worst}"
    return f"select\n    {columns}\nfrom (\n{indent(heaps, '    ')}\n) as heaps\ngroup by user_id"


def _standing(rule: Rule, rows: str) -> str:
    """Return what is higher for a candidate that comes earlier in the plain order."""
    return f"-{rows}.input_rank" if rule.input_order else f"{rows}.score"


def _near_ranks(rule: Rule, d: Dialect) -> str:
    """Where -ln(rank) is the score, all users have the same floor, and it comes down to a deepest rank."""
    # The small allowance covers engines whose logarithms differ in the last bit.
    bar = f"{d.number(rule.lowest)} - ln(cast({rule.k} as {d.double})) - {d.number(1e-9)}"
    return f"""select *, -ln(cast(plain_rank as {d.double})) as base, {bar} as bar{_user_hash(rule, d)}
from geofair_numbered
where plain_rank <= {rule.deepest}"""


def _user_hash(rule: Rule, d: Dialect) -> str:
    return f", {text_hash(d, 'user_id')} as user_hash" if rule.widest_tie else ""
