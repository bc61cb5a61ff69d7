"""What a repair costs, or would cost: in all, step by step, and user by user."""

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import ndcg
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.report import gains
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row
from geofair_db.report.wording import first_sentence
from geofair_db.solver.statuses import MISSED, OUT_OF_REACH
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal


def cost(data: ReportData, rules: list[Row], steps: int) -> Row | None:
    """Return what the judged repair cost or, for plain lists that miss a rule, what their repair costs.

    If they have no stored repair, a dry run prices one, unless `steps` is 0. Nor is there a price if they
    lack candidates: it would be that of a new order alone, and be taken for that of meeting the rules.
    """
    if data.repair:
        return _stored_cost(data, data.run)
    if data.lacks_candidates:
        return None
    if data.stored_repair:
        return _stored_cost(data, data.stored_repair.run)
    needed = any(rule["has_gap"] and rule["state"] in ("broken", "unchecked") for rule in rules)
    if not steps or data.is_log or not needed:
        return None
    return _dry_run_cost(data)


def _dry_run_cost(data: ReportData) -> Row:
    """Return the result of a dry run with the rules that it leaves `unmet`, or why it was `refused`."""
    try:
        made = data.call(data.verbs.rerank, data.run.run, dry_run=True, tolerance=data.policy.tolerance)
    except InputError as error:
        return {"refused": first_sentence(error)}
    unmet = made.outcomes.filter(pl.col("status").is_in([OUT_OF_REACH, MISSED, "adjusted"])).to_dicts()
    return vars(made) | {
        "relative_score_loss": made.relative_score_loss,
        "mean_loss": made.score_loss / made.users,
        "boosted": made.boosted.to_dicts(),
        "unmet": unmet,
    }


def _stored_cost(data: ReportData, repair: Run) -> Row:
    """Return a repair's row of `runs`, with its new items and its spread over users, segments and groups."""
    run = data.run_rows[repair.run] | data.new_items[repair.run]
    users = data.store.frame(
        f"""
        select user_loss.*, coalesce(segment, '{UNASSIGNED}') as segment
        from {data.store.ns}.user_loss
        left join {data.store.ns}.geofair_segments using (user_id)
        where run = {literal(run["run"])}
        order by user_id
        """
    )
    in_percent = not run["has_negative_scores"] and not users["relative_loss"].has_nulls()
    loss = pl.col("relative_loss" if in_percent else "score_loss")
    by_segment = users.group_by("segment").agg(
        users=pl.len(),
        changed=pl.col("changed").mean(),
        new_items=pl.col("new_items").mean(),
        mean=loss.mean(),
        worst=loss.max(),
    )
    groups = gains.of_groups(data, repair)
    change, withheld = _ndcg_change(data, repair)
    return run | {
        "in_percent": in_percent,
        "percentiles": np.quantile(users.select(loss).to_numpy(), np.linspace(0, 1, 101)).tolist(),
        "mean_loss": run["score_loss"] / run["users"],
        "worst_loss": users["score_loss"].max(),
        "worst_relative_loss": users["relative_loss"].max() if in_percent else None,
        "most_new_items": users["new_items"].max(),
        "mean_new_items": run["new_items"] / run["users"],
        "by_segment": by_segment.sort(-pl.col("mean"), "segment").to_dicts(),
        "groups": groups,
        "boosted": [group for group in groups if group["boosted"]],
        "ndcg": change,
        "ndcg_withheld": withheld,
    }


def _ndcg_change(data: ReportData, repair: Run) -> tuple[NdcgChange | None, str | None]:
    """Return a stored repair's change in NDCG, or why it is withheld. Both need test ratings."""
    if not ndcg.has_test_ratings(data.store):
        return None, None
    if reason := ndcg.withheld(data.store, repair):
        return None, reason
    change = data.ndcg_changes[repair.run]
    return change, None if change else ndcg.NO_RELEVANT_ITEM


def frontier(data: ReportData, steps: int) -> pl.DataFrame | None:
    """Return the steps from the plain lists to their full repair, under the judged run's guard rails."""
    had_gaps = any(rule["has_gap"] for rule in data.rules_before)
    if not steps or data.is_log or not had_gaps or data.run_row["parent_changed"] or data.lacks_candidates:
        return None
    policy = data.policy
    try:
        return data.call(
            data.verbs.frontier,
            data.run_row["parent_run"] or data.run.run,
            steps=steps,
            order=data.repair.order if data.repair else None,
            k=policy.k,
            passes=policy.passes,
            protect_top=policy.protect_top,
            max_changes=policy.max_changes,
            loss=policy.loss,
        )
    except InputError:
        return None
