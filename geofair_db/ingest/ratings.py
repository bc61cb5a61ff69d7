"""Work out, for the ratings of some users, which of them count and which side of the split each is on."""

import math

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.times import REST
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

PART_BY_WORD = {"train": "train", "training": "train", "test": "test", "testing": "test"}


def with_times_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """Move each time up by as few floats as will keep it after the user's earlier ones, and drop `REST`.

    Nanoseconds since 1970 are finer than a float, and the latest rating and a split go by their order.
    As a loop over a user's distinct times, this would be `new[i] = max(old[i], new[i - 1] + 1)`, counted in
    floats: 5, 5, 5, 9 become 5, 6, 7, 9. That is `i` plus the running maximum of `old[i] - i`.
    """
    exact_order = ["user_id", "timestamp", pl.col(REST).fill_null(0)]
    rows = rows.with_row_index().sort(exact_order)
    times = rows["timestamp"].to_numpy()
    # Floats of one sign count up with their bits.
    bits = np.abs(times).view(np.int64) * np.sign(times).astype(np.int64)
    numbered = rows.select("user_id", old=pl.Series(bits), i=pl.struct(exact_order).rle_id())
    new_bits = numbered.select((pl.col("old") - pl.col("i")).cum_max().over("user_id") + pl.col("i"))
    new_times = np.copysign(new_bits.to_series().abs().to_numpy().view(np.float64), times)
    return rows.with_columns(timestamp=new_times).sort("index").drop("index", REST)


def is_latest(rows: pl.DataFrame) -> pl.Series:
    """Mark, of each user's ratings of one item, that with the greatest timestamp, or else the last."""
    rows = rows.with_row_index()
    if "timestamp" in rows:
        rows = rows.sort("timestamp", maintain_order=True)
    marked = rows.select("index", is_latest=pl.struct("user_id", "item_id").is_last_distinct())
    return marked.sort("index")["is_latest"]


def parts_of(cells: pl.Series, header: str, part: str | None) -> pl.Series:
    """Return the side of each row. With `part`, the column may hold any words but those of the other side."""
    parts = cells.str.to_lowercase().replace_strict(PART_BY_WORD, default=part, return_dtype=pl.String)
    wrong = parts.is_null() if part is None else parts != part
    if wrong.any():
        fault = f"although --part is {part}" if part else 'which is neither "train" nor "test"'
        raise InputError(
            f"Column {quoted(header)} holds {quoted(cells.filter(wrong)[0])}, {fault}. "
            "Load the train and test rows together without --part, or each side on its own with it."
        )
    return parts


def check_rating_options(implicit_value: float | None, min_relevant_rating: float | None) -> None:
    """Refuse a rating that is not a finite number."""
    for value in (implicit_value, min_relevant_rating):
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            raise InputError(
                f"--implicit-value and --min-relevant-rating take a number, not {quoted(value)}."
            )


def refuse_leaks(store: Store, ratings: str) -> None:
    """Refuse a pair that is on both sides of the split. `ratings` is SQL for a table of them."""
    pairs, first = store.rows(
        f"""
        select count(*), min((user_id, item_id))
        from (select distinct user_id, item_id from {ratings} where part = 'test')
        semi join (from {ratings} where part = 'train') using (user_id, item_id)
        """
    )[0]
    if pairs:
        raise InputError(
            f"The training and test ratings share {counted(pairs, 'user-item pair')} (first: user "
            f"{quoted(first[0])}, item {quoted(first[1])}), so a model would see its own test. "
            "Keep each pair on one side, or load all ratings and run `split`."
        )
