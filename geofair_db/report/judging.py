"""Judge the lead: `gate` says whether each rule holds, and the statuses say how nearly, and why not."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import figures
from geofair_db.policies import grouping
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import MEASURES, Row, key
from geofair_db.report.wording import cause, decimals
from geofair_db.solver import statuses

# From the worst. A rule is `tolerated` if it is met only by the tolerance.
STATES = ("broken", "unchecked", "tolerated", "met")


def judge(data: ReportData) -> tuple[list[Row], str | None]:
    """Return every rule with its `state`, worst first, and the reason if `gate` gives no verdict."""
    period, passed, unchecked = data.period, {}, None
    try:
        cut = {"since": period.since, "until": period.until, "surface": period.surface}
        found = data.call(data.verbs.gate, data.run.run, tolerance=data.policy.tolerance, **cut)
        passed = {key(row): row["passed"] for row in found.groups.to_dicts()}
    except InputError as error:
        unchecked = cause(error) if data.run_row else None
    rows = list(data.rules_with_before().values())
    outcomes = {key(row): row for row in _outcomes(data, rows)} if passed and rows else {}
    rules = [_rule(row, passed.get(key(row)), outcomes.get(key(row), {})) for row in rows]
    return sorted(rules, key=_badness), unchecked


def _rule(row: Row, passed: bool | None, outcome: Row) -> Row:
    near = row["min_share"] == row["max_share"] and outcome.get("status") in ("met", "nearest")
    if passed:
        state = "tolerated" if row["has_gap"] else "met"
    else:
        state = "unchecked" if passed is None else "met" if near else "broken"
    off = row["has_gap"] or state == "broken"
    shown = decimals(row, [row[f"disparate_{measure}"] for measure in MEASURES] * off)
    why = {name: outcome.get(name) for name in ("status", "reason")}
    return row | why | {"state": state, "has_gap": off, "decimals": shown}


def _badness(rule: Row) -> tuple[float, ...]:
    """Among rules that hold, those that had furthest to go come first."""
    now, was = abs(rule["gap"]) * rule["has_gap"], (rule["before"] or rule)["gap"]
    return STATES.index(rule["state"]), -round(now, 10), -round(abs(was), 10), was


def _outcomes(data: ReportData, rules: list[Row]) -> list[Row]:
    """Return the statuses that a repair stored, which have its proofs, or else those of today's figures."""
    store, policy, run = data.store, data.policy, data.run
    same_limits = data.repair and data.repair.policy == policy and "make_up" not in data.options
    if same_limits and policy.both_passes and not data.run_row["stale"]:
        return data.query("select * from {ns}.rerank_outcomes where run = ?", run.run)
    shown = figures.served(store, run, data.period, schemes=policy.schemes, per_segment=policy.per_segment)
    segments, groups = shown["segment"].unique().to_list(), grouping.read_groups(store, policy.schemes)[0]
    members = grouping.read_members(store, policy.schemes, groups)[0]
    ranges = pl.DataFrame([rule | {"before": None} for rule in rules], infer_schema_length=None)
    limits = grouping.as_limits(policy, ranges, members, groups, segments)
    now = grouping.as_tally(policy, shown, segments, groups)
    return statuses.outcomes(
        limits, policy.constraints, now, now, [], {}, both_passes=True, miss_reason=""
    ).to_dicts()
