"""Read what saved prices record about their run: where they come from, and which requests they suit.

It all comes from rows that every release has stored, so a re-rank spends no time on it.
"""

import json
from typing import Any

from geofair_db.policies import reranks
from geofair_db.policies.policy import Policy
from geofair_db.reranking.score_range import ScoreRange
from geofair_db.store import runs
from geofair_db.store.store import Store


def created_at(store: Store, run: runs.Run) -> str:
    """Return when a run was made, in ISO 8601."""
    moment = store.value(f"select created_at from {store.ns}.geofair_runs where run_id = {run.run_id}")
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def prices_from(store: Store, run: runs.Run) -> str | None:
    """Return the name of the run whose prices this one reused, if it did."""
    options = store.value(f"select options from {store.ns}.geofair_runs where run_id = {run.run_id}")
    return json.loads(options).get("prices_from")


def described(policy: Policy) -> dict[str, Any]:
    """Return the parts of a policy that have no field of their own in the JSON."""
    return {
        "schemes": list(policy.schemes),
        "basis": policy.basis,
        "per_segment": policy.per_segment,
        "tolerance": policy.tolerance,
        "rank_weights": policy.rank_weights,
    }


def score_range(store: Store, run: runs.Run, rerank: reranks.RerankRecord) -> ScoreRange | None:
    """Return the range of the scores that a run's prices were fitted on, or None if no score counted."""
    if rerank.scored_by != "score":
        return None
    run_id = _fitted_run(store, run).run_id
    # The plain top k is what the re-rank kept of it, and what it displaced.
    [(lowest, highest, least_spread, least_unit_spread)] = store.rows(
        f"""
        with plain as (
            select user_id, parent_rank, model_score from {store.ns}.geofair_top where run_id = $run_id
            union all
            select user_id, parent_rank, model_score from {store.ns}.geofair_displaced where run_id = $run_id
        ),

        by_user as (
            select min(model_score) as worst, max(model_score) as best, max(parent_rank) = $k as is_full
            from plain
            where parent_rank > $protected and parent_rank <= $k
            group by user_id
        )

        select
            min(worst),
            max(best),
            coalesce(min(best - worst) filter (is_full), 0),
            min(best - worst) filter (is_full and worst >= 0 and best > 0 and best < 1)
        from by_user
        """,
        {"run_id": run_id, "k": rerank.policy.k, "protected": rerank.policy.protect_top},
    )
    if lowest is None:
        return None
    return ScoreRange(
        lowest=lowest, highest=highest, least_spread=least_spread, least_unit_spread=least_unit_spread
    )


def _fitted_run(store: Store, run: runs.Run) -> runs.Run:
    """Follow --prices-from back towards the fit, as far as those runs are still stored."""
    by_name = {each.run: each for each in runs.every(store)}
    while True:
        name = prices_from(store, run)
        source = None if name is None else by_name.get(name)
        # Ids only rise, so a higher one belongs to a run that has taken the name since.
        if source is None or source.run_id >= run.run_id:
            return run
        run = source


def unlabelled_items(store: Store, run: runs.Run, rerank: reranks.RerankRecord) -> list[str]:
    """Return the run's candidates that no table of labels lists. With its parent gone, those of its lists."""
    rows = " union all ".join(
        f"select item_id from {store.ns}.{table} where run_id in ({run.run_id}, {rerank.parent_run_id})"
        for table in ("geofair_top", "geofair_deep", "geofair_displaced")
    )
    items = store.rows(
        f"""
        select item_id::varchar, listed.profile_id is not null
        from (select distinct item_id from ({rows}))
        left join {store.ns}.geofair_items as listed using (item_id)
        order by 1
        """
    )
    # If today's labels have none of the run's items, the two use different ids, which deserves the alarm.
    if not any(is_listed for _, is_listed in items):
        return []
    return [item for item, is_listed in items if not is_listed]
