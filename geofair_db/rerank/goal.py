"""What the search aims at, and how far from it some prices are."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

# A group that falls short by a fraction f of its size ends with a price of f / GIVE times the scale of the scores.
GIVE = 2.0**-22
# An amount this near to a limit is on it: sums of fractions are not exact.
ROUNDING = 1e-10


@dataclass(frozen=True)
class Goal:
    """A range for each segment and group's amount, in slots or in exposure.

    A positive price holds an amount at the lower limit and a negative one at the upper. Each limit also yields
    by `give` per unit of price. That is too little to matter to a target within reach. For the others it keeps
    prices finite, and since it goes with a group's size, it spreads their shortfall in proportion.
    """

    low: np.ndarray
    high: np.ndarray
    give: np.ndarray
    # How far inside each limit to aim, and how far from the aim is near enough.
    margin: np.ndarray
    tolerance: np.ndarray

    def aim(self, side: np.ndarray) -> np.ndarray:
        """Return the amount to aim at with a price of this sign."""
        return np.where(side > 0, self.low + self.margin, self.high - self.margin)

    def outside(self, amounts: np.ndarray) -> np.ndarray:
        """Return 1 for an amount under its range, -1 for one over it, and otherwise 0."""
        return (amounts < self.low - ROUNDING) * 1 - (amounts > self.high + ROUNDING)

    def need(self, prices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return how much more each group should get."""
        side = np.where(prices == 0, self.outside(amounts), prices)
        return np.where(side == 0, 0, self.aim(side) - self.give * prices - amounts)

    def yielded(self, prices: np.ndarray) -> np.ndarray:
        """Mark the limits that gave way, because they or others are out of reach."""
        return np.abs(prices) * self.give > np.maximum(self.tolerance, 2 * self.margin) / 2

    def broken(self, prices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Mark the segments that miss a floor or a cap which has not given way."""
        return ((self.margin > 0) & (self.outside(amounts) != 0) & ~self.yielded(prices)).any(axis=1)

    def miss(self, prices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return each segment's worst miss in tolerances. Breaking a limit is worse than a small miss inside."""
        return (np.abs(self.need(prices, amounts)) / self.tolerance).max(axis=1) + 4 * self.broken(
            prices, amounts
        )

    def further_in(self, segments: np.ndarray) -> Self:
        """Return the goal with these segments' aims twice as far inside their limits."""
        doubled = np.minimum(2 * self.margin, (self.high - self.low) / 2)
        return replace(self, margin=np.where(segments[:, None], doubled, self.margin))

    def roughly(self, tolerance: np.ndarray) -> Self:
        """Return the goal with a wider tolerance, and no care for which side of a limit an amount is on."""
        return replace(self, margin=0 * self.margin, tolerance=np.maximum(self.tolerance, tolerance))

    def beside(self, other: Self, factor: float) -> Self:
        """Return this goal, scaled by a factor, and the other as one."""
        names = [field.name for field in fields(self)]
        return replace(self, **{n: np.hstack([factor * getattr(self, n), getattr(other, n)]) for n in names})


def goal_for(
    low: np.ndarray, high: np.ndarray, size: np.ndarray, scale: np.ndarray, tolerance: np.ndarray
) -> Goal:
    """Return the goal for these limits, given each group's size and each segment's scale of scores."""
    give = GIVE * np.maximum(size, 0.05) / scale[:, None]
    # The last group is `unknown`. It must not take up the shortfall of others.
    give[:, -1] /= 1024
    tolerance = np.broadcast_to(tolerance[:, None], low.shape)
    return Goal(low, high, give, np.minimum(0.98 * tolerance, (high - low) / 2), tolerance)
