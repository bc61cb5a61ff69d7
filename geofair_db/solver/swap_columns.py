"""Boil the nearest swaps down to the few offers that a small programme can choose from."""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.goal import StepRules
from geofair_db.solver.indexing import opens_run, sorted_within, stable_order
from geofair_db.solver.members import Members
from geofair_db.solver.swaps import Swaps

# Like swaps are merged if their gaps lie in the same half octave, or both below this part of the radius.
FINEST = 3e-4


@dataclass(frozen=True)
class SwapColumns:
    """An offer is a stretch of swaps between the same two cells, which are in order of their gap."""

    # By swap.
    gap: np.ndarray
    stake: np.ndarray
    # By offer: its first and last swap, the sum of their stakes, and the mean of their gaps.
    first: np.ndarray
    last: np.ndarray
    supply: np.ndarray
    cost: np.ndarray
    # By offer and priced rule, numbered among those: what one unit of the offer adds to the rule's amount.
    offer: np.ndarray
    rule: np.ndarray
    effect: np.ndarray


def offers_from(swaps: Swaps, effects: Members, rules: StepRules) -> SwapColumns:
    """Merge like swaps within the radius, and keep the offers that a rule could have a use for."""
    reach = effects.by_pattern(rules.radius)
    span = reach.take(swaps.up) + reach.take(swaps.down)
    near = np.flatnonzero((swaps.gap < span) & (swaps.stake > 1e-9))
    pair = swaps.up[near].astype(np.int64) * effects.patterns + swaps.down[near]
    order = sorted_within(pair, swaps.gap[near])
    pair, near = pair[order], near[order]
    gap, stake = swaps.gap[near], swaps.stake[near]
    first = np.flatnonzero(
        opens_run(pair) | opens_run(np.floor(2 * np.log2(gap.clip(0) / span[near] + FINEST)))
    )
    last, supply = np.append(first, len(gap))[1:] - 1, np.add.reduceat(stake, first)
    cost = np.add.reduceat(gap * stake, first) / supply

    offer, rule, effect = _effects(swaps.up[near[first]], swaps.down[near[first]], effects, rules.radius > 0)
    kept = np.zeros(len(first), dtype=bool)
    kept[offer[_useful(rule, effect, cost[offer], supply[offer], rules)]] = True
    mine = kept[offer]
    offer, rule = (np.cumsum(kept) - 1)[offer[mine]], (np.cumsum(rules.radius > 0) - 1)[rule[mine]]
    return SwapColumns(
        gap, stake, first[kept], last[kept], supply[kept], cost[kept], offer, rule, effect[mine]
    )


def _effects(
    up: np.ndarray, down: np.ndarray, effects: Members, priced: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return each offer, priced rule and effect: the memberships of the cell that rises, less the other's."""
    owner, rule, weight = effects.entries(np.concatenate([up, down]))
    key = owner % max(len(up), 1) * effects.groups + rule
    order = stable_order(key)
    starts = np.flatnonzero(opens_run(key[order]))
    effect = np.add.reduceat(np.where(owner < len(up), weight, -weight)[order], starts)
    offer, rule = np.divmod(key[order[starts]], effects.groups)
    counts = (np.abs(effect) > 1e-9) & priced[rule]
    return offer[counts], rule[counts], effect[counts]


def _useful(
    rule: np.ndarray, effect: np.ndarray, cost: np.ndarray, supply: np.ndarray, rules: StepRules
) -> np.ndarray:
    """Choose, for each rule and direction, the cheapest entries that amply cover its need."""
    side = 2 * rule + (effect > 0)
    order = sorted_within(side, cost / np.abs(effect))
    gain, side = (np.abs(effect) * supply)[order], side[order]
    before = gain.cumsum() - gain
    before -= np.maximum.accumulate(before * opens_run(side))
    # Other rules' swaps move a rule too, so it needs some supply even when it is on target.
    usual = np.bincount(rules.segment, rules.need**2) / np.bincount(rules.segment, rules.radius > 0).clip(1)
    ample = 2 * np.abs(rules.need) + np.sqrt(usual)[rules.segment] + 4
    return order[before < ample[side // 2]]
