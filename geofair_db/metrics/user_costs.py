"""What a repair cost its users, for the gate's limits on that: the worst loss, and the fall in NDCG."""

import math
from collections.abc import Sequence

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.selection import Selection
from geofair_db.metrics.views import Views
from geofair_db.policies import reranks
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import quoted

NOT_A_REPAIR = "it was not made by rerank"


def worst_loss(store: Store, run: Run, segments: Sequence[str]) -> float:
    """Return the largest part of their plain list's score that any user lost, in these segments or in all."""
    if run.kind != "reranked":
        raise _unknown_loss(run, NOT_A_REPAIR)
    if Views(store, Selection([run])).new_items()["has_negative_scores"].any():
        record = reranks.read(store, run)
        by_rank = record is not None and record.scored_by == "rank"
        cause = "it was re-ranked by its ranks" if by_rank else "its plain lists have negative scores"
        raise InputError(
            f"A loss as a share of the score means nothing for run {quoted(run.run)}, since {cause}. "
            "In place of --max-user-loss, re-rank with --max-changes, or check --max-ndcg-drop."
        )
    in_segments = f"list_contains($segments, coalesce(segments.segment, '{UNASSIGNED}'))"
    worst, users_without_score = store.rows(
        f"""
        select coalesce(max(relative_loss), 0), count_if(relative_loss is null and score_loss > 0)
        from {store.ns}.user_loss as losses
        left join {store.ns}.geofair_segments as segments using (user_id)
        where losses.run = $run and (len($segments) = 0 or {in_segments})
        """,
        {"run": run.run, "segments": list(segments)},
    )[0]
    if users_without_score:
        raise _unknown_loss(run, "a user's plain list has a score of 0")
    return worst


def _unknown_loss(run: Run, reason: str) -> InputError:
    return InputError(f"The users' loss in run {quoted(run.run)} is not known: {reason}.")


def ndcg_change(store: Store, run: Run, segments: Sequence[str]) -> ndcg.NdcgChange:
    """Return what the repair did to the NDCG of the users in these segments, or of all."""
    reason = ndcg.withheld(store, run) if run.kind == "reranked" else NOT_A_REPAIR
    change = None if reason else ndcg.stored_changes(store, run.run, list(segments)).get(run.run)
    if change is None or not math.isfinite(change.change):
        raise InputError(
            f"The fall in NDCG of run {quoted(run.run)} is not known: {reason or ndcg.NO_RELEVANT_ITEM}."
        )
    return change
