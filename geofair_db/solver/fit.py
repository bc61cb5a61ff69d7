"""The fit: sort, list the nearest swaps, pick the cheapest that meet the limits, and move the prices."""

import logging
from dataclasses import dataclass

import numpy as np

from geofair_db.solver.goal import Goal, by_segment
from geofair_db.solver.programme import new_solver
from geofair_db.solver.radius import at_radius, first_radius, next_radius
from geofair_db.solver.step import next_step
from geofair_db.solver.stopping import FitProgress
from geofair_db.solver.subproblem import Subproblem
from geofair_db.solver.swap_columns import merge_swaps

log = logging.getLogger(__name__)

# A guard against a fit that never ends. `stopping.py` ends nearly all of them long before.
MOST_STEPS = 200


@dataclass(frozen=True)
class FitResult:
    """The best prices, the segments that they bring tolerably near, and the last prices that were tried."""

    prices: np.ndarray
    settled: np.ndarray
    last_prices: np.ndarray


def fit(subproblem: Subproblem, goal: Goal, prices: np.ndarray, tie_tolerance: float | None) -> FitResult:
    """Search from these prices. Afterwards the subproblem holds the best lists.

    Prices, steps, radii, amounts and residuals are all measures x segments x groups. The segments share
    each sort and each programme, and none affects another. `tie_tolerance` is for `next_step`.
    """
    progress = FitProgress(prices)
    solver = new_solver(scaled=True)
    step = np.zeros(prices.shape)
    granularity = np.zeros(prices.shape)
    last_residual = None
    for count in range(MOST_STEPS):
        # Move the prices by the last step, sort under them, and see how far the lists are from the goal.
        prices = subproblem.rounded(goal.allowed(prices + goal.anchored(step)))
        amounts, violation = goal.evaluate(subproblem.sort(prices))
        residual = goal.residual(prices, amounts, violation)
        log.debug("step %d of %.3g leaves residual %.4g", count, np.abs(step).max(), np.abs(residual).max())
        progress.record(prices, residual, violation, granularity, goal)
        if not progress.active.any():
            break

        # Set how far each price may move next.
        if last_residual is None:
            radius = first_radius(subproblem, goal, residual, amounts)
        else:
            flat = at_radius(step, radius) & (residual == last_residual) & (np.abs(residual) > goal.tolerable)
            past_last_swap = flat & (radius == subproblem.widest_radius)
            progress.record_flat_step(by_segment(np.any, flat), by_segment(np.any, past_last_swap))
            radius = next_radius(subproblem, radius, step, last_residual, residual)
        last_residual = residual

        # Where whole swaps come no nearer and still break a floor or a cap, aim further inside it.
        goal = goal.with_wider_margins(np.where(progress.stalled[:, None], violation, 0))

        # List the swaps within that radius, and pick the cheapest that meet the limits.
        active_radius = np.where(goal.ruled & progress.active[:, None], radius, 0)
        rules = goal.step_rules(prices, active_radius, amounts, residual)
        swaps = subproblem.swaps(active_radius, residual)
        swap_columns = merge_swaps(swaps, subproblem.effects, rules)
        movable = active_radius > 0
        found = next_step(solver, swap_columns, rules.only(movable.ravel()), tie_tolerance)
        step = _scatter(found.change, movable)
        moves = _scatter(found.moves, movable)
        granularity = _scatter(found.granularity, movable)

        # Where no swap is worth making, the lists are as near as whole swaps allow.
        progress.active &= by_segment(np.any, moves | (violation > 0))
        step[:, ~progress.active] = 0
        if not progress.active.any():
            break
    subproblem.sort(progress.best_prices)
    return FitResult(progress.best_prices, progress.settled, prices)


def _scatter(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return an array like the mask, with these values where it is true and zero elsewhere."""
    spread = np.zeros(mask.shape, values.dtype)
    spread[mask] = values
    return spread
