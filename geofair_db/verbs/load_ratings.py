"""Load ratings or other interactions."""

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Source, SourceTable, open_source
from geofair_db.ingest.columns import layouts
from geofair_db.ingest.columns.times import REST
from geofair_db.ingest.ids import matching
from geofair_db.ingest.ordering import by_user
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store import history, lists, memory, split
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


@dataclass(frozen=True)
class LoadedRatings(Result):
    """The rows loaded, of which `repeats` do not count and `implicit` carry no opinion.

    `users` and `items` are those of all stored ratings, which after a load of one part includes the other.
    """

    read: str
    rows: int
    users: int
    items: int
    repeats: int
    implicit: int
    test_rows: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.read}\nLoaded {counted(self.rows, 'rating')}. "
            f"The ratings now cover {counted(self.users, 'user')} and {counted(self.items, 'item')}."
        ]
        counts = {
            "In the test part": self.test_rows,
            "Earlier ratings of the same user and item, stored but not counted": self.repeats,
            "Interactions without an opinion": self.implicit,
        }
        lines += [f"{what}: {count:,}." for what, count in counts.items() if count]
        return "\n  ".join([*lines, *self.notes])


def load_ratings(
    store: Store,
    source: Source | None = None,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    timestamp: Column | None = None,
    part: Literal["train", "test"] | None = None,
    part_column: Column | None = None,
    implicit_value: float | None = None,
    min_relevant_rating: float | None = None,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedRatings:
    """Load ratings or other interactions.

    With `part`, only that side of the split is written, and only it is replaced. Of a user's ratings of one
    item the latest counts: the one with the greatest timestamp, or else the last in the source.
    """
    if part not in (None, "train", "test") or (part and part_column is not None):
        raise InputError("Pass --part train, --part test or --part-column, and only one of them.")
    for value in (implicit_value, min_relevant_rating):
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            raise InputError(
                f"--implicit-value and --min-relevant-rating take a number, not {quoted(value)}."
            )
    needed = implicit_value is not None or (min_relevant_rating is not None and part != "train")
    columns = {
        "user": user,
        "item": item,
        "rating": rating,
        "timestamp": timestamp,
        "part_column": part_column,
    }
    roles = layouts.rating_roles(columns, rated=needed)
    scope = f"where part = '{part}'" if part else ""
    with loading(store, source) as readable, memory.bounded(store):
        ratings = f"{store.ns}.ratings {scope}"
        if (present := store.value(f"select count(*) from {ratings}")) and not replace:
            raise InputError(
                f"The database has {counted(present, f'{part} rating' if part else 'rating')} already. Pass "
                "--replace, or --part test to add the test side of a split."
            )
        with open_source(store, readable, roles, layout=layouts.ratings_layout, **reading) as table:
            history.record(store)
            store.execute(f"delete from {ratings}")
            _insert(store, table, part, implicit_value)
        _refuse_leaks(store)
        if min_relevant_rating is not None:
            store.execute(
                f"update {store.ns}.geofair_settings set min_relevant_rating = ?", [min_relevant_rating]
            )
        split.refresh(store, {"by": "loaded", "source": table.label}, same_training=part == "test")
        match = matching.check_ratings(store, allow_mismatch=allow_mismatch)
        notes = match.notes + split.outdated_notes(len(split.outdated(store)))
        if (least := store.value(f"select min_relevant_rating from {store.ns}.geofair_settings")) is not None:
            notes += (f"A test rating is relevant from {least:g} (--min-relevant-rating).",)
        repeats, implicit, tested = store.rows(
            f"select count_if(not is_latest), count_if(is_implicit), count_if(part = 'test') from {ratings}"
        )[0]
        return LoadedRatings(
            table.read, table.rows, match.users, match.items, repeats, implicit, tested, notes
        )


def _insert(store: Store, table: SourceTable, part: str | None, implicit_value: float | None) -> None:
    implicit = "true" if "rating" not in table else "rating is null"
    if implicit_value is not None:
        implicit += f" or rating = cast('{float(implicit_value)!r}' as double)"
    constants = [f"{implicit} as is_implicit"] + ([] if "part" in table else [f"'{part or 'train'}' as part"])
    writer = lists.Writer(store, "ratings", *constants)
    with closing(by_user(table, "rows")) as groups:
        for group in groups:
            rows = _with_times_apart(group.rows) if REST in table else group.rows
            rows = rows.with_columns(is_latest=_is_latest(rows) if group.may_repeat else True)
            writer.add(rows.with_columns(_parts(rows["part"], table, part)) if "part" in table else rows)
    writer.write()


def _with_times_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """Move each time up by as few floats as will keep it after the user's earlier ones.

    Nanoseconds since 1970 are finer than a float, and the latest rating and a split go by their order.
    """
    keys = "user_id", "timestamp", pl.col(REST).fill_null(0)
    rows = rows.with_row_index().sort(keys)
    times = rows["timestamp"].to_numpy()
    # Floats of one sign count up with their bits.
    bits = pl.Series(np.abs(times).view(np.int64) * np.sign(times).astype(np.int64))
    rows = rows.with_columns(bits=bits, step=pl.struct(keys).rle_id())
    apart = rows.select(
        (pl.col("bits") - pl.col("step")).cum_max().over("user_id") + pl.col("step")
    ).to_series()
    times = np.copysign(apart.abs().to_numpy().view(np.float64), times)
    return rows.with_columns(timestamp=times).sort("index").drop("index", "bits", "step", REST)


def _is_latest(rows: pl.DataFrame) -> pl.Series:
    rows = rows.with_row_index()
    if "timestamp" in rows:
        rows = rows.sort("timestamp", maintain_order=True)
    return rows.select("index", last=pl.struct("user_id", "item_id").is_last_distinct()).sort("index")["last"]


def _parts(cells: pl.Series, table: SourceTable, part: str | None) -> pl.Series:
    """Return the side of each row. With `part`, the column may hold any words but those of the other side."""
    parts = cells.str.to_lowercase().replace_strict(PARTS, default=part, return_dtype=pl.String)
    if (wrong := parts.is_null() if part is None else parts != part).any():
        fault = f"although --part is {part}" if part else 'which is neither "train" nor "test"'
        raise InputError(
            f"Column {quoted(table.headers['part'])} holds {quoted(cells.filter(wrong)[0])}, {fault}. "
            "Load the train and test rows together without --part, or each side on its own with it."
        )
    return parts


def _refuse_leaks(store: Store) -> None:
    pairs, first = store.rows(
        f"""
        select count(*), min((user_id, item_id))
        from (select distinct user_id, item_id from {store.ns}.ratings where part = 'test')
        semi join (from {store.ns}.ratings where part = 'train') using (user_id, item_id)
        """
    )[0]
    if pairs:
        raise InputError(
            f"The training and test ratings share {counted(pairs, 'user-item pair')} (first: user "
            f"{quoted(first[0])}, item {quoted(first[1])}), so a model would see its own test. "
            "Keep each pair on one side, or load all ratings and run `split`."
        )
