"""Tell the targets that are out of reach for good from those that a higher price would still meet."""

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.line import Point
from geofair_db.rerank.stage import Stage

# A price of this many times the widest fall in scores has bought all there is: it is saturated.
SATURATED = 4
# Groups over their targets are the main body, against which prices count, if they make up this part of all.
MAIN_BODY = 0.1


def lasting(stage: Stage, goal: Goal, point: Point) -> tuple[np.ndarray, np.ndarray]:
    """Return by how much each limit must give way for good, and mark the saturated groups.

    A saturated group's stays given. Where no group is free to take up the balance, and the ranges of the
    others cannot hold it, they share the excess by size.
    """
    # The prices of both passes may stand side by side: each gets an axis of its own.
    by_pass = (len(point.prices), -1, stage.market.members.groups)
    figures = point.prices, point.amounts, goal.aim(np.array(1)), goal.aim(np.array(-1)), goal.size, goal.held
    prices, amounts, low, high, size, held = (figure.reshape(by_pass) for figure in figures)
    anchor, far = stage.market.anchor[:, None, :], SATURATED * stage.widest_fall[:, None, None]
    closed, size = anchor.any(axis=2, keepdims=True), size * ~held

    def total(figure: np.ndarray) -> np.ndarray:
        return figure.sum(axis=2, keepdims=True)

    over = size * (amounts > high)
    largest_over = np.take_along_axis(prices, over.argmax(axis=2, keepdims=True), axis=2)
    is_main = (total(over) > 0) & (
        total(size * (np.abs(prices - largest_over) <= far)) > MAIN_BODY * total(size)
    )
    level = np.where(closed & is_main, largest_over, total(prices * anchor))
    saturated = (np.abs(prices - level) > far) & ~held

    # What a saturated group gave way by is the price's verdict. Its amount may be that of a rough round.
    given = goal.given(point.prices).reshape(by_pass) * saturated
    kept = np.where(given > 0, low, high) - given
    left, others = total(amounts) - total(kept * saturated), ~saturated
    balance = np.maximum(total(low * others) - left, 0) + np.minimum(total(high * others) - left, 0)
    carried = np.where(saturated, given, closed * balance * size / np.maximum(total(size * others), 1e-9))
    return carried.reshape(goal.held.shape), saturated.reshape(goal.held.shape)
