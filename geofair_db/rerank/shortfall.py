"""Tell the targets that are out of reach for good from those that a higher price would still meet."""

import numpy as np

from geofair_db.rerank.goal import Goal
from geofair_db.rerank.stage import Stage

# A price of this many times the widest fall in scores has bought all there is.
SATURATED = 4
# Groups over their targets are the main body, against which prices count, if they make up this part of all.
MAIN_BODY = 0.1


def lasting(stage: Stage, goal: Goal, prices: np.ndarray) -> np.ndarray:
    """Return the part of what limits gave way that no further price can undo.

    That is all of it for a group whose price has bought all there is. Where no group is free to take up the
    balance, the others share it by size.
    """
    # The prices of both passes may stand side by side: each gets an axis of its own.
    by_pass = (len(prices), -1, stage.market.members.groups)
    given, size, exact = (a.reshape(by_pass) for a in (goal.given(prices), goal.size, goal.low == goal.high))
    prices, anchor = prices.reshape(by_pass), stage.market.anchor[:, None, :]
    closed, far = anchor.any(axis=2, keepdims=True), SATURATED * stage.widest_fall[:, None, None]

    largest_over = np.take_along_axis(prices, (size * (given < 0)).argmax(axis=2, keepdims=True), axis=2)
    beside_it = (size * (np.abs(prices - largest_over) <= far)).sum(axis=2, keepdims=True)
    is_main = (
        closed & (given < 0).any(axis=2, keepdims=True) & (beside_it > MAIN_BODY * size.sum(2, keepdims=True))
    )
    saturated = (
        np.abs(prices - np.where(is_main, largest_over, (prices * anchor).sum(2, keepdims=True))) > far
    )

    sharing = size * (closed & ~saturated & (exact | (prices != 0)))
    balance = -(given * saturated).sum(axis=2, keepdims=True)
    shared = sharing * balance / np.maximum(sharing.sum(axis=2, keepdims=True), 1e-9)
    # A range takes a part of the balance only if that is what presses it against its limit.
    pressed = exact | (given * np.sign(shared) > np.abs(shared) / 2)
    return np.where(saturated, given, shared * pressed).reshape(len(prices), -1)
