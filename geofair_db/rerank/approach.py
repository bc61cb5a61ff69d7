"""Approach a goal in rounds, so that neither targets out of reach nor near-identical users derail the search.

This is the proximal point method. Each round starts from the last one's prices, and its limits give way only
as prices move from there. A target within reach ends met. For the others, the shares settle at the nearest
that the candidates allow, with each group's miss weighed against its size.

Where users are much alike, shares climb in steep steps. Early rounds then see the scores blurred.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.line import Point
from geofair_db.rerank.market import Market
from geofair_db.rerank.passes import Response, anchored
from geofair_db.rerank.search import search
from geofair_db.rerank.shortfall import lasting
from geofair_db.rerank.stage import Stage

# Softness is the part of its size by which a group's limit gives way for each scale of the scores in price.
# The rough rounds, as softness and blur. A segment that needs no blur takes only the first and the last.
ROUGH_ROUNDS = ((2.0**-2, 2.0**-2), (2.0**-4, 2.0**-4), (2.0**-4, 2.0**-6), (2.0**-4, 2.0**-8), (2.0**-4, 0))
GENTLE, FIRM, FIRMEST = 2.0**-5, 2.0**-15, 2.0**-22
PATIENCE = 12
ROUGH_PATIENCE = 6
# A round that ends this many tolerances from its aim has stalled.
STALLED = 4
MOST_ROUNDS = 7
MOST_RETRIES = 8


class Tied(Exception):
    """Ties kept these segments from their targets."""

    def __init__(self, segments: np.ndarray) -> None:
        self.segments = segments


@dataclass(frozen=True)
class Approach:
    """One set of prices to find. `single` marks the segments with one price, which need one firm round."""

    stage: Stage
    respond: Callable[[Market], Response]
    goal: Goal
    single: np.ndarray

    def scout(self, prices: np.ndarray) -> Point:
        """Return the point after the first rough round."""
        return self._rough(prices, self._tied, ROUGH_ROUNDS[:1])[1]

    def run(
        self, prices: np.ndarray, *, near: bool, deepen: Callable[[Point], bool] = lambda point: False
    ) -> tuple[Goal | None, Point]:
        """Return the goal as the last round saw it, and the point reached from prices that may be `near` it.

        `deepen` may bring in more candidates. Then there is no goal, and the point is only a new start.
        """
        blurred = self._tied & (not near)
        while True:
            goal, point, stalled = self._rough(prices, blurred, ROUGH_ROUNDS)
            if not (stalled & ~blurred).any():
                # A price far from its start is likely to have met the end of the pool.
                far = (
                    np.abs(anchored(self.stage.market, point.prices - prices)).max(axis=1) > self.stage.scale
                )
                if far.any() and deepen(point):
                    return None, point
                goal, point = self._precise(goal, point)
                stalled = ~self.single & (goal.miss(point.prices, point.amounts) > 2 * STALLED)
                if not (stalled & ~blurred).any():
                    point = self._inside(goal, point)
                    return None if deepen(point) else goal, point
            blurred = blurred | stalled

    @property
    def _tied(self) -> np.ndarray:
        return (self.stage.tie_width > 0) & ~self.single

    def _rough(
        self, prices: np.ndarray, blurred: np.ndarray, rounds: tuple[tuple[float, float], ...]
    ) -> tuple[Goal, Point, np.ndarray]:
        goal, point, stalled = self.goal, None, np.zeros(len(prices), dtype=bool)
        for number, (softness, blur) in enumerate(rounds):
            taking_part = blurred | (~self.single & (number in (0, len(ROUGH_ROUNDS) - 1)))
            if point is None or blurred.any():
                response = self.respond(self.stage.blurred(blur * blurred))
                point = Point.at(response, prices if point is None else point.prices)
            if not taking_part.any():
                continue
            goal = self.goal.yielding(point.prices, np.array(softness), lasting(self.stage, goal, point)[0])
            rough = goal.roughly(3 * goal.tolerance + 0.1 * softness * goal.size).only(taking_part)
            point = self._search(response, rough, point, PATIENCE if blurred.any() else ROUGH_PATIENCE)
            stalled |= rough.miss(point.prices, point.amounts) > STALLED
            if (stalled & ~blurred).any():
                break
        assert point is not None
        return goal, point, stalled

    def _precise(self, goal: Goal, point: Point) -> tuple[Goal, Point]:
        """Make firmer rounds until every limit either holds or has given way for good."""
        stage, response = self.stage, self.respond(self.stage.market)
        running = np.abs(anchored(stage.market, point.prices - goal.centre)).max(axis=1) > stage.scale
        softness = np.where(self.single, FIRMEST, np.where(running, GENTLE, FIRM))
        restless = np.ones(len(softness), dtype=bool)
        carried, saturated = lasting(stage, goal, point)
        for _ in range(MOST_ROUNDS):
            carried = np.where(restless[:, None], carried, goal.given(point.prices))
            # A price that has bought all there is need not climb on. Nor must a group of a few slots race.
            spent = saturated | (self.single & saturated.any(axis=1))[:, None]
            soft, least = (
                np.where(spent, GENTLE, softness[:, None]),
                goal.tolerance * ~self.single[:, None] / 4,
            )
            goal = self.goal.yielding(point.prices, soft, carried, least)
            point = self._search(response, goal.only(restless), point, PATIENCE)
            carried, saturated = lasting(stage, goal, point)
            passing = np.abs(goal.given(point.prices) - carried) > 0.4 * goal.tolerance
            cut_short = (
                self.single & saturated.any(axis=1) & (goal.miss(point.prices, point.amounts) > STALLED)
            )
            restless &= passing.any(axis=1) | cut_short
            if not restless.any():
                break
            softness = np.maximum(softness / 8, FIRMEST)
        return goal, point

    def _inside(self, goal: Goal, point: Point) -> Point:
        """Aim further inside any floor or cap that was missed, until all hold."""
        response, further, retry = self.respond(self.stage.market), goal, point.copy()
        firm = goal.firm(point.prices)
        for _ in range(MOST_RETRIES):
            broken = (firm & (goal.outside(point.amounts) != 0)).any(axis=1)
            if not broken.any():
                break
            further = further.further_in()
            retry = search(
                response, further.only(broken), retry, self.single, np.zeros_like(broken), ROUGH_PATIENCE
            )
            mended = broken & ~(firm & (goal.outside(retry.amounts) != 0)).any(axis=1)
            point.adopt(retry, mended, response.market.segment)
        return point

    def _search(self, response: Response, goal: Goal, point: Point, patience: int) -> Point:
        unparted = (self.stage.tie_width == 0) & (response.market is self.stage.market)
        point = search(response, goal, point, self.single, unparted, patience)
        # One swap can leave a share up to half a slot from its aim. More than that is the work of ties.
        off = np.abs(goal.need(point.prices, point.amounts))
        jumped = (off > np.maximum(goal.tolerance, 0.75)).any(axis=1) & (point.cliffs > 0)
        stalled = unparted & (off > np.maximum(STALLED * goal.tolerance, 3)).any(axis=1)
        if (tied := (unparted & jumped) | (stalled & (stalled.any() and self.stage.has_ties()))).any():
            raise Tied(tied)
        return point
