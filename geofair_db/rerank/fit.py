"""Fit the two sets of prices to a policy, reading deeper candidates as the prices call for them."""

from dataclasses import dataclass, replace

import numpy as np

from geofair_db.rerank.goal import Goal, goal_for
from geofair_db.rerank.line import Point
from geofair_db.rerank.lists import pick
from geofair_db.rerank.passes import Admission, BothPasses, Ordering, halves
from geofair_db.rerank.policy import Policy
from geofair_db.rerank.search import search
from geofair_db.rerank.stage import Stage
from geofair_db.rerank.swaps import order_stakes

# With several prices to find, a share this near to its target is on it. A single price gets the nearest swap.
NEAR = 2e-5
NEAR_FOR_ONE = 1e-7
# A price of more than this many times the scale of the scores says that the pool lacks candidates.
RUNAWAY = 64
MOST_RETRIES = 8


@dataclass(frozen=True)
class Fit:
    """Prices as they were searched for, and the columns of the pool that they show."""

    admit: np.ndarray
    position: np.ndarray
    lists: np.ndarray
    # The slots by which each target gave way: positive for a group that falls short.
    shortfall: np.ndarray


class _Tied(Exception):
    """Ties kept these segments from their targets."""

    def __init__(self, segments: np.ndarray) -> None:
        self.segments = segments


def fit(stage: Stage, policy: Policy, *, start: Fit | None = None, roughly: float = 0.0) -> Fit:
    """Return the prices that meet the policy at the least loss, or to within `roughly` of its shares."""
    while True:
        try:
            return _Fitter(stage, policy, roughly).run(start)
        except _Tied as tied:
            stage.part_ties(tied.segments)


