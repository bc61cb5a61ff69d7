"""What one fit aims at, and how far from it some amounts are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, kw_only=True)
class StepRules:
    """The goal as the programme sees it: one entry per measure, segment and group."""

    segment: np.ndarray
    price: np.ndarray
    radius: np.ndarray
    amount: np.ndarray
    need: np.ndarray
    # The range to aim at, how far from it an amount may stay, and the range that must hold to the letter.
    low: np.ndarray
    high: np.ndarray
    leeway: np.ndarray
    floor: np.ndarray
    cap: np.ndarray

    def only(self, kept: np.ndarray) -> Self:
        """Return some of the rules."""
        return type(self)(**{name: values[kept] for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Amounts by measure, segment and group. A group with no rule has a range without ends."""

    low: np.ndarray
    high: np.ndarray
    # How near to a limit is near enough, and how near is tolerable if no step comes nearer.
    near: np.ndarray
    tolerable: np.ndarray
    # How far inside its limits a rule is aimed. It is above zero for those that must hold to the letter.
    margin: np.ndarray
    # Turns a subproblem's slots and exposure into these amounts, and says by how much they break such rules.
    measured: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # By segment and group, where only differences between prices matter: the group priced at zero. Else -1.
    anchor: np.ndarray

    @cached_property
    def ruled(self) -> np.ndarray:
        return np.isfinite(self.low) | np.isfinite(self.high)

    def need(self, prices: np.ndarray, amounts: np.ndarray, breach: np.ndarray) -> np.ndarray:
        """Return how much more each group should get. A rule that holds without a price needs no margin."""
        margin = self.margin * ((prices != 0) | (breach > 0))
        return np.clip(amounts, *aims(prices, self.low + margin, self.high - margin)) - amounts

    def further_in(self, breach: np.ndarray) -> Self:
        """Aim from further inside at the floors and caps that whole swaps keep missing."""
        wider = np.minimum(2 * self.margin + breach, (self.high - self.low) / 2)
        return replace(self, margin=np.where(breach > 0, np.maximum(wider, self.margin), self.margin))

    def allowed(self, prices: np.ndarray) -> np.ndarray:
        """Return the nearest prices that push only towards a limit that there is."""
        return prices.clip(
            np.where(np.isfinite(self.high), -np.inf, 0), np.where(np.isfinite(self.low), np.inf, 0)
        )

    def anchored(self, step: np.ndarray) -> np.ndarray:
        """Return a step in prices that has the same effect, and leaves each anchor where it is."""
        return step - np.take_along_axis(step, self.anchor[None], axis=2) * ((self.anchor >= 0) & self.ruled)

    def rules(
        self, prices: np.ndarray, radius: np.ndarray, amounts: np.ndarray, need: np.ndarray
    ) -> StepRules:
        """Return the rules as they stand at these prices."""
        hard = self.margin > 0
        figures = {
            "segment": np.indices(prices.shape)[1],
            "price": prices,
            "radius": radius,
            "amount": amounts,
            "need": need,
            "low": self.low + self.margin,
            "high": self.high - self.margin,
            "leeway": np.where(hard, 0, self.near / 2),
            "floor": np.where(hard, self.low + self.margin / 2, -np.inf),
            "cap": np.where(hard, self.high - self.margin / 2, np.inf),
        }
        return StepRules(**{name: values.ravel() for name, values in figures.items()})


def aims(prices: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the range to aim at. A positive price holds a rule at its floor, a negative one at its cap."""
    return np.where((prices < 0) & (high < np.inf), high, low), np.where(
        (prices > 0) & (low > -np.inf), low, high
    )


def by_segment(reduce: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    """Reduce over measures and groups."""
    return reduce(values, axis=(0, 2))
