"""List the swaps that are about to happen: pairs of items that a small move in prices would exchange."""

from typing import NamedTuple

import numpy as np

from geofair_db.solver.indexing import pick, places, sorted_within, stable_order
from geofair_db.solver.lists import ListConstraints


class Swaps(NamedTuple):
    """Each swap's user, gap in priced score, the cells that rise and fall, and the amount that it moves."""

    user: np.ndarray
    gap: np.ndarray
    up: np.ndarray
    down: np.ndarray
    stake: np.ndarray


def joined(parts: list[Swaps]) -> Swaps:
    """Return several lists of swaps as one."""
    none = np.zeros(0, dtype=np.intp)
    return Swaps(
        *map(np.concatenate, zip(Swaps(none, none + 0.0, none, none, none + 0.0), *parts, strict=True))
    )


def entry_swaps(
    priced: np.ndarray, cell: np.ndarray, columns: np.ndarray, reach: np.ndarray, constraints: ListConstraints
) -> Swaps:
    """Pass 1: pair listed items with outsiders. `reach` is how far the price of each cell may move."""
    inside = np.zeros(priced.shape, dtype=bool)
    inside.ravel()[columns + np.arange(0, priced.size, priced.shape[1])[:, None]] = True
    outside = ~inside
    inside[:, : constraints.protect_top] = False
    if not constraints.limits_newcomers:
        return _across(priced, cell, reach, inside, outside)
    # Once a list has its fill of newcomers, another can only take the place of one of them.
    new = np.arange(priced.shape[1]) >= constraints.k
    barred = outside & new & ((columns >= constraints.k).sum(axis=1, keepdims=True) >= constraints.newcomers)
    contests = (inside, outside & ~barred), (inside & new, barred)
    return joined([_across(priced, cell, reach, *sides) for sides in contests])


def _across(
    priced: np.ndarray, cell: np.ndarray, reach: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Swaps:
    """Pair the n-th nearest item of a cell with the n-th nearest on the other side of the user's cut."""
    within, without = np.where(inside, priced, np.inf), np.where(outside, priced, -np.inf)
    weakest, strongest = (ends[:, None] for ends in (within.argmin(axis=1), without.argmax(axis=1)))
    room = reach.take(cell)
    # An item is near if it could meet the first on the other side.
    near = without + room > pick(within, weakest) - pick(room, weakest)
    near |= within - room < pick(without, strongest) + pick(room, strongest)
    users = np.flatnonzero(near.any(axis=1))
    near[users, weakest[users, 0]] = near[users, strongest[users, 0]] = True
    spot = np.flatnonzero(near)
    listed = inside.take(spot)
    side = spot // priced.shape[1] * 2 + listed
    order = sorted_within(side, np.where(listed, 1, -1) * priced.take(spot))
    spot, listed, side = spot[order], listed[order], side[order]
    own, index, width = cell.take(spot), np.arange(len(spot)), priced.shape[1]
    key = (side * len(reach) + own) * width
    order, nth = stable_order(key), np.empty_like(index)
    nth[order] = places(key[order])
    starts = np.append(0, np.bincount(side, minlength=2 * len(priced)).cumsum())
    # An item cannot pass one of its own cell, so those do not count on the other side.
    others_before, opposite = (
        (key + index - starts[side] - nth)[order],
        ((side ^ 1) * len(reach) + own) * width,
    )
    skipped = np.searchsorted(others_before, opposite + nth, "right") - np.searchsorted(
        others_before, opposite
    )
    other = starts[side ^ 1] + nth + skipped
    other = np.where(other < starts[(side ^ 1) + 1], other, index)
    kept = np.flatnonzero((other != index) & ~(listed & (other[other] == index)))
    up, down = np.where(listed[kept], other[kept], kept), np.where(listed[kept], kept, other[kept])
    gap = priced.take(spot[down]) - priced.take(spot[up])
    return Swaps(side[kept] // 2, gap, own[up], own[down], np.ones(len(kept)))


def order_swaps(priced: np.ndarray, cell: np.ndarray, reach: np.ndarray, exposure: np.ndarray) -> Swaps:
    """Pass 2: pair each item of a list with those above it. The arrays are in the order shown."""
    found, (users, k) = [], priced.shape
    # With one row per rank, the items that are so many ranks apart lie in two whole stretches.
    priced, cell = priced.T.ravel(), cell.T.ravel()
    room = reach.take(cell)
    highest, lowest = priced + room, priced - room
    for apart in range(1, k):
        step = apart * users
        down = np.flatnonzero(highest[step:] > lowest[:-step])
        if not len(down):
            break
        down = down[cell.take(down + step) != cell.take(down)]
        rank, user = np.divmod(down, users)
        # By the time the two meet they will be neighbours, somewhere between their ranks.
        stake = ((exposure[:-apart] - exposure[apart:]) / apart).take(rank)
        gap = priced.take(down) - priced.take(down + step)
        found.append(Swaps(user, gap, cell.take(down + step), cell.take(down), stake))
    return joined(found)
