"""List the swaps that are about to happen: pairs of items that a small move in prices would exchange."""

from typing import NamedTuple

import numpy as np

from geofair_db.pricing.lists import Rails, places, sorted_within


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
    priced: np.ndarray, cell: np.ndarray, columns: np.ndarray, reach: np.ndarray, rails: Rails
) -> Swaps:
    """Pass 1: pair listed items with outsiders. `reach` is how far the price of each cell may move."""
    outside = np.ones(priced.shape, dtype=bool)
    np.put_along_axis(outside, columns, False, axis=1)
    inside = ~outside
    inside[:, : rails.protect_top] = False
    if not rails.limits_newcomers:
        return _across(priced, cell, reach, inside, outside)
    # Once a list has its fill of newcomers, another can only take the place of one of them.
    new = np.arange(priced.shape[1]) >= rails.k
    barred = outside & new & ((columns >= rails.k).sum(axis=1, keepdims=True) >= rails.newcomers)
    contests = (inside, outside & ~barred), (inside & new, barred)
    return joined([_across(priced, cell, reach, *sides) for sides in contests])


def _across(
    priced: np.ndarray, cell: np.ndarray, reach: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Swaps:
    """Pair the n-th nearest item of a cell with the n-th nearest on the other side of the user's cut."""
    room = reach.take(cell)
    lowest, highest = np.where(inside, priced - room, np.inf), np.where(outside, priced + room, -np.inf)
    near = (highest > lowest.min(axis=1, keepdims=True)) | (lowest < highest.max(axis=1, keepdims=True))
    spot = np.flatnonzero(near)
    listed = inside.take(spot)
    side = spot // priced.shape[1] * 2 + listed
    order = sorted_within(side, np.where(listed, 1, -1) * priced.take(spot))
    spot, listed, side = spot[order], listed[order], side[order]
    own, index, width = cell.take(spot), np.arange(len(spot)), priced.shape[1]
    key = (side * len(reach) + own) * width
    order, nth = np.argsort(key, kind="stable"), np.empty_like(index)
    nth[order] = places(key[order])
    starts = np.searchsorted(side, np.arange(2 * len(priced) + 1))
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
    found, room, k = [], reach.take(cell), priced.shape[1]
    for apart in range(1, k):
        near = priced[:, apart:] + room[:, apart:] > priced[:, :-apart] - room[:, :-apart]
        if not near.any():
            break
        user, down = np.nonzero(near & (cell[:, apart:] != cell[:, :-apart]))
        # By the time the two meet they will be neighbours, somewhere between their ranks.
        stake = ((exposure[:-apart] - exposure[apart:]) / apart).take(down)
        spot = user * k + down
        gap = priced.take(spot) - priced.take(spot + apart)
        found.append(Swaps(user, gap, cell.take(spot + apart), cell.take(spot), stake))
    return joined(found)
