"""Fit the two sets of prices to a policy, reading deeper candidates as the prices call for them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from geofair_db.rerank.approach import Approach, Tied
from geofair_db.rerank.goal import Goal, goal_for
from geofair_db.rerank.line import Point
from geofair_db.rerank.lists import pick
from geofair_db.rerank.passes import Admission, BothPasses, Ordering, halves
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.stage import Stage
from geofair_db.rerank.swaps import order_stakes

# With several prices to find, a share this near to its target is on it. A single price gets the nearest swap.
NEAR = 2e-5
NEAR_FOR_ONE = 1e-7
MOST_REFITS = 4

Limits = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Fit:
    """Prices as they were searched for, and the columns of the pool that they show."""

    admit: np.ndarray
    position: np.ndarray
    lists: np.ndarray
    # The slots by which each target gave way: positive for a group that falls short.
    shortfall: np.ndarray


def fit(stage: Stage, policy: Policy, *, start: Fit | None = None, roughly: float = 0.0) -> Fit:
    """Return the prices that meet the policy at the least loss, or to within `roughly` of its shares."""
    while True:
        try:
            return _Fitter(stage, policy, roughly, start is not None).run(start)
        except Tied as tied:
            stage.part_ties(tied.segments)


class _Fitter:
    def __init__(self, stage: Stage, policy: Policy, roughly: float, near: bool) -> None:
        self.stage, self.policy, self.roughly, self.near = stage, policy, roughly, near
        self.limits = [policy.limits(stage.plain[kind], stage.totals[kind], kind) for kind in (0, 1)]
        self.size = np.clip(stage.plain[0], *self.limits[0])
        self.zero = np.zeros(self.size.shape)

    @property
    def single(self) -> np.ndarray:
        """Mark the segments that have one price to find: two groups in play, or one beside free ones."""
        in_play, free = (self.stage.offered > 0) | (self.size > 0), self.policy.free
        return (in_play & ~free).sum(axis=1) + (in_play & free).any(axis=1) <= 2

    def run(self, start: Fit | None) -> Fit:
        found = self._fit(start)
        for _ in range(MOST_REFITS):
            if not self._narrowed_for_unknown(found):
                break
            self.near = True
            found = self._fit(found)
        return found

    def _narrowed_for_unknown(self, found: Fit) -> bool:
        """Narrow the ranges that are missed only because `unknown`, and so the labelled total, moved."""
        stage, policy, narrowed = self.stage, self.policy, False
        if policy.of_all_slots or not policy.has_ranges or self.roughly or not stage.offered[:, -1].any():
            return False
        for kind, amounts in enumerate(stage.tallies(found.lists)[: 1 + policy.both_passes]):
            (low, high), (true_low, true_high) = (
                self.limits[kind],
                policy.limits(amounts, stage.totals[kind], kind),
            )
            under, over = (low <= amounts) & (amounts < true_low), (true_high < amounts) & (amounts <= high)
            raised, lowered = (
                np.where(under, 2 * true_low - low, low),
                np.where(over, 2 * true_high - high, high),
            )
            fits = raised < lowered
            self.limits[kind] = np.where(fits, raised, low), np.where(fits, lowered, high)
            narrowed |= bool((fits & (under | over)).any())
        return narrowed

    def _fit(self, start: Fit | None) -> Fit:
        stage, policy = self.stage, self.policy
        jointly = policy.has_ranges and policy.both_passes
        if jointly and start is not None and not start.shortfall.any():
            return self._both(self.limits[1], start.admit - start.position, start.position)
        slots, first = self._settle(self.zero if start is None else start.admit)
        shortfall = slots.shortfall(first.prices)
        if not policy.both_passes:
            return Fit(first.prices, self.zero, first.lists, shortfall)
        limits = self._exposure_limits(first.amounts, shortfall)
        # The two prices of a group tend to be alike, which makes one a good start for the other.
        alike = np.where(policy.free | (first.prices == 0), 0, stage.market.stored(first.prices))
        alike = np.where(np.abs(alike) < 2 * stage.scale[:, None], alike, 0)
        if jointly:
            return self._both(limits, first.prices - alike, alike)
        return self._in_turn(first, shortfall, limits, alike)

    def _in_turn(self, first: Point, shortfall: np.ndarray, limits: Limits, alike: np.ndarray) -> Fit:
        stage = self.stage
        exposure = self._goal(1, limits)
        unmoved = exposure.need(self.zero, stage.tallies(first.lists)[1])
        on_target = (np.abs(unmoved).max(axis=1) <= NEAR * stage.totals[1]) & ~first.prices.any(axis=1)
        ordering = partial(Ordering, admitted=first.lists)
        _, second = Approach(stage, ordering, exposure.only(~on_target), self.single).run(
            alike, near=self.near
        )
        return Fit(first.prices, second.prices, pick(first.lists, second.lists), shortfall)

    def _exposure_limits(self, slots: np.ndarray, shortfall: np.ndarray) -> Limits:
        """Where a target gave way, pass 2 aims at the share that pass 1 reached."""
        reached = slots * (self.stage.totals[1] / self.stage.totals[0])[:, None]
        (low, high), short = self.limits[1], shortfall.any(axis=1, keepdims=True) & ~self.policy.free
        short[:, -1] = False
        exact = short & (low == high)
        return (
            np.where(exact | (short & (slots < self.limits[0][0])), reached, low),
            np.where(exact | (short & (slots > self.limits[0][1])), reached, high),
        )

    def _both(self, limits: Limits, premium: np.ndarray, position: np.ndarray) -> Fit:
        goal, point = self._settle(np.hstack([premium, position]), limits)
        premium, position = halves(point.prices)
        shortfall = halves(goal.shortfall(point.prices))[0] / self.stage.weights[-1]
        return Fit(premium + position, position, point.lists, shortfall)

    def _goal(self, kind: int, limits: Limits) -> Goal:
        stage, total = self.stage, self.stage.totals[kind]
        finest = np.maximum(0.5 * order_stakes(self.policy.rails)[-1] if kind else 0.5, NEAR_FOR_ONE * total)
        tolerance = np.maximum(0.1 if kind else 0.5, NEAR * total)
        if not self.policy.has_ranges:
            tolerance = np.where(self.single, finest, tolerance)
        goal = goal_for(*limits, self.size * (total / stage.totals[0])[:, None], stage.scale, tolerance)
        return goal.roughly(self.roughly * total[:, None])

    def _settle(self, prices: np.ndarray, exposure: Limits | None = None) -> tuple[Goal, Point]:
        """Fit pass 1, or with limits for exposure both, until no unread candidate could enter a list."""
        stage, near = self.stage, self.near

        def deepen(point: Point) -> bool:
            return stage.read_deeper(
                point.prices if exposure is None else BothPasses.admit_prices(point.prices), point.lists
            )

        # A first rough round shows which groups need deeper candidates, before any looks out of reach.
        if exposure is None and not stage.has_read_deeper and not self.single.all():
            point = Approach(stage, Admission, self._goal(0, self.limits[0]), self.single).scout(prices)
            stage.read_deeper(point.prices, point.lists, ahead=True)
            prices = np.clip(
                stage.market.stored(point.prices), -stage.scale[:, None], stage.scale[:, None]
            ) * (point.prices != 0)
        while True:
            goal = self._goal(0, self.limits[0])
            if exposure is None:
                approach = Approach(stage, Admission, goal, self.single)
            else:
                goal = goal.beside(self._goal(1, exposure), stage.weights[-1])
                approach = Approach(stage, BothPasses, goal, np.zeros_like(self.single))
            ended, point = approach.run(prices, near=near, deepen=deepen)
            if ended is not None:
                return ended, point
            # A lone price that ran away for want of candidates starts again.
            ran_away = self.single & (np.abs(point.prices - prices).max(axis=1) > 64 * stage.scale)
            prices, near = np.where(ran_away[:, None], prices, point.prices), True
