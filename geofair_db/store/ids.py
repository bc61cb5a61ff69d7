"""Keep one type for each kind of id across all tables."""

from typing import Literal

from geofair_db.store import schema
from geofair_db.store.duckdb_version import IS_DUCKDB_1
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
    text_ids = [*schema.text_ids(store.con, store.ns, "geofair_impressions"), column]
    for table, statement in statements("schema").items():
        if f" {column} bigint" not in statement:
            continue
        if IS_DUCKDB_1:
            _make_again(store, table, text_ids)
        else:
            store.execute(f"alter table {store.ns}.{table} alter {column} type varchar")
    if store.holds_runs:
        schema.create_views(store.con, store.ns)


def _make_again(store: Store, table: str, text_ids: list[str]) -> None:
    """DuckDB 1 cannot commit a transaction that deletes a table's rows and then alters it."""
    store.execute(f"create temp table geofair_widened as from {store.ns}.{table}")
    store.execute(f"drop table {store.ns}.{table}")
    schema.create_table(store.con, store.ns, table, text_ids=text_ids)
    store.execute(f"insert into {store.ns}.{table} by name from {schema.TEMPORARY}.geofair_widened")
    store.execute(f"drop table {schema.TEMPORARY}.geofair_widened")
