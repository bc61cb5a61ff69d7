"""Steps that drop the candidates which no price can bring into a list, before anything is sorted.

A floor is a priced score that k of a user's candidates are sure to reach, so one that cannot is out. With
prices close together, the k-th best score plus the lowest price makes a good floor, and needs no join.
"""

import math
from textwrap import indent
from typing import NamedTuple

from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.rule import Rule, numbered, text_hash

# Spark sends this many floors to every executor, and so need not shuffle the candidates. A user without
# a floor keeps all candidates, which costs time and changes no list.
MOST_BROADCAST = 1_000_000


class Priced(NamedTuple):
    """Joins for rows of `contenders`, the columns to keep of them, and bounds on a row's admit price."""

    joins: str
    columns: dict[str, str]
    least: str
    most: str


def narrow_steps(rule: Rule, d: Dialect, candidates: str, users: int, priced: Priced) -> dict[str, str]:
    """Return geofair_contenders, with `base` as the score to price, and any plain_rank that is needed."""
    given = f"{rule.given(d, candidates)} as given"
    steps = {"geofair_numbered": numbered(given, rule.plain_order(d), "plain_rank")}
    if rule.by_rank:
        steps["geofair_near"] = _near_ranks(rule, d)
    else:
        steps |= _near_scores(rule, d, given, users, priced)
    # A term that falls with rank needs true ranks. The near rows are each user's first, so they give those.
    early = rule.sloped and not rule.by_rank
    steps["geofair_near_ranked"] = numbered("geofair_near", rule.plain_order(d), "plain_rank")
    best = f"base + {d.number(rule.widest_tie)} + {priced.most}"
    # The plain top k give a closer floor. It pays where there is no other, or many trials will follow.
    closer = rule.by_rank or rule.counts_plain
    columns = priced.columns | ({"at_least": f"base + {priced.least}", "at_most": best} if closer else {})
    listed = "".join(f",\n    {value} as {name}" for name, value in columns.items())
    rows = f"""select{d.hint("broadcast(prices)")}
    contenders.*{listed}
from {"geofair_near_ranked" if early else "geofair_near"} as contenders
{priced.joins}
where {best} >= bar"""
    if rule.ranked and not (early or rule.by_rank):
        steps["geofair_priced"], rows = rows, numbered("geofair_priced", rule.plain_order(d), "plain_rank")
    if closer:
        steps["geofair_ranked"] = rows
        rows = f"""select *
from (
    select *, min(case when plain_rank <= {rule.k} then at_least end) over (partition by user_id) as plain_bar
    from geofair_ranked
) as ranked
where plain_rank <= {rule.k} or at_most >= plain_bar"""
    return steps | {"geofair_contenders": rows}


def _near_scores(rule: Rule, d: Dialect, given: str, users: int, priced: Priced) -> dict[str, str]:
    """Return geofair_near: the candidates that the highest price would lift to their floor, `bar`."""
    steps = {}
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
    if _keeps_standing(rule):
        bar = f"case when {_standing(rule, 'given')} < floors.standing then {bar} else {none} end"
    hashed = f",\n    coalesce(floors.user_hash, {text_hash(d, 'given.user_id')}) as user_hash"
    steps["geofair_floors"] = _floors(rule, d, based, priced) + f"\nlimit {MOST_BROADCAST}" * broadcast
    steps["geofair_near"] = f"""select{d.hint("broadcast(floors)" if broadcast else "shuffle_hash(floors)")}
    given.*,
    {bar} as bar{hashed if rule.widest_tie else ""}
from {based} as given
left join geofair_floors as floors on floors.user_id = given.user_id
where given.base + {d.number(rule.widest_tie)} + {d.number(rule.highest)} >= {bar}"""
    return steps


def _floors(rule: Rule, d: Dialect, given: str, priced: Priced) -> str:
    """Deal a user's items into k or more heaps. The worst of the heaps' bests is at most the k-th best."""
    k, item = rule.k, "contenders.item_id"
    heap = f"cast({item} as bigint)" if rule.numeric_items else d.scatter.format(f"cast({item} as {d.text})")
    bests = {"bar": f"max(base) + {d.number(rule.lowest)}"}
    if rule.far_apart:
        bests["bar"] = f"max(base + {priced.least})"
    if _keeps_standing(rule):
        bests["standing"] = f"max({_standing(rule, 'contenders')})"
    worst = "".join(f",\n    case when count({name}) >= {k} then min({name}) end as {name}" for name in bests)
    hint, joins = (d.hint("broadcast(prices)"), f"\n{priced.joins}") if rule.far_apart else ("", "")
    named = ", ".join(f"{best} as {name}" for name, best in bests.items())
    heaps = f"""select{hint} contenders.user_id, {named}
from {given} as contenders{joins}
group by contenders.user_id, abs({heap} % {rule.heaps})"""
    columns = f"user_id{_user_hash(rule, d)}{worst}"
    return f"select\n    {columns}\nfrom (\n{indent(heaps, '    ')}\n) as heaps\ngroup by user_id"


def _keeps_standing(rule: Rule) -> bool:
    """Say whether the plain top k are needed, and the floor could cut into them."""
    return rule.ranked and (rule.far_apart or rule.input_order)


def _standing(rule: Rule, rows: str) -> str:
    """Return what is higher for a candidate that comes earlier in the plain order."""
    return f"-{rows}.input_rank" if rule.input_order else f"{rows}.score"


def _near_ranks(rule: Rule, d: Dialect) -> str:
    """Where -ln(rank) is the score, all users have the same floor, and it comes down to a deepest rank."""
    bar = f"{d.number(-math.inf)} as bar"
    return f"""select *, -ln(cast(plain_rank as {d.double})) as base, {bar}{_user_hash(rule, d)}
from geofair_numbered
where plain_rank <= {rule.deepest}"""


def _user_hash(rule: Rule, d: Dialect) -> str:
    return f", {text_hash(d, 'user_id')} as user_hash" if rule.widest_tie else ""
