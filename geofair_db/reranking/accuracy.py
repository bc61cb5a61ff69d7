"""Score the solver's lists against the test ratings, without storing them first."""

from collections.abc import Sequence

import numpy as np

from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.solution import PoolLists
from geofair_db.store.store import Store

# The steps of the usual frontier. More are scored in turns, so that memory does not grow with them.
SCORED_AT_ONCE = 11


def ndcg_changes(
    store: Store, prepared: Prepared, shown: Sequence[np.ndarray]
) -> list[tuple[NdcgChange | None, str | None]]:
    """Return, for each `PoolLists.shown`, its change in NDCG from the plain lists, or why that is withheld.

    Call it after the block of `prepare`, which keeps DuckDB to less memory than joins with the ratings need.
    """
    pool = prepared.pool
    plain = PoolLists.plain(pool).shown
    item_ids = pool.rows(slice(None))["item_id"]
    changes: list[tuple[NdcgChange | None, str | None]] = []
    for start in range(0, len(shown), SCORED_AT_ONCE):
        lists = [plain, *shown[start : start + SCORED_AT_ONCE]]
        changes += ndcg.unsaved_changes(store, prepared.parent, pool.source.user_ids, item_ids, lists)
    return changes
