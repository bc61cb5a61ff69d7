"""Say what a fit achieved: each group's shares and status, and what the lists lost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.rerank.fit import Fit
from geofair_db.rerank.goal import ROUNDING
from geofair_db.rerank.lists import pick
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.stage import Stage

# A share this near to an exact target has met it.
MET = 1e-4
OUT_OF_REACH = "out_of_reach"


@dataclass(frozen=True)
class Cost:
    """The fall in the rank-weighted sum of scores, the plain lists' sum, and how many lists differ."""

    score_loss: float
    plain_score: float
    lists_changed: int


def cost(stage: Stage, lists: np.ndarray) -> Cost:
    """Return what these lists give up against the plain ones."""
    k = lists.shape[1]
    plain, shown = (
        np.where(score > -np.inf, score, 0)
        for score in (stage.pool.score[:, :k], pick(stage.pool.score, lists))
    )
    changed = (lists != np.arange(k)).any(axis=1)
    return Cost(
        float(((plain - shown) @ stage.weights).sum()),
        float((plain @ stage.weights).sum()),
        int(changed.sum()),
    )


def shares(stage: Stage, tallies: list[np.ndarray]) -> list[np.ndarray]:
    """Return visibility and exposure as the views give them. They are NaN where no slot has a label."""
    with np.errstate(divide="ignore", invalid="ignore"):
        bases = [
            stage.policy.base(amounts, total) for amounts, total in zip(tallies, stage.totals, strict=True)
        ]
        return [
            amounts / np.where(base > 1e-6, base, np.nan)
            for amounts, base in zip(tallies, bases, strict=True)
        ]


def gaps(share: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the distance from each share to its range, or 0 where either is missing."""
    return np.nan_to_num(share - np.clip(share, low, high))


def outcomes(stage: Stage, fit: Fit, *, fitted: bool) -> pl.DataFrame:
    """Return one row per segment and group, in the columns of geofair_outcomes."""
    policy, tallies = stage.policy, stage.tallies(fit.lists)
    before, after = shares(stage, stage.plain), shares(stage, tallies)
    low, high = (limit.copy() for limit in policy.shares)
    low[:, -1] = high[:, -1] = before[0][:, -1]
    gave_way = fit.shortfall / np.maximum(policy.base(stage.plain[0], stage.totals[0]), 1)
    target = np.where(policy.free, np.nan, np.clip(before[0], low, high) - gave_way)
    status, reason = _statuses(stage, fit, before, after, fitted)
    # A price on a group that is not shown is untested. Left high, it could flood tomorrow's lists.
    shown = tallies[0] > 0
    admit, position = stage.market.stored(fit.admit), stage.market.stored(fit.position)
    columns = {
        "admit_price": np.where(shown | (not fitted), admit, np.minimum(admit, 0)) + 0.0,
        "position_price": np.where(shown | (not fitted), position, 0) + 0.0,
        "tie_width": np.broadcast_to(stage.tie_width[:, None], shown.shape),
        "target": target,
    }
    return as_rows(policy, columns, before, after, status, reason)


def as_rows(
    policy: Policy,
    columns: dict[str, np.ndarray],
    before: Sequence[np.ndarray] | np.ndarray,
    after: Sequence[np.ndarray] | np.ndarray,
    status: np.ndarray,
    reason: np.ndarray,
) -> pl.DataFrame:
    """Turn figures by segment and group into rows. An empty reason is null."""
    columns = columns | {
        "min_share": policy.min_share,
        "max_share": policy.max_share,
        "visibility_before": before[0],
        "visibility": after[0],
        "exposure_before": before[1],
        "exposure": after[1],
    }
    return pl.DataFrame(
        [
            pl.Series("segment", [name for name in policy.segments for _ in policy.groups], pl.String),
            pl.Series("group_name", policy.groups * len(policy.segments)),
            *(pl.Series(name, values.ravel(), nan_to_null=True) for name, values in columns.items()),
            pl.Series("status", status.ravel().tolist()),
            pl.Series("reason", [text or None for text in reason.ravel().tolist()], pl.String),
        ]
    )


def _statuses(
    stage: Stage, fit: Fit, before: list[np.ndarray], after: list[np.ndarray], fitted: bool
) -> tuple[np.ndarray, np.ndarray]:
    policy, rails = stage.policy, stage.policy.rails
    low, high = policy.shares
    both = [gaps(share, low, high) for share in after[: 1 + policy.both_passes]]
    gap = np.where(np.abs(both[-1]) > np.abs(both[0]), both[-1], both[0])
    met = np.abs(gap) <= np.where(low == high, MET, ROUNDING / stage.totals[0][:, None])
    # Few users make coarse shares: an exact target may lie between two slots.
    one_slot = 1 / np.maximum(policy.base(stage.plain[1], stage.totals[1]), 1)
    coarse = (high - low < 2 * one_slot) & (np.abs(gap) <= one_slot) & (fit.shortfall == 0) & (after[0] > 0)
    # The groups that take up a shortfall all exceed their targets by the largest one's fraction.
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = -fit.shortfall / np.where(high > 0, high, np.nan)
    common = (np.nan_to_num(excess) * policy.anchor).sum(axis=1, keepdims=True)
    spread = (fit.shortfall < 0) & (np.isclose(excess, common, rtol=0.01) | (common <= 0)) & (low == high)
    spread &= np.abs(after[policy.both_passes] - after[0]) <= np.maximum(2 * MET, one_slot)
    spread &= policy.anchor.any(axis=1, keepdims=True) & (fit.shortfall > 0).any(axis=1, keepdims=True)
    unlabelled = before[0][:, -1:] * policy.of_all_slots
    crowded_out = (np.nan_to_num(np.maximum(low, 0)).sum(axis=1, keepdims=True) + unlabelled > 1 + MET) & (
        unlabelled > 0
    )
    slots = (fit.shortfall != 0) & policy.both_passes
    held = "the guard rails and the candidates" if rails.newcomers < rails.k else "the candidates"
    cases = [
        (np.arange(len(policy.groups)) == len(policy.groups) - 1, "held", ""),
        (np.isnan(policy.min_share) | np.isnan(after[0]), "no_target", "there is nothing to take a share of"),
        (policy.free, "free", ""),
        (met, "met", ""),
        (not fitted, "missed", "the prices were fitted on other candidates"),
        (coarse, "nearest", "the target lies between two slots"),
        (spread, "adjusted", "it takes up its part of what other groups fell short by"),
        ((stage.offered == 0) & (gap < 0), OUT_OF_REACH, "no user has a candidate from it"),
        (
            crowded_out & (gap < 0),
            OUT_OF_REACH,
            "unlabelled items keep their slots, and leave too few for all targets",
        ),
        (slots & (gap < 0), OUT_OF_REACH, f"{held} allow no more slots, and pass 2 aims at the same share"),
        (slots, OUT_OF_REACH, f"{held} allow no fewer slots, and pass 2 aims at the same share"),
        (gap < 0, OUT_OF_REACH, f"{held} allow no more"),
        (True, OUT_OF_REACH, f"{held} allow no less"),
    ]
    where = [np.broadcast_to(case[0], gap.shape) for case in cases]
    return np.select(where, [case[1] for case in cases], ""), np.select(
        where, [case[2] for case in cases], ""
    )
