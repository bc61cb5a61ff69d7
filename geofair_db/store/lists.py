"""Store ranked candidates in the layout that the re-ranker reads."""

import polars as pl

from geofair_db.store.store import Store

# Most re-ranking needs only the ranks just below k, so those are stored apart from the deep ones.
NEAR_RANKS = 54


def append(store: Store, run_id: int, k: int, ranked: pl.DataFrame) -> None:
    """Append the whole lists of some users to a run.

    `ranked` has user_no, user_id, item_id, rank and model_score, sorted by user_no and rank. Ranks count from
    1 and a run's users from 0, both without gaps, and the numbering must not depend on the order of the input.
    Ids have the stored type, or are integers. Blocks of a million rows or more read back fastest.
    """
    rank = pl.col("rank")
    ranked = ranked.with_columns(run_id=pl.lit(run_id, pl.Int32))
    store.insert("geofair_top", ranked.filter(rank <= k))
    deep = ranked.drop("user_id")
    store.insert("geofair_deep", deep.filter(rank > k, rank <= k + NEAR_RANKS))
    store.insert("geofair_deep", deep.filter(rank > k + NEAR_RANKS))
