"""Search along one step for the length at which it stops helping."""

from dataclasses import dataclass

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.passes import Response

MOST_TRIALS = 48
# The furthest that a price moves at once, in scales of the scores.
LONGEST_STEP = 2.0**12
# Swaps of several users that are within this multiple of the market's nearest are tied.
TIED = 2.0**12
# A length is good enough once the function falls or rises at this part of its first rate.
FLAT_ENOUGH = 0.4
# Trials that change nothing before a bracket is taken to hold one user's swap, or a tie between users.
STEADY_FOR_ONE = 5
STEADY_FOR_MANY = 12


@dataclass
class Point:
    """Prices with the lists and amounts that they give, and how often ties made a segment's amounts jump."""

    prices: np.ndarray
    lists: np.ndarray
    amounts: np.ndarray
    cliffs: np.ndarray

    @classmethod
    def at(cls, response: Response, prices: np.ndarray) -> "Point":
        everyone = np.arange(len(response.market.segment))
        lists = response.lists(prices, everyone)
        return cls(prices.copy(), lists, response.amounts(lists, everyone), np.zeros(len(prices), dtype=int))

    def copy(self) -> "Point":
        return Point(self.prices.copy(), self.lists.copy(), self.amounts.copy(), self.cliffs.copy())

    def adopt(self, other: "Point", segments: np.ndarray, segment_of_user: np.ndarray) -> None:
        """Take over the other point in the marked segments."""
        self.prices[segments], self.amounts[segments] = other.prices[segments], other.amounts[segments]
        np.copyto(self.lists, other.lists, where=segments.all() or segments[segment_of_user, None])


def descent(goal: Goal, prices: np.ndarray, amounts: np.ndarray, step: np.ndarray, onward: int) -> np.ndarray:
    """Return how fast the function falls along the step, just after these prices (1) or before (-1)."""
    side = np.where(prices == 0, onward * step, prices)
    return (step * (goal.aim(side) - goal.given(prices) - amounts)).sum(axis=1)


def move_along(
    response: Response, goal: Goal, point: Point, step: np.ndarray, users: np.ndarray, exact: np.ndarray
) -> np.ndarray:
    """Move the point, and mark the segments that came to the swap that crosses their target, or to none.

    A bracket has a near end (0) and a far end (1). A user with the same list at both has it all the way
    between and drops out, so later trials cost little.
    """
    start, every = point.prices.copy(), np.arange(len(step))
    first = descent(goal, start, point.amounts, step, 1)
    stride = np.maximum(np.abs(step / goal.scale).max(axis=1), 1e-100)
    # A price that the step takes to zero must be able to stay there.
    longest = np.where(((start + step == 0) & (step != 0)).any(axis=1), 1.0, LONGEST_STEP / stride)
    ends, falls = np.tile([[0.0], [np.inf]], len(step)), np.stack([first, -first])
    amounts, lists = np.stack([point.amounts] * 2), np.stack([point.lists.take(users, axis=0)] * 2)
    misses = np.stack([goal.miss(start, point.amounts), np.full(len(step), np.inf)])
    searching, crossed = first > 0, np.zeros(len(step), dtype=bool)
    users_in = searching[response.market.segment[users]]
    users, lists = users[users_in], lists[:, users_in]
    length, steady = np.ones(len(step)), np.zeros(len(step), dtype=int)
    for trial in range(MOST_TRIALS if searching.any() else 0):
        segment, prices = response.market.segment[users], start + length[:, None] * step
        tried = response.lists(prices, users)
        changed = np.flatnonzero((tried != lists[0]).any(axis=1))
        reached = amounts[0] + response.amounts(tried.take(changed, axis=0), users[changed])
        reached -= response.amounts(lists[0].take(changed, axis=0), users[changed])
        fall, miss = descent(goal, prices, reached, step, -1), goal.miss(prices, reached)
        end = (fall < 0) * 1
        steady = (steady + 1) * (
            (np.abs(reached - amounts[end, every]).max(axis=1) < 1e-7) & (ends[1] < np.inf)
        )
        for held, found in ((ends, length), (falls, fall), (amounts, reached), (misses, miss)):
            held[end, every] = found
        lists[end[segment], np.arange(len(users))] = tried

        bracketed = ends[1] < np.inf
        undecided = ~bracketed[segment] | (lists[0] != lists[1]).any(axis=1)
        left = np.bincount(segment, undecided, len(step))
        accepted = (miss <= 1) | ((length >= longest) & (end == 0))
        accepted |= (~exact | (left == 0)) & (np.abs(fall) <= FLAT_ENOUGH * first)
        closed = (ends[0] > 0) & (left > 0) & (steady >= np.where(left > 1, STEADY_FOR_MANY, STEADY_FOR_ONE))
        between = np.where(bracketed, ends[1] - ends[0], 0) * np.abs(step).max(axis=1)
        closed &= (left == 1) | (between < TIED * response.market.nearest_swap)
        done = searching & (accepted | closed | (trial == MOST_TRIALS - 1))
        # Going past a swap lets the next step see it from the other side, where staying might jam.
        chosen = np.where(
            accepted | ~bracketed, end, (~exact & (ends[1] < 1.1 * ends[0])) | (misses[1] <= misses[0])
        )
        point.prices[done] = start[done] + ends[chosen, every][done, None] * step[done]
        point.amounts[done] = amounts[chosen, every][done]
        crossed |= done & ((closed & ~accepted) | (length * stride >= 0.99 * LONGEST_STEP))
        point.cliffs += done & closed & ~accepted & (left > 1)
        searching &= ~done

        staying = undecided & searching[segment]
        leaving, staying = np.flatnonzero(~staying), np.flatnonzero(staying)
        point.lists[users[leaving]] = lists[chosen[segment[leaving]], leaving]
        if not searching.any():
            break
        users, lists = users[staying], lists.take(staying, axis=1)
        length = np.where(searching, _next_length(ends, falls, first, longest, trial), 0)
    return crossed


def _next_length(
    ends: np.ndarray, falls: np.ndarray, first: np.ndarray, longest: np.ndarray, trial: int
) -> np.ndarray:
    """Return the next length to try: a secant's estimate, kept well inside the bracket."""
    near, far = ends
    with np.errstate(all="ignore"):
        further = near * np.fmin(np.fmax(1.1 * first / np.abs(first - falls[0]), 1.3), 4.0 * (trial + 1))
        part = np.fmin(np.fmax(falls[0] / (falls[0] - falls[1]), 0.23), 0.77)
        part = np.where((near == 0) & (trial > 1), 0.11 / max(trial, 1), part)
        between = np.where((near > 0) & (far > 6 * near), np.sqrt(near * far), near + part * (far - near))
    return np.where(far < np.inf, between, np.minimum(further, longest))
