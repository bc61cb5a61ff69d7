"""Check the segments that users, targets and the catalogue name against each other."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.labels.own_labels import tidied
from geofair_db.limits import MAX_SEGMENTS
from geofair_db.store import derived
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted

SEGMENT_NAMES = ("segment", "segment_name", "segment_id", "user_segment", "market", "territory")


def with_segments(rows: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the rows with a tidy column `segment`, all null if they had none, and notes."""
    if "segment" not in rows:
        return rows.with_columns(segment=pl.lit(None, pl.String)), ()
    rows, notes = tidied(rows, "segment", reserved=UNASSIGNED)
    count = rows.filter(pl.col("segment") != UNASSIGNED)["segment"].n_unique()
    if count > MAX_SEGMENTS:
        raise InputError(
            f"There are {count:,} segments, and the limit is {MAX_SEGMENTS:,}. Merge the small ones, "
            "or name another column with --segment."
        )
    return rows, notes


def check_targets(
    store: Store, *, allow_empty_segments: bool, only: tuple[str, str] | None = None
) -> tuple[str, ...]:
    """Check the segments that the targets name, or `only` those of one scheme and basis. Return notes."""
    named = store.rows(
        f"""
        select scheme, basis, list(distinct segment) from {store.ns}.geofair_own_targets
        where segment is not null group by all order by all
        """
    )
    notes: tuple[str, ...] = ()
    for scheme, basis, segments in named:
        if only is None or only == (scheme, basis):
            who = f"The targets {quoted(basis)} of scheme {quoted(scheme)} name"
            notes += _check_have_users(store, who, segments, allow_empty_segments)
    return notes


def check_catalogue(store: Store, *, allow_empty_segments: bool) -> tuple[str, ...]:
    """Check the segments that the catalogue names. Return notes."""
    rows = store.rows(f"select distinct segment from {store.ns}.geofair_catalogue where segment is not null")
    segments = [name for (name,) in rows]
    return _check_have_users(store, "The catalogue names", segments, allow_empty_segments)


def _check_have_users(store: Store, who: str, segments: list[str], allow_empty: bool) -> tuple[str, ...]:
    """Refuse a segment that no user has, since a rule for it would bind nobody.

    Until the users' segments are loaded, and with `allow_empty`, there is only a note.
    """
    if not segments:
        return ()
    of_users = [name for name in derived.segments(store) if name != UNASSIGNED]
    empty = set(segments) - {*of_users, UNASSIGNED} if of_users else set(segments)
    if not empty:
        return ()
    finding = f"{who} {counted(len(empty), 'segment')} that no user has: {listed(sorted(empty))}."
    if not of_users:
        return (f"{finding} Load the users' segments with load-segments.",)
    if not allow_empty:
        raise InputError(
            f"{finding} The users' segments are {listed(of_users)}, and an empty cell stands for all. "
            "Correct the name, or pass --allow-empty-segments."
        )
    return (finding,)
