"""Load ratings or other interactions."""

from dataclasses import dataclass
from typing import Literal, Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import Column, ReadOptions, Role, Source, item_role, open_source, user_role
from geofair_db.store import history, split
from geofair_db.store.store import Store


@dataclass(frozen=True)
class LoadedRatings:
    rows: int

    def __str__(self) -> str:
        return f"Loaded {self.rows:,} ratings."


def load_ratings(
    store: Store,
    source: Source | None = None,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    timestamp: Column | None = None,
    part: Literal["train", "test"] | None = None,
    implicit_value: float | None = None,
    min_relevant_rating: float | None = None,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedRatings:
    """Load ratings or other interactions."""
    roles = [
        user_role(user),
        item_role(item),
        Role("rating", ("rating", "book_rating"), rating, "number", required=False, complete=False),
        Role("timestamp", ("timestamp",), timestamp, "time", required=False),
    ]
    with store.writing(create=True), open_source(store, source, roles, **reading) as table:
        where = f"where part = '{part}'" if part in ("train", "test") else ""
        if store.value(f"select count(*) from {store.ns}.ratings {where}") and not replace:
            raise InputError("There are ratings already. Pass --replace. Nothing was written.")
        history.record(store)
        store.execute(f"delete from {store.ns}.ratings {where}")
        rows = table.frame().with_columns(
            pl.lit(None, pl.Float64).alias(name) for name in ("rating", "timestamp") if name not in table
        )
        rows = rows.sort("timestamp", maintain_order=True).with_columns(
            part=pl.lit(part or "train"),
            is_latest=pl.struct("user_id", "item_id").is_last_distinct(),
            is_implicit=(pl.col("rating") == pl.lit(implicit_value, pl.Float64)).fill_null(False),
        )
        store.insert("ratings", rows)
        if min_relevant_rating is not None:
            store.execute(
                f"update {store.ns}.geofair_settings set min_relevant_rating = ?", [min_relevant_rating]
            )
        split.refresh(store, {"by": "loaded"})
        return LoadedRatings(table.rows)
