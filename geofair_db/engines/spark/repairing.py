"""Fit prices on a sample of a frame, correct them over all of it, and apply them."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from geofair_db.engines.spark.correcting import PRICES, TIE_TERM, correct
from geofair_db.engines.spark.input_stats import InputStats
from geofair_db.engines.spark.job import SparkJob
from geofair_db.engines.spark.pool import SparkPool
from geofair_db.engines.spark.ratings import count_ratings
from geofair_db.engines.spark.sample import Sampler, prepared_sample
from geofair_db.engines.spark.scoring import AllScores
from geofair_db.errors import InputError, OutOfReachError
from geofair_db.option_help import in_python
from geofair_db.options import with_options_of, with_unpacked_options
from geofair_db.policies import policy_options
from geofair_db.policies.policy_options import RankOrScore, RepairOptions
from geofair_db.rank_weights import LOG, RankWeights
from geofair_db.reranking import recommending
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.cost import cost
from geofair_db.solver.repair import apply
from geofair_db.solver.statuses import sentences
from geofair_db.warehouse.specs import RerankSpec

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class SparkRepaired:
    """The lists, each group's prices and shares over all users, and how many of the users the fit saw.

    `recommendation` advises another loss if the default falls hard on some user of the sample.
    """

    lists: "DataFrame"
    outcomes: pl.DataFrame
    users: int
    sampled_users: int
    recommendation: str | None = None


@with_unpacked_options
def repair(
    candidates: "DataFrame",
    labels: Any,
    *,
    order: RankOrScore | None = None,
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
    **policy: Unpack[RepairOptions],
) -> SparkRepaired:
    """Fit prices on a sample, correct them by counts over all users, and apply them.

    The options of a policy are those of `Database.rerank`, and `k` is 10 by default. An exact target is met
    to within `precision`, and a floor or a cap to the letter. The sample has about `sample_rows` rows
    at most.
    """
    asked = policy_options.asked_among({**policy, "order": order})
    if asked.setdefault("per_segment", segments is not None) != (segments is not None):
        raise InputError(
            "In Spark, lists are repaired per segment if segments are given. Leave out per_segment."
        )
    if not 0 < precision < 1 or sample_rows < 1:
        raise InputError("precision must be a share such as 0.0003, and sample_rows must be 1 or more.")
    with SparkJob.opened(candidates, labels, segments, traffic) as job:
        rated = count_ratings(job, ratings, labels, asked.get("basis") or "items")
        stats = InputStats.of(job, min_score)
        scores = AllScores(job, stats, asked)
        scores.check_loss()
        holds_zeros = scores.holds_zeros()
        sampler = Sampler(job, stats.sizes, sample_rows, _count_groups(job, asked.get("scheme", "")))
        loading = {
            "k": asked.get("k", 10),
            "rank_weights": rank_weights,
            "min_score": stats.min_score,
            "allow_mismatch": allow_mismatch,
        }
        # If the corrections do not settle, start again with a larger sample, as long as there is room.
        while True:
            rows = sampler.draw()
            with (
                prepared_sample(
                    job,
                    rows,
                    asked,
                    loading,
                    rated,
                    allow_unlabelled=allow_unlabelled,
                    holds_zeros=holds_zeros,
                ) as sample,
                closing(SparkPool(job, sample, _spec(sample, stats))) as all_users,
            ):
                both_passes = sample.policy.both_passes
                corrected = correct(sample.pool, sample.limits, all_users, precision, both_passes=both_passes)
                if not corrected.settled and sampler.grow():
                    continue
                missed = sentences(corrected.outcomes)
                if strict and missed:
                    raise OutOfReachError("\n".join(missed))
                advice = None if "loss" in asked else _recommendation(sample, corrected.trial, scores)
                lists = all_users.lists()
                return SparkRepaired(lists, corrected.outcomes, stats.users, sample.parent.users, advice)


def _recommendation(sample: Prepared, trial: np.ndarray, scores: AllScores) -> str | None:
    """Return the advice of reranking/recommending.py, from what the final prices cost the sampled users."""
    pool = sample.pool
    # The sample alone rules out most scores, before any work is done.
    unprotected = pool.score[:, sample.policy.protect_top :]
    if sample.scored_by != "score" or not 0 < unprotected.max(initial=0) <= 1:
        return None
    pool.set_tie_terms(*trial[TIE_TERM, :, 0])
    solution = apply(pool, sample.limits, trial[PRICES], both_passes=sample.policy.both_passes)
    return recommending.recommendation(cost(pool, solution.lists), scores.are_probabilities)


def _count_groups(job: SparkJob, scheme: str | Sequence[str]) -> int:
    schemes = [scheme] if isinstance(scheme, str) else scheme
    return job.db._store.value(f"select count(*) from geofair_groups where {policy_options.among(schemes)}")


def _spec(sample: Prepared, stats: InputStats) -> RerankSpec:
    """Return how Spark is to order and re-rank all candidates, so that it treats them as the sample was."""
    return RerankSpec.of(
        sample.policy,
        by_rank=sample.scored_by == "rank",
        input_order=sample.ranked_by == "input",
        numeric_items=stats.numeric_items,
        min_score=stats.min_score,
        holds_zeros=sample.scoring.holds_zeros and stats.has_zeros,
        users=stats.users,
    )


@with_options_of(repair)
def rerank(candidates: "DataFrame", labels: Any, **options: Any) -> "DataFrame":
    """Return each user's re-ranked top k: user_id, item_id, rank and model_score.

    The options are those of `repair`. A target that is not met brings a warning with the share reached,
    and so does a recommendation of another loss.
    """
    repaired = repair(candidates, labels, **options)
    advice = [in_python(repaired.recommendation)] if repaired.recommendation else []
    for line in [*sentences(repaired.outcomes), *advice]:
        warnings.warn(line, stacklevel=3)  # The caller is above the decorator's wrapper.
    return repaired.lists
