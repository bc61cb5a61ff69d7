"""The query that gives a re-ranked run's lists from a warehouse's tables: sql/warehouse/lists.sql.j2."""

from dataclasses import replace
from typing import Any

from geofair_db.errors import InputError
from geofair_db.policies import grouping, reranks
from geofair_db.policies.policy import named
from geofair_db.reranking.serving import PLAIN
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.formulas import Query
from geofair_db.warehouse.labelling import label_tables
from geofair_db.warehouse.price_table import PriceTable
from geofair_db.warehouse.specs import IdTypes, RerankSpec
from geofair_db.warehouse.stored_rows import FIT_SETTINGS, ZERO_RULE, StoredRows
from geofair_db.warehouse.templates import render, render_steps
from geofair_db.warehouse.user_tables import UserTables


def lists_query(
    store: Store, run: str, dialect: Dialect, ids: IdTypes, tables: UserTables, fallback: str | None
) -> Query:
    """Return the query, with the run's prices as constants unless the user named a table of them."""
    prices = PriceTable.read(store, run, catalogue="catalogue" in tables)
    spec = prices.spec
    candidates = candidates_table(tables, input_order=spec.input_order, scores=spec.reads_scores)
    price_table = tables.optional("prices", "the rows of `geofair export --prices`, and no others")
    stored = StoredRows(dialect, prices.rows, price_table)

    labels = label_tables(store, stored, tables)
    if not labels.groups:
        # The catalogue matters only for the `rest` of a scheme of items.
        tables.needs.pop("catalogue", None)

    segments = None
    if spec.per_segment:
        segments = segments_table(tables, run)
        check_fallback(fallback, stored.distinct("segment", "segment"))
        spec = replace(spec, fallback=dialect.constant(fallback or ""))

    steps = {}
    if price_table:
        spec = _for_any_fit(spec)
        offered = list(dict.fromkeys([*stored.quoted_names("needs"), dialect.constant(ZERO_RULE)]))
        steps = render_steps(dialect, "fit_step", price_table, FIT_SETTINGS, offered)
    steps |= render_steps(dialect, "list_steps", spec, ids, candidates, labels, segments, stored)
    fault_steps = ["geofair_id_faults", "geofair_group_faults"] if labels.groups else ["geofair_id_faults"]
    if spec.per_segment:
        fault_steps.append("geofair_user_faults")
    if spec.log_odds:
        fault_steps.append("geofair_score_faults")
    last = render(dialect, "lists_select", fault_steps)
    return Query(_comments(store, run, prices.rerank, from_table=bool(price_table)), steps, last)


def candidates_table(tables: UserTables, *, input_order: bool, scores: bool) -> str:
    """Return the table of candidates as SQL, and note the columns that it needs."""
    columns = "user_id, item_id and score"
    if input_order:
        columns = "user_id, item_id, score and rank" if scores else "user_id, item_id and rank"
        columns += ", since the run's candidates came in an order of their own"
    return tables.required("candidates", columns, "The prices apply to candidates")


def segments_table(tables: UserTables, run: str) -> str:
    """Return the table of segments as SQL, for a run that was made per segment."""
    why = f"Run {quoted(run)} has prices for each of the users' segments"
    return tables.required("segments", "user_id and segment", why)


def check_fallback(fallback: str | None, priced_segments: list[str]) -> None:
    """Refuse a fallback that could serve nobody."""
    if fallback not in (None, PLAIN, *priced_segments):
        raise InputError(
            f'--fallback must be "{PLAIN}" or a segment that has prices, not {quoted(fallback)}.'
        )


def _for_any_fit(spec: RerankSpec) -> RerankSpec:
    """Return the spec with a fit's numbers read from the step geofair_fit, and ready for any tie term."""
    settings: dict[str, Any] = {name: f"(select {name} from geofair_fit)" for name in FIT_SETTINGS}
    if not spec.reads_scores:
        del settings["min_score"]
    return replace(spec, **settings, tie_falls_with_rank=True)


def _comments(store: Store, run: str, rerank: reranks.RerankRecord, *, from_table: bool) -> list[str]:
    policy = rerank.policy
    schemes = named(policy.schemes)
    if from_table:
        return [f"Each user's top {policy.k} under prices for {schemes}: user_id, item_id and rank."]
    _, coproductions = grouping.read_groups(store, policy.schemes)
    comments = [
        f"Each user's top {policy.k} under the prices of run {quoted(run)}: user_id, item_id and rank.",
        f"For {schemes}, basis {quoted(policy.basis)}. Co-productions: {coproductions}.",
    ]
    if reranks.labels_id(store, policy) != rerank.labels_id:
        comments.append("The labels in the database have changed since these prices were fitted.")
    return comments
