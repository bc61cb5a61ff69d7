"""The query that gives a re-ranked run's lists from a warehouse's tables."""

from geofair_db.engines import labelling
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.labelling import Tables
from geofair_db.engines.narrowing import narrow_steps
from geofair_db.engines.pricing import price_range, price_steps
from geofair_db.engines.rule import Rule
from geofair_db.engines.sorting import checked_lists, sort_steps
from geofair_db.rerank.lists import Rails
from geofair_db.rerank.stage import PRICE_STEP
from geofair_db.store import audit, policies, reranks
from geofair_db.store.labels import REST, UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import quoted


def lists_query(
    store: Store, run: str, inputs: Inputs, tables: Tables
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    made, stored, outcomes = reranks.find(store, run)
    audit.check_request(store, stored.scheme, None, per_segment=False)
    _, coproductions, labels_id = policies.read_groups(store, stored.scheme)
    rule = Rule(
        rails=Rails(made.k, stored.protect_top, stored.max_changes),
        both_passes=stored.passes == "both",
        by_rank=stored.scored_by == "rank",
        input_order=stored.parent_ranked_by == "input",
        numeric_items=stored.numeric_items,
        price_range=price_range(outcomes, stored.price_step, overlapping=coproductions == "whole"),
        widest_tie=max(outcomes["tie_width"]),
        scale=stored.price_step / PRICE_STEP,
    )
    d = inputs.dialect
    candidates = tables.read("candidates", _columns(rule), "The prices apply to candidates")
    # The prices belong to the majority of their day, whichever country leads now.
    named = [name for name in outcomes["group_name"] if name not in (REST, UNKNOWN)]
    majority = named[0] if stored.scheme == "majority" else None
    steps = labelling.label_steps(store, stored.scheme, inputs, tables, majority)
    if not labelling.groups_items(store, stored.scheme):
        steps["geofair_listed_items"] = "select distinct item_id from geofair_item_countries"
        tables.needs.pop("catalogue", None)
    if stored.per_segment:
        table = tables.read(
            "segments", "user_id and segment", f"Run {quoted(run)} has prices for each of the users' segments"
        )
        steps["geofair_segments"] = inputs.segments(table)
    pricing, priced = price_steps(rule, inputs, outcomes, stored.price_step)
    steps |= pricing | narrow_steps(rule, d, candidates, made.users, priced)
    steps |= sort_steps(rule, d, ranked=rule.by_rank)
    about = [
        f"Each user's top {made.k} under the prices of run {quoted(run)}: user_id, item_id and rank.",
        f"Scheme {quoted(stored.scheme)}, basis {quoted(stored.basis)}. Co-productions: {coproductions}.",
    ]
    if labels_id != stored.labels_id:
        about.append("The labels in the database have changed since these prices were fitted.")
    return about, steps, checked_lists(rule, d)


def _columns(rule: Rule) -> str:
    if not rule.input_order:
        return "user_id, item_id and score"
    columns = "user_id, item_id, score and rank" if rule.reads_scores else "user_id, item_id and rank"
    return f"{columns}, since the run's candidates came in an order of their own"
