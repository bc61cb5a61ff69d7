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
from geofair_db.solver.programme import new_solver, pose, solve

# Amounts and weights below this are the rounding of HiGHS.
TINY = 1e-6

# An order of the patterns, and for each n the most that its first n can get.
Chain = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Proof:
    """Under these weights on the groups, no lists add up to as much as the limits ask for."""

    # By group. A weight is positive where a floor takes part, and negative where a cap does.
    weights: np.ndarray
    # Only patterns that weigh more than this are in short supply.
    level: float
    # By group: those that this proof is the first to hold back, and the amounts that they can reach.
    gave_way: np.ndarray
    reached: np.ndarray
    # Whether the reason is simply that those groups have no candidates.
    absent: bool = False


@dataclass(frozen=True)
class Shortfall:
    """A proof that the limits of a segment cannot be met, in slots or in exposure."""

    segment: int
    measure: int
    proof: Proof
    # Whether some of the candidates that are lacking exist, and are held back as zeros.
    zeros_held: bool = False


def chain_order(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order each segment's patterns by falling weight, with padding last. `weights` is segments x patterns.

    The second result is by cell: a priority, which sorts candidates in that order if it is used as a score.

    >>> [part.tolist() for part in chain_order(np.array([[1.0, 5.0, 9.0]]))]
    [[[1, 0, 2]], [-1.0, -0.0, -2.0]]
    """
    keys = -weights.astype(float)
    keys[:, -1] = np.inf
    order = np.argsort(keys, axis=1, kind="stable")
    place = np.argsort(order, axis=1)
    return order, -place.ravel().astype(float)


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

    `supply` is by pattern. `low`, `high` and `held` are by group, and held groups never give way.
    Here group 0 should get 6 of 10 slots, and has only 4 candidates:

    >>> members = Members(np.arange(2), np.arange(2), np.ones(2), patterns=3, groups=2)
    >>> low, high = np.array([6.0, -np.inf]), np.full(2, np.inf)
    >>> [proof] = proofs(members, np.array([4.0, 20.0, 0.0]), 10, [], low, high, np.zeros(2, dtype=bool))
    >>> proof.gave_way.tolist(), proof.reached.round(6).tolist()
    ([True, False], [4.0, 0.0])
    """
    group_count = len(low)
    group_supply = members.by_group(supply)
    absent = (group_supply == 0) & (low > 0)
    if absent.any():
        yield Proof(absent.astype(float), 0.0, gave_way=absent, reached=np.zeros(group_count), absent=True)

    # Each ruled group has a row for its floor, and later one for its cap with the signs turned.
    ruled = np.flatnonzero((np.isfinite(low) | np.isfinite(high)) & (group_supply > 0))
    row_group = np.tile(ruled, 2)
    sign = np.repeat([1, -1], len(ruled))
    limit = np.concatenate([low[ruled], -high[ruled]])
    # A row's miss is relative to this size. A row of size 0 may not miss.
    size = np.where(np.isfinite(limit) & ~held[row_group], np.maximum(np.abs(limit), 1), 0)
    miss_column = members.patterns
    total_row = len(limit)

    solver = new_solver()
    _pose_programme(solver, members, supply, total, ruled, limit, size)
    while _solve_within_chains(solver, chains):
        solution = solver.getSolution()
        miss = solution.col_value[miss_column]
        duals = np.array(solution.row_dual)
        limit_duals = duals[:total_row]
        row_weights = np.where(limit_duals > TINY * limit_duals.max(initial=0), limit_duals, 0)
        binding = np.flatnonzero(row_weights * size)
        if not (miss * size[binding] > TINY).any():
            return

        # The rows that keep the miss from being smaller give way by it.
        limit[binding] -= miss * size[binding]
        gave_way = np.zeros(group_count, dtype=bool)
        gave_way[row_group[binding]] = True
        reached = np.zeros(group_count)
        reached[row_group[binding]] = (sign * limit)[binding]
        weights = np.bincount(row_group, sign * row_weights, group_count) / row_weights.max()
        yield Proof(weights, -duals[total_row] / row_weights.max(), gave_way, reached)

        # They keep their new limits, and the next round is about the others.
        for row in binding.tolist():
            solver.changeCoeff(row, miss_column, 0)
            solver.changeRowBounds(row, limit[row] - TINY, np.inf)
        size[binding] = 0


def _pose_programme(
    solver: highspy.Highs,
    members: Members,
    supply: np.ndarray,
    total: float,
    ruled: np.ndarray,
    limit: np.ndarray,
    size: np.ndarray,
) -> None:
    """Minimise the miss. The variables are each pattern's amount, up to its supply, and then the miss.

    A floor's row says `amount + size * miss >= limit`, and a cap's says the same of `-amount`.
    In the last row, the patterns' amounts add up to the total.
    """
    patterns = members.patterns
    kept = np.isin(members.group, ruled)
    pattern = members.pattern[kept]
    weight = members.weight[kept]
    floor_row = np.searchsorted(ruled, members.group[kept])
    may_miss = np.flatnonzero(size)

    # Each has the columns, rows and values of its entries.
    floors = (pattern, floor_row, weight)
    caps = (pattern, floor_row + len(ruled), -weight)
    totals = (np.arange(patterns), np.full(patterns, len(limit)), np.ones(patterns))
    misses = (np.full(len(may_miss), patterns), may_miss, size[may_miss])
    column, row, value = (np.concatenate(part) for part in zip(floors, caps, totals, misses, strict=True))
    order = np.argsort(column, kind="stable")
    pose(
        solver,
        cost=np.append(np.zeros(patterns), total),
        bounds=(np.zeros(patterns + 1), np.append(supply, np.inf)),
        entries=(column[order], row[order], value[order]),
        row_bounds=(np.append(limit, total), np.append(np.full(len(limit), np.inf), total)),
    )


def _solve_within_chains(solver: highspy.Highs, chains: list[Chain]) -> bool:
    """Solve, adding from each chain the bound that is broken worst, until none is: cutting planes."""
    while solve(solver):
        amounts = np.array(solver.getSolution().col_value)
        added = False
        for order, most in chains:
            excess = amounts[order].cumsum() - most
            worst = int(excess.argmax())
            if excess[worst] > 10 * TINY:
                patterns = order[: worst + 1]
                solver.addRow(-np.inf, most[worst], len(patterns), patterns, np.ones(len(patterns)))
                added = True
        if not added:
            return True
    return False
