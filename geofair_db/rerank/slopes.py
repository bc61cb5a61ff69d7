"""Estimate how the groups' shares respond to their prices, from the swaps that are about to happen."""

from functools import cached_property

import numpy as np

from geofair_db.rerank.members import Members, spans
from geofair_db.rerank.swaps import Swaps

# A slope rests on at least this many swaps, and on this multiple of those that the target needs.
FEWEST_SWAPS = 4
SPARE = 1.25
# Swaps in the direction that a group must go say more about the way ahead than those behind it.
AHEAD = 0.8


class Outlook:
    """The swaps as each group sees them: how far off they are, and whether they go the way it needs."""

    def __init__(self, swaps: Swaps, members: Members, need: np.ndarray, stake: float) -> None:
        self.swaps, self.members = swaps, members
        self.wanted = 1.0001 * np.maximum(SPARE * np.abs(need), FEWEST_SWAPS * stake)
        self.swap, group, self.weight = members.entries(swaps.cell)
        self.place = (swaps.cell // members.patterns * members.groups).take(self.swap) + group
        self.ahead = (swaps.stake > 0).take(self.swap) == (need >= 0).take(self.place)
        self.distance = swaps.gap.take(self.swap) / self.weight

    @cached_property
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each group's price must move, alone, to meet its need, and whether there are swaps enough.

        With too few it is the distance to the last, and with none it is 0.
        """
        ahead = np.flatnonzero(self.ahead)
        place, distance = self.place.take(ahead), self.distance.take(ahead)
        # The bits of a positive float sort as the float does, which gives one integer key for both columns.
        order = np.argsort(place << 32 | distance.astype(np.float32).view(np.int32))
        gains = np.abs(self.swaps.stake.take(self.swap.take(ahead))) * self.weight.take(ahead)
        gained = np.concatenate([[0], np.cumsum(gains.take(order))])
        ends = np.searchsorted(place.take(order), np.arange(self.wanted.size + 1))
        wanted = gained[ends[:-1]] + self.wanted.ravel()
        last = np.minimum(np.searchsorted(gained, wanted), ends[1:]) - 1
        reach = np.where(ends[1:] > ends[:-1], np.append(distance.take(order), 0)[last], 0)
        return reach.reshape(self.wanted.shape), (gained[ends[1:]] >= wanted).reshape(self.wanted.shape)

    def slopes(self, reach: np.ndarray) -> np.ndarray:
        """Return, for each segment, the matrix of each group's gain per unit of each group's price.

        A swap counts if it is within the reach of one of its item's groups, spread evenly over that reach.
        """
        swaps, members = self.swaps, self.members
        band = 1.0001 * reach.take(self.place)
        near = np.flatnonzero(self.distance <= band)
        swap = self.swap.take(near)
        density = np.where(self.ahead.take(near), AHEAD, 1 - AHEAD) / (
            band.take(near) * self.weight.take(near)
        )
        firsts = np.flatnonzero(np.diff(swap, prepend=-1))
        swap = swap.take(firsts)
        density = (
            np.maximum.reduceat(density, firsts) * np.abs(swaps.stake.take(swap)) * swaps.share.take(swap)
        )

        cell, rival = swaps.cell.take(swap).astype(np.int64), swaps.rival.take(swap)
        pairs, pair_of = np.unique(
            np.minimum(cell, rival) << 32 | np.maximum(cell, rival), return_inverse=True
        )
        return _outer_products(
            members, pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(pair_of, density), len(reach)
        )


def _outer_products(
    members: Members, one: np.ndarray, other: np.ndarray, density: np.ndarray, segments: int
) -> np.ndarray:
    """Sum, by segment, each pair's density times the outer product of the difference in its memberships."""
    pair, group, weight = members.entries(np.column_stack([one, other]).ravel())
    pair, weight = pair // 2, np.where(pair % 2, -weight, weight)
    sizes = np.bincount(pair, minlength=len(one))
    left, right = spans((np.cumsum(sizes) - sizes)[pair], sizes[pair])
    place = ((one // members.patterns)[pair] * members.groups + group)[left] * members.groups + group[right]
    products = (density[pair] * weight)[left] * weight[right]
    sums = np.bincount(place, products, segments * members.groups**2).astype(np.float64)
    return sums.reshape(segments, members.groups, members.groups)
