"""Price the steps between the plain lists and the full repair."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import polars as pl

from geofair_db.metrics import ndcg
from geofair_db.options import with_unpacked_options
from geofair_db.policies import policy_options
from geofair_db.policies.policy_options import PolicyOptions, RankOrScore
from geofair_db.report import terminal_tables
from geofair_db.reranking.accuracy import ndcg_changes
from geofair_db.reranking.frontier import DEFAULT_STEPS, check_steps, figures_by_step
from geofair_db.reranking.stored_source import StoredSource
from geofair_db.result_frame import ResultFrame
from geofair_db.store.store import Store


@with_unpacked_options
def frontier(
    store: Store,
    run: str,
    *,
    steps: int = DEFAULT_STEPS,
    order: RankOrScore | None = None,
    allow_unlabelled: bool = False,
    **policy: Unpack[PolicyOptions],
) -> pl.DataFrame:
    """Show the trade-off between disparity and cost, in steps up to the full repair.

    Each row is a re-rank at a smaller tolerance, with the largest gaps that it leaves. Nothing is written.
    `relative_score_loss` is null if the plain lists have a negative score.
    """
    options = policy_options.asked_among({**policy, "order": order})
    check_steps(steps)
    with store.reading():
        source = StoredSource.named(store, run)
        scoring = partial(ndcg_changes, source) if ndcg.has_test_ratings(store) else None
        figures, notes = figures_by_step(source, options, steps, scoring, allow_unlabelled=allow_unlabelled)
    return as_result(figures, notes)


def as_result(figures: pl.DataFrame, notes: Sequence[str] = ()) -> ResultFrame:
    """Return the steps as a frame that shows as a table, and in a notebook as a curve too."""
    return ResultFrame.of(figures, partial(terminal_tables.of_frontier, notes=notes), _chart)


def _chart(rows: pl.DataFrame) -> str:
    from geofair_db.report.charts import frontier_svg  # Only a notebook needs it, and it is slow to import.

    return frontier_svg(rows, of="new_items")
