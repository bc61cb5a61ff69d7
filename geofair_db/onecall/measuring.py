"""Measure a frame or arrays of lists in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from geofair_db.database import Database
from geofair_db.ingest import Source
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.formats.arrays import Arrays, CandidateMatrix
from geofair_db.onecall.labels import open_labels
from geofair_db.options import explained
from geofair_db.policies import audit
from geofair_db.rank_weights import LOG, RankWeights, checked
from geofair_db.reranking import in_memory_figures, output
from geofair_db.reranking.in_memory_reading import read_run
from geofair_db.reranking.in_memory_source import InMemorySource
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
    rank_weights = checked(rank_weights)
    matrix = CandidateMatrix.of(lists, user_ids, order)
    with open_labels(countries, segments, ratings) as store:
        for name in schemes if schemes else (None,):
            audit.check_request(store, name, basis, per_segment=per_segment)
        source = InMemorySource(
            store=store,
            rows=read_run(store, lists, matrix, k=k, order=order, min_score=min_score),
            k=k,
            rank_weights=rank_weights,
            traffic=traffic,
            allow_mismatch=allow_mismatch,
        )
        rows = in_memory_figures.disparity(
            source, schemes, basis, per_segment=per_segment, allow_unlabelled=allow_unlabelled
        )
    rows = in_reading_order(rows)
    return rows if isinstance(lists, pl.LazyFrame) else output.as_frame(rows, lists, {})
