"""Find the prices at which every group's amount is in its range.

The amounts less their targets are the gradient of a convex function of the prices. We take Newton steps on
it, with slopes estimated from near swaps, and search along each step. All segments advance together.
"""

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.line import LONGEST_STEP, Point, descent, move_along
from geofair_db.rerank.passes import Response, anchored

MOST_STEPS = 300
# A segment that is within this many tolerances stops after this many steps without a gain.
NEAR = 2.5
PATIENCE_WHEN_NEAR = 2
REUSE_WITHIN = 8


def search(
    response: Response, goal: Goal, start: Point, single: np.ndarray, ties_end: np.ndarray, patience: int
) -> Point:
    """Return the best point found. A segment stops on target, or after `patience` steps without a gain.

    One with a `single` price to find follows its step to the very swap that crosses the target.
    One marked in `ties_end` stops when ties are in its way.
    """
    segment = response.market.segment
    least = goal.miss(start.prices, start.amounts)
    if not (least > 1).any():
        return start
    point, best = start.copy(), start.copy()
    idle, trusted = np.zeros(len(least), dtype=int), np.zeros(len(least), dtype=bool)
    for _ in range(MOST_STEPS):
        live = (least > 1) & (idle < np.where(least > NEAR, patience, PATIENCE_WHEN_NEAR))
        live &= ~ties_end | (point.cliffs < 2)
        if not live.any():
            break
        users = np.flatnonzero(live[segment])
        need = goal.need(point.prices, point.amounts) * live[:, None]
        if not trusted[live].all():
            seen = response.slopes(point.prices, point.lists.take(users, axis=0), users, need)
        slopes = seen + _restraint(response, goal, point.prices, need)
        step = _newton_step(goal, point, slopes, need, alone=idle % 4 == 3) * live[:, None]
        crossed = move_along(response, goal, point, step, users, single)
        miss = goal.miss(point.prices, point.amounts)
        # Slopes that have just done well serve for the short way that is left.
        trusted = (miss < least / 2) & (miss < REUSE_WITHIN) & ~single
        idle = np.where(miss < 0.95 * least, 0, idle + 1) + MOST_STEPS * (single & crossed)
        best.adopt(point, miss < least, segment)
        least = np.minimum(least, miss)
    best.cliffs = point.cliffs
    return best


def _restraint(response: Response, goal: Goal, prices: np.ndarray, need: np.ndarray) -> np.ndarray:
    """Return slopes that keep a group that is near enough from running up its price for a last fraction."""
    market = response.market
    length = goal.scale / 4 + np.abs(anchored(market, prices))
    pull = np.where(np.abs(need) <= goal.tolerance, np.abs(need) / length, 0)
    # Each price is tied to the anchor's, in one block for each pass that is being fitted.
    passes = prices.shape[1] // market.members.groups
    same_pass = np.kron(np.eye(passes), np.ones((market.members.groups,) * 2))
    anchor = np.tile(market.anchor, passes)
    across = pull[:, :, None] * anchor[:, None, :] * same_pass
    own = pull + across.sum(axis=1)
    return own[:, :, None] * np.eye(prices.shape[1]) - across - across.transpose(0, 2, 1)


def _newton_step(
    goal: Goal, point: Point, slopes: np.ndarray, need: np.ndarray, alone: np.ndarray
) -> np.ndarray:
    """Solve the linear model, and settle which groups end at a limit and which at a price of zero.

    Where the joint step has stopped helping, the worst group moves `alone`.
    """
    prices, identity = point.prices, np.eye(need.shape[1])
    own = slopes.diagonal(axis1=1, axis2=2) + goal.give
    stiff = slopes + (goal.give + 1e-14 * own)[:, :, None] * identity
    held = point.amounts + goal.given(prices)
    exact = goal.low == goal.high
    side = np.where(exact, 1, np.sign(np.where(prices == 0, need, prices)))
    for _ in range(10):
        system = np.where(side[:, :, None] == 0, identity, stiff)
        step = np.linalg.solve(system, np.where(side == 0, -prices, goal.aim(side) - held)[:, :, None])[
            :, :, 0
        ]
        step = np.where(side == 0, -prices, step)
        pushed = goal.outside(held + (stiff @ step[:, :, None])[:, :, 0])
        settled = np.where(exact, 1, np.where(side == 0, pushed, side * ((prices + step) * side > 0)))
        if (settled == side).all():
            break
        side = settled
    alone = alone | (descent(goal, prices, point.amounts, step, 1) <= 0)
    worst = identity[(np.abs(need) / goal.tolerance).argmax(axis=1)] * need / own
    worst = np.where(~exact & ((prices + worst) * prices < 0), -prices, worst)
    step = np.where(alone[:, None], worst, step)
    return step / np.maximum(np.abs(step / goal.scale).max(axis=1, keepdims=True) / LONGEST_STEP, 1)