class _Fitter:
    def __init__(self, stage: Stage, policy: Policy, roughly: float) -> None:
        self.stage, self.policy, self.roughly = stage, policy, roughly
        self.limits = [policy.limits(stage.plain[kind], stage.totals[kind], kind) for kind in (0, 1)]
        self.size = np.clip(stage.plain[0], *self.limits[0])
        self.zero = np.zeros(self.size.shape)

    @property
    def single(self) -> np.ndarray:
        """Mark the segments that have one price to find: two groups in play, or one beside free ones."""
        in_play = (self.stage.offered > 0) | (self.size > 0)
        return (in_play & ~self.policy.free).sum(axis=1) + (in_play & self.policy.free).any(axis=1) <= 2

    def run(self, start: Fit | None) -> Fit:
        stage, policy = self.stage, self.policy
        jointly = policy.has_ranges and policy.both_passes
        if jointly and start is not None and not start.shortfall.any():
            return self._both(self.limits[1], start.admit - start.position, start.position, start.shortfall)
        slots, first = self._settle(Admission, self.zero if start is None else start.admit)
        shortfall = np.where(slots.yielded(first.prices), slots.give * first.prices, 0)
        if not policy.both_passes:
            return Fit(first.prices, self.zero, first.lists, shortfall)

        # Where a target gave way, pass 2 aims at the share that pass 1 reached.
        reached = first.amounts * (stage.totals[1] / stage.totals[0])[:, None]
        (low, high), short = self.limits[1], shortfall.any(axis=1, keepdims=True) & ~policy.free
        short[:, -1] = False
        exact = low == high
        low = np.where(short & (exact | (shortfall > 0)), reached, low)
        high = np.where(short & (exact | (shortfall < 0)), reached, high)
        limits = np.minimum(low, high), np.maximum(low, high)
        # The two prices of a group tend to be alike, which makes one a good start for the other.
        alike = np.where(policy.free | (first.prices == 0), 0, stage.market.stored(first.prices))
        alike = np.where(np.abs(alike) < 2 * stage.scale[:, None], alike, 0)
        if jointly:
            return self._both(limits, first.prices - alike, alike, shortfall)

        ordering, exposure = Ordering(stage.market, first.lists), self._goal(1, limits)
        unmoved = exposure.need(self.zero, stage.market.tally(ordering.cell, ordering.weights))
        on_target = np.abs(unmoved).max(axis=1, keepdims=True) <= NEAR * stage.totals[1][:, None]
        on_target &= (first.prices == 0).all(axis=1, keepdims=True)
        exposure = replace(
            exposure, tolerance=np.where(on_target, stage.totals[1][:, None], exposure.tolerance)
        )
        second = self._search(ordering, exposure, alike, self.single)
        return Fit(first.prices, second.prices, pick(first.lists, second.lists), shortfall)

    def _both(
        self,
        limits: tuple[np.ndarray, np.ndarray],
        premium: np.ndarray,
        position: np.ndarray,
        shortfall: np.ndarray,
    ) -> Fit:
        _, point = self._settle(BothPasses, np.hstack([premium, position]), limits)
        premium, position = halves(point.prices)
        return Fit(premium + position, position, point.lists, shortfall)

    def _goal(self, kind: int, limits: tuple[np.ndarray, np.ndarray]) -> Goal:
        stage, total = self.stage, self.stage.totals[kind]
        finest = 0.5 * order_stakes(self.policy.rails)[-1] if kind else 0.5
        several = np.maximum(0.1 if kind else 0.5, NEAR * total)
        tolerance = np.where(
            self.single & ~np.bool_(self.policy.has_ranges), np.maximum(finest, NEAR_FOR_ONE * total), several
        )
        goal = goal_for(*limits, self.size * (total / stage.totals[0])[:, None], stage.scale, tolerance)
        return goal.roughly(self.roughly * total[:, None]) if self.roughly else goal

    def _settle(
        self,
        kind: type[Admission] | type[BothPasses],
        prices: np.ndarray,
        exposure: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> tuple[Goal, Point]:
        """Search, and read deeper, until no unread candidate could enter a list."""
        stage = self.stage
        scouting = exposure is None and not stage.has_read_deeper and not self.single.all()
        while True:
            response, goal = kind(stage.market), self._goal(0, self.limits[0])
            if isinstance(response, BothPasses) and exposure is not None:
                goal = goal.beside(self._goal(1, exposure), response.weights[-1])
            # Precision is wasted until we know that the pool is deep enough.
            aim = goal.roughly(100 * goal.tolerance) if scouting else goal
            point = self._search(response, aim, prices, self.single & (kind is Admission))
            prices = point.prices
            if stage.read_deeper(response.admit_prices(prices), point.lists):
                prices = self._calmed(prices)
            elif not scouting:
                return goal, point
            scouting = False

    def _calmed(self, prices: np.ndarray) -> np.ndarray:
        """Take back the prices that ran away for want of candidates, now that there are more."""
        scale = self.stage.scale[:, None]
        parts = []
        for part in np.hsplit(prices, prices.shape[1] // self.size.shape[1]):
            ran_away = (np.abs(part) > RUNAWAY * scale).any(axis=1, keepdims=True)
            anchored = np.where(part == 0, 0, self.stage.market.stored(part))
            calm = np.where(np.abs(anchored) > RUNAWAY * scale, np.sign(anchored) * scale, anchored)
            parts.append(np.where(ran_away, calm, part))
        return np.hstack(parts)

    def _search(
        self, response: Admission | Ordering | BothPasses, goal: Goal, start: np.ndarray, single: np.ndarray
    ) -> Point:
        """Search, then aim further inside any floor or cap that was missed, until all hold."""
        unparted = self.stage.tie_width == 0
        point = search(response, goal, start, single, unparted)
        off = np.abs(goal.need(point.prices, point.amounts)) > np.maximum(goal.tolerance, 0.75)
        if (tied := unparted & (point.cliffs > 0) & off.any(axis=1)).any():
            raise _Tied(tied)
        further, retry = goal, point
        for _ in range(MOST_RETRIES):
            if not (broken := goal.broken(point.prices, point.amounts)).any():
                break
            further = further.further_in(broken)
            further = replace(
                further,
                tolerance=np.where(broken[:, None], np.maximum(further.tolerance, further.margin), np.inf),
            )
            retry = search(response, further, retry.prices, single, np.zeros_like(unparted))
            mended = broken & ~goal.broken(retry.prices, retry.amounts)
            point.prices[mended], point.amounts[mended] = retry.prices[mended], retry.amounts[mended]
            np.copyto(point.lists, retry.lists, where=mended[response.market.segment, None])
        return point
