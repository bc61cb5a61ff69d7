"""Count a frame's slots in Spark, and take the counts through the views on the driver."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from geofair_db.engines.spark.frames import collect, template_steps
from geofair_db.engines.spark.input_stats import InputStats
from geofair_db.engines.spark.job import SparkJob
from geofair_db.engines.spark.ratings import count_ratings
from geofair_db.engines.spark.sample import FIRST_ROWS, Sampler, load
from geofair_db.errors import InputError
from geofair_db.metrics.selection import CountedLists, CountedUsers, Selection
from geofair_db.metrics.views import Views
from geofair_db.policies import audit, policy_options
from geofair_db.rank_weights import LOG, RankWeights, checked, weights
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN
from geofair_db.warehouse.specs import PlainOrder

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def measure(
    lists: "DataFrame",
    labels: Any,
    *,
    k: int = 10,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    order: Literal["rank", "score"] | None = None,
    segments: "DataFrame | None" = None,
    ratings: "DataFrame | None" = None,
    rank_weights: RankWeights = LOG,
    traffic: "DataFrame | None" = None,
    min_score: float | None = None,
    allow_unlabelled: bool = False,
    allow_mismatch: bool = False,
) -> "DataFrame":
    """Return the rows of the view `disparity`, or with `segments` those of `disparity_by_segment`.

    `lists` has user_id, item_id, and rank or score. `labels` is a frame of countries, or a `Database`.
    `traffic` has user_id and weight.
    """
    policy_options.asked_among({"k": k, "order": order})
    exposure_of_rank = weights(checked(rank_weights), k).tolist()
    schemes = [scheme] if isinstance(scheme, str) else list(scheme or [])
    with SparkJob.opened(lists, labels, segments, traffic) as job:
        store = job.db._store
        rated = count_ratings(job, ratings, labels, basis)
        for name in schemes if schemes else [None]:
            audit.check_request(store, name, None, per_segment=False)
        job.check_segments(schemes, basis)

        ranked = "rank" in job.columns and order != "score"
        stats = InputStats.of(job, min_score)
        # The sample is loaded only for a load's checks. The figures come from all rows.
        sample = Sampler(job, stats.sizes, FIRST_ROWS, groups=0).draw()
        sample = sample if ranked else sample.drop("rank", strict=False)
        load(job, sample, order, k=k, min_score=stats.min_score, allow_mismatch=allow_mismatch)

        counts = _slot_counts(job, stats, k, ranked=ranked)
        users = CountedUsers(counts["segment"].unique().to_list() if job.per_segment else [], rated)
        selection = Selection(
            schemes=schemes, lists=CountedLists(counts, exposure_of_rank, job.per_segment), users=users
        )
        with store.reading():
            rows = Views(store, selection).disparity(basis=basis or None, per_segment=job.per_segment)
        if rows.is_empty():
            audit.check_request(store, schemes[0] if schemes else None, basis, per_segment=False)
            raise InputError("There is nothing to measure: no item has a label in these schemes.")
        _check_labelled(job, counts, rows["scheme"].unique().sort(), allow_unlabelled)
        keys = [key for key in ("scheme", "basis", "segment", "group_name") if key in rows.columns]
        return job.spark.createDataFrame(rows.drop("run").sort(keys).to_arrow())


def _slot_counts(job: SparkJob, stats: InputStats, k: int, *, ranked: bool) -> pl.DataFrame:
    order = PlainOrder(
        by_rank=ranked, input_order=ranked, numeric_items=stats.numeric_items, min_score=stats.min_score
    )
    steps = template_steps("top_k_steps", job.ids, order, "{candidates}", k)
    steps |= template_steps("traffic_steps", job.ids, "{traffic}" if job.has_traffic else None)
    steps["geofair_runs"] = "select 'lists' as run"
    counts = collect(
        job.select(f"select * from geofair_list_counts where pooled = {not job.per_segment}", steps)
    )
    idle = counts.filter(pl.sum("slots").over("segment") == 0)
    if idle.height:
        raise InputError(f"The traffic gives no weight to segment {quoted(idle['segment'].min())}.")
    return counts


def _check_labelled(job: SparkJob, counts: pl.DataFrame, schemes: pl.Series, allow_unlabelled: bool) -> None:
    """Refuse lists whose slots mostly lack a label."""
    unknown = job.db.frame("select scheme, profile_id from geofair_profiles where group_name = ?", [UNKNOWN])
    for scheme in schemes:
        slots = counts.join(unknown.filter(scheme=scheme), on="profile_id")["slots"]
        share = round(float(slots.sum()) / float(counts["slots"].sum()), 12)
        audit.check_labelled(job.db._store, None, scheme, share, allow_unlabelled=allow_unlabelled)
