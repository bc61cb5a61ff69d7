"""How far each price may move in one step: a trust region. Only the swaps within that radius are listed.

All arrays are measures x segments x groups, unless they are said to be by segment.
"""

import numpy as np

from geofair_db.solver.goal import Goal, by_segment
from geofair_db.solver.subproblem import Subproblem

# To double a group, or to halve it, takes a price of about this many scales.
SCALES_TO_DOUBLE = 1.5
# From one step to the next, a radius grows or shrinks by at most this factor.
FASTEST_CHANGE = 10
# It spans at least this many of the steps to which prices are rounded.
NARROWEST = 2**20


def at_radius(step: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Mark the prices that went as far as they could, to within rounding."""
    return np.abs(step) > 0.99 * radius


def first_radius(subproblem: Subproblem, goal: Goal, residual: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Guess a radius from the part of its size by which each group must change, or its segment as a whole."""
    size = np.maximum(amounts, amounts + residual) + 1
    own_change = (np.abs(residual) + 1) / size
    segment_residual = by_segment(np.sum, (np.abs(residual) + goal.near) * goal.ruled)
    segment_size = by_segment(np.sum, size * goal.ruled)
    segment_change = segment_residual / segment_size.clip(1)
    return SCALES_TO_DOUBLE * subproblem.scale[:, None] * np.maximum(own_change, segment_change[:, None])


def next_radius(
    subproblem: Subproblem,
    radius: np.ndarray,
    step: np.ndarray,
    last_residual: np.ndarray,
    residual: np.ndarray,
) -> np.ndarray:
    """Allow twice the distance that the new residual calls for, at the rate that the last step showed."""
    change = residual - last_residual
    # A step that went past the best point on its line is followed by a shorter one.
    overshot = (by_segment(np.sum, step * residual) < 0)[:, None]

    # Most prices go by the rate of their whole segment. One that did not move still keeps up to half of its
    # radius, since other prices move its group.
    segment_factor = _growth(_segment_norm(residual), _segment_norm(change))
    segment_factor = np.minimum(segment_factor, np.where(overshot, 0.5, 2))
    by_segment_rate = np.maximum(segment_factor * np.abs(step), np.minimum(segment_factor, 0.5) * radius)

    # One that went its whole radius, and still falls short, goes by its own rate.
    own_factor = _growth(np.abs(residual), np.abs(change))
    by_own_rate = radius * np.clip(own_factor, 0.5, np.where(overshot, 1.5, FASTEST_CHANGE))
    falls_short = at_radius(step, radius) & (residual * step > 0)

    radius = np.where(falls_short, by_own_rate, by_segment_rate)
    return radius.clip(NARROWEST * subproblem.price_step, subproblem.widest_radius)


def _growth(left: np.ndarray, gained: np.ndarray) -> np.ndarray:
    """Return twice the number of steps like the last that it would take to gain what is left."""
    return np.clip(2 * left / np.maximum(gained, 1e-100), 1 / FASTEST_CHANGE, FASTEST_CHANGE)


def _segment_norm(values: np.ndarray) -> np.ndarray:
    return np.sqrt(by_segment(np.sum, values**2))[:, None]
