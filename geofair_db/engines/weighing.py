"""Steps that say how much each rank and each user counts, for the one run of lists that a query measures."""

from geofair_db.engines.inputs import Inputs
from geofair_db.rank_weights import LOG, weights

TRAFFIC_COLUMNS = "user_id and weight"


def weight_steps(inputs: Inputs, k: int, rank_weights: str, traffic: str | None) -> dict[str, str]:
    """Return the weights of the run in geofair_runs and geofair_top_k. `traffic` is a table's name as SQL."""
    d, ranks = inputs.dialect, "geofair_discounts"
    cut = ("day", "surface", "segment")
    steps = {
        # A warehouse's lists are no log.
        "geofair_batches": inputs.no_rows("run_id", *cut),
        "geofair_served_counts": inputs.no_rows(
            "run", "grain", *cut, "pooled", "profile_id", "rank", "slots", "clicks"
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
