"""Run a view's formula on lists other than the stored top k."""

from collections.abc import Mapping

from geofair_db.store.sqltext import statements, with_clause
from geofair_db.store.store import Store

# A re-ranked run keeps the lists that it was made from, so they outlast its parent and have its own k.
PLAIN_LISTS = {
    "top_k": "select run, user_id, item_id, old_rank as rank from geofair_moves where old_rank <= k"
}


def rebuilt(store: Store, view: str, replaced: Mapping[str, str]) -> str:
    """Return a subquery that gives the view with some of the tables or views that it reads replaced."""
    if not replaced:
        return f"{store.ns}.{view}"
    tables = {table: f"select * from {store.ns}.{table}" for table in statements("schema")}
    clause = with_clause([view], {**statements("views"), **tables, **replaced}, hint="not materialized ")
    return f"({clause} select * from {view})"
