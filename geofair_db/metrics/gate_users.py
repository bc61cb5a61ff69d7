"""What a gate asks about the users: how many there are, and what the repair cost them."""

import math

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.periods import Period
from geofair_db.metrics.verdict import UNCHECKED
from geofair_db.store import runs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import quoted


def _among(store: Store, rows: str, segments: list[str], own: str = "null") -> str:
    """Return the rows of the users in some segments, or all. A row may have a segment of its `own`."""
    if not segments:
        return rows
    return f"""(
        select given.* from {rows} as given left join {store.ns}.geofair_segments as segments using (user_id)
        where coalesce({own}, segments.segment, '{UNASSIGNED}') in ({", ".join(map(literal, segments))})
    )"""


def count(store: Store, run: runs.Run, period: Period, segments: list[str]) -> int | None:
    """Count the users whose slots were checked. A log need not name them."""
    if run.kind == "served":
        served = f"(from {store.ns}.geofair_impressions where run_id = {run.run_id} and {period.where})"
        rows = _among(store, served, segments, "given.segment")
    else:
        rows = _among(
            store, f"(from {store.ns}.geofair_top where run_id = {run.run_id} and rank = 1)", segments
        )
    return store.value(f"select nullif(count(distinct user_id), 0) from {rows}")


def worst_loss(store: Store, run: runs.Run, segments: list[str]) -> float:
    """Return the largest part of their plain list's score that any user lost."""
    rows = _among(store, f"(from {store.ns}.user_loss where run = {literal(run.run)})", segments)
    figures = "coalesce(max(relative_loss), 0), count_if(relative_loss is null and score_loss > 0)"
    worst, unknown = store.rows(f"select {figures} from {rows}")[0]
    if run.kind != "reranked" or unknown:
        reason = "a user's plain list has a score of 0" if unknown else "it was not made by rerank"
        raise InputError(f"The users' loss in run {quoted(run.run)} is not known: {reason}. {UNCHECKED}")
    return worst


def ndcg_change(store: Store, run: runs.Run, segments: list[str]) -> ndcg.NdcgChange:
    """Return what the repair did to the NDCG of the users whose slots were checked."""
    reason = ndcg.withheld(store, run) if run.kind == "reranked" else "it was not made by rerank"
    change = None if reason else ndcg.stored_changes(store, run.run, segments).get(run.run)
    if change is None or not math.isfinite(change.change):
        raise InputError(
            f"The fall in NDCG of run {quoted(run.run)} is not known: "
            f"{reason or 'no user has a relevant test item'}. {UNCHECKED}"
        )
    return change
