"""Keep one type for each kind of id across all tables."""

from typing import Literal

import polars as pl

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
    schema.create_views(store.con, store.ns)


def comparable(rows: pl.DataFrame, kind: pl.DataType) -> pl.DataFrame:
    """Return the rows whose `id` could equal an id of this type, with ids that compare with those."""
    if kind == pl.String or rows["id"].dtype != pl.String:
        return rows.cast({"id": pl.String if kind == pl.String else pl.Int64})
    number = pl.col("id").cast(pl.Int64, strict=False)
    return rows.filter(number.cast(pl.String) == pl.col("id")).with_columns(number)
