"""What every loader of labels does before and after it writes."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.ids import matching
from geofair_db.ingest.labels import targets
from geofair_db.store import history, labels
from geofair_db.store.store import Store
from geofair_db.text import quoted


def make_room(store: Store, table: str, what: str, *, replace: bool, **key: str) -> None:
    """Delete a table's rows with this key, once the figures that rest on them are in the history.

    Without `replace`, such rows are refused. `what` is the message's name for them.
    """
    where = " and ".join(["true", *(f"{column} = ${column}" for column in key)])
    if not store.rows(f"select 1 from {store.ns}.{table} where {where} limit 1", key):
        return
    if not replace:
        raise InputError(f"This database already has {what}. Pass --replace to overwrite.")
    history.record(store)
    store.execute(f"delete from {store.ns}.{table} where {where}", key)


def check_name(name: str, noun: str, reserved: tuple[str, ...]) -> None:
    """Refuse a name for a scheme or basis that is empty or ours."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A {noun} needs a name that is not empty.")
    if name.strip().lower() in reserved:
        raise InputError(f"The {noun} {quoted(name)} is built in. Choose another name.")


def numbered(rows: pl.DataFrame, label: str) -> pl.DataFrame:
    """Return each item's distinct labels with their position from 1, or one row of nulls if it has none.

    >>> numbered(pl.DataFrame({"item_id": [7, 8, 7, 7, 7], "c": [None, None, "US", "FR", "US"]}), "c").rows()
    [(7, 'US', 1), (7, 'FR', 2), (8, None, None)]
    """
    item = pl.col("item_id")
    pairs = rows.select("item_id", label).drop_nulls().unique(maintain_order=True)
    pairs = pairs.sort("item_id", maintain_order=True).with_row_index("row")
    # This numbers the rows within each item, as a window over a million items would, but faster.
    first_row_of_item = pl.when(item.ne_missing(item.shift())).then("row").forward_fill()
    pairs = pairs.select("item_id", label, position=pl.col("row") - first_row_of_item + 1)
    with_a_gap = rows.filter(pl.col(label).is_null()).select("item_id").unique().sort("item_id")
    unlabelled = with_a_gap.join(pairs, on="item_id", how="anti", maintain_order="left")
    return pl.concat([pairs, unlabelled], how="diagonal")


def finish(store: Store, loaded: str, *, drop_targets: bool, allow_mismatch: bool) -> tuple[str, ...]:
    """Derive the memberships, check what rests on them, and return notes.

    `loaded` is what `id_counts` calls the table that was written.
    """
    labels.rebuild(store)
    notes = matching.check_labels(store, loaded, allow_mismatch=allow_mismatch).notes
    return notes + targets.recheck(store, drop_targets=drop_targets)
