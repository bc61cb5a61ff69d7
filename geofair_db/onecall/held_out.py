"""Read the test ratings of one call, under the rules of a load but without storing them."""

from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Source, open_source
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.columns.times import REST
from geofair_db.ingest.columns.usual_roles import rating_roles
from geofair_db.ingest.ratings import PART_BY_WORD, check_rating_options, is_latest, with_times_apart
from geofair_db.metrics.selection import UnsavedTest
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


def read_test(store: Store, source: Source, options: dict[str, Any]) -> tuple[UnsavedTest, list[str]]:
    """Return the latest rating of each user and item, and notes. `options` are those of `load_ratings`."""
    columns = {
        name: options.pop(name, None) for name in ("user", "item", "rating", "timestamp", "part_column")
    }
    implicit_value = options.pop("implicit_value", None)
    min_relevant_rating = options.pop("min_relevant_rating", None)
    check_rating_options(implicit_value, min_relevant_rating)
    roles = rating_roles(columns, rated=implicit_value is not None or min_relevant_rating is not None)
    with open_source(store, source, roles, layout=layouts.ratings_layout, widen=False, **options) as table:
        rows = table.frame()
    notes = [table.unused_note] if table.unused_note else []
    if "part" in rows:
        rows = _test_part(rows, table.headers["part"])
        if rows.height < table.rows:
            notes.append(f"Left out {counted(table.rows - rows.height, 'row')} of other parts.")
    if REST in rows:
        rows = with_times_apart(rows)
    if "rating" not in rows:
        rows = rows.with_columns(rating=pl.lit(None, pl.Float64))
    if _may_repeat(rows):
        rows = rows.filter(is_latest(rows))
    is_implicit = pl.col("rating").is_null() | pl.col("rating").eq_missing(implicit_value)
    rows = rows.select("user_id", "item_id", "rating", is_implicit=is_implicit)
    return UnsavedTest(rows, min_relevant_rating), notes


def _test_part(rows: pl.DataFrame, header: str) -> pl.DataFrame:
    """Return the rows that are marked "test". A column that marks neither side may hold any words."""
    parts = rows["part"].str.to_lowercase().replace_strict(PART_BY_WORD, default=None, return_dtype=pl.String)
    if (parts == "test").any():
        return rows.filter(parts == "test")
    if (parts == "train").any():
        raise InputError(f'Column {quoted(header)} has "train" rows, and no "test" rows. Pass the test rows.')
    return rows


def _may_repeat(rows: pl.DataFrame) -> bool:
    """Say whether a user may have rated an item twice. Sorted hashes tell faster than the pairs."""
    hashes = np.sort(rows.select("user_id", "item_id").hash_rows().to_numpy())
    return bool((hashes[1:] == hashes[:-1]).any())
