"""Measure a frame or arrays of lists in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.ingest import Source
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.metrics.selection import CountedLists, Selection
from geofair_db.metrics.views import Views
from geofair_db.onecall.label_lookup import join, labelled
from geofair_db.options import explained
from geofair_db.policies import audit
from geofair_db.rank_weights import LOG, RankWeights, checked, weights
from geofair_db.reranking import output
from geofair_db.reranking.in_memory_run import hold
from geofair_db.store import runs
from geofair_db.verbs.measure import in_reading_order


@explained
def measure(
    lists: Source | Arrays,
    countries: Source | Database,
    *,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    k: int = 10,
    per_segment: bool | None = None,
    order: ListOrder | None = None,
    user_ids: ArrayLike | None = None,
    segments: Source | None = None,
    ratings: Source | None = None,
    rank_weights: RankWeights = LOG,
    traffic: Source | None = None,
    min_score: float | None = None,
    allow_unlabelled: bool = False,
    allow_mismatch: bool = False,
) -> Any:
    """Show how far each group's visibility and exposure in the top k are from its target.

    `lists` is what `rerank` takes or returns. The rows are those of the view `disparity`, or with segments
    of `disparity_by_segment`, in pandas for a pandas frame and else in Polars. Nothing is stored.
    """
    runs.check_k(k)
    per_segment = segments is not None if per_segment is None else per_segment
    schemes = [scheme] if isinstance(scheme, str) else list(scheme or [])
    if isinstance(lists, np.ndarray) and lists.dtype.kind != "f":  # Ids, as `rerank` returns them.
        order = order or "rank"
    by_rank, grid = weights(checked(rank_weights), k), CandidateMatrix.of(lists, user_ids, order)
    with labelled(countries, segments, ratings) as store:
        for name in schemes if schemes else (None,):
            audit.check_request(store, name, basis, per_segment=per_segment)
        held = hold(store, lists, grid, k=k, order=order, min_score=min_score)
        if held.may_repeat:
            held.refuse_repeats(np.arange(k), np.arange(k) < held.lengths[:, None])
        joined = join(store, held, k, per_segment=per_segment, traffic=traffic, allow_mismatch=allow_mismatch)
        user, rank, spots = held.top(k)
        slots = {
            "segment": joined.segments.fill_null("").gather(user),
            "profile_id": joined.profiles.take(joined.items.take(spots), mode="clip"),
            "rank": rank,
            "slots": np.ones(len(user)) if joined.traffic is None else joined.traffic[user],
        }
        counted = CountedLists(pl.DataFrame(slots), by_rank.tolist(), per_segment)
        views = Views(store, Selection(schemes=schemes, lists=counted))
        rows = views.disparity(basis=basis, per_segment=per_segment)
    if not rows.height:
        raise InputError("There is nothing to measure: no item has a label in these schemes.")
    # One segment without labels is shown as it is. What counts is the share of the whole.
    sizes = dict(pl.DataFrame(slots).group_by("segment").agg(pl.sum("slots")).rows())
    size = pl.col("segment").replace_strict(sizes) / sum(sizes.values()) if per_segment else 1
    parts = rows.select("scheme", "^segment$", part=pl.col("unknown_share") * size).unique(
        ["scheme", *["segment"] * per_segment]
    )
    for name, share in sorted(parts.group_by("scheme").agg(pl.sum("part").round(12)).rows()):
        audit.check_labelled(store, None, name, share, allow_unlabelled=allow_unlabelled)
    rows = in_reading_order(rows)
    return rows if isinstance(lists, pl.LazyFrame) else output.as_frame(rows, lists, {})
