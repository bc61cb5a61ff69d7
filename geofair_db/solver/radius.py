"""How far each price may move in one step. Only the swaps within that radius are listed."""

import numpy as np

from geofair_db.solver.goal import Goal, by_segment
from geofair_db.solver.subproblem import Subproblem

# From one step to the next, a radius grows or shrinks by at most this factor.
FASTEST = 10
# It spans at least this many of the steps to which prices are rounded.
NARROWEST = 2**20


def first_radius(subproblem: Subproblem, goal: Goal, need: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """To double a group, or to halve it, takes a price of a little more than the scale of the scores."""
    size = np.maximum(amounts, amounts + need) + 1
    needed, sizes = (by_segment(np.sum, each * goal.ruled) for each in (np.abs(need) + goal.near, size))
    return (
        1.5
        * subproblem.scale[:, None]
        * np.maximum((np.abs(need) + 1) / size, (needed / sizes.clip(1))[:, None])
    )


def next_radius(
    subproblem: Subproblem, radius: np.ndarray, step: np.ndarray, before: np.ndarray, need: np.ndarray
) -> np.ndarray:
    """Allow twice the distance that the new need calls for, at the rate that the last step showed."""

    def further(left: np.ndarray, gained: np.ndarray) -> np.ndarray:
        return np.clip(2 * left / np.maximum(gained, 1e-100), 1 / FASTEST, FASTEST)

    left, gained = (np.sqrt(by_segment(np.sum, each**2))[:, None] for each in (need, need - before))
    # A step that went past the best point on its line is followed by a shorter one.
    overshot = (by_segment(np.sum, step * need) < 0)[:, None]
    factor = np.minimum(further(left, gained), np.where(overshot, 0.5, 2))
    # A price that did not move still needs some room, since other prices move its group.
    narrower = np.maximum(factor * np.abs(step), np.minimum(factor, 0.5) * radius)
    # One that went its whole radius, and still falls short, goes by its own rate.
    wider = radius * np.clip(
        further(np.abs(need), np.abs(need - before)), 0.5, np.where(overshot, 1.5, FASTEST)
    )
    pressing = (np.abs(step) > 0.99 * radius) & (need * step > 0)
    return np.where(pressing, wider, narrower).clip(NARROWEST * subproblem.price_step, subproblem.widest)
