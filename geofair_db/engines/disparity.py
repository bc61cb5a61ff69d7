"""The views `disparity` and `disparity_by_segment` as one query over a warehouse's tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from geofair_db.engines import labelling
from geofair_db.engines.dialects import Dialect
from geofair_db.engines.facts import Facts
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.labelling import Tables
from geofair_db.engines.rule import Order, numbered
from geofair_db.engines.sorting import checked_lists
from geofair_db.engines.weighing import TRAFFIC_COLUMNS, weight_steps
from geofair_db.errors import InputError
from geofair_db.pricing.policy import Policy, named
from geofair_db.rank_weights import LOG
from geofair_db.store import audit, candidates, labels, policies, reranks, runs, weights
from geofair_db.store.labels import BUILT_IN_BASES, UNKNOWN
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted

# The tables that store/labels.py derives. Here each item is a profile of its own.
PROFILES = {
    "geofair_items": """select item_id, row_number() over (order by item_id) as profile_id, in_catalogue
from geofair_listed_items""",
    "geofair_profiles": f"""select
    items.profile_id,
    members.scheme,
    members.group_name,
    members.weight,
    row_number() over (partition by members.scheme, members.item_id order by members.group_name) = 1
        as counts_item
from geofair_memberships as members
inner join geofair_items as items on items.item_id = members.item_id
union all
select 0, scheme, '{UNKNOWN}', 1, true from geofair_scheme_rules""",
}


def disparity_query(
    store: Store, run: str, inputs: Inputs, tables: Tables, asked: Mapping[str, Any]
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    d, made = inputs.dialect, runs.find(store, run)
    stored, policy = reranks.read(store, made), reranks.policy_for(store, made, asked)
    schemes, basis, per_segment = policy.schemes, policy.basis, policy.per_segment
    counts_ratings = basis == "ratings" and "ratings" in tables
    audit.check_policy(store, replace(policy, basis="items") if counts_ratings else policy)
    groups, coproductions = policies.read_groups(store, schemes)
    table, ranked = _measured(tables, (stored.parent_ranked_by if stored else made.ranked_by) == "input")
    numeric = stored.numeric_items if stored else candidates.has_numeric_items(store, made)
    ratings = tables.read("ratings", "user_id and item_id, of training only") if counts_ratings else None
    traffic = None
    if "traffic" in tables or weights.traffic(store, made) is not None:
        traffic = tables.read("traffic", TRAFFIC_COLUMNS, f"Run {quoted(run)} weighs its users by traffic")
    known = d.rows({"scheme": d.text, "group_name": d.text}, groups)
    facts = Facts(d, labelling.label_rows(store, schemes, catalogue="catalogue" in tables))
    steps = {
        **PROFILES,
        **labelling.label_steps(store, facts, inputs, tables),
        **top_k_steps(
            inputs,
            table,
            made.k,
            ranked=ranked,
            numeric_items=numeric,
            min_score=None if "lists" in tables else made.min_score,
        ),
        **weight_steps(inputs, made.k, made.rank_weights, traffic),
        "geofair_runs": d.rows({"run_id": "integer", "run": d.text, "k": "integer"}, [(1, run, made.k)]),
        "geofair_outdated": d.rows({"run_id": "integer"}, []),
        "geofair_segments": d.rows({"user_id": inputs.user_type, "segment": d.text}, []),
        "geofair_ratings": ratings_step(inputs, ratings),
        "geofair_known_groups": f"{known}\nunion\nselect scheme, group_name from geofair_memberships",
        "geofair_groups": "select scheme, group_name, coproductions\n"
        "from geofair_known_groups inner join geofair_scheme_rules using (scheme)",
    }
    if per_segment:
        why = "The shares are taken for each of the users' segments"
        steps["geofair_segments"] = inputs.segments(tables.read("segments", "user_id and segment", why))
    view, order = (
        ("disparity_by_segment", "segment, scheme, group_name")
        if per_segment
        else ("disparity", "scheme, group_name")
    )
    about = [
        f"The disparity of the top {made.k}, in the columns of the view {view}.",
        f"S{named(schemes)[1:]}, basis {quoted(basis)}. Co-productions: {coproductions}.",
        *[f"Rank weights: {quoted(made.rank_weights)}."] * (made.rank_weights != LOG),
    ]
    where = f"{policies.among(schemes)} and basis = {literal(basis)}"
    if missing := _missing_table(store, policy, tables):
        about.append(f"The targets are constants from the database. Pass --{missing} to count them here.")
        where += f" and pooled = {not per_segment}"
        steps["geofair_ranges"] = _stored(store, d, "geofair_ranges", ("pooled", "is_own"), where)
    else:
        steps["geofair_own_targets"] = _stored(store, d, "geofair_own_targets", (), where)
    return about, steps, f"select * from geofair_{view}\nwhere basis = {d.constant(basis)}\norder by {order}"


def ratings_step(inputs: Inputs, table: str | None) -> str:
    """Return the table `ratings`, which may be empty. A pair counts once, however often it repeats."""
    d = inputs.dialect
    pairs = d.rows({"user_id": inputs.user_type, "item_id": inputs.item_type}, [])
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
        "geofair_lists": f"select * from geofair_ranked where rank <= {k}",
        "geofair_checked": checked_lists(rule, d),
        "geofair_top_k": f"select run, {_ids(inputs)}, rank\nfrom geofair_checked\ncross join geofair_runs",
    }


def _ids(inputs: Inputs) -> str:
    return f"{inputs.user('user_id')} as user_id, {inputs.item('item_id')} as item_id"


def _measured(tables: Tables, input_order: bool) -> tuple[str, bool]:
    """Return the table to measure, and whether its order is that of its ranks."""
    if ("lists" in tables) == ("candidates" in tables):
        raise InputError(
            "Name one table to measure: --lists for ranked lists, or --candidates for their plain top k."
        )
    option, ranked = ("lists", True) if "lists" in tables else ("candidates", input_order)
    return tables.read(option, f"user_id, item_id and {'rank' if ranked else 'score'}"), ranked


def _missing_table(store: Store, policy: Policy, tables: Tables) -> str | None:
    """Return the option for a table on which the targets rest, and that the query was not given."""
    if policy.basis == "ratings":
        return None if "ratings" in tables else "ratings"
    by_item = labels.item_schemes(store).intersection(policy.schemes)
    rests_on_it = by_item or store.rows(f"from {store.ns}.geofair_catalogue limit 1")
    return (
        "catalogue" if policy.basis in BUILT_IN_BASES and rests_on_it and "catalogue" not in tables else None
    )


def _stored(store: Store, d: Dialect, table: str, flags: tuple[str, ...], where: str) -> str:
    """Return some rows of geofair_ranges or geofair_own_targets as constants."""
    types = dict.fromkeys(flags, "boolean") | dict.fromkeys(
        ("segment", "scheme", "basis", "group_name"), d.text
    )
    types |= dict.fromkeys(("min_share", "max_share"), d.double)
    select = f"select {', '.join(types)} from {store.ns}.{table} where {where} order by all"
    return d.rows(types, store.rows(select))
