"""Repair at each of the steps between the plain lists and the full repair."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.progress import stepping
from geofair_db.reranking import cost_lines
from geofair_db.reranking.preparing import Prepared, prepare
from geofair_db.reranking.sources import CandidateSource
from geofair_db.solver.cost import cost
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import PoolLists

DEFAULT_STEPS = 10
MOST_STEPS = 100
# A step in between need only land within this part of the distance to the next.
STEP_PRECISION = 0.1
# Returns, for each `PoolLists.shown`, its change in NDCG or why that is withheld.
Scoring = Callable[[Prepared, Sequence[np.ndarray]], list[tuple[NdcgChange | None, str | None]]]


def check_steps(steps: int) -> None:
    """Refuse a number of steps that is out of range."""
    if not isinstance(steps, int) or not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be a whole number from 1 to {MOST_STEPS}, not {steps}.")


def figures_by_step(
    source: CandidateSource,
    options: Mapping[str, Any],
    steps: int,
    ndcg_changes: Scoring | None,
    *,
    allow_unlabelled: bool,
) -> tuple[pl.DataFrame, list[str]]:
    """Return a row for each step, and notes. Without `ndcg_changes`, the columns of NDCG are null."""
    rows = {}
    shown = {}
    with prepare(source, options, allow_unlabelled=allow_unlabelled) as prepared:
        for step, tolerance, lists in _lists_by_step(prepared, steps):
            rows[step] = {"step": step, "tolerance": tolerance, **_gaps_and_cost(prepared, lists)}
            if ndcg_changes:
                shown[step] = lists.shown
            del lists  # The last step's would otherwise be held while all are scored.
    source.refuse_repeats(prepared.pool)
    notes = [cost_lines.only_top_k(prepared.policy.k)] if prepared.pool.holds_only_top_k else []
    changes: list[NdcgChange | None] = [None] * len(rows)
    if ndcg_changes:
        scored = ndcg_changes(prepared, [shown[step] for step in sorted(shown)])
        changes = [change for change, _ in scored]
        notes += sorted({f"NDCG withheld: {reason}." for _, reason in scored if reason})

    may_be_null = {"median_old_rank": pl.Float64, "relative_score_loss": pl.Float64}
    figures = pl.DataFrame([rows[step] for step in sorted(rows)], schema_overrides=may_be_null)
    figures = figures.hstack(ndcg.as_columns(changes)).with_columns(
        run=pl.lit(source.run.run),
        scheme=pl.lit(prepared.policy.scheme),
        basis=pl.lit(prepared.policy.basis),
        coproductions=pl.lit(prepared.coproductions),
    )
    return figures, notes


def _lists_by_step(prepared: Prepared, steps: int) -> Iterator[tuple[int, float, PoolLists]]:
    """Yield each step with its tolerance and its lists. Step 0 is the plain lists."""
    pool = prepared.pool
    limits = prepared.limits
    policy = prepared.policy
    largest_gap = float(np.abs(limits.gaps(pool.plain))[: len(policy.measures)].max())
    yield 0, largest_gap, PoolLists.plain(pool)
    # The full repair comes first, so that it is the very one that `rerank` makes.
    yield steps, 0.0, prepared.fit().lists

    last_prices = np.zeros((2, *limits.free.shape))
    prices_before = last_prices
    for step in stepping(range(1, steps), "steps"):
        tolerance = largest_gap * (steps - step) / steps
        solution = repair(
            pool,
            replace(limits, tolerance=tolerance),
            both_passes=policy.both_passes,
            # The fit is quicker if it starts from the last prices, moved on as far as they moved before.
            start=2 * last_prices - prices_before,
            roughly=STEP_PRECISION * largest_gap / steps,
        )
        # Prices that could not reach a target say nothing about the next move.
        prices_before = solution.prices if solution.shortfalls else last_prices
        last_prices = solution.prices
        yield step, tolerance, solution.lists


def _gaps_and_cost(prepared: Prepared, lists: PoolLists) -> dict[str, Any]:
    visibility_gap, exposure_gap = np.abs(prepared.limits.gaps(lists.tally)).max(axis=(1, 2)).tolist()
    costs = cost(prepared.pool, lists)
    return {
        "visibility_gap": visibility_gap,
        "exposure_gap": exposure_gap,
        "score_loss": costs.score_loss,
        "relative_score_loss": None if costs.has_negative_scores else costs.relative_score_loss,
        "lists_changed": costs.lists_changed,
        "mean_new_items": costs.mean_new_items,
        "median_old_rank": costs.median_old_rank,
    }
