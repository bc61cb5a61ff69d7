"""Find the labels, the segments and the traffic of candidates in memory.

Ids that do not match are refused, as in a load.
"""

import numpy as np
import polars as pl

from geofair_db.ingest.ids import matching
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.reranking.in_memory_run import NAME, InMemoryRun
from geofair_db.reranking.item_profiles import ItemProfiles, comparable
from geofair_db.reranking.sources import RunUsers
from geofair_db.solver.indexing import places_below
from geofair_db.store import labels, weights
from geofair_db.store.store import Store

# Item ids are compared with the labels in every top k, and in the whole lists of about this many users.
CHECKED_USERS = 30


def look_up_items(
    store: Store, profiles: ItemProfiles, run: InMemoryRun, k: int, *, allow_mismatch: bool
) -> np.ndarray:
    """Return the number in `profiles` of the item at each offset of the run."""
    numbers = profiles.numbers(run.items)
    users = len(run.lengths)
    is_checked_whole = np.arange(users) % (1 + users // CHECKED_USERS) == 0
    user, place = places_below(np.where(is_checked_whole, run.lengths, np.minimum(run.lengths, k)))
    offsets = run.starts[user] + place
    # If every one of these items is listed, the ids match, and the slower comparison is not needed.
    if profiles.of_numbers(numbers.take(offsets)).min() == 0:
        matching.check_unstored_items(
            store, id_counts_of(run.items.gather(offsets)), allow_mismatch=allow_mismatch
        )
    return numbers


def look_up_users(
    store: Store, run: InMemoryRun, *, per_segment: bool, traffic: pl.DataFrame | None, allow_mismatch: bool
) -> RunUsers:
    """Return the run's users with their segments from the store, and their weights from `traffic`."""
    if per_segment:
        rows = store.frame(f"select user_id as id, segment from {store.ns}.geofair_segments")
        rows = _row_of_each_user(run, rows, "the segment table", allow_mismatch=allow_mismatch)
        segments = rows["segment"].fill_null(labels.UNASSIGNED)
    else:
        segments = pl.Series(dtype=pl.String).clear(len(run.user_ids))
    if traffic is None:
        return RunUsers(ids=run.user_ids, segments=segments, traffic=None)
    rows = traffic.select(id="user_id", weight="weight")
    rows = _row_of_each_user(run, rows, "the traffic", allow_mismatch=allow_mismatch)
    return RunUsers(ids=run.user_ids, segments=segments, traffic=_relative(store, rows["weight"], segments))


def id_counts_of(ids: pl.Series, name: str = f"the {NAME}") -> IdCounts:
    """Return the distinct ids, each with its number of rows. `name` is for messages."""
    if ids.dtype != pl.String:
        ids = ids.cast(pl.Int64)
    return IdCounts(name, ids.alias("id").value_counts(name="rows").cast({"rows": pl.Int64}))


def _row_of_each_user(
    run: InMemoryRun, rows: pl.DataFrame, name: str, *, allow_mismatch: bool
) -> pl.DataFrame:
    """Return the row whose `id` is that of each user, or a row of nulls. `name` is for messages."""
    users = run.user_ids
    matching.check_unstored_users(
        id_counts_of(users), id_counts_of(rows["id"], name), allow_mismatch=allow_mismatch
    )
    return users.to_frame("id").join(
        comparable(rows, users.dtype), on="id", how="left", maintain_order="left"
    )


def _relative(store: Store, given_weights: pl.Series, segments: pl.Series) -> np.ndarray:
    """Return each user's weight over the mean weight. A user with no weight gets the mean."""
    given = given_weights.to_frame("weight").with_row_index("user_id")
    with store.registered(given) as name:
        rows = weights.relative(store, f"select user_id from {name}", given.drop_nulls(), NAME)
    relative = rows.sort("user_id")["weight"]
    weights.refuse_idle(NAME, sorted(set(segments) - set(segments.filter(relative > 0))))
    return relative.to_numpy()
