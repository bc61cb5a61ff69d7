"""Turn the programme's fractions of swaps into whole ones.

A swap column that is used in part stops within one of its swaps, the *marginal* one. That swap is made or
left, whichever comes nearer to the limits, unless that would break a floor or a cap.
"""

from dataclasses import dataclass, replace

import numpy as np

from geofair_db.solver.goal import StepRules, aimed_range
from geofair_db.solver.indexing import opens_run
from geofair_db.solver.swap_columns import SwapColumns
from geofair_db.solver.ties import Tied

# To leave a floor or a cap broken counts for more than any other miss.
VIOLATION_PENALTY = 1e6
# A change must lower the miss by more than this, which is rounding.
LEAST_GAIN = 1e-6
# A price below this part of its radius is zero.
ZERO_PRICE = 1e-9


@dataclass(frozen=True, kw_only=True)
class MarginalSwaps:
    """One swap for each column that is used in part."""

    # Its number among all swaps, and whether it is made.
    swap: np.ndarray
    made: np.ndarray
    # By entry: which of these swaps changes which rule's amount, and by how much.
    owner: np.ndarray
    rule: np.ndarray
    change: np.ndarray


def round_marginal_swaps(
    swap_columns: SwapColumns,
    used: np.ndarray,
    partly_used: np.ndarray,
    rules: StepRules,
    new_price: np.ndarray,
    tie_tolerance: float | None,
) -> tuple[MarginalSwaps, np.ndarray]:
    """Return the marginal swaps, and the amount that is used of each column once they are whole.

    `used` is by column, `partly_used` has the numbers of some columns, and `new_price` is by rule.
    """
    swap, part_used = _stopping_points(swap_columns, partly_used, used[partly_used])
    if tie_tolerance is not None:
        _check_not_tied(swap_columns, partly_used, swap, rules, tie_tolerance)

    # Each rule's amount if no marginal swap is made.
    used = used.copy()
    used[partly_used] -= part_used
    change = swap_columns.effect * used[swap_columns.column]
    amount_without = rules.amount + np.bincount(swap_columns.rule, change, len(rules.amount))

    swap_amount = swap_columns.swap_amount[swap]
    entries = np.isin(swap_columns.column, partly_used)
    owner = np.searchsorted(partly_used, swap_columns.column[entries])
    nearest = MarginalSwaps(
        swap=swap,
        made=part_used > swap_amount / 2,
        owner=owner,
        rule=swap_columns.rule[entries],
        change=swap_columns.effect[entries] * swap_amount[owner],
    )
    marginal = _improved(nearest, amount_without, new_price, rules)
    used[partly_used] += np.where(marginal.made, swap_amount, 0)
    return marginal, used


def _stopping_points(
    swap_columns: SwapColumns, columns: np.ndarray, used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the swap within which the use of each of these columns stops, and how much of it is used."""
    amount = swap_columns.swap_amount
    first = swap_columns.first[columns]
    # Lay the amounts of all swaps end to end.
    ends = np.cumsum(amount)
    stop = ends[first] - amount[first] + used
    swap = np.clip(np.searchsorted(ends, stop), first, swap_columns.last[columns])
    return swap, stop - ends[swap] + amount[swap]


def _check_not_tied(
    swap_columns: SwapColumns, columns: np.ndarray, swap: np.ndarray, rules: StepRules, tolerance: float
) -> None:
    """Raise `Tied` if a marginal swap costs the same as others, and together they move a rule too far.

    No price can part such swaps. Among millions a few are equal by chance, and are made or left as one.
    """
    # Number the runs of swaps that have the same cost and column.
    with np.errstate(invalid="ignore"):  # A held zero leaves at a cost of -inf, which ties with nothing.
        opens = ~(np.diff(swap_columns.swap_cost, prepend=np.nan, append=np.nan) <= tolerance)
    opens[swap_columns.first] = True
    opens[swap_columns.last + 1] = True
    run = np.cumsum(opens[:-1])

    is_tied = np.bincount(run)[run[swap]] > 1
    tied_amount = np.zeros(len(swap_columns))
    tied_amount[columns] = is_tied * np.bincount(run, swap_columns.swap_amount)[run[swap]]
    change = np.abs(swap_columns.effect) * tied_amount[swap_columns.column]
    if (change > rules.largest_tie[swap_columns.rule]).any():
        raise Tied


def _improved(
    marginal: MarginalSwaps, amount_without: np.ndarray, price: np.ndarray, rules: StepRules
) -> MarginalSwaps:
    """Change one decision at a time in each segment, while that brings the rules nearer to their limits."""
    made, owner, rule, change = marginal.made, marginal.owner, marginal.rule, marginal.change
    amount = amount_without + np.bincount(rule, change * made[owner], len(amount_without))
    segment = rules.segment[rule[opens_run(owner)]]

    # These are by entry.
    price = np.where(np.abs(price) < ZERO_PRICE * rules.radius, 0, price)
    low, high = aimed_range(price[rule], rules.low[rule], rules.high[rule])
    floor = rules.floor[rule]
    cap = rules.cap[rule]
    any_hard = np.isfinite(floor).any() or np.isfinite(cap).any()

    def miss(amounts: np.ndarray) -> np.ndarray:
        residual = amounts - np.minimum(np.maximum(amounts, low), high)
        violation = np.maximum(np.maximum(floor - amounts, amounts - cap), 0) if any_hard else 0
        return residual**2 + VIOLATION_PENALTY * violation

    for _ in range(len(made)):
        change_if_flipped = np.where(made[owner], -change, change)
        now = amount[rule]
        gain = np.bincount(owner, miss(now) - miss(now + change_if_flipped))
        helpful = np.flatnonzero(gain > LEAST_GAIN)
        if not len(helpful):
            break
        # Two changes in one segment could undo each other, so each segment makes only its best.
        helpful = helpful[np.lexsort((-gain[helpful], segment[helpful]))]
        flipped = np.zeros(len(made), dtype=bool)
        flipped[helpful[opens_run(segment[helpful])]] = True
        made = made ^ flipped
        amount = amount + np.bincount(rule, change_if_flipped * flipped[owner], len(amount))
    return replace(marginal, made=made)
