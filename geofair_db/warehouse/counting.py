"""Steps that let the views count a warehouse's lists: slots, weights, profiles and ratings."""

from geofair_db.rank_weights import LOG, weights
from geofair_db.solver.limits import ROUNDING
from geofair_db.store.labels import UNKNOWN
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.rule import Order, numbered
from geofair_db.warehouse.sorting import checked_lists

# The tables that store/labels.py derives. Here each item is a profile of its own.
ITEMS = """select item_id, row_number() over (order by item_id) as profile_id, in_catalogue
from geofair_listed_items"""
PROFILES = f"""select
    items.profile_id,
    members.scheme,
    members.group_name,
    members.weight,
    row_number() over (partition by members.scheme, members.item_id order by members.group_name) = 1
        as counts_item
from geofair_memberships as members
inner join geofair_items as items on items.item_id = members.item_id
union all
select 0, scheme, '{UNKNOWN}', 1, true from geofair_scheme_rules"""


def shown_steps(d: Dialect, formula: str, *, most_unlabelled: str) -> dict[str, str]:
    """Return geofair_group_totals from its formula. It stops where `measure` refuses. The share is SQL."""
    whole = "over (partition by run, granularity, pooled, scheme)"
    share = f"sum(all_slots - labelled_slots) {whole} / nullif(sum(all_slots) {whole}, 0)"
    percent = f"cast(cast(100 * (1 - unlabelled) as decimal(4, 1)) as {d.text})"
    message = (
        f"'only ' || {percent} || '% of the slots have a label in scheme ' || scheme "
        "|| '. Make the ids agree' || case when unlabelled < 1 then ', or allow unlabelled lists' else '' end"
    )
    return {
        "geofair_tallied": formula,
        "geofair_group_totals": f"""select *
from (select *, {share} as unlabelled from geofair_tallied) as shown
where '' = case
    when unlabelled = 1 or unlabelled > {most_unlabelled} + {ROUNDING} then {d.stop(message)}
    else ''
end""",
    }


def ratings_step(inputs: Inputs, table: str | None) -> str:
    """Return the table `ratings`, which may be empty. A pair counts once, however often it repeats."""
    d = inputs.dialect
    pairs = inputs.no_rows("user_id", "item_id")
    if table is not None:
        pairs = f"select distinct {_ids(inputs)} from {table}"
    fixed = f"cast(null as {d.double}) as rating, 'train' as part, true as is_latest, false as is_implicit"
    return f"select user_id, item_id, {fixed}\nfrom (\n{pairs}\n) as pairs"


def top_k_steps(
    inputs: Inputs,
    table: str,
    k: int | str,
    *,
    ranked: bool,
    numeric_items: bool,
    min_score: float | None = None,
) -> dict[str, str]:
    """Return the view top_k for the one run of geofair_runs, by a table's ranks or else by its scores."""
    d = inputs.dialect
    rule = Order(by_rank=ranked, input_order=ranked, numeric_items=numeric_items, min_score=min_score)
    return {
        "geofair_ranked": numbered(f"{rule.given(d, table)} as given", rule.plain_order(d), "rank"),
        # The first row that is left out shows if its rank had as good a claim.
        "geofair_lists": f"select * from geofair_ranked where rank <= {k} + 1",
        "geofair_checked": checked_lists(rule, d),
        "geofair_top_k": f"select run, {_ids(inputs)}, rank\nfrom geofair_checked\n"
        f"cross join geofair_runs\nwhere rank <= {k}",
    }


def weight_steps(inputs: Inputs, k: int, rank_weights: str, traffic: str | None) -> dict[str, str]:
    """Return the weights of the run in geofair_runs and geofair_top_k. `traffic` is a table's name as SQL."""
    d, ranks = inputs.dialect, "geofair_discounts"
    cut = ("day", "surface", "segment")
    steps = {
        # A warehouse's lists are no log.
        "geofair_batches": inputs.no_rows("run_id", *cut),
        "geofair_served_counts": inputs.no_rows(
            "run", "granularity", *cut, "pooled", "profile_id", "rank", "slots", "clicks"
        ),
        "geofair_weight_by_user": inputs.no_rows("run", "user_id", "weight"),
    }
    if rank_weights != LOG:
        ranks = "geofair_given_ranks"
        steps[ranks] = d.rows(
            {"rank": "integer", "weight": d.double}, enumerate(weights(rank_weights, k).tolist(), 1)
        )
    steps["geofair_weight_by_rank"] = f"select run, rank, weight from {ranks} cross join geofair_runs"
    return steps if traffic is None else steps | _traffic_steps(inputs, traffic)


def _ids(inputs: Inputs) -> str:
    return f"{inputs.user('user_id')} as user_id, {inputs.item('item_id')} as item_id"


def _traffic_steps(inputs: Inputs, table: str) -> dict[str, str]:
    """What a load of traffic would refuse stops the query."""
    d = inputs.dialect

    def failure(before: str, after: str) -> str:
        return d.stop(f"'{before} ' || user_id || ' {after}'", d.double)

    return {
        "geofair_given_traffic": f"""select
    user_id,
    case
        when count(*) = 1 and max(weight) >= 0 and max(weight) < {d.number(float("inf"))} then max(weight)
        else {failure("user", "needs one row of traffic, with a finite weight of 0 or more")}
    end as weight
from (
    select {inputs.listed("user_id")} as user_id, cast(weight as {d.double}) as weight from {table}
) as given
where user_id is not null
group by user_id""",
        "geofair_list_users": "select distinct user_id from geofair_top_k",
        "geofair_weight_by_user": f"""select
    run,
    user_id,
    coalesce(weight, {failure("the traffic gives neither user", "nor any other a weight above 0")}) as weight
from geofair_relative_traffic
cross join geofair_runs""",
    }
