"""Score the solver's lists against the test ratings, without storing them first."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.selection import Selection, UnsavedLists, UnsavedTest
from geofair_db.metrics.views import Views
from geofair_db.reranking.preparing import Prepared
from geofair_db.reranking.sources import CandidateSource
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import PoolLists
from geofair_db.store import memory

# The ratings are searched for the lists of about this many slots at a time, which bounds the memory.
SLOTS_AT_ONCE = 2_000_000


def ndcg_changes(
    source: CandidateSource, prepared: Prepared, shown: Sequence[np.ndarray], test: UnsavedTest | None = None
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return, for each `PoolLists.shown`, its change in NDCG from the plain lists, or why that is withheld.

    The test ratings are the store's own, unless others are given. Call it after the block of `prepare`,
    which keeps DuckDB to less memory than joins with the ratings need.
    """
    store = source.store
    pool = prepared.pool
    plain = PoolLists.plain(pool).shown
    versions = [plain, *shown]
    views = Views(store, Selection(test=test))
    with memory.bounded(store):
        is_seen, is_relevant = _rated_rows(views, source, pool, versions)
        scored_users, relevant = _users_with_relevant_items(views, pool.source.user_ids)

    slots = np.count_nonzero(plain >= 0)
    seen_shares = [np.count_nonzero(is_seen.take(rows)) / slots for rows in versions]
    unsaved = Views(store, Selection(lists=UnsavedLists(prepared.parent, seen_shares), test=test))
    # Given test ratings belong to no stored split, so only training items can withhold their figures.
    reasons = unsaved.withheld() if test is None or any(seen_shares) else {}

    def ndcg_of(rows: np.ndarray) -> np.ndarray:
        k = prepared.policy.k
        users, places = np.divmod(np.flatnonzero(is_relevant.take(rows).take(scored_users, axis=0)), k)
        return ndcg.by_user(users, places + 1, relevant, k)

    before = ndcg_of(plain)
    changes: list[tuple[NdcgChange | None, str | None]] = []
    for version, rows in enumerate(shown, start=1):
        reason = reasons.get(0) or reasons.get(version)
        changes.append((None if reason else NdcgChange.of(before, ndcg_of(rows)), reason))
    return changes


def _rated_rows(
    views: Views, source: CandidateSource, pool: Pool, versions: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the listed rows of the pool that their user has in training, and those that are relevant.

    The versions share most of their rows, and each is looked up once. A last, false entry serves the padding.
    """
    size = int(pool.row.max()) + 2
    is_listed = np.zeros(size, dtype=bool)
    for rows in versions:
        is_listed[rows] = True
    is_seen, is_relevant = np.zeros((2, size), dtype=bool)
    users_at_once = max(1, SLOTS_AT_ONCE // pool.constraints.k)
    for start in range(0, len(pool.row), users_at_once):
        rated = views.rated(_listed_pairs(source, pool, is_listed, slice(start, start + users_at_once)))
        is_seen[rated.filter("is_seen")["row"].to_numpy()] = True
        is_relevant[rated.filter("is_relevant")["row"].to_numpy()] = True
    return is_seen, is_relevant


def _listed_pairs(source: CandidateSource, pool: Pool, is_listed: np.ndarray, block: slice) -> pl.DataFrame:
    """Return row, user_id and item_id for each listed row of a block of users."""
    entries = np.flatnonzero(is_listed.take(pool.row[block]) & (pool.score[block] > -np.inf))
    users = block.start + entries // pool.row.shape[1]
    rows = pool.row[block].take(entries)
    item_ids = source.item_ids(pool, users=users, rows=rows)
    return pl.DataFrame({"row": rows, "user_id": pool.source.user_ids.gather(users), "item_id": item_ids})


def _users_with_relevant_items(views: Views, user_ids: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of those users, in the order of their ids, and how many such items each has."""
    counts = views.relevant_counts()
    users = pl.DataFrame({"user_id": user_ids.cast(counts["user_id"].dtype)}).with_row_index()
    scored = users.join(counts, on="user_id").sort("user_id")
    return scored["index"].to_numpy(), scored["relevant"].to_numpy()
