"""What one fit aims at, and how far from it some amounts are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, kw_only=True)
class StepRules:
    """The goal as one step's programme sees it: flat arrays, with an entry per measure, segment and group."""

    segment: np.ndarray
    price: np.ndarray
    radius: np.ndarray
    amount: np.ndarray
    residual: np.ndarray
    # The range to aim at, and how far from it an amount may stay.
    low: np.ndarray
    high: np.ndarray
    leeway: np.ndarray
    # The range that rounding must keep to. It has no ends unless the rule is hard.
    floor: np.ndarray
    cap: np.ndarray
    largest_tie: np.ndarray

    def only(self, kept: np.ndarray) -> Self:
        """Return some of the rules."""
        return type(self)(**{name: values[kept] for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Amounts, as measures x segments x groups. A group with no rule has a range without ends."""

    low: np.ndarray
    high: np.ndarray
    # How near to a limit is near enough, and how near is tolerable if no step comes nearer.
    near: np.ndarray
    tolerable: np.ndarray
    # How far swaps of equal cost may move a rule together, and still need no term to part them.
    largest_tie: np.ndarray
    # How far inside its limits a rule is aimed. It is above zero for hard rules alone.
    margin: np.ndarray
    # Turns a subproblem's slots and exposure into the goal's amounts, and the violation of each rule.
    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # Segments x groups. Where only differences between prices matter, the group priced at zero. Else -1.
    anchor: np.ndarray

    @cached_property
    def ruled(self) -> np.ndarray:
        """Mark the entries that have a limit."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    @cached_property
    def hard(self) -> np.ndarray:
        """Mark the rules that must hold exactly."""
        return self.margin > 0

    def residual(self, prices: np.ndarray, amounts: np.ndarray, violation: np.ndarray) -> np.ndarray:
        """Return how much more each group should get. A rule that holds without a price needs no margin."""
        margin = np.where((prices != 0) | (violation > 0), self.margin, 0)
        low, high = aimed_range(prices, self.low + margin, self.high - margin)
        return np.clip(amounts, low, high) - amounts

    def with_wider_margins(self, violation: np.ndarray) -> Self:
        """Aim from further inside at these broken floors and caps, which whole swaps keep missing."""
        wider = np.minimum(2 * self.margin + violation, (self.high - self.low) / 2)
        return replace(self, margin=np.where(violation > 0, np.maximum(wider, self.margin), self.margin))

    def allowed(self, prices: np.ndarray) -> np.ndarray:
        """Return the nearest prices that are positive only with a floor, and negative only with a cap."""
        lowest = np.where(np.isfinite(self.high), -np.inf, 0)
        highest = np.where(np.isfinite(self.low), np.inf, 0)
        return prices.clip(lowest, highest)

    def anchored(self, step: np.ndarray) -> np.ndarray:
        """Return a step in prices that has the same effect, and leaves each anchor where it is."""
        anchors_step = np.take_along_axis(step, self.anchor[None], axis=2)
        return np.where((self.anchor >= 0) & self.ruled, step - anchors_step, step)

    def step_rules(
        self, prices: np.ndarray, radius: np.ndarray, amounts: np.ndarray, residual: np.ndarray
    ) -> StepRules:
        """Return the rules as they stand at these prices."""
        return StepRules(
            segment=np.indices(prices.shape)[1].ravel(),
            price=prices.ravel(),
            radius=radius.ravel(),
            amount=amounts.ravel(),
            residual=residual.ravel(),
            low=(self.low + self.margin).ravel(),
            high=(self.high - self.margin).ravel(),
            leeway=np.where(self.hard, 0, self.near / 2).ravel(),
            floor=np.where(self.hard, self.low + self.margin / 2, -np.inf).ravel(),
            cap=np.where(self.hard, self.high - self.margin / 2, np.inf).ravel(),
            largest_tie=self.largest_tie.ravel(),
        )


def aimed_range(prices: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the range to aim at. A positive price holds a rule at its floor, a negative one at its cap.

    This is complementary slackness: to pay for more than a limit asks would lose score for nothing.

    >>> [end.tolist() for end in aimed_range(np.array([1, 0, -1]), np.full(3, 20), np.full(3, 30))]
    [[20, 20, 30], [20, 30, 30]]
    """
    at_floor = (prices > 0) & (low > -np.inf)
    at_cap = (prices < 0) & (high < np.inf)
    return np.where(at_cap, high, low), np.where(at_floor, low, high)


def by_segment(reduce: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    """Reduce measures x segments x groups to one value for each segment."""
    return reduce(values, axis=(0, 2))
