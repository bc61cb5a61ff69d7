"""Load the segment of each user."""

import dataclasses
from typing import Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, ReadOptions, Role, Source, open_source, user_role
from geofair_db.ingest.ids import matching
from geofair_db.ingest.labels import relabelling, segments
from geofair_db.ingest.table import loading
from geofair_db.results import Result
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted


@dataclasses.dataclass(frozen=True)
class LoadedSegments(Result):
    """The number of users in each segment, largest first, and of the runs' users that have none."""

    segments: pl.DataFrame
    run_users: int
    unassigned: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        users = counted(int(self.segments["users"].sum()), "user")
        names = listed(self.segments["segment"].to_list())
        rest = "Users with no segment"
        if self.run_users:
            rest = f"Users of the runs with no segment: {self.unassigned:,} of {self.run_users:,}. Such users"
        return "\n".join(
            [
                f"Loaded {users} in {counted(self.segments.height, 'segment')}: {names}.",
                f'{rest} form the segment "{UNASSIGNED}".',
                *self.notes,
            ]
        )


def load_segments(
    store: Store,
    source: Source | None = None,
    *,
    user: Column | None = None,
    segment: Column | None = None,
    allow_empty_segments: bool = False,
    allow_mismatch: bool = False,
    replace: bool = False,
    **reading: Unpack[ReadOptions],
) -> LoadedSegments:
    """Load each user's segment, such as their market.

    The columns are user_id and segment.
    Users with no row or an empty cell form the segment `unassigned`.
    """
    other_names = ("country", "country_code", "user_country", "region")
    roles = [
        dataclasses.replace(user_role(user), fallback=["id"]),
        Role("segment", segments.SEGMENT_NAMES, segment, complete=False, fallback=other_names),
    ]
    with loading(store, source) as readable:
        relabelling.make_room(store, "geofair_segments", "segments", replace=replace)
        with open_source(store, readable, roles, **reading) as table:
            rows, notes = segments.with_segments(table.frame())
        rows = rows.drop_nulls().unique().sort("user_id", "segment")
        _refuse_several_segments(rows, table.label)
        rows = rows.filter(pl.col("segment") != UNASSIGNED)
        if rows.is_empty():
            raise InputError(
                f"No user has a segment in {quoted(table.label)}. Name the right column with --segment."
            )
        store.insert("geofair_segments", rows)
        notes += matching.check_segments(store, allow_mismatch=allow_mismatch).notes
        notes += segments.check_targets(store, allow_empty_segments=allow_empty_segments)
        notes += segments.check_catalogue(store, allow_empty_segments=allow_empty_segments)
        run_users, assigned = store.rows(
            f"""
            select count(*), count(segment)
            from (select distinct user_id from {store.ns}.geofair_top where rank = 1)
            left join {store.ns}.geofair_segments using (user_id)
            """
        )[0]
        sizes = rows.group_by("segment").len("users").sort("users", "segment", descending=[True, False])
        return LoadedSegments(sizes, run_users, run_users - assigned, (table.read, *notes))


def _refuse_several_segments(rows: pl.DataFrame, source_label: str) -> None:
    """Refuse a user with more than one row. The rows are distinct, and sorted by user."""
    repeated = rows.filter(pl.col("user_id").is_duplicated())
    if repeated.is_empty():
        return
    users = repeated["user_id"]
    first, second = repeated["segment"].head(2)
    raise InputError(
        f"{quoted(source_label)} gives {counted(users.n_unique(), 'user')} more than one segment "
        f"(first: user {quoted(users[0])}, in {quoted(first)} and {quoted(second)}). Keep one for each user."
    )
