"""Read how much each user counts."""

from typing import NamedTuple, Unpack

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import USER_FALLBACKS, USER_NAMES, Role
from geofair_db.ingest.request import ReadOptions, Source
from geofair_db.ingest.table import open_source
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

# No option names these columns, so messages give this in the place of one.
_WAY_OUT = 'the first line "user_id,weight"'
_ROLES = [
    Role("user_id", USER_NAMES, kind="id", fallback=USER_FALLBACKS, option=_WAY_OUT),
    Role(
        "weight",
        ("weight", "traffic"),
        kind="number",
        fallback=("visits", "sessions", "requests", "impressions", "count"),
        option=_WAY_OUT,
    ),
]


class Traffic(NamedTuple):
    """One row per user_id, with a weight that is not negative, and what to tell the user about the source."""

    rows: pl.DataFrame
    notes: tuple[str, ...]


def read_traffic(
    store: Store, source: Source, *, widen: bool = True, **reading: Unpack[ReadOptions]
) -> Traffic:
    """Read and check each user's weight."""
    with open_source(store, source, _ROLES, widen=widen, **reading) as table:
        rows = table.frame()
    for wrong, fault, remedy in (
        (pl.col("weight") < 0, "a negative weight", "Give weights of 0 or more."),
        (pl.col("user_id").is_duplicated(), "several rows", "Add them up, to one row per user."),
    ):
        users = rows.filter(wrong)["user_id"].unique()
        if not users.is_empty():
            raise InputError(
                f"The traffic in {quoted(table.label)} has {fault} for {counted(len(users), 'user')} "
                f"(first: user {quoted(users.min())}). {remedy}"
            )
    notes = (f"For the traffic: {table.read}",) if table.unused_note else ()
    return Traffic(rows, notes)
