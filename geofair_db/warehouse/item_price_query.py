"""The short query that reads a table of item prices: sql/warehouse/item_prices.sql.j2."""

from typing import Any
from urllib.parse import quote

from geofair_db.policies import reranks
from geofair_db.policies.policy import named
from geofair_db.store.store import Store
from geofair_db.warehouse.dialects import DIALECTS, Dialect
from geofair_db.warehouse.formulas import Query
from geofair_db.warehouse.lists import candidates_table, check_fallback, segments_table
from geofair_db.warehouse.templates import render, render_steps
from geofair_db.warehouse.user_tables import UserTables


def item_price_query(
    store: Store, run: str, dialect: Dialect, tables: UserTables, fallback: str | None
) -> Query:
    """Return the query. Its text depends on the run's policy, and not on its fit."""
    _, rerank, outcomes = reranks.find(store, run)
    policy = _policy_settings(store, run)
    ranks_are_enough = policy["scored_by"] == "rank" and policy["ties_by"] == "input"
    names = {
        "candidates": candidates_table(
            tables, input_order=policy["ties_by"] == "input", scores=policy["masks"] or not ranks_are_enough
        ),
        "prices": tables.optional("item_prices", "the rows of `geofair export --item-prices`, and no others"),
    }
    fallback_sql = None
    if rerank.policy.per_segment:
        names["segments"] = segments_table(tables, run)
        check_fallback(fallback, outcomes["segment"].unique().to_list())
        fallback_sql = None if fallback is None else dialect.constant(fallback)

    policy_test = f"<> {dialect.constant(policy_name(store, run))}"
    steps = render_steps(dialect, "item_price_query_steps", policy, names, policy_test, fallback_sql)
    schemes = named(rerank.policy.schemes)
    comment = f"Each user's top {policy['k']} under prices for {schemes}: user_id, item_id and rank."
    return Query([comment], steps, render(dialect, "item_price_query_select", policy))


def policy_name(store: Store, run: str) -> str:
    """Return the text by which a table and a query know that they belong together."""
    schemes = reranks.find(store, run)[1].policy.schemes
    settings = render(DIALECTS["duckdb"], "policy_name", _policy_settings(store, run))
    # Whatever the schemes are called, the text passes unchanged through any file, engine or spreadsheet.
    return f"{settings} scheme={'+'.join(quote(scheme, safe='') for scheme in schemes)}"


def _policy_settings(store: Store, run: str) -> dict[str, Any]:
    """Return all that decides the text of the query."""
    made, rerank, _ = reranks.find(store, run)
    policy = rerank.policy
    ranks_are_enough = rerank.scored_by == "rank" and rerank.ties_by == "input"
    return {
        "k": policy.k,
        "protect_top": policy.protect_top,
        "max_changes": policy.max_changes,
        "passes": policy.passes,
        "loss": policy.loss,
        "per_segment": policy.per_segment,
        "scored_by": rerank.scored_by,
        "ties_by": rerank.ties_by,
        "masks": ranks_are_enough and made.min_score is not None,
    }
