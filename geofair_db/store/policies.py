"""Read memberships and targets into the arrays that the re-ranker takes."""

import numpy as np
import polars as pl

from geofair_db.rerank.members import Members, distinct_patterns
from geofair_db.store.labels import BUILT_IN_BASES, UNKNOWN
from geofair_db.store.store import Store


def read_groups(store: Store, scheme: str) -> tuple[list[str], str, str]:
    """Return the scheme's groups with `unknown` last, its rule for co-productions and its fingerprint."""
    rows = store.rows(
        f"select group_name, coproductions, labels_id from {store.ns}.geofair_groups where scheme = ?",
        [scheme],
    )
    return sorted((row[0] for row in rows), key=lambda name: (name == UNKNOWN, name)), rows[0][1], rows[0][2]


def read_members(store: Store, scheme: str, groups: list[str]) -> tuple[Members, np.ndarray]:
    """Return the scheme's patterns of membership, and the pattern of each profile."""
    entries = store.frame(
        f"select profile_id, group_name, weight from {store.ns}.geofair_profiles where scheme = ?", [scheme]
    )
    profile, group = entries["profile_id"].to_numpy(), numbered(entries["group_name"], groups)
    order = np.lexsort((group, profile))
    profiles, owner = np.unique(profile[order], return_inverse=True)
    members, patterns = distinct_patterns(
        owner, group[order], entries["weight"].to_numpy()[order], len(groups)
    )
    pattern_of = np.zeros(profiles[-1] + 1, dtype=np.int32)
    pattern_of[profiles] = patterns
    return members, pattern_of


def read_ranges(
    store: Store, scheme: str, basis: str, segments: list[str | None], groups: list[str]
) -> list[np.ndarray]:
    """Return the lowest and highest share of each segment and group, or NaN where there is no target."""
    # For a built-in basis, the simpler view takes half the time to plan.
    columns, view = "min_share, max_share", "geofair_ranges"
    if basis in BUILT_IN_BASES:
        columns, view = "share as min_share, share as max_share", "geofair_shares"
    rows = store.rows(
        f"""
        select segment, group_name, {columns} from {store.ns}.{view}
        where scheme = ? and basis = ? and pooled = {segments == [None]}
        """,
        [scheme, basis],
    )
    schema = {"segment": pl.String, "group_name": pl.String, "min_share": pl.Float64, "max_share": pl.Float64}
    return grids(pl.DataFrame(rows, schema, orient="row"), segments, groups, "min_share", "max_share")


def grids(
    rows: pl.DataFrame, segments: list[str | None], groups: list[str], *columns: str
) -> list[np.ndarray]:
    """Return columns of rows by segment and group_name as arrays, with NaN where there is no row."""
    segment, group = numbered(rows["segment"], segments), numbered(rows["group_name"], groups)
    known = (segment >= 0) & (group >= 0)
    found = np.full((len(columns), len(segments), len(groups)), np.nan)
    found[:, segment[known], group[known]] = rows.select(columns).to_numpy().T[:, known]
    return list(found)


def numbered(names: pl.Series, known: list[str] | list[str | None]) -> np.ndarray:
    """Return each name's place among the known ones, or -1. The one segment of all users has no name."""
    places = {name or "": place for place, name in enumerate(known)}
    return np.fromiter((places.get(name or "", -1) for name in names.to_list()), np.int32, len(names))
