"""Read a run's lists."""

import polars as pl

from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.verbs.export import lists_select


def lists(store: Store, run: str, *, all_candidates: bool = False) -> pl.DataFrame:
    """Return a run's top k as user_id, item_id, rank and model_score, in order of user and rank."""
    with store.reading():
        runs.find(store, run)
        return store.frame(lists_select(store, run, all_candidates=all_candidates)).drop("score")
