"""List the swaps that are about to happen: pairs of items that a small move in prices would exchange.

Nothing is chosen here. These are the options from which the programme of `step.py` picks the cheapest.
"""

from typing import NamedTuple

import numpy as np

from geofair_db.solver.indexing import pick, places, sorted_within, stable_order
from geofair_db.solver.lists import ListConstraints


class Swaps(NamedTuple):
    """One entry per swap. It happens once the rising cell's price gains `cost` on the falling cell's."""

    user: np.ndarray
    # By how much the falling item's priced score now leads the rising item's.
    cost: np.ndarray
    rising: np.ndarray
    falling: np.ndarray
    # The slots or exposure that pass from the falling cell to the rising one.
    amount: np.ndarray


def concatenate(parts: list[Swaps]) -> Swaps:
    """Return several lists of swaps as one."""
    no_integers = np.zeros(0, dtype=np.intp)
    no_floats = np.zeros(0)
    empty = Swaps(user=no_integers, cost=no_floats, rising=no_integers, falling=no_integers, amount=no_floats)
    return Swaps(*(np.concatenate(field) for field in zip(empty, *parts, strict=True)))


def entry_swaps(
    priced: np.ndarray,
    cell: np.ndarray,
    columns: np.ndarray,
    cell_radius: np.ndarray,
    constraints: ListConstraints,
) -> Swaps:
    """Pass 1: pair listed items, which could leave, with outsiders, which could enter.

    `priced` and `cell` are users x candidates, and `columns` is users x k: the items that are listed now.
    `cell_radius` is how far the price of each cell may move.
    """
    width = priced.shape[1]
    inside = np.zeros(priced.shape, dtype=bool)
    row_starts = np.arange(0, priced.size, width)[:, None]
    inside.ravel()[columns + row_starts] = True
    outside = ~inside
    inside[:, : constraints.protect_top] = False
    if not constraints.limits_newcomers:
        return _pair_across_threshold(priced, cell, cell_radius, inside, outside)

    # Once a list has its fill of newcomers, another can only take the place of one of them.
    is_new = np.arange(width) >= constraints.k
    is_full = (columns >= constraints.k).sum(axis=1, keepdims=True) >= constraints.newcomers
    barred = outside & is_new & is_full
    against_any = _pair_across_threshold(priced, cell, cell_radius, inside, outside & ~barred)
    against_newcomers = _pair_across_threshold(priced, cell, cell_radius, inside & is_new, barred)
    return concatenate([against_any, against_newcomers])


