"""One step of the fit: a linear programme picks the cheapest swaps that meet the rules.

Its duals say how far each price must move for the two sorts to make just those swaps.
"""

from typing import Any, NamedTuple

import numpy as np

from geofair_db.solver.goal import StepRules
from geofair_db.solver.indexing import opens_run
from geofair_db.solver.programme import pose, solve
from geofair_db.solver.radius import at_radius
from geofair_db.solver.rounding import MarginalSwaps, round_marginal_swaps
from geofair_db.solver.swap_columns import NEGLIGIBLE, SwapColumns

# Prices pass the last swap that is made, or stop short of the next, by at most this part of the radius.
CLEARANCE = 1e-4
# Where two swaps cost the same, they still clear them by this many times less.
TIGHTEST_CLEARANCE = 1000


class PriceStep(NamedTuple):
    """What the programme found, by rule."""

    # The change in its price.
    change: np.ndarray
    # Whether that makes a swap for the rule, or looks for one further away.
    moves: np.ndarray
    # How far rounding can leave it from its limit, beyond the one slot that the goal allows for: the sum of
    # its marginal swaps that are larger than that, as those of users with much traffic are.
    granularity: np.ndarray


def next_step(
    solver: Any, swap_columns: SwapColumns, rules: StepRules, tie_tolerance: float | None
) -> PriceStep:
    """Find the change in each rule's price that makes the cheapest swaps that meet the rules.

    With one rule, the plain loop would be the paper's: make the cheapest swap until the rule is met, and
    move the price just past the cost of the last. The programme does that for all rules at once.
    Raises `Tied` if it would have to part swaps whose costs differ by no more than `tie_tolerance`.

    Here a group has 10 slots and should have 12.4, and four swaps would each give it one more. Two are
    made, and the price stops just short of the third:

    >>> from geofair_db.solver.programme import new_solver
    >>> def arrays(**values):
    ...     return {name: np.atleast_1d(value) for name, value in values.items()}
    >>> swaps = arrays(swap_cost=[0.1, 0.2, 0.3, 0.4], swap_amount=np.ones(4), first=0, last=3)
    >>> columns = SwapColumns(**swaps, **arrays(capacity=4.0, cost=0.25, column=0, rule=0, effect=1.0))
    >>> now = arrays(segment=0, price=0.0, radius=1.0, amount=10.0, residual=2.4)
    >>> aim = arrays(low=12.4, high=12.4, leeway=0.0, floor=-np.inf, cap=np.inf, largest_tie=0.0)
    >>> rules = StepRules(**now, **aim)
    >>> step = next_step(new_solver(), columns, rules, None)
    >>> step.change.round(6).tolist(), step.moves.tolist()
    ([0.2999], [True])
    """
    column_count = len(swap_columns)
    rule_count = len(rules.price)
    rule_unit = _cost_units(rules)
    column_unit = rule_unit[swap_columns.rule[opens_run(swap_columns.column)]]
    # A price further from zero than this cannot return to it in one step, and its size would upset HiGHS.
    price = np.clip(rules.price, -2 * rules.radius, 2 * rules.radius)

    # 1. Solve the programme, which may make a fraction of a swap.
    cost = _pose_programme(solver, swap_columns, rules, price, rule_unit, column_unit)
    if not solve(solver):
        return PriceStep(np.zeros(rule_count), np.zeros(rule_count, dtype=bool), np.zeros(rule_count))
    solution = solver.getSolution()
    used = np.array(solution.col_value)[:column_count]
    new_price = rules.price + np.array(solution.row_dual) * rule_unit
    # By row, the column that is basic in it. A negative number stands for the row's own slack.
    basis = solver.getBasicVariables()[1]

    # 2. The swap columns in the basis are used in part. Make or leave the swap at which each of them stops.
    partly_used = np.sort(basis[(basis >= 0) & (basis < column_count)])
    marginal, used = round_marginal_swaps(swap_columns, used, partly_used, rules, new_price, tie_tolerance)

    # 3. Give each such column the cost of that swap: a little more if it is made, and a little less if not.
    # The duals of the same basis are then prices that do just so.
    cost[partly_used] = _cleared_costs(swap_columns, marginal, rules) / column_unit[partly_used]
    duals = solver.getBasisTransposeSolve(np.where(basis >= 0, cost[basis], 0))[1]

    # 4. The duals are the step. A rule whose amount ends between its limits gets a price of exactly zero.
    between_limits = np.isin(column_count + np.arange(rule_count), basis)
    change = np.where(between_limits, -price, duals * rule_unit).clip(-rules.radius, rules.radius)
    swapped = np.bincount(swap_columns.rule, used[swap_columns.column], rule_count) > NEGLIGIBLE
    size = np.abs(marginal.change)
    granularity = np.bincount(marginal.rule, np.where(size > 1, size, 0), rule_count)
    return PriceStep(change, swapped | at_radius(change, rules.radius), granularity)


