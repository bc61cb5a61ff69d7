"""What every loader of labels does before and after it writes."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.store import history, labels, matching, targets
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


def make_room(store: Store, table: str, what: str, *, replace: bool, **key: str) -> None:
    """Delete a table's rows with this key, once the figures that rest on them are in the history."""
    where = " and ".join(["true", *(f"{column} = ${column}" for column in key)])
    if not store.rows(f"select 1 from {store.ns}.{table} where {where} limit 1", key):
        return
    if not replace:
        raise InputError(f"This database already has {what}. Pass --replace. Nothing was written.")
    history.record(store)
    store.execute(f"delete from {store.ns}.{table} where {where}", key)


def check_name(name: str, noun: str, reserved: tuple[str, ...]) -> None:
    """Refuse a name for a scheme or basis that is empty or ours."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A {noun} needs a name that is not empty.")
    if name.strip().lower() in reserved:
        raise InputError(f"The {noun} {quoted(name)} is built in. Choose another name. Nothing was written.")


def numbered(rows: pl.DataFrame, label: str) -> pl.DataFrame:
    """Return each item's distinct labels with their position from 1, or one row of nulls if it has none.

    >>> numbered(pl.DataFrame({"item_id": [7, 8, 7, 7, 7], "c": [None, None, "US", "FR", "US"]}), "c").rows()
    [(7, 'US', 1), (7, 'FR', 2), (8, None, None)]
    """
    pairs = rows.select("item_id", label).drop_nulls().unique(maintain_order=True)
    pairs = pairs.sort("item_id", maintain_order=True).with_row_index("row")
    first_row = pl.when(pl.col("item_id").ne_missing(pl.col("item_id").shift())).then("row").forward_fill()
    pairs = pairs.select("item_id", label, position=pl.col("row") - first_row + 1)
    bare = rows.filter(pl.col(label).is_null()).select("item_id").unique().sort("item_id")
    return pl.concat(
        [pairs, bare.join(pairs, on="item_id", how="anti", maintain_order="left")], how="diagonal"
    )


def finish(
    store: Store, loaded: str, scheme: str | None = None, *, drop_targets: bool, allow_mismatch: bool
) -> tuple[str, ...]:
    """Derive the memberships, check all that rests on them, and return notes for the user.

    `loaded` is the table that has changed, and `scheme` the scheme of the user's own that has.
    """
    labels.rebuild(store)
    notes = _compare_listings(store, (loaded, scheme), allow_mismatch)
    notes += matching.check_labels(store, allow_mismatch=allow_mismatch).notes
    return notes + targets.recheck(store, drop_targets=drop_targets)


def _compare_listings(store: Store, loaded: tuple[str, str | None], allow_mismatch: bool) -> tuple[str, ...]:
    """Compare one listing of items with the others. Ids that differ would move items to 'rest' unseen."""
    listings: dict[tuple[str, str | None], str] = {
        ("geofair_item_countries", None): "the country table",
        ("geofair_catalogue", None): "the catalogue",
    }
    own = store.rows(f"select scheme from {store.ns}.geofair_schemes where grouped_by = 'item' order by 1")
    listings |= {("geofair_item_labels", name): f"scheme {quoted(name)}" for (name,) in own}
    notes: list[str] = []
    for other in listings if loaded in listings else ():
        # Two schemes may well list different items. Each is compared with the catalogue and the countries.
        if other != loaded and (other[1] is None or loaded[1] is None):
            notes += _compare(store, {key: listings[key] for key in (loaded, other)}, allow_mismatch)
    return tuple(notes)


def _compare(store: Store, pair: dict[tuple[str, str | None], str], allow_mismatch: bool) -> list[str]:
    new, old = (
        f"select distinct item_id from {store.ns}.{table}" + (" where scheme = ?" if scheme else "")
        for table, scheme in pair
    )
    shared, only_new, only_old, new_id, old_id, alike = store.rows(
        f"""
        with sides as (
            select item_id, ours.item_id is not null as is_new, theirs.item_id is not null as is_old
            from ({new}) as ours full join ({old}) as theirs using (item_id)
        ),
        -- Spreadsheets drop leading zeros, and add ".0" to whole numbers.
        alike as (
            select [min(item_id) filter (is_new), min(item_id) filter (is_old)] as ids
            from sides where is_new <> is_old and typeof(item_id) = 'VARCHAR'
            group by regexp_replace(lower(item_id::varchar), '^0+|\\.0+$', '', 'g')
            having bool_or(is_new) and bool_or(is_old)
        )
        select
            count(*) filter (is_new and is_old), count(*) filter (not is_old), count(*) filter (not is_new),
            min(item_id) filter (not is_old), min(item_id) filter (not is_new),
            (select (count(*), min(ids)) from alike)
        from sides
        """,
        [scheme for _, scheme in pair if scheme],
    )[0]
    ours, theirs = pair.values()
    if not only_new or not shared + only_old:
        return []
    found = f"Of {counted(shared + only_new, 'item')} in {ours}, {theirs} lacks {only_new:,}"
    respelt = alike[0] > 0.01 * (shared + min(only_new, only_old))
    if (respelt or min(only_new, only_old) > shared) and not allow_mismatch:
        new_id, old_id = alike[1] if respelt else (new_id, old_id)
        raise InputError(
            f"{found}: the ids seem not to match, as with {quoted(new_id)} here and {quoted(old_id)} there. "
            "Use the same ids in both, or pass --allow-mismatch. Nothing was written."
        )
    return [f"{found} (first: {quoted(new_id)})."]
