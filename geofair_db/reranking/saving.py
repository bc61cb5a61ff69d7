"""Store repaired lists as a new run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from geofair_db.policies import reranks
from geofair_db.reranking import list_rows
from geofair_db.reranking.repairing import RepairedRun
from geofair_db.reranking.stored_candidates import has_numeric_items
from geofair_db.store.store import Store


def save(
    store: Store,
    repaired: RepairedRun,
    name: str,
    options: Mapping[str, Any],
    *,
    default_min_score: float | None,
    overwrite: bool,
) -> None:
    """Write the lists, the items that they displaced, the outcomes, and how the run was made.

    `options` are kept with the run. It inherits its parent's `min_score`, or else takes the default.
    """
    prepared = repaired.prepared
    parent = prepared.parent
    run = replace(
        parent,
        run=name,
        k=prepared.policy.k,
        kind="reranked",
        ranked_by="input",
        min_score=default_min_score if parent.min_score is None else parent.min_score,
    )
    tables = {
        "geofair_top": list_rows.shown(prepared, repaired.lists),
        "geofair_displaced": list_rows.displaced(prepared, repaired.lists),
        "geofair_outcomes": repaired.summary.outcomes,
    }
    reranks.write(store, run, _record(store, repaired), options, tables, overwrite=overwrite)


def _record(store: Store, repaired: RepairedRun) -> reranks.RerankRecord:
    prepared = repaired.prepared
    summary = repaired.summary
    return reranks.RerankRecord(
        policy=prepared.policy,
        parent_run=prepared.parent.run,
        parent_run_id=prepared.parent.run_id,
        labels_id=reranks.labels_id(store, prepared.policy),
        countries=reranks.countries_of(store, prepared.limits.groups),
        scored_by=prepared.scored_by,
        parent_ranked_by=prepared.ranked_by,
        numeric_items=has_numeric_items(store, prepared.parent),
        holds_zeros=prepared.scoring.holds_zeros,
        has_zeros=prepared.scoring.has_zeros,
        price_step=prepared.pool.price_step,
        lists_changed=summary.lists_changed,
        score_loss=summary.score_loss,
        plain_score=summary.plain_score,
        fitted_loss=summary.fitted_loss,
        loss_bound=summary.loss_bound,
    )
