"""The fit: sort, list the nearest swaps, buy the cheapest that meet the limits, and repeat."""

import logging
from dataclasses import dataclass

import numpy as np

from geofair_db.solver.goal import Goal, by_segment
from geofair_db.solver.programme import new_solver
from geofair_db.solver.radius import first_radius, next_radius
from geofair_db.solver.step import next_step
from geofair_db.solver.subproblem import Subproblem
from geofair_db.solver.swap_columns import offers_from

log = logging.getLogger(__name__)

MOST_STEPS = 200
# A segment stops after this many steps that bring it no nearer: few once it is tolerably near, else more.
PATIENCE = (2, 30)


@dataclass(frozen=True)
class FitResult:
    """The best prices, the segments that they bring tolerably near, and the last prices that were tried."""

    prices: np.ndarray
    settled: np.ndarray
    last: np.ndarray


def fit(subproblem: Subproblem, goal: Goal, prices: np.ndarray, tie: float | None) -> FitResult:
    """Search from these prices. Afterwards the subproblem shows the best lists. `tie` is for `next_step`."""
    progress, solver, step, before = Progress(prices), new_solver(scaled=True), np.zeros(prices.shape), None
    for count in range(MOST_STEPS):
        prices = (
            np.rint(goal.allowed(prices + goal.anchored(step)) / subproblem.price_step)
            * subproblem.price_step
        )
        amounts, breach = goal.measured(subproblem.amounts(prices))
        need = goal.need(prices, amounts, breach)
        log.debug("step %d of %.3g leaves a need of %.4g", count, np.abs(step).max(), np.abs(need).max())
        progress.note(prices, need, breach, goal)
        if not progress.going.any():
            break

        if before is None:
            radius = first_radius(subproblem, goal, need, amounts)
        else:
            # Where a price went its whole radius and met no swap, there is either more to cross or no more.
            barren = (np.abs(step) > 0.99 * radius) & (need == before) & (np.abs(need) > goal.tolerable)
            progress.excuse(
                by_segment(np.any, barren), by_segment(np.any, barren & (radius == subproblem.widest))
            )
            radius = next_radius(subproblem, radius, step, before, need)
        goal = goal.further_in(breach * progress.stuck[:, None])
        within = radius * goal.ruled * progress.going[:, None]
        rules, priced = goal.rules(prices, within, amounts, need), within > 0
        offers = offers_from(subproblem.swaps(within, need), subproblem.effects, rules)
        step, moves, before = np.zeros(prices.shape), np.zeros(prices.shape, dtype=bool), need
        step[priced], moves[priced] = next_step(solver, offers, rules.only(priced.ravel()), tie)
        # Where no swap is worth making, the lists are as near as whole swaps allow.
        progress.going &= by_segment(np.any, moves | (breach > 0))
        step *= progress.going[:, None]
        if not progress.going.any():
            break
    subproblem.amounts(progress.best)
    return FitResult(progress.best, progress.settled, prices)


class Progress:
    """Keeps each segment's best prices so far, and says which segments are worth another step."""

    def __init__(self, prices: np.ndarray) -> None:
        self.best, self.going = prices, np.ones(prices.shape[1], dtype=bool)
        # Whether the best prices are tolerably near, and whether the last are but came no nearer.
        self.settled = self.stuck = ~self.going
        self._least, self._nearest = np.full((2, len(self.going)), np.inf)
        self._idle = np.zeros(len(self.going))

    def note(self, prices: np.ndarray, need: np.ndarray, breach: np.ndarray, goal: Goal) -> None:
        """Take in how far some prices are from the goal."""
        size, broken = by_segment(np.sum, need**2), by_segment(np.any, breach)
        close = by_segment(np.all, np.abs(need) <= goal.tolerable)
        # Any lists that break no floor or cap are better than any that do.
        miss = np.where(broken, 1e30 * (1 + size), size)
        better, nearer = (
            self.going & (miss < self._least),
            (size < 0.9 * self._nearest) | (miss < 0.9 * self._least),
        )
        self.best = np.where(better[:, None], prices, self.best)
        self.settled, self.stuck = np.where(better, close & ~broken, self.settled), close & ~nearer
        self._least, self._nearest = np.where(better, miss, self._least), np.minimum(self._nearest, size)
        self._idle = np.where(nearer, 0, self._idle + 1)
        self.going &= by_segment(np.any, np.abs(need) > goal.near) | broken
        self.going &= self._idle < np.where(self.settled, *PATIENCE)

    def excuse(self, barren: np.ndarray, exhausted: np.ndarray) -> None:
        """A step across a stretch with no swaps is not idle. One beyond the last swap counts for many."""
        self._idle = np.where(self._idle > 0, self._idle - barren + exhausted * PATIENCE[1] / 3, 0)
