"""What a repair costs, or would cost: in all, step by step, and user by user."""

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.report.choice import Row
from geofair_db.report.report_data import ReportData
from geofair_db.report.wording import cause
from geofair_db.solver.statuses import MISSED, OUT_OF_REACH
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.sqltext import literal


def cost(data: ReportData, rules: list[Row], steps: int) -> Row | None:
    """Return the bill of the repair that leads or, unless `steps` is 0, of one that the lead needs."""
    if data.repair:
        return _paid(data)
    needed = any(rule["off"] and rule["state"] in ("broken", "unchecked") for rule in rules)
    if not steps or data.is_log or not needed:
        return None
    try:
        made = data.call("rerank", data.run.run, dry_run=True, tolerance=data.policy.tolerance)
    except InputError as error:
        return {"refused": cause(error)}
    unmet = made.outcomes.filter(pl.col("status").is_in([OUT_OF_REACH, MISSED, "adjusted"])).to_dicts()
    return vars(made) | {"relative_score_loss": made.relative_score_loss, "unmet": unmet}


def _paid(data: ReportData) -> Row:
    store, run = data.store, data.run_row
    users = store.frame(
        f"select user_loss.*, coalesce(segment, '{UNASSIGNED}') as segment from {store.ns}.user_loss "
        f"left join {store.ns}.geofair_segments using (user_id) where run = {literal(run['run'])}"
    )
    in_percent = run["scored_by"] == "score" and not users["relative_loss"].has_nulls()
    loss = pl.col("relative_loss" if in_percent else "score_loss")
    by_segment = users.group_by("segment").agg(
        users=pl.len(), changed=pl.col("changed").mean(), median=loss.median(), worst=loss.max()
    )
    withheld = data.accuracy.get(run["run"], {}).get("withheld")
    return run | {
        "in_percent": in_percent,
        "percentiles": np.quantile(users.select(loss).to_numpy(), np.linspace(0, 1, 101)).tolist(),
        "worst_relative_loss": users["relative_loss"].max() if in_percent else None,
        "most_new_items": users["new_items"].max(),
        "new_slots": users["new_items"].sum(),
        "by_segment": by_segment.sort(-pl.col("worst"), "segment").to_dicts(),
        "ndcg": data.ndcg_changes.get(run["run"]) if data.accuracy and not withheld else None,
        "ndcg_withheld": withheld,
    }


def frontier(data: ReportData, steps: int) -> pl.DataFrame | None:
    """Return the steps from the lead's plain lists to their full repair, under the lead's guard rails."""
    if (
        not steps
        or data.is_log
        or not any(row["off"] for row in data.rules_before)
        or data.run_row["parent_changed"]
    ):
        return None
    rails = {name: vars(data.policy)[name] for name in ("k", "passes", "protect_top", "max_changes", "loss")}
    plain, order = data.run_row["parent_run"] or data.run.run, data.repair and data.repair.order
    try:
        return data.call("frontier", plain, steps=steps, order=order, **rails)
    except InputError:
        return None


def gains(data: ReportData) -> list[Row]:
    """Return the lead's `item_spread`. Group "" has the unlabelled items, and " " those with no rule."""
    ruled = {(row["scheme"], row["group_name"]) for row in data.rules_before}
    rows = data.views([data.run], data.policy.schemes).item_spread(groups=ruled).to_dicts()

    def named_and_largest_first(row: Row) -> tuple[str, bool, bool, float, str]:
        name = row["group_name"]
        return row["scheme"], name in ("", " "), name == "", -row["new_slots"], name

    return sorted((row for row in rows if row["new_slots"] > 0), key=named_and_largest_first)
