"""Price the steps between the plain lists and the full repair."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.rerank import outcome
from geofair_db.rerank.fit import Fit, fit
from geofair_db.store import ndcg, repairs
from geofair_db.store.repairs import Request
from geofair_db.store.store import Store

MOST_STEPS = 100
# A step in between need only land within this part of the distance to the next.
STEP_PRECISION = 0.1


def frontier(
    store: Store,
    run: str,
    *,
    steps: int = 10,
    scheme: str | None = None,
    basis: str | None = None,
    k: int | None = None,
    passes: Literal["visibility", "both"] | None = None,
    per_segment: bool | None = None,
    protect_top: int | None = None,
    max_changes: int | None = None,
    order: Literal["rank", "score"] | None = None,
    allow_unlabelled: bool = False,
) -> pl.DataFrame:
    """Show disparity, score loss and NDCG at steps from the plain lists to the full repair.

    Each row is a re-rank at a smaller tolerance, with the largest gaps that it leaves. Nothing is written.
    """
    request = Request.among(locals())
    if not isinstance(steps, int) or not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps is a whole number from 1 to {MOST_STEPS}, not {steps}.")
    with store.reading(), repairs.prepared(store, run, request, allow_unlabelled=allow_unlabelled) as repair:
        stage, policy = repair.stage, repair.stage.policy
        scored = ndcg.has_test_ratings(store)

        def measured(columns: np.ndarray) -> dict[str, float]:
            shares = outcome.shares(stage, stage.tallies(columns))
            visibility, exposure = (
                float(np.abs(outcome.gaps(share, *policy.shares)).max()) for share in shares
            )
            cost = outcome.cost(stage, columns)
            return {
                "visibility_gap": visibility,
                "exposure_gap": exposure,
                "score_loss": cost.score_loss,
                "relative_score_loss": cost.score_loss / (abs(cost.plain_score) or np.nan),
                "lists_changed": cost.lists_changed,
            }

        plain = measured(stage.plain_lists)
        widest = max(plain["visibility_gap"], plain["exposure_gap"] * policy.both_passes)
        rows, lists = {}, {}

        def keep(step: int, columns: np.ndarray) -> None:
            rows[step] = {"tolerance": widest * (steps - step) / steps, **measured(columns)}
            if scored:
                lists[step] = repair.lists(columns)

        keep(0, stage.plain_lists)
        # The full repair comes first, so that it is the very one that `rerank` makes.
        keep(steps, fit(stage, policy).lists)
        fits: list[Fit] = []
        for step in range(1, steps):
            partly = replace(policy, tolerance=widest * (steps - step) / steps)
            fits.append(fit(stage, partly, start=_ahead(fits), roughly=STEP_PRECISION * widest / steps))
            keep(step, fits[-1].lists)
        in_order = [lists[step] for step in sorted(lists)]
        scores = (
            ndcg.unsaved_changes(store, repair.parent, policy.rails.k, lists[0], in_order) if scored else []
        )
    changes = [change for change, _ in scores] or [None] * len(rows)
    figures = pl.DataFrame([{"step": step, **rows[step]} for step in sorted(rows)]).fill_nan(None)
    return figures.hstack(ndcg.as_columns(changes)).with_columns(
        run=pl.lit(run),
        scheme=pl.lit(repair.scheme),
        basis=pl.lit(repair.basis),
        coproductions=pl.lit(repair.coproductions),
    )


def _ahead(fits: list[Fit]) -> Fit | None:
    """Return a start for the next step: the last prices, moved on as they moved before."""
    if len(fits) < 2 or fits[-1].shortfall.any():
        return fits[-1] if fits else None
    before, last = fits[-2:]
    return replace(last, admit=2 * last.admit - before.admit, position=2 * last.position - before.position)