def _cost_units(rules: StepRules) -> np.ndarray:
    """Return, by rule, the geometric mean of its segment's radii.

    Each segment's costs are given in that unit, since the tolerances of HiGHS are absolute.
    """
    rule_count = np.bincount(rules.segment).clip(1)
    return np.exp(np.bincount(rules.segment, np.log(rules.radius)) / rule_count)[rules.segment]


def _pose_programme(
    solver: Any,
    swap_columns: SwapColumns,
    rules: StepRules,
    price: np.ndarray,
    rule_unit: np.ndarray,
    column_unit: np.ndarray,
) -> np.ndarray:
    """Give the solver the programme, and return the cost of each of its variables.

    There is one row for each rule, which says what the swaps do to its amount:

        effect of the swaps = move to within the limits + small miss + excess + deficit

    The variables are the swap columns, and then those four, each for every rule. An excess or a deficit
    costs the radius. So the programme always has a solution, and no dual is larger than the radius.
    """
    rule_count = len(rules.price)
    zeros = np.zeros(rule_count)
    endless = np.full(rule_count, np.inf)
    # Each has its cost, its lower bound and its upper bound.
    swaps = (swap_columns.cost / column_unit, np.zeros(len(swap_columns)), swap_columns.capacity)
    move = (price / rule_unit, rules.low - rules.amount, rules.high - rules.amount)
    small_miss = (zeros, -rules.leeway, rules.leeway)
    excess = (rules.radius / rule_unit, zeros, endless)
    deficit = (-rules.radius / rule_unit, -endless, zeros)
    right_side = [move, small_miss, excess, deficit]
    cost, lower, upper = (np.concatenate(part) for part in zip(swaps, *right_side, strict=True))

    column = np.append(swap_columns.column, np.arange(len(swap_columns), len(cost)))
    row = np.append(swap_columns.rule, np.tile(np.arange(rule_count), len(right_side)))
    value = np.append(swap_columns.effect, -np.ones(len(right_side) * rule_count))
    pose(solver, cost=cost, bounds=(lower, upper), entries=(column, row, value), row_bounds=(zeros, zeros))
    return cost


def _cleared_costs(swap_columns: SwapColumns, marginal: MarginalSwaps, rules: StepRules) -> np.ndarray:
    """Return a cost just above each marginal swap that is made, and just below each that is not."""
    direction = np.where(marginal.made, 1, -1)
    cost = swap_columns.swap_cost[marginal.swap]
    neighbours_cost = swap_columns.swap_cost.take(marginal.swap + direction, mode="wrap")
    halfway = np.abs(neighbours_cost - cost) / 2

    radius_sum = np.bincount(marginal.owner, rules.radius[marginal.rule], len(cost))
    widest = CLEARANCE * radius_sum / np.bincount(marginal.owner, minlength=len(cost))
    return cost + direction * np.clip(halfway, widest / TIGHTEST_CLEARANCE, widest)
