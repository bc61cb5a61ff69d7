"""Count a frame's slots in Spark, and take the counts through the views on the driver."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from geofair_db.engines.disparity import top_k_steps
from geofair_db.engines.spark.census import Census
from geofair_db.engines.spark.job import Job, collect
from geofair_db.engines.spark.sample import FIRST_ROWS, Sampler, load
from geofair_db.engines.weighing import weight_steps
from geofair_db.errors import InputError
from geofair_db.rank_weights import LOG, RankWeights, checked, weights
from geofair_db.store import audit, policies
from geofair_db.text import quoted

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
    policies.asked_among({"k": k, "order": order})
    by_rank = pl.DataFrame({"run": "lists", "weight": weights(checked(rank_weights), k)})
    with Job.opened(lists, labels, segments, ratings, basis, traffic) as job:
        schemes = [scheme] if isinstance(scheme, str) else list(scheme or [])
        for name in schemes if schemes else (None,):
            audit.check_request(job.db._store, name, None, per_segment=False)
        job.check_segments(schemes, basis)
        ranked = "rank" in job.columns and order != "score"
        census = Census.of(job, min_score)
        numeric, min_score = census.numeric_items, census.min_score
        sample = Sampler(job, census.sizes, FIRST_ROWS, groups=0).draw()
        sample = sample if ranked else sample.drop("rank", strict=False)
        load(job, sample, order, k=k, min_score=min_score, allow_mismatch=allow_mismatch)
        run = pl.DataFrame({"run_id": 1, "run": "lists", "k": k})
        steps = top_k_steps(
            job.inputs, "{candidates}", k, ranked=ranked, numeric_items=numeric, min_score=min_score
        )
        steps["geofair_runs"] = "select 'lists' as run"
        steps |= weight_steps(job.inputs, k, LOG, None if traffic is None else "{traffic}")
        wanted = f"select * from geofair_slot_counts where pooled = {segments is None}"
        counts = collect(job.select(wanted, steps))
        if (idle := counts.filter(pl.sum("slots").over("segment") == 0)).height:
            raise InputError(f"The traffic gives no weight to segment {quoted(idle['segment'].min())}.")
        rows = job.view(
            "disparity_by_segment" if job.per_segment else "disparity",
            counts["segment"].unique().to_list() if job.per_segment else [],
            f"{policies.among(schemes) if schemes else 'true'} and basis = coalesce($basis, basis)",
            {"basis": basis},
            geofair_slot_counts=counts,
            geofair_runs=run,
            geofair_weight_by_rank=by_rank.with_row_index("rank", 1),
        )
        if rows.is_empty():
            if counts.height:
                audit.check_request(job.db._store, schemes[0] if schemes else None, basis, per_segment=False)
            raise InputError("There are no rows in the frame.")
        audit.check_labelled(
            job.db._store,
            None,
            *_least_labelled(rows, counts),
            allow_unlabelled=allow_unlabelled,
            way_out="pass allow_unlabelled=True",
        )
        keys = [key for key in ("scheme", "basis", "segment", "group_name") if key in rows.columns]
        return job.spark.createDataFrame(rows.drop("run").sort(keys).to_arrow())


def _least_labelled(rows: pl.DataFrame, counts: pl.DataFrame) -> tuple[str, float]:
    """Return the scheme in which most of all users' slots lack a label, and their share."""
    shares = rows.select(
        "scheme", "unknown_share", segment=pl.col("segment") if "segment" in rows else pl.lit("")
    )
    shares = shares.unique(["scheme", "segment"]).join(
        counts.group_by("segment").agg(pl.sum("slots")), on="segment"
    )
    unknown = (pl.col("unknown_share") * pl.col("slots")).sum() / pl.sum("slots")
    return shares.group_by("scheme").agg(share=unknown).sort(-pl.col("share"), "scheme").row(0)
