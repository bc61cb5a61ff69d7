"""A lower bound on the score loss of any lists that meet the targets.

For any prices b on exposure and c on slots, no such lists score more than the sum over users of the best list
under `sum(weight * (score + b) + c)`, less the prices times the targets. Each user's best list comes from a
dynamic programme over candidates sorted by `score + b`, and keeps to the guard rails.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geofair_db.solver.batch import SegmentBatch, batches_of
from geofair_db.solver.indexing import blocks, pick
from geofair_db.solver.limits import EXPOSURE, SLOTS, Limits
from geofair_db.solver.lists import ListConstraints, admit
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import Solution

# The most that a price counts for at first, in scales of the scores.
TAME = 6
FEW_SLOTS = 100
# No further prices are tried once the loss is within this factor of the bound.
TIGHT = 1.005


def loss_bound(pool: Pool, limits: Limits, made: Solution, loss: float) -> float:
    """Return a loss below which no lists come as near to every limit as the repair's, which lose `loss`.

    Where exact targets gave way, the shares that were reached take their place.
    """
    reached, (low, high) = made.lists.tally.amounts, limits.amounts(pool.plain)
    gave_way = np.isin(np.arange(len(limits.segments)), [each.segment for each in made.shortfalls])
    pinned = gave_way[:, None] & (low == high)
    low, high = (
        np.where(pinned, reached, np.minimum(low, reached)),
        np.where(pinned, reached, np.maximum(high, reached)),
    )
    exposure, batches, best = (
        pool.weights / pool.weights[0],
        batches_of(pool, limits),
        np.zeros(len(gave_way)),
    )
    for admit_prices, position in list(_trials(pool, made)):
        # A newcomer enters at about the last rank, so that is what its admit price is worth.
        prices = np.array([exposure[-1] * (admit_prices - position), position])
        limit = np.where(prices > 0, low, high)
        prices[np.isinf(limit)] = limit[np.isinf(limit)] = 0
        owed = (prices * limit).sum(axis=(0, 2))
        best = np.maximum(best, pool.weights[0] * (owed - _most_gained(pool, batches, prices, exposure)))
        if loss <= TIGHT * best.sum():
            break
    return float(best.sum())


def _trials(pool: Pool, made: Solution) -> Iterator[np.ndarray]:
    """Yield admit and position prices to try. Any give a true bound, and the fit's mostly a tight one."""
    tame = np.clip(made.prices, -TAME * pool.scale[:, None], TAME * pool.scale[:, None])
    # A few slots leave a group's position price loosely settled. The admit price does better.
    small = made.lists.tally.amounts[SLOTS] < np.minimum(FEW_SLOTS, pool.plain.totals[SLOTS, :, None] / 100)
    near = np.array([tame[0], np.where(small & (tame[1] != 0), tame[0], tame[1])])
    yield near
    if pool.tie_width.any():
        # The term for ties leaves prices a little off the differences in score at which the ties lie.
        steps = np.abs(np.diff(np.nan_to_num(pool.in_units()[:, : pool.depth], neginf=np.nan)))
        grid = steps.min(where=steps > 0, initial=pool.scale.max()) / 6
        yield np.round(near / grid) * grid
    yield made.prices
    yield np.array([tame[0], near.mean(axis=0) * (tame[1] != 0)])


def _most_gained(
    pool: Pool, batches: list[SegmentBatch], prices: np.ndarray, exposure: np.ndarray
) -> np.ndarray:
    """Return what each segment's best lists are worth under these prices, less its plain lists' score."""
    constraints, gained = pool.constraints, np.zeros(len(pool.score))
    # A candidate that a whole list beats both at the first rank and at the last is in no best list.
    ends = np.array([prices[EXPOSURE] + prices[SLOTS] / max(weight, 1e-100) for weight in exposure[[0, -1]]])
    cuts = np.empty((2, len(gained)))
    for users, score, (first, last) in _priced(pool, batches, ends):
        strong = admit(score + (first + last) / 2, replace(constraints, max_changes=None))[0][
            :, constraints.protect_top :
        ]
        cuts[:, users] = [pick(score + end, strong).min(axis=1, initial=np.inf) for end in (first, last)]
    for end, cut in zip(ends, cuts, strict=True):
        while pool.read_deeper(end, cut):
            pass
    for users, score, (first, last, bonus, lift) in _priced(pool, batches, np.concatenate([ends, prices])):
        useful = (score + first >= cuts[0, users, None]) | (score + last >= cuts[1, users, None])
        # A limit on newcomers can keep any item of the plain list in.
        useful[:, : constraints.k] |= constraints.limits_newcomers
        plain = np.nan_to_num(score[:, : constraints.k], neginf=0) @ exposure
        gained[users] = best_lists(score + lift, bonus, useful, constraints, exposure) - plain
    return np.bincount(pool.segment, gained if pool.traffic is None else gained * pool.traffic)


def _priced(
    pool: Pool, batches: list[SegmentBatch], prices: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Yield blocks of users with their scores, and each candidate's price under each set of prices."""
    score = pool.in_units()
    for batch in batches:
        cell, members = batch.cells(pool.pattern[batch.users], prices[:, batch.segments])[:2]
        tables, users = (
            [members.by_pattern(each[batch.segments]) for each in prices],
            np.arange(len(score))[batch.users],
        )
        for part in blocks(*cell.shape):
            yield users[part], score[users[part]], [table.take(cell[part]) for table in tables]


def best_lists(
    value: np.ndarray,
    bonus: np.ndarray,
    useful: np.ndarray,
    constraints: ListConstraints,
    weights: np.ndarray,
) -> np.ndarray:
    """Return each row's highest sum of `weight * value + bonus`, using only its useful columns.

    >>> value, bonus = np.array([[3.0, 2.0, 1.0]]), np.array([[0.0, 0.0, 5.0]])
    >>> best_lists(value, bonus, value > 0, ListConstraints(2), np.array([1, 0.5]))  # 3 + 0.5 * 1 + 5
    array([8.5])
    """
    top, users = constraints.protect_top, len(value)
    real = value > -np.inf
    fixed = np.where(real[:, :top], weights[:top] * value[:, :top] + bonus[:, :top], 0).sum(axis=1)
    useful = useful & real & (np.arange(value.shape[1]) >= top)
    value = np.where(useful, value, -np.inf)
    order = np.argsort(-value, axis=1)[:, : useful.sum(axis=1).max()]
    limited = constraints.limits_newcomers
    # best[n, m] is the most that n open slots can hold with m newcomers among them.
    best = np.full((constraints.open_slots + 1, constraints.newcomers + 1 if limited else 1, users), -np.inf)
    best[0, 0] = 0
    for column, worth, extra in zip(order.T, pick(value, order).T, pick(bonus, order).T, strict=True):
        taken = best[:-1] + (weights[top:, None] * worth + extra)[:, None, :]
        if limited:
            shifted = np.concatenate([np.full_like(taken[:, :1], -np.inf), taken[:, :-1]], axis=1)
            taken = np.where(column >= constraints.k, shifted, taken)
        np.maximum(best[1:], taken, out=best[1:])
    return fixed + best.max(axis=1)[real[:, top : constraints.k].sum(axis=1), np.arange(users)]
