"""Keep one type for each kind of id across all tables."""

from typing import Literal

from geofair_db.store import schema
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store

IdColumn = Literal["user_id", "item_id"]
LogId = Literal[IdColumn, "request_id"]


def is_text(store: Store, column: LogId) -> bool:
    """Say whether these ids are stored as VARCHAR rather than BIGINT."""
    return column in schema.text_ids(store.con, store.ns, "geofair_impressions")


def widen(store: Store, column: LogId) -> None:
    """Store these ids as text from now on. Call it before inserting any id that is not a plain integer."""
    if is_text(store, column):
        return
    for table, statement in statements("schema").items():
        if f" {column} bigint" in statement:
            store.execute(f"alter table {store.ns}.{table} alter {column} type varchar")
    if store.holds_runs:
        schema.create_views(store.con, store.ns)
