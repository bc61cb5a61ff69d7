"""The views `disparity` and `disparity_by_segment` as one query over a warehouse's tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from geofair_db.errors import InputError
from geofair_db.policies import audit, grouping, policy_options, reranks
from geofair_db.policies.policy import Policy, named
from geofair_db.rank_weights import LOG
from geofair_db.reranking import stored_candidates
from geofair_db.store import labels, runs, weights
from geofair_db.store.labels import BUILT_IN_BASES, UNKNOWN
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse import labelling
from geofair_db.warehouse.counting import (
    ITEMS,
    PROFILES,
    ratings_step,
    shown_steps,
    top_k_steps,
    weight_steps,
)
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.facts import Facts
from geofair_db.warehouse.formulas import formula
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.labelling import Tables
from geofair_db.warehouse.spelling import REFERS, mentions

# A group that is new to the database has none of its items or ratings.
_RANGES = f"""select * from geofair_stored_ranges
union all
select distinct pooled, is_own, segment, scheme, basis, fresh.group_name, 0, 0
from geofair_stored_ranges
inner join (
    select scheme, group_name from geofair_groups where group_name <> '{UNKNOWN}'
    except
    select scheme, group_name from geofair_stored_ranges
) as fresh using (scheme)"""
_NEW_SEGMENTS = """select 'the query has no targets for segment ' || name || '. Write it with --{}' as problem
from geofair_segment_names
where uses > 0 and name not in (select segment from geofair_stored_ranges)"""


def disparity_query(
    store: Store, run: str, inputs: Inputs, tables: Tables, asked: Mapping[str, Any]
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    d, made = inputs.dialect, runs.find(store, run)
    stored, policy = reranks.read(store, made), reranks.policy_for(store, made, asked)
    schemes, basis, per_segment = policy.schemes, policy.basis, policy.per_segment
    counts_ratings = basis == "ratings" and "ratings" in tables
    audit.check_policy(store, replace(policy, basis="items") if counts_ratings else policy)
    groups, coproductions = grouping.read_groups(store, schemes)
    table, ranked = _measured(tables, (stored.parent_ranked_by if stored else made.ranked_by) == "input")
    numeric = stored.numeric_items if stored else stored_candidates.has_numeric_items(store, made)
    ratings = tables.read("ratings", "user_id and item_id, of training only") if counts_ratings else None
    traffic = None
    if "traffic" in tables or weights.traffic(store, made) is not None:
        traffic = tables.read(
            "traffic", "user_id and weight", f"Run {quoted(run)} weighs its users by traffic"
        )
    known = d.rows({"scheme": d.text, "group_name": d.text}, groups)
    facts = Facts(d, labelling.label_rows(store, schemes, catalogue="catalogue" in tables))
    steps, problems = labelling.label_steps(store, facts, inputs, tables)
    steps |= {
        **shown_steps(
            d,
            formula("geofair_group_totals", d),
            most_unlabelled=str(1 if asked["allow_unlabelled"] else audit.MOST_UNLABELLED),
        ),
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
        "geofair_outdated": inputs.no_rows("run_id"),
        "geofair_segments": inputs.no_rows("user_id", "segment"),
        "geofair_ratings": ratings_step(inputs, ratings),
        "geofair_known_groups": d.once.format(
            f"{known}\nunion\nselect scheme, group_name from geofair_memberships"
        ),
        "geofair_groups": "select scheme, group_name, coproductions\n"
        "from geofair_known_groups inner join geofair_scheme_rules using (scheme)",
    }
    if per_segment:
        steps |= _segment_steps(store, policy, inputs, tables, problems)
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
    where = f"{policy_options.among(schemes)} and basis = {literal(basis)}"
    if missing := _missing_table(store, policy, tables):
        about.append(f"The targets are constants from the database. Pass --{missing} to count them here.")
        where += f" and pooled = {not per_segment}"
        steps["geofair_stored_ranges"] = _stored(
            store, d, "geofair_target_ranges", ("pooled", "is_own"), where
        )
        steps["geofair_target_ranges"] = _RANGES
        problems += [_NEW_SEGMENTS.format(missing)] * per_segment
    else:
        steps["geofair_own_targets"] = _stored(store, d, "geofair_own_targets", (), where)
    steps |= {"geofair_items": ITEMS, "geofair_profiles": PROFILES}
    last = d.guarded(f"select * from geofair_{view} where basis = {d.constant(basis)}", *problems)
    return about, steps, f"{last}\norder by {order}"


def _segment_steps(
    store: Store, policy: Policy, inputs: Inputs, tables: Tables, problems: list[str]
) -> dict[str, str]:
    """Return the users' segments and the catalogue's, and add to the `problems`."""
    d, ns = inputs.dialect, store.ns
    table = tables.read(
        "segments", "user_id and segment", "The shares are taken for each of the users' segments"
    )
    held, aimed, offered = (
        {name for (name,) in store.rows(f"select distinct segment from {ns}.{rows}") if name}
        for rows in (
            "geofair_segments",
            f"geofair_own_targets where basis = {literal(policy.basis)} "
            f"and {policy_options.among(policy.schemes)}",
            "geofair_catalogue",
        )
    )

    def listed(names: set[str]) -> str:
        return d.rows({"segment": d.text}, [(name,) for name in sorted(names)])

    # A segment that has no user in the database was allowed to be empty when it was loaded.
    steps, named = {"geofair_aimed_at": listed(aimed & held)}, []
    problems += [labelling.unheld("geofair_aimed_at")] * bool(aimed & held)
    if offered and "catalogue" in tables:
        catalogue = tables.read("catalogue", "item_id and segment")
        steps["geofair_catalogue"] = inputs.catalogue(catalogue, segmented=True)
        named.append(mentions(d, catalogue, "segment", REFERS))
        new = f"(select name as segment from geofair_segment_names where standing = {REFERS}) as new"
        problems.append(labelling.unheld(new))
    return steps | labelling.segment_steps(inputs, table, listed(held | aimed | offered), *named)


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
    """Return some rows of geofair_target_ranges or geofair_own_targets as constants."""
    types = dict.fromkeys(flags, "boolean") | dict.fromkeys(
        ("segment", "scheme", "basis", "group_name"), d.text
    )
    types |= dict.fromkeys(("min_share", "max_share"), d.double)
    select = f"select {', '.join(types)} from {store.ns}.{table} where {where} order by all"
    return d.rows(types, store.rows(select))
