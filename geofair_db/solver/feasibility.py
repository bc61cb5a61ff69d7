"""Find how near any lists can come to one segment's limits, and prove it. This needs no scores.

Put the patterns in any order, and give every user the items that come first in it. No lists give more to the
first n patterns than those do, for any n. Such a *chain* of bounds, and each pattern's own supply, fence in
all that can be reached. A linear programme finds the point inside that is nearest to the limits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import highspy
import numpy as np

from geofair_db.solver.members import Members
from geofair_db.solver.programme import new_solver, pose, solved

# Amounts and weights below this are the solver's rounding.
TINY = 1e-6

Chain = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Proof:
    """Under these weights on the groups, no lists are worth as much as the limits ask for.

    `gave_way` marks the groups that this proof is the first to hold back, and `reached` has their amounts.
    Only patterns that are worth more than `level` are in short supply.
    """

    weights: np.ndarray
    level: float
    gave_way: np.ndarray
    reached: np.ndarray
    absent: bool = False


@dataclass(frozen=True)
class Shortfall:
    """A proof that the limits of a segment cannot be met, in slots or in exposure."""

    segment: int
    measure: int
    proof: Proof


def chain_order(worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order each segment's patterns by worth, with padding last. Also return a price that sorts them so."""
    order = np.argsort(
        np.append(-worth[:, :-1], np.full((len(worth), 1), np.inf), axis=1), axis=1, kind="stable"
    )
    return order, -np.argsort(order, axis=1).ravel().astype(float)


def proofs(
    members: Members,
    supply: np.ndarray,
    total: float,
    chains: list[Chain],
    low: np.ndarray,
    high: np.ndarray,
    held: np.ndarray,
) -> Iterator[Proof]:
    """Make the largest relative miss as small as it can be, then the next, and yield the proof of each.

    A chain is an order of the patterns, and the most that its first n can get. Held groups never give way.
    """
    absent = (members.by_group(supply) == 0) & (low > 0)
    if absent.any():
        yield Proof(absent + 0.0, 0.0, absent, np.zeros(len(low)), absent=True)
    ruled = np.flatnonzero((np.isfinite(low) | np.isfinite(high)) & (members.by_group(supply) > 0))
    count, patterns = len(ruled), members.patterns
    # Each rule has a row for its floor, and one for its cap with the signs turned. The last row is the total.
    sign, limit = np.repeat([1, -1], count), np.concatenate([low[ruled], -high[ruled]])
    size = np.where(np.isfinite(limit) & ~np.tile(held[ruled], 2), np.maximum(np.abs(limit), 1), 0)
    kept = np.isin(members.group, ruled)
    pattern, rule, weight = (
        members.pattern[kept],
        np.searchsorted(ruled, members.group[kept]),
        members.weight[kept],
    )
    column = np.concatenate(
        [pattern, pattern, np.arange(patterns), np.full(np.count_nonzero(size), patterns)]
    )
    row = np.concatenate([rule, rule + count, np.full(patterns, 2 * count), np.flatnonzero(size)])
    value, order = (
        np.concatenate([weight, -weight, np.ones(patterns), size[size > 0]]),
        np.argsort(column, kind="stable"),
    )
    solver = new_solver()
    pose(
        solver,
        np.append(np.zeros(patterns), total),
        (np.zeros(patterns + 1), np.append(supply, np.inf)),
        (column[order], row[order], value[order]),
        (np.append(limit, total), np.append(np.full(2 * count, np.inf), total)),
    )
    while _solved_within(solver, chains):
        solution = solver.getSolution()
        miss, duals = solution.col_value[patterns], np.array(solution.row_dual)
        weights = duals[: 2 * count] * (duals[: 2 * count] > TINY * duals[: 2 * count].max(initial=0))
        binding = np.flatnonzero(weights * size)
        if not (miss * size[binding] > TINY).any():
            return
        limit[binding] -= miss * size[binding]
        gave_way, reached = np.zeros(len(low), dtype=bool), np.zeros(len(low))
        gave_way[ruled[binding % count]], reached[ruled[binding % count]] = True, (sign * limit)[binding]
        by_group = np.bincount(np.tile(ruled, 2), sign * weights, len(low)) / weights.max()
        yield Proof(by_group, -duals[2 * count] / weights.max(), gave_way, reached)
        for number in binding.tolist():
            solver.changeCoeff(number, patterns, 0)
            solver.changeRowBounds(number, limit[number] - TINY, np.inf)
        size[binding] = 0


def _solved_within(solver: highspy.Highs, chains: list[Chain]) -> bool:
    """Solve, adding from each chain the bound that is broken worst, until none is."""
    while solved(solver):
        amounts, rows = np.array(solver.getSolution().col_value), solver.getNumRow()
        for order, most in chains:
            excess = amounts[order].cumsum() - most
            if excess[worst := int(excess.argmax())] > 10 * TINY:
                solver.addRow(-np.inf, most[worst], worst + 1, order[: worst + 1], np.ones(worst + 1))
        if solver.getNumRow() == rows:
            return True
    return False
