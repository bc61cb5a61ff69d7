"""Estimate how the groups' shares respond to their prices, from the swaps that are about to happen."""

import numpy as np

from geofair_db.rerank.members import Members
from geofair_db.rerank.swaps import Swaps

# A slope rests on at least this many swaps, and on this multiple of those that the target needs.
FEWEST_SWAPS = 4
SPARE = 1.25
# Swaps in the direction that a group must go say more about the way ahead than those behind it.
AHEAD = 0.8
MOST_PAIRS = 4096


def reaches(swaps: Swaps, members: Members, need: np.ndarray, slot: float) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each group's price must move, alone, to meet its need, and whether enough swaps exist.

    A group with no swap ahead has an infinite reach.
    """
    owner, group, weight = members.entries(swaps.cell)
    place = swaps.cell[owner] // members.patterns * members.groups + group
    ahead = np.flatnonzero((swaps.stake[owner] > 0) == (need.ravel()[place] >= 0))
    owner, weight, place = owner[ahead], weight[ahead], place[ahead]
    distance = swaps.gap[owner] / weight
    # The bits of a positive float sort as the float does, which gives one integer key for both columns.
    order = np.argsort(place << 32 | distance.astype(np.float32).view(np.int32))
    gained = np.concatenate([[0], np.cumsum((np.abs(swaps.stake[owner]) * weight)[order])])
    ends = np.searchsorted(place[order], np.arange(need.size + 1))
    wanted = gained[ends[:-1]] + np.maximum(SPARE * np.abs(need.ravel()), FEWEST_SWAPS * slot) * 1.0001
    last = np.minimum(np.searchsorted(gained, wanted), ends[1:]) - 1
    reach = np.where(ends[1:] > ends[:-1], np.append(distance[order], np.inf)[last], np.inf)
    return reach.reshape(need.shape), (gained[ends[1:]] >= wanted).reshape(need.shape)


def slopes(swaps: Swaps, members: Members, need: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return, for each segment, the matrix of each group's gain per unit of each group's price."""
    reach = np.minimum(reach, 1e100) * 1.0001
    band = members.mean(reach)[swaps.cell]
    near = np.flatnonzero((swaps.gap <= band) & (band < 1e90))
    rising = members.mean(np.where(need >= 0, reach, -reach))[swaps.cell[near]] >= 0
    stake = swaps.stake[near]
    density = (
        np.abs(stake) * swaps.share[near] * np.where(rising == (stake > 0), AHEAD, 1 - AHEAD) / band[near]
    )

    cell, rival = swaps.cell[near], swaps.rival[near]
    pairs, pair_of = np.unique(
        np.minimum(cell, rival).astype(np.int64) << 32 | np.maximum(cell, rival), return_inverse=True
    )
    root = np.sqrt(np.bincount(pair_of, density))
    matrices = np.zeros((len(need), members.groups, members.groups))
    for start in range(0, len(pairs), MOST_PAIRS):
        part = slice(start, start + MOST_PAIRS)
        _add_pairs(matrices, members, pairs[part] >> 32, pairs[part] & 0xFFFFFFFF, root[part])
    return matrices


def _add_pairs(
    matrices: np.ndarray, members: Members, one: np.ndarray, other: np.ndarray, root: np.ndarray
) -> None:
    moved = np.zeros((len(one), members.groups))
    for cells, sign in ((one, 1), (other, -1)):
        owner, group, weight = members.entries(cells)
        moved[owner, group] += sign * weight * root[owner]
    segment = one // members.patterns
    ends = np.searchsorted(segment, np.arange(len(matrices) + 1))
    for index in np.flatnonzero(np.diff(ends)):
        rows = moved[ends[index] : ends[index + 1]]
        matrices[index] += rows.T @ rows
