"""Steps that put a run's prices on candidates. They do the sums of pricing/members.py and pricing/ties.py."""

import polars as pl

from geofair_db.engines.dialects import Dialect
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.rule import Rule, text_hash
from geofair_db.pricing import ties
from geofair_db.store.labels import UNASSIGNED, UNKNOWN

# What holds for all of a segment's users: the size of the tie term, and the prices of unlabelled items.
TIES, PRICES = ("tie_width", "tie_slope"), ("admit_price", "position_price")
OF_SEGMENT = TIES + PRICES


def price_range(prices: pl.DataFrame, price_step: float, overlapping: set[str]) -> tuple[float, float]:
    """Return bounds on any item's admit price: a sum over schemes, and over groups that overlap."""
    low, high = pl.col("admit_price").clip(upper_bound=0), pl.col("admit_price").clip(lower_bound=0)
    summed = pl.when(pl.col("scheme").first().is_in(list(overlapping)))
    ends = prices.group_by("segment", "scheme").agg(
        low=summed.then(low.sum()).otherwise(low.min()),
        high=summed.then(high.sum()).otherwise(high.max()),
        groups=pl.len(),
    )
    ends = ends.drop("scheme").group_by("segment").sum()
    # Each group's part of a price is rounded down by up to a step.
    room = max(ends["groups"]) * price_step
    return min(ends["low"]) * (1 + 1e-9) - room, max(ends["high"]) * (1 + 1e-9) + room


def price_steps(
    rule: Rule, inputs: Inputs, prices: pl.DataFrame, price_step: float
) -> tuple[dict[str, str], tuple[str, str]]:
    """Return the steps up to geofair_offers, and the admit price of a row of `contenders` with its joins."""
    d = inputs.dialect
    segments = prices.filter(group_name=UNKNOWN).group_by("segment").agg(pl.max(*TIES), pl.sum(*PRICES))
    segments = segments.sort("segment").with_row_index("segment_no")
    groups = prices.join(segments.drop(OF_SEGMENT), on="segment", nulls_equal=True).select(
        "segment_no", "scheme", "group_name", pl.col(PRICES) / price_step
    )
    types = {
        "segment_no": "integer",
        "scheme": d.text,
        "group_name": d.text,
        "admit_steps": d.double,
        "position_steps": d.double,
    }
    offers, priced = _offers(rule, inputs, segments)
    steps = {
        "geofair_group_prices": d.rows(types, sorted(row for row in groups.rows() if any(row[3:]))),
        "geofair_segment_prices": d.rows(
            {"segment_no": "integer", "segment": d.text} | dict.fromkeys(OF_SEGMENT, d.double),
            segments.rows(),
        ),
        "geofair_item_prices": _item_prices(rule, d, price_step),
        "geofair_user_prices": _user_prices(d),
        "geofair_offers": offers,
    }
    return steps, priced


def _item_prices(rule: Rule, d: Dialect, price_step: float) -> str:
    def whole_mean(number: str) -> str:
        return f"sum({d.floor.format(f'members.weight * {number}')})"

    step, key = d.number(price_step), f"(8 * {text_hash(d, 'members.group_name')} + 1)"
    keyed = f",\n    cast({whole_mean(key)} as bigint) % {ties.MODULUS} as tie_key" if rule.widest_tie else ""
    return f"""select{d.hint("broadcast(segments, prices)")}
    segments.segment_no,
    members.item_id,
    {step} * {whole_mean("coalesce(prices.admit_steps, 0)")} as admit_price,
    {step} * {whole_mean("coalesce(prices.position_steps, 0)")} as position_price{keyed}
from geofair_memberships as members
cross join geofair_segment_prices as segments
left join geofair_group_prices as prices
    on prices.segment_no = segments.segment_no and prices.scheme = members.scheme
    and prices.group_name = members.group_name
group by segments.segment_no, members.item_id"""


def _user_prices(d: Dialect) -> str:
    """A segment that the run did not have gets no prices, and so the plain lists."""
    prices = "".join(f",\n    coalesce(prices.{name}, 0) as {name}" for name in OF_SEGMENT)
    return f"""select{d.hint("broadcast(prices)")}
    segments.user_id,
    coalesce(prices.segment_no, -1) as segment_no{prices}
from geofair_segments as segments
left join geofair_segment_prices as prices on prices.segment = segments.segment"""


def _offers(rule: Rule, inputs: Inputs, segments: pl.DataFrame) -> tuple[str, tuple[str, str]]:
    d = inputs.dialect
    others = segments.filter(pl.col("segment").fill_null(UNASSIGNED) == UNASSIGNED)
    of_user = {name: d.number(others[name][0] if others.height else 0.0) for name in OF_SEGMENT}
    of_user["segment_no"] = str(others["segment_no"][0] if others.height else -1)
    joins = f"left join geofair_item_prices as prices on prices.item_id = {inputs.item('contenders.item_id')}"
    if not segments["segment"].has_nulls():
        of_user = {name: f"coalesce(users.{name}, {value})" for name, value in of_user.items()}
        users = (
            f"left join geofair_user_prices as users on users.user_id = {inputs.user('contenders.user_id')}"
        )
        joins = f"{users}\n{joins}\n    and prices.segment_no = {of_user['segment_no']}"
    admit, position = (f"coalesce(prices.{name}, {of_user[name]})" for name in PRICES)
    worth = "base"
    if rule.widest_tie:
        key = len(rule.policy.schemes) * ties.group_keys([UNKNOWN])[0] % ties.MODULUS
        worth += " + " + rule.tie_term(
            of_user["tie_width"], of_user["tie_slope"], f"coalesce(prices.tie_key, {key})"
        )
    offers = f"""select{d.hint("broadcast(prices)")}
    contenders.*,
    {worth} as worth,
    {admit} as admit_price,
    {position} as position_price
from geofair_contenders as contenders
{joins}
where {worth} + {admit} >= bar"""
    return offers, (admit, joins)
