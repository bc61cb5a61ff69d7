"""Find the prices at which every group's amount is in its range.

The amounts less their targets are the gradient of a convex function of the prices. We take Newton steps on it,
with slopes estimated from near swaps, and search along each step. All segments advance together.
"""

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.line import Point, descent, move_along
from geofair_db.rerank.passes import Response

MOST_STEPS = 300
# A segment stops after this many steps without a gain, or after fewer once it is near.
PATIENCE = 15
PATIENCE_WHEN_NEAR = 3
DEBUG = False


def search(
    response: Response, goal: Goal, start: np.ndarray, single: np.ndarray, ties_end: np.ndarray
) -> Point:
    """Return the best prices found.

    A segment with a `single` price to find follows its step to the very swap that crosses the target.
    One marked in `ties_end` stops when ties are in its way.
    """
    segment = response.market.segment
    everyone = np.arange(len(segment))
    lists = response.lists(start, everyone)
    point = Point(start.copy(), lists, response.amounts(lists, everyone), np.zeros(len(start), dtype=int))
    best = Point(start.copy(), lists.copy(), point.amounts.copy(), point.cliffs)
    least = goal.miss(point.prices, point.amounts)
    idle = np.zeros(len(start), dtype=int)
    for _ in range(MOST_STEPS):
        live = (least > 1) & (idle < np.where(least > 3, PATIENCE, PATIENCE_WHEN_NEAR))
        live &= ~ties_end | (point.cliffs < 2)
        if not live.any():
            break
        users = np.flatnonzero(live[segment])
        need = goal.need(point.prices, point.amounts) * live[:, None]
        slopes = response.slopes(point.prices, point.lists.take(users, axis=0), users, need)
        step = _newton_step(goal, point, slopes, need, alone=idle % 3 == 2) * live[:, None]
        before = point.prices.copy()
        crossed = move_along(response, goal, point, step, users, single)
        miss = goal.miss(point.prices, point.amounts)
        if DEBUG:
            print(
                type(response).__name__,
                _,
                miss.max().round(2),
                live.sum(),
                np.abs(step).max(),
                np.abs(point.prices - before).max(),
                np.abs(point.prices).max(),
                point.cliffs.max(),
            )
        idle = np.where(miss < 0.95 * least, 0, idle + 1) + PATIENCE * (single & crossed)
        better = miss < least
        least = np.minimum(least, miss)
        best.prices[better], best.amounts[better] = point.prices[better], point.amounts[better]
        np.copyto(best.lists, point.lists, where=better[segment, None])
    return best


def _newton_step(
    goal: Goal, point: Point, slopes: np.ndarray, need: np.ndarray, alone: np.ndarray
) -> np.ndarray:
    """Solve the linear model, and settle which groups end at a limit and which at a price of zero.

    Where the joint step has stopped helping, the worst group moves `alone`.
    """
    prices, identity = point.prices, np.eye(need.shape[1])
    own = slopes.diagonal(axis1=1, axis2=2) + goal.give
    stiff = slopes + (goal.give + 1e-14 * own)[:, :, None] * identity
    held = point.amounts + goal.give * prices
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
    return np.where(alone[:, None], worst, step)
