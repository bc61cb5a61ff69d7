"""Find the labels, the segments and the traffic of candidates that are held in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.database import Database, scratch_database
from geofair_db.ingest import Source
from geofair_db.ingest.candidates.traffic import read_traffic
from geofair_db.ingest.ids import matching
from geofair_db.ingest.ids.id_counts import IdCounts
from geofair_db.reranking.in_memory_run import NAME, Held
from geofair_db.reranking.item_profiles import Items, comparable
from geofair_db.solver.indexing import places_below
from geofair_db.store import copying, labels, weights
from geofair_db.store.store import Store

# Item ids are compared with the labels in every top k, and in the whole lists of about this many users.
CHECKED_USERS = 30


@contextmanager
def labelled(
    countries: Source | Database, segments: Source | None, ratings: Source | None
) -> Iterator[Store]:
    """Yield a store with these labels, open to read. A `Database` of the caller's is never written to."""
    if isinstance(countries, Database) and segments is None and ratings is None:
        with countries._store.reading():
            yield countries._store
        return
    with scratch_database() as db:
        if isinstance(countries, Database):
            kept = {"geofair_segments": segments, "ratings": ratings}
            copying.copy_labels(
                countries._store, db._store, *(table for table, given in kept.items() if given is None)
            )
        else:
            db.load_countries(countries)
        if ratings is not None:
            db.load_ratings(ratings)
        if segments is not None:
            db.load_segments(segments)
        with db._store.reading():
            yield db._store


@dataclass(frozen=True)
class Joined:
    """The number of each spot's item and the profiles, as in `Items`, and each user's segment and weight."""

    items: np.ndarray
    profiles: np.ndarray
    segments: pl.Series
    traffic: np.ndarray | None


def join(
    store: Store, held: Held, k: int, *, per_segment: bool, traffic: Source | None, allow_mismatch: bool
) -> Joined:
    """Look everything up, and refuse ids that do not match, as a load does."""
    listed = Items(store, held.items.dtype)
    items, profiles = listed.numbers(held.items), listed.profiles
    whole = np.arange(len(held.lengths)) % (1 + len(held.lengths) // CHECKED_USERS) == 0
    user, place = places_below(np.where(whole, held.lengths, np.minimum(held.lengths, k)))
    if profiles.take(items.take(spots := held.starts[user] + place), mode="clip").min() == 0:
        matching.check_unstored_items(store, _side(held.items.gather(spots)), allow_mismatch=allow_mismatch)

    users, segments, weight = held.user_ids, pl.Series(dtype=pl.String).clear(len(held.user_ids)), None
    if per_segment:
        given = store.frame(f"select user_id as id, segment from {store.ns}.geofair_segments")
        segments = _of_users(users, given, "the segment table", allow_mismatch).fill_null(labels.UNASSIGNED)
    if traffic is not None:
        given = read_traffic(store, traffic, widen=False).select(id="user_id", weight="weight")
        weight = _relative(store, _of_users(users, given, "the traffic", allow_mismatch), segments)
    return Joined(items, profiles, segments, weight)


def _side(used: pl.Series, name: str = f"the {NAME}") -> IdCounts:
    used = used if used.dtype == pl.String else used.cast(pl.Int64)
    return IdCounts(name, used.alias("id").value_counts(name="rows").cast({"rows": pl.Int64}))


def _of_users(users: pl.Series, given: pl.DataFrame, name: str, allow_mismatch: bool) -> pl.Series:
    """Return the second column of `given` for each user, or null."""
    matching.check_unstored_users(_side(users), _side(given["id"], name), allow_mismatch=allow_mismatch)
    return users.to_frame("id").join(
        comparable(given, users.dtype), on="id", how="left", maintain_order="left"
    )[:, 1]


def _relative(store: Store, visits: pl.Series, segments: pl.Series) -> np.ndarray:
    given = visits.to_frame("weight").with_row_index("user_id")
    with store.registered(given) as name:
        found = weights.relative(store, f"select user_id from {name}", given.drop_nulls(), NAME)
    weight = found.sort("user_id")["weight"]
    weights.refuse_idle(NAME, sorted(set(segments) - set(segments.filter(weight > 0))))
    return weight.to_numpy()
