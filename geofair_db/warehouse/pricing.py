"""Steps that put a run's prices on candidates. They do the sums of solver/members.py and solver/ties.py."""

from geofair_db.reranking.serving import PLAIN
from geofair_db.solver import ties
from geofair_db.store.labels import UNASSIGNED
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.facts import Facts
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.prefilter import Priced
from geofair_db.warehouse.price_table import PRICES, TIES
from geofair_db.warehouse.rule import Rule, text_hash

# What holds for all of a segment's users: the size of the tie term, and the prices of unlabelled items.
OF_SEGMENT = TIES + PRICES
_SEGMENT = f"coalesce(users.segment, '{UNASSIGNED}')"


def price_steps(rule: Rule, inputs: Inputs, facts: Facts) -> tuple[dict[str, str], Priced]:
    """Return the steps up to each item's prices, and how a candidate finds its own."""
    d = inputs.dialect

    def select(kind: str, texts: tuple[str, ...], numbers: tuple[str, ...]) -> str:
        columns = {name: (name, d.text if name in texts else d.double) for name in texts + numbers}
        return facts.select(kind, {"segment_no": ("number", d.double)} | columns)

    steps = {
        "geofair_group_prices": select("group", ("scheme", "group_name"), PRICES),
        "geofair_segment_prices": select("segment", ("segment",), OF_SEGMENT),
        "geofair_item_prices": _item_prices(rule, d),
    }
    return steps, _priced(rule, inputs, facts)


def _item_prices(rule: Rule, d: Dialect) -> str:
    def whole_mean(number: str) -> str:
        return f"sum({d.floor.format(f'members.weight * {number}')})"

    key = f"(8 * {text_hash(d, 'members.group_name')} + 1)"
    prices = "".join(
        f",\n    max(segments.step) * {whole_mean(f'(coalesce(prices.{name}, 0) / segments.step)')} as {name}"
        for name in PRICES
    )
    keyed = f",\n    cast({whole_mean(key)} as bigint) % {ties.MODULUS} as tie_key" if rule.widest_tie else ""
    return f"""select{d.hint("broadcast(segments, prices)")}
    segments.segment_no,
    members.item_id{prices}{keyed}
from geofair_memberships as members
cross join (select segment_no, {d.number(rule.price_step)} as step from geofair_segment_prices) as segments
left join geofair_group_prices as prices
    on prices.segment_no = segments.segment_no and prices.scheme = members.scheme
    and prices.group_name = members.group_name
group by segments.segment_no, members.item_id"""


def _priced(rule: Rule, inputs: Inputs, facts: Facts) -> Priced:
    d = inputs.dialect
    table = "geofair_item_prices"
    if rule.far_apart and d.name == "postgres":
        # Read twice, the step is stored, and PostgreSQL forgets its key. It would then hash the candidates.
        key = "segment_no, item_id" if rule.per_segment else "item_id"
        kept = ", ".join(f"max({name}) as {name}" for name in (*PRICES, *["tie_key"] * bool(rule.widest_tie)))
        table = f"(select {key}, {kept} from {table} group by {key})"
    joins = f"left join {table} as prices on prices.item_id = {inputs.item('contenders.item_id')}"
    if rule.per_segment:
        of_user = {name: f"coalesce(own.{name}, spare.{name}, 0)" for name in OF_SEGMENT}
        joins = f"""left join geofair_segments as users on users.user_id = {inputs.user("contenders.user_id")}
left join geofair_segment_prices as own on own.segment = {_SEGMENT}
left join geofair_segment_prices as spare on spare.segment = {rule.fallback}
{joins}
    and prices.segment_no = coalesce(own.segment_no, spare.segment_no)"""
    elif facts.table:
        # Rows must get past an empty table, or a planner could skip its check.
        of_user = {name: f"coalesce(own.{name}, 0)" for name in OF_SEGMENT}
        joins = f"left join geofair_segment_prices as own on true\n{joins}"
    else:
        of_user = {name: d.number(facts.rows.filter(kind="segment")[name].item()) for name in OF_SEGMENT}
    admit, position = (f"coalesce(prices.{name}, {of_user[name]})" for name in PRICES)
    columns = {
        "admit_price": _if_priced(admit, rule, d) if rule.per_segment else admit,
        "position_price": position,
    }
    if rule.widest_tie:
        columns |= {name: of_user[name] for name in TIES}
        columns["tie_key"] = f"coalesce(prices.tie_key, {rule.unknown_key})"
    return Priced(joins, columns, admit, admit)


def _if_priced(price: str, rule: Rule, d: Dialect) -> str:
    """A user whose segment has no prices stops the query, unless the rule has a fallback."""
    message = f"'the prices have no segment ' || {_SEGMENT} || '. Fit again, or name a fallback'"
    return f"""case
        when coalesce(own.segment, spare.segment) is not null or {rule.fallback} = '{PLAIN}' then {price}
        else {d.stop(message, d.double)}
    end"""
