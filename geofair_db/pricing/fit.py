"""The fit: sort, list the nearest swaps, buy the cheapest that meet the limits, and repeat."""

import logging
from dataclasses import dataclass

import numpy as np

from geofair_db.pricing.goal import Goal, by_segment
from geofair_db.pricing.market import Market
from geofair_db.pricing.offers import offers_from
from geofair_db.pricing.programme import new_solver
from geofair_db.pricing.step import next_step

log = logging.getLogger(__name__)

MOST_STEPS = 100
# A segment stops after this many steps that bring it no nearer: few once it is tolerably near, else more.
PATIENCE = (2, 10)
# From one step to the next, a radius grows or shrinks by at most this factor.
FASTEST = 10


@dataclass(frozen=True)
class Fit:
    """The best prices, the segments that they bring tolerably near, and the last prices tried."""

    prices: np.ndarray
    settled: np.ndarray
    last: np.ndarray


def fit(market: Market, goal: Goal, prices: np.ndarray, tie: float | None) -> Fit:
    """Search from these prices. Afterwards the market shows the best lists."""
    solver = new_solver(scaled=True)
    progress, step, before = Progress(prices), np.zeros(prices.shape), None
    for count in range(MOST_STEPS):
        prices = np.rint(goal.allowed(prices + goal.anchored(step)) / market.price_step) * market.price_step
        amounts, breach = goal.measured(market.amounts(prices))
        need, crossing = goal.need(prices, amounts, breach), ~progress.going
        if before is None:
            radius = _first_radius(market, goal, need, amounts)
        else:
            pressing = (np.abs(step) > 0.99 * radius) & (need * step > 0)
            # A price on its way across a stretch with no swaps has not stalled.
            crossing = by_segment(
                np.any,
                pressing & (radius < market.widest) & (need == before) & (np.abs(need) > goal.tolerable),
            )
            wider = _next_radius(radius, step, before, need, pressing).clip(
                2**20 * market.price_step, market.widest
            )
            radius = np.where(progress.going[:, None], wider, radius)
        progress.note(prices, need, breach, goal, crossing)
        log.debug(
            "step %d: need %.4g, breach %.3g, step %.3g",
            count,
            np.abs(need).max(),
            breach.max(),
            np.abs(step).max(),
        )
        if not progress.going.any():
            break

        goal = goal.further_in(breach * progress.stuck[:, None])
        within = radius * goal.ruled * progress.going[:, None]
        rules, priced = goal.rules(prices, within, amounts, need), within > 0
        offers = offers_from(market.swaps(within, need), market.effects, rules)
        step, moves, before = np.zeros(prices.shape), np.zeros(prices.shape, dtype=bool), need
        step[priced], moves[priced] = next_step(solver, offers, rules.only(priced.ravel()), tie)
        # Where no swap is worth making, the lists are as near as whole swaps allow.
        progress.going &= by_segment(np.any, moves | (breach > 0))
        step *= progress.going[:, None]
        if not progress.going.any():
            break
    market.amounts(progress.best)
    return Fit(progress.best, progress.settled, prices)


class Progress:
    """Keeps each segment's best prices so far, and says which segments are worth another step."""

    def __init__(self, prices: np.ndarray) -> None:
        self.best, self.going = prices, np.ones(prices.shape[1], dtype=bool)
        # Whether the best prices are tolerably near, and whether the last are but came no nearer.
        self.settled = self.stuck = ~self.going
        self._least, self._nearest, self._idle = (
            *np.full((2, len(self.going)), np.inf),
            np.zeros(len(self.going)),
        )

    def note(
        self, prices: np.ndarray, need: np.ndarray, breach: np.ndarray, goal: Goal, excused: np.ndarray
    ) -> None:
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
        self._idle = np.where(nearer, 0, self._idle + 1 - excused)
        self.going &= by_segment(np.any, np.abs(need) > goal.near) | broken
        self.going &= self._idle < np.where(self.settled, *PATIENCE)


def _first_radius(market: Market, goal: Goal, need: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """To double a group, or to halve it, takes a price of about the scale of the scores."""
    size = np.maximum(amounts, amounts + need) + 1
    usual = by_segment(np.sum, np.abs(need) + goal.near * goal.ruled) / by_segment(
        np.sum, size * goal.ruled
    ).clip(1)
    return np.maximum((np.abs(need) + 1) / size, usual[:, None]) * market.scale[:, None] * 1.5


def _next_radius(
    radius: np.ndarray, step: np.ndarray, before: np.ndarray, need: np.ndarray, pressing: np.ndarray
) -> np.ndarray:
    """Allow twice the distance that the new need calls for, at the rate that the last step showed."""

    def further(left: np.ndarray, gained: np.ndarray) -> np.ndarray:
        return np.clip(2 * left / np.maximum(gained, 1e-100), 1 / FASTEST, FASTEST)

    left, gained = (np.sqrt(by_segment(np.sum, each**2))[:, None] for each in (need, need - before))
    # A step that went past the best point on its line is followed by a shorter one.
    overshot = (by_segment(np.sum, step * need) < 0)[:, None]
    factor = np.minimum(further(left, gained), np.where(overshot, 0.5, 2))
    # A price that did not move still needs some room, since other prices move its group.
    narrower = np.maximum(factor * np.abs(step), np.minimum(factor, 0.5) * radius)
    wider = np.clip(further(np.abs(need), np.abs(need - before)), 0.5, np.where(overshot, 1.5, FASTEST))
    return np.where(pressing, wider * radius, narrower)
