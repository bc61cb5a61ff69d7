"""The query that gives a re-ranked run's lists from a warehouse's tables."""

from dataclasses import replace

from geofair_db.errors import InputError
from geofair_db.policies import grouping, reranks
from geofair_db.policies.policy import named
from geofair_db.reranking.serving import PLAIN
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse import labelling
from geofair_db.warehouse.facts import Facts
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.labelling import Tables
from geofair_db.warehouse.prefilter import narrow_steps
from geofair_db.warehouse.price_table import Fit, fit_step, from_table
from geofair_db.warehouse.pricing import price_steps
from geofair_db.warehouse.rule import Rule
from geofair_db.warehouse.sorting import checked_lists, sort_steps

PRICED_SEGMENTS = "select segment from geofair_segment_prices"


def lists_query(
    store: Store, run: str, inputs: Inputs, tables: Tables, fallback: str | None
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    fit, d = Fit.read(store, run, catalogue="catalogue" in tables), inputs.dialect
    rule, policy, facts, steps = fit.rule, fit.stored.policy, Facts(d, fit.rows), {}
    candidates = tables.read("candidates", _columns(rule), "The prices apply to candidates")
    about = [
        f"Each user's top {policy.k} under the prices of run {quoted(run)}: user_id, item_id and rank.",
        f"S{named(policy.schemes)[1:]}, basis {quoted(policy.basis)}. "
        f"Co-productions: {grouping.read_groups(store, policy.schemes)[1]}.",
    ]
    if "prices" in tables:
        suits = facts.has("needs", "name")
        table = tables.read("prices", "the rows of `geofair export --prices`, and no others")
        rule, facts = from_table(rule), Facts(d, fit.rows, table)
        steps["geofair_fit"] = fit_step(facts, suits)
        about = [
            f"Each user's top {policy.k} under prices for {named(policy.schemes)}: user_id, item_id and rank."
        ]
    elif reranks.labels_id(store, policy) != fit.stored.labels_id:
        about.append("The labels in the database have changed since these prices were fitted.")
    labelled, problems = labelling.label_steps(store, facts, inputs, tables)
    steps |= labelled
    if not facts.values("item_scheme", "scheme"):
        steps["geofair_listed_items"] = "select distinct item_id from geofair_item_countries"
        tables.needs.pop("catalogue", None)
    if policy.per_segment:
        table = tables.read(
            "segments", "user_id and segment", f"Run {quoted(run)} has prices for each of the users' segments"
        )
        steps |= labelling.segment_steps(inputs, table, PRICED_SEGMENTS)
        if fallback not in (None, PLAIN, *facts.values("segment", "segment")):
            raise InputError(f'--fallback is "{PLAIN}" or a segment that has prices, not {quoted(fallback)}.')
        rule = replace(rule, fallback=d.constant(fallback or ""))
    steps |= list_steps(rule, inputs, facts, candidates, fit.run.users)
    return about, steps, d.guarded(checked_lists(rule, d), *problems)


def list_steps(rule: Rule, inputs: Inputs, facts: Facts, candidates: str, users: int) -> dict[str, str]:
    """Return the steps from the memberships and the candidates to geofair_lists."""
    steps, priced = price_steps(rule, inputs, facts)
    steps |= narrow_steps(rule, inputs.dialect, candidates, users, priced)
    return steps | sort_steps(rule, inputs.dialect)


def _columns(rule: Rule) -> str:
    if not rule.input_order:
        return "user_id, item_id and score"
    columns = "user_id, item_id, score and rank" if rule.reads_scores else "user_id, item_id and rank"
    return f"{columns}, since the run's candidates came in an order of their own"