def _pair_across_threshold(
    priced: np.ndarray, cell: np.ndarray, cell_radius: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Swaps:
    """Pair the items `inside` each list with those `outside`. All but `cell_radius` are users x candidates.

    As one cell's price rises, its best outsider replaces the weakest listed item of another cell, its second
    best replaces the second weakest, and so on. A falling price does the reverse. The plain loop would be:

        for each user:
            leaving = the listed items near the threshold, weakest first
            entering = the outsiders near the threshold, strongest first
            for each item in either queue, which is the n-th of its cell there:
                pair it with the n-th item of the opposite queue that is not of its cell
            list each pair once

    Here two items of cell 0 are listed, and two of cell 1 are not. The item at 3.5 would replace that
    at 4, and then the item at 3 would replace that at 5:

    >>> priced, cell = np.array([[5.0, 4.0, 3.5, 3.0]]), np.array([[0, 0, 1, 1]])
    >>> inside = np.array([[True, True, False, False]])
    >>> swaps = _pair_across_threshold(priced, cell, np.array([0.0, 3.0]), inside, ~inside)
    >>> swaps.cost.tolist(), swaps.rising.tolist(), swaps.falling.tolist()
    ([0.5, 2.0], [1, 1], [0, 0])
    """
    user_count, width = priced.shape

    # 1. Find the items near the threshold. From here on, arrays have one entry for each of those.
    offset = np.flatnonzero(_near_threshold(priced, cell_radius.take(cell), inside, outside))
    listed = inside.take(offset)

    # 2. Line them up, nearest first. Queue 2u has user u's outsiders, and queue 2u + 1 their listed items.
    queue = offset // width * 2 + listed
    order = sorted_within(queue, np.where(listed, 1, -1) * priced.take(offset))
    offset, listed, queue = offset[order], listed[order], queue[order]
    item_cell = cell.take(offset)

    # 3. Find each item's partner in the opposite queue.
    partner = _partners(queue, item_cell, user_count=user_count, cell_count=len(cell_radius), width=width)

    # 4. List each pair once. Where two items chose each other, the outsider's entry stands for both.
    item = np.arange(len(offset))
    chosen_back = partner[partner] == item
    kept = np.flatnonzero((partner != item) & ~(listed & chosen_back))
    entering = np.where(listed[kept], partner[kept], kept)
    leaving = np.where(listed[kept], kept, partner[kept])
    return Swaps(
        user=queue[kept] // 2,
        cost=priced.take(offset[leaving]) - priced.take(offset[entering]),
        rising=item_cell[entering],
        falling=item_cell[leaving],
        amount=np.ones(len(kept)),
    )


def _near_threshold(
    priced: np.ndarray, radius: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> np.ndarray:
    """Mark the items that could meet the first item on the other side. All arrays are users x candidates."""
    priced_inside = np.where(inside, priced, np.inf)
    priced_outside = np.where(outside, priced, -np.inf)
    weakest_inside = priced_inside.argmin(axis=1)[:, None]
    strongest_outside = priced_outside.argmax(axis=1)[:, None]
    weakest_may_fall_to = pick(priced_inside, weakest_inside) - pick(radius, weakest_inside)
    strongest_may_rise_to = pick(priced_outside, strongest_outside) + pick(radius, strongest_outside)
    near = priced_outside + radius > weakest_may_fall_to
    near |= priced_inside - radius < strongest_may_rise_to

    # Whoever has an item near the threshold needs the first of both queues, as its partner.
    users = np.flatnonzero(near.any(axis=1))
    near[users, weakest_inside[users, 0]] = True
    near[users, strongest_outside[users, 0]] = True
    return near


def _partners(
    queue: np.ndarray, cell: np.ndarray, *, user_count: int, cell_count: int, width: int
) -> np.ndarray:
    """Return the index of each item's partner, or its own if it has none. The items are sorted by queue.

    The n-th item of a cell pairs with the n-th item of the opposite queue that is not of that cell, since
    two items with the same price never pass each other. No queue is as long as `width`.

    Here the outsider, of cell 1, passes over the listed item of its own cell:

    >>> _partners(np.array([0, 1, 1]), np.array([1, 1, 0]), user_count=1, cell_count=2, width=3).tolist()
    [2, 1, 0]
    """
    item = np.arange(len(queue))
    opposite = queue ^ 1
    queue_starts = np.append(0, np.bincount(queue, minlength=2 * user_count).cumsum())

    # Count the items ahead of each in its queue: those of its own cell, and the others.
    key = (queue * cell_count + cell) * width
    by_key = stable_order(key)
    same_ahead = np.empty_like(item)
    same_ahead[by_key] = places(key[by_key])
    others_ahead = item - queue_starts[queue] - same_ahead

    # With n = same_ahead, an item passes over those of its cell in the opposite queue that have at most
    # n others ahead of them. Keys are `width` apart, so one sorted array serves every queue and cell.
    sorted_counts = (key + others_ahead)[by_key]
    opposite_key = (opposite * cell_count + cell) * width
    first_passed = np.searchsorted(sorted_counts, opposite_key)
    passed_over = np.searchsorted(sorted_counts, opposite_key + same_ahead, "right") - first_passed

    partner = queue_starts[opposite] + same_ahead + passed_over
    return np.where(partner < queue_starts[opposite + 1], partner, item)


def order_swaps(priced: np.ndarray, cell: np.ndarray, cell_radius: np.ndarray, exposure: np.ndarray) -> Swaps:
    """Pass 2: pair each item of a list with those above it that it could pass.

    `priced` and `cell` are users x ranks, in the order shown, and `exposure` is by rank. The plain loop goes
    over every two ranks of every list, and keeps those of different cells whose priced scores could meet.

    >>> priced, cell = np.array([[5.0, 4.0, 1.0]]), np.array([[0, 1, 1]])
    >>> swaps = order_swaps(priced, cell, np.array([0.0, 2.0]), np.array([1.0, 0.75, 0.5]))
    >>> swaps.cost.tolist(), swaps.amount.tolist()
    ([1.0], [0.25])
    """
    user_count, rank_count = priced.shape
    # Laid out rank after rank, the items that are so many ranks apart lie in two whole stretches.
    priced = priced.T.ravel()
    cell = cell.T.ravel()
    radius = cell_radius.take(cell)
    may_rise_to = priced + radius
    may_fall_to = priced - radius
    found = []
    for ranks_apart in range(1, rank_count):
        stride = ranks_apart * user_count
        upper = np.flatnonzero(may_rise_to[stride:] > may_fall_to[:-stride])
        if not len(upper):
            break
        upper = upper[cell.take(upper + stride) != cell.take(upper)]
        lower = upper + stride
        rank, user = np.divmod(upper, user_count)
        # By the time the two meet they will be neighbours, somewhere between their ranks.
        exposure_per_rank = (exposure[:-ranks_apart] - exposure[ranks_apart:]) / ranks_apart
        swaps = Swaps(
            user=user,
            cost=priced.take(upper) - priced.take(lower),
            rising=cell.take(lower),
            falling=cell.take(upper),
            amount=exposure_per_rank.take(rank),
        )
        found.append(swaps)
    return concatenate(found)
