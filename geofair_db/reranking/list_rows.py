"""Turn the solver's lists, which are arrays of users x ranks, into rows."""

import numpy as np
import polars as pl

from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.solution import PoolLists


def shown(prepared: Prepared, lists: PoolLists) -> pl.DataFrame:
    """Return a row for each filled slot: user_no, user_id, rank, parent_rank and the source's own columns."""
    slots = np.flatnonzero(lists.score > -np.inf).astype(np.int32)
    user, place = np.divmod(slots, prepared.policy.k)
    return _rows(prepared, lists, slots).hstack([pl.Series("user_no", user), pl.Series("rank", place + 1)])


def displaced(prepared: Prepared, lists: PoolLists) -> pl.DataFrame:
    """Return a row for each item of the plain lists that these lists leave out."""
    k = prepared.policy.k
    # The pool's first k columns are the plain list. One more column here stands for all the deeper ones.
    is_left_out = np.ones((len(lists.column), k + 1), dtype=bool)
    np.put_along_axis(is_left_out, np.minimum(lists.column, k), False, axis=1)
    return _rows(prepared, PoolLists.plain(prepared.pool), np.flatnonzero(is_left_out[:, :k]))


def _rows(prepared: Prepared, lists: PoolLists, slots: np.ndarray) -> pl.DataFrame:
    """Return the candidates in some slots. The slot of a user's rank is user * k + rank - 1."""
    pool = prepared.pool
    columns = pool.rows(lists.row.take(slots)).to_dict()
    columns["parent_rank"] = columns.pop("rank")
    columns["user_id"] = pool.source.user_ids.gather(slots // prepared.policy.k)
    if prepared.scored_by == "score":
        columns["model_score"] = pl.Series(lists.score.take(slots))
    return pl.DataFrame(columns)
