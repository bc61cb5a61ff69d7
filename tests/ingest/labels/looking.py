"""Read the label views into plain dictionaries."""

import polars as pl


def memberships(db, scheme):
    rows = db._store.rows("select item_id, group_name, weight from item_groups where scheme = ?", [scheme])
    assert len(rows) == len({row[:2] for row in rows})
    return {(item, group): weight for item, group, weight in rows}


def representation(db, scheme, basis="items"):
    query = "select group_name, representation from representation where scheme = ? and basis = ?"
    return dict(db._store.rows(query, [scheme, basis]))


def show(db, lists, run="model"):
    """Load each user's list as a run."""
    rows = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
    frame = pl.DataFrame(rows, schema=["user_id", "item_id", "rank"], orient="row")
    db.load_candidates(frame, run=run, allow_mismatch=True)
