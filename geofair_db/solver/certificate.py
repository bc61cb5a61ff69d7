"""A lower bound on the score loss of any lists that meet the targets: the Lagrangian dual.

For any prices b on exposure and c on slots, no such lists score more than the sum over users of the best list
under `sum(weight * (score + b) + c)`, less the prices times the targets. Each user's best list comes from
best_lists.py, and keeps to the guard rails.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geofair_db.solver.batch import SegmentBatch, batches_of
from geofair_db.solver.best_lists import best_lists
from geofair_db.solver.indexing import blocks, pick
from geofair_db.solver.limits import EXPOSURE, SLOTS, Limits
from geofair_db.solver.lists import admit
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import Solution

# A price that ran off gives a loose bound, so at first it counts for at most this many scales.
MOST_SCALES = 6
# A group is small if it has fewer slots than this, and under a hundredth of all.
FEW_SLOTS = 100
# With ties, prices are tried on a grid that has this many points to the least step between scores. Halves
# and thirds of a step, which co-productions call for, lie on it.
GRID_POINTS = 6
# No further prices are tried once the loss is within this factor of the bound.
TIGHT = 1.005


def loss_bound(pool: Pool, limits: Limits, solution: Solution, loss: float) -> float:
    """Return a loss below which no lists come as near to every limit as the solution's, which lose `loss`.

    Where exact targets gave way, the shares that were reached take their place.
    """
    low, high = _limits_as_met(pool, limits, solution)
    batches = batches_of(pool, limits)
    bound_by_segment = np.zeros(len(limits.segments))
    for admit_prices, position_prices in _prices_to_try(pool, solution):
        # A newcomer enters at about the last rank, so that is what its admit price is worth.
        slot_prices = pool.exposure[-1] * (admit_prices - position_prices)
        prices = np.array([slot_prices, position_prices])
        # A positive price is paid on the floor, and a negative one on the cap. Without that limit it is 0.
        limit = np.where(prices > 0, low, high)
        unlimited = np.isinf(limit)
        prices[unlimited] = 0
        limit[unlimited] = 0
        priced_limits = (prices * limit).sum(axis=(0, 2))
        bound = pool.weights[0] * (priced_limits - _most_gained(pool, batches, prices))
        bound_by_segment = np.maximum(bound_by_segment, bound)
        if loss <= TIGHT * bound_by_segment.sum():
            break
    return float(bound_by_segment.sum())


def _limits_as_met(pool: Pool, limits: Limits, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest amounts, widened to take in the solution's own."""
    reached = solution.lists.tally.amounts
    low, high = limits.amounts(pool.plain)
    gave_way = np.isin(np.arange(len(limits.segments)), [each.segment for each in solution.shortfalls])
    replaced = gave_way[:, None] & (low == high)
    return (
        np.where(replaced, reached, np.minimum(low, reached)),
        np.where(replaced, reached, np.maximum(high, reached)),
    )


def _prices_to_try(pool: Pool, solution: Solution) -> list[np.ndarray]:
    """Return some admit and position prices. Any give a true bound, and the fit's mostly a tight one."""
    highest = MOST_SCALES * pool.scale[:, None]
    admit_prices, position_prices = np.clip(solution.prices, -highest, highest)
    has_position_price = position_prices != 0
    # A few slots leave a group's position price loosely settled. The admit price does better.
    few_slots = np.minimum(FEW_SLOTS, pool.plain.totals[SLOTS, :, None] / 100)
    is_small = solution.lists.tally.amounts[SLOTS] < few_slots
    likeliest = np.array(
        [admit_prices, np.where(is_small & has_position_price, admit_prices, position_prices)]
    )

    trials = [likeliest]
    if pool.has_tie_terms:
        # The term for ties leaves prices a little off the differences in score at which the ties lie.
        steps = np.abs(np.diff(np.nan_to_num(pool.in_units()[:, : pool.depth], neginf=np.nan)))
        grid = steps.min(where=steps > 0, initial=pool.scale.max()) / GRID_POINTS
        trials.append(np.round(likeliest / grid) * grid)
    trials.append(solution.prices)
    trials.append(np.array([admit_prices, np.where(has_position_price, likeliest.mean(axis=0), 0)]))
    return trials


def _most_gained(pool: Pool, batches: list[SegmentBatch], prices: np.ndarray) -> np.ndarray:
    """Return what each segment's best lists are worth under these prices, less its plain lists' score."""
    k = pool.constraints.k
    # The two prices as one price on exposure, at the first rank and at the last.
    end_prices = np.array(
        [prices[EXPOSURE] + prices[SLOTS] / max(weight, 1e-100) for weight in pool.exposure[[0, -1]]]
    )
    # A candidate that a whole list beats at both of those ranks is in no best list. Read all the others.
    thresholds = _end_thresholds(pool, batches, end_prices)
    for at_end, threshold in zip(end_prices, thresholds, strict=True):
        while pool.read_deeper(at_end, threshold):
            pass

    gained = np.zeros(len(pool.score))
    for users, score, candidate_prices in _priced_blocks(pool, batches, np.concatenate([end_prices, prices])):
        at_first, at_last, slot_price, exposure_price = candidate_prices
        useful = score + at_first >= thresholds[0, users, None]
        useful |= score + at_last >= thresholds[1, users, None]
        if pool.constraints.limits_newcomers:
            # That limit can keep any item of the plain list in.
            useful[:, :k] = True
        best = best_lists(score + exposure_price, slot_price, useful, pool.constraints, pool.exposure)
        plain = np.nan_to_num(score[:, :k], neginf=0) @ pool.exposure
        # A held zero stays in its slot whatever the rest of the list is, and earns that slot's prices.
        slot_earnings = slot_price[:, :k] + exposure_price[:, :k] * pool.exposure
        held = slot_earnings.sum(axis=1, where=score[:, :k] == -np.inf)
        gained[users] = best + held - plain
    return np.bincount(pool.segment, gained if pool.traffic is None else gained * pool.traffic)


def _end_thresholds(pool: Pool, batches: list[SegmentBatch], end_prices: np.ndarray) -> np.ndarray:
    """Choose a strong list for each user. Return its lowest priced score under either price: 2 x users."""
    any_newcomers = replace(pool.constraints, max_changes=None)
    thresholds = np.empty((2, len(pool.score)))
    for users, score, (at_first, at_last) in _priced_blocks(pool, batches, end_prices):
        columns, _ = admit(score + (at_first + at_last) / 2, any_newcomers)
        unprotected = columns[:, pool.constraints.protect_top :]
        thresholds[0, users] = pick(score + at_first, unprotected).min(axis=1, initial=np.inf)
        thresholds[1, users] = pick(score + at_last, unprotected).min(axis=1, initial=np.inf)
    return thresholds


def _priced_blocks(
    pool: Pool, batches: list[SegmentBatch], price_sets: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Yield blocks of users with their scores, and each candidate's price under each set of prices."""
    score = pool.in_units()
    for batch in batches:
        own_sets = price_sets[:, batch.segments]
        cell, members, _ = batch.cells(pool.pattern[batch.users], own_sets)
        cell_prices = [members.by_pattern(prices) for prices in own_sets]
        users = np.arange(len(score))[batch.users]
        for block in blocks(*cell.shape):
            yield users[block], score[users[block]], [prices.take(cell[block]) for prices in cell_prices]
