"""Price the steps between the plain lists and the full repair."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.policies import policy_options
from geofair_db.progress import stepping
from geofair_db.report import terminal_tables
from geofair_db.reranking.preparing import prepared
from geofair_db.result_frame import ResultFrame
from geofair_db.solver.cost import cost
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import PoolLists
from geofair_db.store.store import Store

MOST_STEPS = 100
# A step in between need only land within this part of the distance to the next.
STEP_PRECISION = 0.1


def frontier(
    store: Store,
    run: str,
    *,
    steps: int = 10,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    k: int | None = None,
    passes: Literal["visibility", "both"] | None = None,
    per_segment: bool | None = None,
    protect_top: int | None = None,
    max_changes: int | None = None,
    loss: Literal["score", "relative"] | None = None,
    order: Literal["rank", "score"] | None = None,
    allow_unlabelled: bool = False,
) -> pl.DataFrame:
    """Show disparity, score loss and NDCG at steps from the plain lists to the full repair.

    Each row is a re-rank at a smaller tolerance, with the largest gaps that it leaves. Nothing is written.
    """
    asked = policy_options.asked_among(locals())
    if not isinstance(steps, int) or not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps is a whole number from 1 to {MOST_STEPS}, not {steps}.")
    with store.reading(), ExitStack() as fitting:
        ready = fitting.enter_context(prepared(store, run, asked, allow_unlabelled=allow_unlabelled))
        pool, limits, policy = ready.pool, ready.limits, ready.policy
        scored, rows, shown = ndcg.has_test_ratings(store), {}, {}
        widest = float(np.abs(limits.gaps(pool.plain))[: 1 + policy.both_passes].max())

        def keep(step: int, lists: PoolLists) -> None:
            (visibility, exposure), bill = (
                np.abs(limits.gaps(lists.tally)).max(axis=(1, 2)).tolist(),
                cost(pool, lists),
            )
            rows[step] = {
                "step": step,
                "tolerance": widest * (steps - step) / steps,
                "visibility_gap": visibility,
                "exposure_gap": exposure,
                "score_loss": bill.score_loss,
                "relative_score_loss": bill.relative_score_loss,
                "lists_changed": bill.lists_changed,
            }
            if scored:
                shown[step] = lists.shown

        keep(0, PoolLists.plain(pool))
        # The full repair comes first, so that it is the very one that `rerank` makes.
        keep(steps, ready.fit().lists)
        before = last = np.zeros((2, *limits.free.shape))
        for step in stepping(range(1, steps), "steps"):
            partly = replace(limits, tolerance=widest * (steps - step) / steps)
            # Each step starts from the last prices, moved on as they moved before.
            start, roughly = 2 * last - before, STEP_PRECISION * widest / steps
            made = repair(pool, partly, both_passes=policy.both_passes, start=start, roughly=roughly)
            before, last = made.prices if made.shortfalls else last, made.prices
            keep(step, made.lists)
        fitting.close()  # The fit keeps DuckDB to less memory than its joins with the ratings need.
        scores = ready.ndcg_changes(store, [shown[step] for step in sorted(shown)]) if scored else []
    changes = [change for change, _ in scores] or [None] * len(rows)
    figures = pl.DataFrame(
        [rows[step] for step in sorted(rows)], schema_overrides={"relative_score_loss": pl.Float64}
    )
    figures = figures.hstack(ndcg.as_columns(changes)).with_columns(
        run=pl.lit(run),
        scheme=pl.lit(policy.scheme),
        basis=pl.lit(policy.basis),
        coproductions=pl.lit(ready.coproductions),
    )
    return ResultFrame.of(figures, terminal_tables.of_frontier, _curve)


def _curve(rows: pl.DataFrame) -> str:
    from geofair_db.report.charts import frontier_svg

    return frontier_svg(rows)
