"""Keep each segment's best prices so far, and say which segments are worth another step."""

import numpy as np

from geofair_db.solver.goal import Goal, by_segment

# A segment stops after this many steps that bring it no nearer: few once it is tolerably near, else more.
PATIENCE_WHEN_SETTLED = 2
PATIENCE = 30
# A step has come nearer if it cuts the squared residual to this part of the least so far.
NEARER = 0.9
# Any lists that break no floor or cap are better than any that do.
VIOLATION_FACTOR = 1e30


class FitProgress:
    """`best_prices` is measures x segments x groups, and the other arrays are by segment."""

    def __init__(self, prices: np.ndarray) -> None:
        segment_count = prices.shape[1]
        self.best_prices = prices
        # Whether the segment takes another step.
        self.active = np.ones(segment_count, dtype=bool)
        # Whether its best prices are tolerably near, and break no hard rule.
        self.settled = np.zeros(segment_count, dtype=bool)
        # Whether its last prices are within rounding of every aim, but came no nearer.
        self.stalled = np.zeros(segment_count, dtype=bool)
        self._least_miss = np.full(segment_count, np.inf)
        self._least_distance = np.full(segment_count, np.inf)
        self._idle_steps = np.zeros(segment_count)

    def record(
        self,
        prices: np.ndarray,
        residual: np.ndarray,
        violation: np.ndarray,
        granularity: np.ndarray,
        goal: Goal,
    ) -> None:
        """Take in how far some prices are from the goal. `granularity` is that of the step that led to them.

        Traffic makes some swaps as large as hundreds of others. When one of those is marginal, the lists stay
        far from the limits although the prices are right, and no smaller step can help.
        """
        distance = by_segment(np.sum, residual**2)
        violated = by_segment(np.any, violation)
        rounding = goal.tolerable + granularity
        within_rounding = by_segment(np.all, np.abs(residual) <= rounding)
        # A hard rule is met anywhere inside its limits. An exact target is not, so its search goes on.
        tolerable = by_segment(np.all, np.abs(residual) <= np.where(goal.hard, rounding, goal.tolerable))
        miss = np.where(violated, VIOLATION_FACTOR * (1 + distance), distance)
        is_best = self.active & (miss < self._least_miss)
        came_nearer = (distance < NEARER * self._least_distance) | (miss < NEARER * self._least_miss)

        self.best_prices = np.where(is_best[:, None], prices, self.best_prices)
        self.settled = np.where(is_best, tolerable & ~violated, self.settled)
        self._least_miss = np.where(is_best, miss, self._least_miss)
        self._least_distance = np.minimum(self._least_distance, distance)
        self.stalled = within_rounding & ~came_nearer
        self._idle_steps = np.where(came_nearer, 0, self._idle_steps + 1)

        unfinished = by_segment(np.any, np.abs(residual) > goal.near) | violated
        patience = np.where(self.settled, PATIENCE_WHEN_SETTLED, PATIENCE)
        self.active &= unfinished & (self._idle_steps < patience)

    def record_flat_step(self, flat: np.ndarray, past_last_swap: np.ndarray) -> None:
        """Take in the segments where a price went its whole radius and met no swap.

        To cross a stretch without swaps is not idle. Three steps beyond the last swap use up all patience.
        """
        idle_steps = self._idle_steps - flat + past_last_swap * PATIENCE / 3
        self._idle_steps = np.where(self._idle_steps > 0, idle_steps, 0)
