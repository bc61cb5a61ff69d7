"""The query that gives a re-ranked run's lists from a warehouse's tables."""

from geofair_db.engines import labelling
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.labelling import Tables
from geofair_db.engines.narrowing import narrow_steps
from geofair_db.engines.pricing import price_range, price_steps
from geofair_db.engines.rule import Rule
from geofair_db.engines.sorting import checked_lists, sort_steps
from geofair_db.pricing.policy import named
from geofair_db.pricing.pool import PRICE_STEP
from geofair_db.store import labels, policies, reranks
from geofair_db.store.store import Store
from geofair_db.text import quoted


def lists_query(
    store: Store, run: str, inputs: Inputs, tables: Tables
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    made, stored, outcomes = reranks.find(store, run)
    policy, d = stored.policy, inputs.dialect
    overlapping = {scheme for scheme, rule in labels.rules(store).items() if rule == "whole"}
    rule = Rule(
        policy=policy,
        by_rank=stored.scored_by == "rank",
        input_order=stored.parent_ranked_by == "input",
        numeric_items=stored.numeric_items,
        min_score=made.min_score,
        price_range=price_range(outcomes, stored.price_step, overlapping),
        widest_tie=max(outcomes["tie_width"] + outcomes["tie_slope"]),
        sloped=max(outcomes["tie_slope"]) > 0,
        scale=stored.price_step / PRICE_STEP,
    )
    candidates = tables.read("candidates", _columns(rule), "The prices apply to candidates")
    # The prices belong to the groups of their day, whichever countries those have now.
    steps = labelling.label_steps(store, policy.schemes, inputs, tables, stored.countries)
    if labels.item_schemes(store).isdisjoint(policy.schemes):
        steps["geofair_listed_items"] = "select distinct item_id from geofair_item_countries"
        tables.needs.pop("catalogue", None)
    if policy.per_segment:
        table = tables.read(
            "segments", "user_id and segment", f"Run {quoted(run)} has prices for each of the users' segments"
        )
        steps["geofair_segments"] = inputs.segments(table)
    pricing, priced = price_steps(rule, inputs, outcomes, stored.price_step)
    steps |= pricing | narrow_steps(rule, d, candidates, made.users, priced)
    steps |= sort_steps(rule, d, ranked=rule.by_rank or rule.sloped)
    about = [
        f"Each user's top {made.k} under the prices of run {quoted(run)}: user_id, item_id and rank.",
        f"S{named(policy.schemes)[1:]}, basis {quoted(policy.basis)}. "
        f"Co-productions: {policies.read_groups(store, policy.schemes)[1]}.",
    ]
    if reranks.labels_id(store, policy) != stored.labels_id:
        about.append("The labels in the database have changed since these prices were fitted.")
    return about, steps, checked_lists(rule, d)


def _columns(rule: Rule) -> str:
    if not rule.input_order:
        return "user_id, item_id and score"
    columns = "user_id, item_id, score and rank" if rule.reads_scores else "user_id, item_id and rank"
    return f"{columns}, since the run's candidates came in an order of their own"
