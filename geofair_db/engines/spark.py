"""Measure and re-rank a Spark DataFrame. Only labels, counts and a bounded sample reach the driver."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from geofair_db.engines.correcting import correct
from geofair_db.engines.disparity import top_k_steps
from geofair_db.engines.rule import Rule
from geofair_db.engines.spark_pool import SparkPool
from geofair_db.engines.spark_sample import Sampler, staged
from geofair_db.engines.spark_tables import Job, collect
from geofair_db.engines.weighing import weight_steps
from geofair_db.errors import InputError, OutOfReachError
from geofair_db.pricing.statuses import sentences
from geofair_db.rank_weights import LOG, RankWeights, checked, weights
from geofair_db.store import audit, policies, runs
from geofair_db.text import quoted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Repaired:
    """The lists, each group's prices and shares over all users, and how many of the users the fit saw."""

    lists: "DataFrame"
    outcomes: pl.DataFrame
    users: int
    sampled_users: int


def measure(
    lists: "DataFrame",
    labels: Any,
    *,
    k: int = 10,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    segments: "DataFrame | None" = None,
    ratings: "DataFrame | None" = None,
    rank_weights: RankWeights = LOG,
    traffic: "DataFrame | None" = None,
    min_score: float | None = None,
    allow_unlabelled: bool = False,
) -> "DataFrame":
    """Return the rows of the view `disparity`, or with `segments` those of `disparity_by_segment`.

    `lists` has user_id, item_id, and rank or score. `labels` is a frame of countries, or a `Database`.
    `traffic` has user_id and weight.
    """
    runs.check_k(k)
    by_rank = pl.DataFrame({"run": "lists", "weight": weights(checked(rank_weights), k)})
    with Job.opened(lists, labels, segments, ratings, basis, traffic) as job:
        schemes = [scheme] if isinstance(scheme, str) else list(scheme or [])
        for name in schemes if schemes else (None,):
            audit.check_request(job.db, name, None, per_segment=False)
        ranked = "rank" in job.columns
        numeric = job.inputs.item_type == "bigint" or (not ranked and Sampler(job, 0).numeric_items)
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
                audit.check_request(job.db, schemes[0] if schemes else None, basis, per_segment=False)
            raise InputError("There are no rows in the frame.")
        _check_labelled(rows, counts, allow_unlabelled)
        keys = [key for key in ("scheme", "basis", "segment", "group_name") if key in rows.columns]
        return job.spark.createDataFrame(rows.drop("run").sort(keys).to_arrow())


def _check_labelled(rows: pl.DataFrame, counts: pl.DataFrame, allow_unlabelled: bool) -> None:
    """Refuse lists in which no slot has a label or, unless allowed, under half of all users' slots do."""
    shares = rows.select(
        "scheme", "unknown_share", segment=pl.col("segment") if "segment" in rows else pl.lit("")
    )
    shares = shares.unique(["scheme", "segment"]).join(
        counts.group_by("segment").agg(pl.sum("slots")), on="segment"
    )
    labelled = ((1 - pl.col("unknown_share")) * pl.col("slots")).sum() / pl.sum("slots")
    scheme, share = shares.group_by("scheme").agg(share=labelled).sort("share", "scheme").row(0)
    if share == 0 or (share < 0.5 and not allow_unlabelled):
        raise InputError(
            f"Only {share:.1%} of the top-k slots have a label in scheme {quoted(scheme)}. Make the ids agree"
            + (", or pass allow_unlabelled=True." if share else ".")
        )


def rerank(candidates: "DataFrame", labels: Any, **options: Any) -> "DataFrame":
    """Return each user's re-ranked top k: user_id, item_id, rank and model_score.

    The options are those of `repair`. A target that is not met brings a warning with the share reached.
    """
    repaired = repair(candidates, labels, **options)
    for line in sentences(repaired.outcomes):
        warnings.warn(line, stacklevel=2)
    return repaired.lists


def repair(
    candidates: "DataFrame",
    labels: Any,
    *,
    segments: "DataFrame | None" = None,
    ratings: "DataFrame | None" = None,
    rank_weights: RankWeights = LOG,
    traffic: "DataFrame | None" = None,
    min_score: float | None = None,
    precision: float = 0.0003,
    sample_rows: int = 5_000_000,
    strict: bool = False,
    allow_unlabelled: bool = False,
    allow_mismatch: bool = False,
    **options: Any,
) -> Repaired:
    """Fit prices on a sample, correct them by counts over all users, and apply them.

    `options` are scheme, basis, k, passes, tolerance, protect_top, max_changes, loss and order, as for
    `Database.rerank`. An exact target is met to within `precision`, and a floor or a cap to the letter.
    The sample has about `sample_rows` rows at most.
    """
    if strays := options.keys() - (set(policies.OPTIONS) - {"per_segment"}):
        raise TypeError(f"repair() got an unexpected keyword argument {min(strays)!r}")
    asked = policies.asked_among(options | {"per_segment": segments is not None})
    if not 0 < precision < 1 or sample_rows < 1:
        raise InputError("precision is a share such as 0.0003, and sample_rows a number of rows from 1.")
    loading = {
        "k": asked.get("k", 10),
        "rank_weights": rank_weights,
        "min_score": min_score,
        "allow_mismatch": allow_mismatch,
    }
    with Job.opened(candidates, labels, segments, ratings, asked.get("basis", "items"), traffic) as job:
        schemes = np.atleast_1d(asked.get("scheme", "")).tolist()
        sampler = Sampler(
            job,
            sample_rows,
            job.db.value(f"select count(*) from geofair_groups where {policies.among(schemes)}"),
        )
        while True:
            with staged(job, sampler.draw(), asked, loading, allow_unlabelled=allow_unlabelled) as sample:
                rule = Rule(
                    policy=sample.policy,
                    by_rank=sample.scored_by == "rank",
                    input_order=sample.ranked_by == "input",
                    numeric_items=sampler.numeric_items,
                    min_score=sample.parent.min_score,
                )
                everyone, done = SparkPool(job, sample, rule, sampler.users), False
                try:
                    found = correct(
                        sample.pool, sample.limits, everyone, precision, both_passes=sample.policy.both_passes
                    )
                    if not found.settled and sampler.grow():
                        continue
                    if strict and (missed := sentences(found.outcomes)):
                        raise OutOfReachError("\n".join(missed))
                    done = True
                    return Repaired(
                        everyone.lists.drop("cell", "weight"),
                        found.outcomes,
                        sampler.users,
                        sample.parent.users,
                    )
                finally:
                    everyone.release(keep_lists=done)
