"""Rules, as the page handles them.

A rule is a group's floor, cap or exact target, in one segment or over all users. Here it is a row of the view
`disparity` or `disparity_by_segment`, as a dict.
"""

from typing import Any

import polars as pl

from geofair_db.metrics.scope import MEASURES
from geofair_db.solver import limits

Row = dict[str, Any]
# The segment, or None for all users, then the scheme and the group.
RuleKey = tuple[str | None, str, str]
Rules = dict[RuleKey, Row]
# The page calls a share on target if it is this near to an exact one.
EXACT_SLACK = limits.MET


def key(rule: Row) -> RuleKey:
    return rule["segment"], rule["scheme"], rule["group_name"]


def side(rule: Row, measure: str) -> int:
    """Return -1, 0 or 1 as a share is under, on or over its limits.

    An exact target counts as hit within EXACT_SLACK. A floor or a cap allows no slack.
    """
    is_exact = rule["min_share"] == rule["max_share"] > 0
    slack = EXACT_SLACK if is_exact else 0
    gap = rule[f"disparate_{measure}"]
    if abs(gap) <= slack:
        return 0
    return 1 if gap > 0 else -1


def worst_first(disparity: pl.DataFrame) -> list[Row]:
    """Return the rows that have both a limit and a measured share, from the largest gap down.

    Each gains `gap`, the larger of its two gaps, and `has_gap`, which says whether it is off its limits.
    """
    if "segment" not in disparity:
        disparity = disparity.with_columns(segment=pl.lit(None, pl.String))
    in_slots = pl.col("disparate_visibility")
    in_exposure = pl.col("disparate_exposure")
    has_limit = (pl.col("min_share") > 0) | (pl.col("max_share") < 1)
    rules = (
        disparity.filter(has_limit, in_slots.is_not_null())
        .with_columns(gap=pl.when(in_slots.abs() > in_exposure.abs()).then(in_slots).otherwise(in_exposure))
        # Rounded, so that of two groups with opposite gaps the one that is short always comes first.
        .sort(-pl.col("gap").abs().round(10), "gap", "segment", "scheme", "group_name")
    )
    return [rule | {"has_gap": any(side(rule, each) for each in MEASURES)} for rule in rules.to_dicts()]


def limits_in_percent(rule: Row) -> list[float]:
    """Return a rule's floor and cap in per cent, as far as it has them."""
    found = set()
    if rule["min_share"] > 0:
        found.add(100 * rule["min_share"])
    if rule["max_share"] < 1:
        found.add(100 * rule["max_share"])
    return sorted(found)
