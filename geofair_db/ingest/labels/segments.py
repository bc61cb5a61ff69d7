"""Check the segments that users, targets and the catalogue name against each other."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.labels.own_labels import tidied
from geofair_db.limits import MAX_SEGMENTS
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted

SEGMENT_NAMES = ("segment", "segment_name", "segment_id", "user_segment", "market", "territory")


def with_segments(rows: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the rows with a tidy column `segment`, all null if they had none, and notes."""
    if "segment" not in rows:
        return rows.with_columns(segment=pl.lit(None, pl.String)), ()
    rows, notes = tidied(rows, "segment", reserved=UNASSIGNED)
    if (count := rows.filter(pl.col("segment") != UNASSIGNED)["segment"].n_unique()) > MAX_SEGMENTS:
        raise InputError(
            f"There are {count:,} segments, and the limit is {MAX_SEGMENTS:,}. Merge the small ones, "
            "or name another column with --segment."
        )
    return rows, notes


def check_named(
    store: Store, *, allow_empty_segments: bool, basis: tuple[str, str] | None = None, catalogue: bool = False
) -> tuple[str, ...]:
    """Refuse a segment that no user has, since a rule for it would bind nobody. Return notes on what passed.

    Only the targets of one scheme and `basis`, or only the `catalogue`, are checked if one of them is given.
    """
    ns = store.ns
    audiences = store.rows(f"select segment from {ns}.geofair_populations where not pooled order by 1")
    held = [name for (name,) in audiences if name != UNASSIGNED]
    naming = {}
    if not catalogue:
        for scheme, name, segments in store.rows(
            f"""
            select scheme, basis, list(distinct segment) from {ns}.geofair_own_targets
            where segment is not null group by all order by all
            """
        ):
            if basis in (None, (scheme, name)):
                naming[f"The targets {quoted(name)} of scheme {quoted(scheme)} name"] = segments
    if basis is None:
        rows = store.rows(f"select distinct segment from {ns}.geofair_catalogue where segment is not null")
        naming["The catalogue names"] = [name for (name,) in rows]
    notes = []
    for who, segments in naming.items():
        if not (empty := sorted(set(segments) - {*held, UNASSIGNED} if held else segments)):
            continue
        found = f"{who} {counted(len(empty), 'segment')} that no user has: {listed(empty)}."
        if held and not allow_empty_segments:
            raise InputError(
                f"{found} The users' segments are {listed(held)}, and an empty cell stands for all. "
                "Correct the name, or pass --allow-empty-segments."
            )
        notes.append(found if held else f"{found} Load the users' segments with load-segments.")
    return tuple(notes)
