"""One step of the fit: the duals of a programme that buys the cheapest offers that meet the rules."""

from typing import Any

import numpy as np

from geofair_db.solver.goal import StepRules, aims
from geofair_db.solver.indexing import opens_run
from geofair_db.solver.programme import pose, solved
from geofair_db.solver.swap_columns import SwapColumns
from geofair_db.solver.ties import Tied

# Prices pass the last swap that they buy, or stop short of the next, by at most this part of the radius.
CLEARANCE = 1e-4
# To leave a floor or a cap broken counts for more than any other miss.
BROKEN = 1e6


def next_step(
    solver: Any, offers: SwapColumns, rules: StepRules, tie: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the change in each price, and mark the rules for which it makes a swap or looks further.

    Raises `Tied` if it would have to part swaps whose gaps differ by no more than `tie`.
    """
    count, own = len(offers.cost), np.arange(len(rules.need))
    # Each segment's costs are in units of its own radius, since the solver's tolerances are absolute.
    sizes = np.bincount(rules.segment).clip(1)
    unit = np.exp(np.bincount(rules.segment, np.log(rules.radius)) / sizes)[rules.segment]
    home, price = (
        offers.rule[opens_run(offers.offer)],
        np.clip(rules.price, -2 * rules.radius, 2 * rules.radius),
    )
    # A rule's row says that the offers bought add up to these four, each with its cost and its bounds.
    endless = np.full(len(own), np.inf)
    columns = [
        (offers.cost / unit[home], 0 * offers.supply, offers.supply),
        (price / unit, rules.low - rules.amount, rules.high - rules.amount),  # a move to within the limits
        (0 * own, -rules.leeway, rules.leeway),  # a miss too small to mend
        (rules.radius / unit, 0 * own, endless),  # an excess that no offer within the radius takes away
        (-rules.radius / unit, -endless, 0 * own),  # a shortfall that none fills
    ]
    cost, lower, upper = map(np.concatenate, zip(*columns, strict=True))
    column, row = (
        np.append(offers.offer, np.arange(count, len(cost))),
        np.append(offers.rule, np.tile(own, 4)),
    )
    value = np.append(offers.effect, -np.ones(4 * len(own)))
    pose(solver, cost, (lower, upper), (column, row, value), (0 * own, 0 * own))
    if not solved(solver):
        return np.zeros(len(own)), np.zeros(len(own), dtype=bool)
    solution, basis = solver.getSolution(), solver.getBasicVariables()[1]
    bought, duals = np.array(solution.col_value), np.array(solution.row_dual)

    # The offers in the basis are bought in part. Give each the cost of its marginal swap, a little more if
    # that is to be made and a little less if not, and the same basis gives prices that do just so.
    partly = np.sort(basis[(basis >= 0) & (basis < count)])
    marginal, part = _marginal(offers, partly, bought[partly], tie)
    bought[partly] -= part
    without = rules.amount + np.bincount(offers.rule, offers.effect * bought[offers.offer], len(own))
    mine, stake = np.isin(offers.offer, partly), offers.stake[marginal]
    swap, rule = np.searchsorted(partly, offers.offer[mine]), offers.rule[mine]
    entries = swap, rule, offers.effect[mine] * stake[swap]
    taken = _rounded(part > stake / 2, entries, without, rules.price + duals * unit, rules)
    bought[partly] += taken * stake
    way, gap = np.where(taken, 1, -1), offers.gap[marginal]
    room = np.abs(offers.gap.take(marginal + way, mode="wrap") - gap) / 2
    most = (
        CLEARANCE * np.bincount(swap, rules.radius[rule], len(partly)) / np.bincount(swap, None, len(partly))
    )
    cost[partly] = (gap + way * np.clip(room, most / 1000, most)) / unit[home[partly]]
    duals = solver.getBasisTransposeSolve(np.where(basis >= 0, cost[basis], 0))[1]

    # A range whose amount is between its limits has a price of exactly zero.
    step = np.where(np.isin(count + own, basis), -price, duals * unit).clip(-rules.radius, rules.radius)
    swapped = np.bincount(offers.rule, bought[offers.offer], len(own)) > 1e-9
    return step, swapped | (np.abs(step) > 0.99 * rules.radius)


def _marginal(
    offers: SwapColumns, partly: np.ndarray, bought: np.ndarray, tie: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the swap at which the purchase of each offer stops, and how much of that swap it takes."""
    first, last, ends = offers.first[partly], offers.last[partly], np.cumsum(offers.stake)
    stop = ends[first] - offers.stake[first] + bought
    marginal = np.clip(np.searchsorted(ends, stop), first, last)
    if tie is not None:
        around = marginal[:, None] + np.arange(-2, 3)
        equal = np.abs(offers.gap.take(around, mode="clip") - offers.gap[marginal, None]) <= tie
        # Two gaps can be equal by chance.
        if ((equal & (around >= first[:, None]) & (around <= last[:, None])).sum(axis=1) > 2).any():
            raise Tied
    return marginal, stop - ends[marginal] + offers.stake[marginal]


def _rounded(
    taken: np.ndarray,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    without: np.ndarray,
    price: np.ndarray,
    rules: StepRules,
) -> np.ndarray:
    """Take each marginal swap or leave it. Start from the nearer, and change one while that helps."""
    swap, rule, change = entries
    amount = without + np.bincount(rule, change * taken[swap], len(without))
    touched, segment = rules.only(rule), rules.segment[rule[opens_run(swap)]]
    low, high = aims(np.where(np.abs(price) < 1e-9 * rules.radius, 0, price)[rule], touched.low, touched.high)
    hard = np.isfinite(touched.floor).any() or np.isfinite(touched.cap).any()

    def misses(amounts: np.ndarray) -> np.ndarray:
        broken = np.maximum(np.maximum(touched.floor - amounts, amounts - touched.cap), 0) if hard else 0
        return (amounts - np.minimum(np.maximum(amounts, low), high)) ** 2 + BROKEN * broken

    for _ in taken:
        flip, now = np.where(taken[swap], -change, change), amount[rule]
        gain = np.bincount(swap, misses(now) - misses(now + flip))
        helpful = np.flatnonzero(gain > 1e-6)
        if not len(helpful):
            break
        # Two changes in one segment could undo each other, so each makes only its best.
        helpful = helpful[np.lexsort((-gain[helpful], segment[helpful]))]
        flipped = np.bincount(helpful[opens_run(segment[helpful])], minlength=len(gain)) > 0
        taken, amount = taken ^ flipped, amount + np.bincount(rule, flip * flipped[swap], len(amount))
    return taken
