"""What the search aims at, and how far from it some prices are."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

# An amount this near to a limit is on it: sums of fractions are not exact.
ROUNDING = 1e-10
HELD_GIVE = 2.0**-10


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A range for each segment and group's amount, in slots or in exposure.

    A positive price holds an amount at the lower limit, and a negative one at the upper. Each limit also
    gives way by `give` for each unit that its price moves from `centre`. That keeps the price of a target out
    of reach finite, and since the give goes with a group's size, it spreads the shortfall over the others in
    proportion.
    """

    low: np.ndarray
    high: np.ndarray
    size: np.ndarray
    # Marks `unknown`, which must not make up for the shortfall of others.
    held: np.ndarray
    # How far inside each limit to aim, and how far from the aim is near enough.
    margin: np.ndarray
    tolerance: np.ndarray
    # The scale of the scores.
    scale: np.ndarray
    give: np.ndarray
    centre: np.ndarray
    # By how much each limit has given way already.
    carried: np.ndarray

    def aim(self, side: np.ndarray) -> np.ndarray:
        """Return the amount to aim at with a price of this sign."""
        return np.where(side > 0, self.low + self.margin, self.high - self.margin)

    def given(self, prices: np.ndarray) -> np.ndarray:
        """Return by how much each limit gives way at these prices: positive for a group that falls short."""
        return self.carried + self.give * (prices - self.centre)

    def outside(self, amounts: np.ndarray) -> np.ndarray:
        """Return 1 for an amount under its range, -1 for one over it, and otherwise 0."""
        return (amounts < self.low - ROUNDING) * 1 - (amounts > self.high + ROUNDING)

    def need(self, prices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return how much more each group should get."""
        held = amounts + self.given(prices)
        side = np.where(prices == 0, self.outside(held), prices)
        return np.where(side == 0, 0, self.aim(side) - held)

    def shortfall(self, prices: np.ndarray) -> np.ndarray:
        """Return `given` for the segments in which a limit gave way by more than the tolerance."""
        given = self.given(prices)
        return given * (np.abs(given) > self.tolerance).any(axis=1, keepdims=True)

    def firm(self, prices: np.ndarray) -> np.ndarray:
        """Mark the floors and caps that have not given way, and so must hold to the letter."""
        return np.abs(self.given(prices)) < self.margin / 2

    def miss(self, prices: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Return each segment's worst miss in tolerances. To break a limit is worse than to pass it."""
        misses = np.abs(self.need(prices, amounts)) / self.tolerance
        if self.margin.any():
            misses += 4 * (self.firm(prices) & (self.outside(amounts) != 0))
        return misses.max(axis=1)

    def yielding(
        self, centre: np.ndarray, softness: np.ndarray, carried: np.ndarray, least: np.ndarray | float = 0.0
    ) -> Self:
        """Return the goal whose limits give way by `softness` of a group's size for each scale of price.

        They give way by the `least` amount if that is more.
        """
        give = np.maximum(softness * self.size, least) / self.scale
        return replace(
            self, centre=centre.copy(), carried=carried, give=np.where(self.held, give * HELD_GIVE, give)
        )

    def further_in(self) -> Self:
        """Return the goal aimed twice as far inside its limits."""
        margin = np.minimum(2 * self.margin, (self.high - self.low) / 2)
        return replace(self, margin=margin, tolerance=np.maximum(self.tolerance, margin))

    def only(self, segments: np.ndarray) -> Self:
        """Return the goal that the other segments meet whatever they get."""
        return self.roughly(np.where(segments[:, None], 0, 1e30))

    def roughly(self, tolerance: np.ndarray) -> Self:
        """Return the goal with a wider tolerance, within which either side of a limit will do."""
        margin = np.where(tolerance > 0, 0, self.margin)
        return replace(self, margin=margin, tolerance=np.maximum(self.tolerance, tolerance))

    def beside(self, other: Self, factor: float) -> Self:
        """Return this goal, with its amounts scaled by a factor, and the other as one."""
        amounts = ("low", "high", "size", "margin", "tolerance", "give", "carried")
        scaled = replace(self, **{name: factor * getattr(self, name) for name in amounts})
        names = [field.name for field in fields(self)]
        return replace(
            self, **{name: np.hstack([getattr(scaled, name), getattr(other, name)]) for name in names}
        )


def goal_for(
    low: np.ndarray, high: np.ndarray, size: np.ndarray, scale: np.ndarray, tolerance: np.ndarray
) -> Goal:
    """Return the goal for these limits, given each group's size, and each segment's scale and tolerance."""
    zero = np.zeros(low.shape)
    return Goal(
        low=low,
        high=high,
        size=np.maximum(size, 0.5),
        held=zero + np.arange(low.shape[1]) == low.shape[1] - 1,
        margin=np.minimum(0.98 * tolerance[:, None], (high - low) / 2),
        tolerance=zero + tolerance[:, None],
        scale=zero + scale[:, None],
        give=zero,
        centre=zero,
        carried=zero,
    )
