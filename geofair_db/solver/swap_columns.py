"""Merge the nearest swaps into the few columns that a small linear programme can choose from."""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.goal import StepRules
from geofair_db.solver.indexing import opens_run, sorted_within, stable_order
from geofair_db.solver.members import Members
from geofair_db.solver.swaps import Swaps

# Swaps between the same two cells are merged if their costs lie in the same band. There are this many bands
# to each doubling of the cost, down to this part of the radius.
BANDS_PER_DOUBLING = 2
CHEAPEST_BAND = 3e-4
# Amounts and effects below this are rounding.
NEGLIGIBLE = 1e-9
# Beyond what its residual calls for, a rule is offered this many slots, so that there is always a choice.
SPARE_AMOUNT = 4


@dataclass(frozen=True, kw_only=True)
class SwapColumns:
    """A swap column is a run of swaps between the same two cells, cheapest first."""

    # By swap.
    swap_cost: np.ndarray
    swap_amount: np.ndarray
    # By column: its first and last swap, the sum of their amounts, and their mean cost.
    first: np.ndarray
    last: np.ndarray
    capacity: np.ndarray
    cost: np.ndarray
    # By entry of the programme's matrix, sorted by column: what one unit of the column adds to the rule's
    # amount. Rules are numbered among those whose price may move.
    column: np.ndarray
    rule: np.ndarray
    effect: np.ndarray

    def __len__(self) -> int:
        return len(self.cost)


def merge_swaps(swaps: Swaps, effects: Members, rules: StepRules) -> SwapColumns:
    """Merge like swaps within the radius, and keep the columns that a rule could have a use for.

    `effects` is cells x rules: what a slot of each cell counts for.
    """
    # 1. Keep the swaps that the two cells' prices can bring about between them.
    cell_radius = effects.by_pattern(rules.radius)
    pair_radius = cell_radius.take(swaps.rising) + cell_radius.take(swaps.falling)
    near = np.flatnonzero((swaps.cost < pair_radius) & (swaps.amount > NEGLIGIBLE))

    # 2. Sort them by their pair of cells, and then by cost.
    pair = swaps.rising[near].astype(np.int64) * effects.patterns + swaps.falling[near]
    order = sorted_within(pair, swaps.cost[near])
    pair = pair[order]
    near = near[order]
    swap_cost = swaps.cost[near]
    swap_amount = swaps.amount[near]

    # 3. Start a column at each new pair or band.
    band = np.floor(BANDS_PER_DOUBLING * np.log2(swap_cost.clip(0) / pair_radius[near] + CHEAPEST_BAND))
    first = np.flatnonzero(opens_run(pair) | opens_run(band))
    last = np.append(first, len(near))[1:] - 1
    capacity = np.add.reduceat(swap_amount, first)
    cost = np.add.reduceat(swap_cost * swap_amount, first) / capacity

    # 4. Work out each column's effect on the rules, and drop the columns that no rule needs.
    movable = rules.radius > 0
    column, rule, effect = _entries(swaps.rising[near[first]], swaps.falling[near[first]], effects, movable)
    useful = _useful_entries(rule, effect, cost[column], capacity[column], rules)
    kept = np.zeros(len(first), dtype=bool)
    kept[column[useful]] = True
    kept_entries = kept[column]
    column_number = np.cumsum(kept) - 1
    rule_number = np.cumsum(movable) - 1
    return SwapColumns(
        swap_cost=swap_cost,
        swap_amount=swap_amount,
        first=first[kept],
        last=last[kept],
        capacity=capacity[kept],
        cost=cost[kept],
        column=column_number[column[kept_entries]],
        rule=rule_number[rule[kept_entries]],
        effect=effect[kept_entries],
    )


def _entries(
    rising: np.ndarray, falling: np.ndarray, effects: Members, movable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the column, rule and value of each entry of the sparse `effects[rising] - effects[falling]`."""
    column_count = len(rising)
    owner, rule, weight = effects.entries(np.concatenate([rising, falling]))
    signed_weight = np.where(owner < column_count, weight, -weight)
    # Where both cells count for the same rule, their two entries are added up.
    key = owner % max(column_count, 1) * effects.groups + rule
    order = stable_order(key)
    starts = np.flatnonzero(opens_run(key[order]))
    effect = np.add.reduceat(signed_weight[order], starts)
    column, rule = np.divmod(key[order[starts]], effects.groups)
    kept = (np.abs(effect) > NEGLIGIBLE) & movable[rule]
    return column[kept], rule[kept], effect[kept]


def _useful_entries(
    rule: np.ndarray, effect: np.ndarray, cost: np.ndarray, capacity: np.ndarray, rules: StepRules
) -> np.ndarray:
    """Choose, for each rule and direction, the cheapest entries that amply cover its residual."""
    direction = 2 * rule + (effect > 0)
    order = sorted_within(direction, cost / np.abs(effect))
    gain = (np.abs(effect) * capacity)[order]
    # What the cheaper entries of the same rule and direction give: a running sum that restarts at each.
    gain_before = gain.cumsum() - gain
    gain_before -= np.maximum.accumulate(gain_before * opens_run(direction[order]))

    # Other rules' swaps move a rule too, so it needs some columns even when it is on target.
    rule_count = np.bincount(rules.segment, rules.radius > 0).clip(1)
    usual_residual = np.sqrt(np.bincount(rules.segment, rules.residual**2) / rule_count)
    ample = 2 * np.abs(rules.residual) + usual_residual[rules.segment] + SPARE_AMOUNT
    return order[gain_before < ample[rule[order]]]
