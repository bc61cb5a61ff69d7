"""The lists of some segments under given prices, and so each group's slots and exposure.

Once the limits are priced, no user's list bears on another's. That is the Lagrangian subproblem, and the two
sorts of `lists.py` solve it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geofair_db.solver.counting import count_amounts
from geofair_db.solver.feasibility import chain_order
from geofair_db.solver.goal import by_segment
from geofair_db.solver.indexing import blocks, map_blocks, pick
from geofair_db.solver.limits import EXPOSURE, SLOTS
from geofair_db.solver.lists import ListConstraints, admit, arrange, entry_thresholds
from geofair_db.solver.members import Members
from geofair_db.solver.swaps import Swaps, concatenate, entry_swaps, order_swaps

# Swaps are listed for a sample of users, in which a residual of n takes about this many times sqrt(n) swaps.
SAMPLE_DENSITY = 4
# The fractional parts of this number's multiples are spread evenly, so the sample needs no seed.
GOLDEN_RATIO = (5**0.5 - 1) / 2
# However little exposure the last rank has, a slot counts for this much.
LEAST_SLOT_EXPOSURE = 1e-3


@dataclass(kw_only=True)
class Subproblem:
    """One row of candidates per user, and the lists that the last prices made of them.

    Prices and amounts are measures x segments x groups, and `measures` says which they are: slots, exposure
    or both. With both, an item is admitted by the sum of its two prices, and ordered by the second.
    """

    # Users x candidates.
    worth: np.ndarray
    cell: np.ndarray
    # By user.
    segment: np.ndarray
    traffic: np.ndarray | None
    # Cells x (segments and groups).
    members: Members
    segments: int
    constraints: ListConstraints
    # By rank, with 1 at the top.
    exposure: np.ndarray
    # By segment.
    scale: np.ndarray
    price_step: float
    measures: list[int]
    # Whether the rows are in order of worth, so that without prices they need no sort.
    in_order: bool

    def __post_init__(self) -> None:
        user_count = len(self.worth)
        k = self.constraints.k
        # Users x k: the columns of the items as they are shown, and their cells.
        self.columns = np.tile(np.arange(k, dtype=np.int32), (user_count, 1))
        self._shown_cells = self.cell[:, :k].copy()
        # By user, the least shift between two prices that could change the list. Only users whose slack is
        # used up are sorted again, without which a repair takes 1.06 to 1.23 times as long.
        self._slack = np.zeros(user_count)
        # What each rank counts for, in slots and in exposure.
        self._rank_weights = np.array([np.ones(k), self.exposure])
        # Each cell's admit price and position price in the last sort, and its amount of each measure.
        self._cell_prices = np.zeros((2, self.members.patterns))
        self._cell_amounts: np.ndarray | None = None
        # By user. They are kept until a price moves, since a rough fit often turns out to be the final one.
        self._thresholds: np.ndarray | None = None

    @cached_property
    def measure_units(self) -> np.ndarray:
        """What a unit of each measure counts for in the programme.

        With both measures, slots are turned into exposure. A newcomer enters at about the last rank.
        """
        if len(self.measures) == 1:
            return np.array([1.0])
        return np.array([max(self.exposure[-1], LEAST_SLOT_EXPOSURE), 1.0])

    @cached_property
    def effects(self) -> Members:
        """Cells x rules: what each cell of a swap counts for.

        With both measures, a swap of pass 1 moves slots and exposure. One of pass 2 moves exposure alone,
        and names its cells from a second set.
        """
        layout = [[1]] if len(self.measures) == 1 else [[1, 1], [0, 1]]
        return self.members.tiled(np.array(layout))

    @cached_property
    def widest_radius(self) -> float:
        """No move in a price need be wider than this: a few times the range of the scores, or of a scale."""
        worth = self.worth[:, self.constraints.protect_top :]
        highest = worth[:, :1].max(initial=-np.inf)
        lowest = worth.min(where=worth > -np.inf, initial=np.inf)
        return max(4 * (highest - lowest), 2**38 * self.price_step)

    def rounded(self, prices: np.ndarray) -> np.ndarray:
        """Return the nearest prices that are whole steps."""
        return np.rint(prices / self.price_step) * self.price_step

    def sort(self, prices: np.ndarray) -> np.ndarray:
        """Make the lists under these prices, and return each group's amount of each measure."""
        users = self._set_prices(prices)
        # With few users to sort, it is quicker to count their lists twice than everyone's once.
        others_amounts = None
        if self._cell_amounts is not None and 3 * len(users) <= len(self.worth):
            others_amounts = self._cell_amounts - self._count(users)
        map_blocks(lambda block: self._sort_users(users[block]), len(users), self.worth.shape[1])
        if others_amounts is None:
            self._cell_amounts = self._count(slice(None))
        else:
            self._cell_amounts = others_amounts + self._count(users)
        by_group = [self.members.by_group(by_cell) for by_cell in self._cell_amounts]
        return np.array(by_group).reshape(len(self.measures), self.segments, -1)

    def swaps(self, radius: np.ndarray, residual: np.ndarray) -> Swaps:
        """Return the swaps that a move of the prices within this radius could bring about."""
        cell_radius = self.effects.by_pattern(radius).reshape(len(self.measures), -1)
        widest_shift = 2 * cell_radius.reshape(len(self.measures), self.segments, -1).max(axis=(0, 2))
        users = np.flatnonzero(self._slack < widest_shift.take(self.segment))
        users, weight = self._sample(users, residual, radius > 0)
        found = []
        for block in blocks(len(users), self.worth.shape[1]):
            for swaps in self._swaps_of(users[block], cell_radius):
                found.append(swaps._replace(amount=swaps.amount * weight[block].take(swaps.user)))
        return concatenate(found)

    def thresholds(self) -> np.ndarray:
        """Return the priced score that a further candidate must beat to enter each user's list."""
        if self._thresholds is None:
            users = np.arange(len(self.columns))

            def of_block(block: slice) -> np.ndarray:
                priced, _ = self._priced_columns(SLOTS, self.columns[block], users[block])
                return entry_thresholds(priced, self.columns[block], self.constraints)

            self._thresholds = np.concatenate(map_blocks(of_block, *self.columns.shape))
        return self._thresholds

    def supply(self) -> np.ndarray:
        """Count the candidates, each with the weight of its user, as segments x patterns. Padding has 0."""
        once_each = np.ones((1, self.cell.shape[1]))
        supply = count_amounts(self.cell, self.traffic, once_each, self.members.patterns)
        supply = supply.reshape(self.segments, -1)
        supply[:, -1] = 0
        return supply

    def chain(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Order each segment's patterns by their groups' weights, and find the most that the first n can get.

        The order is segments x patterns, and the bounds are that for slots and for exposure. They come from
        lists that ignore the scores, and go by that order alone.
        """
        order, priority = chain_order(self.members.by_pattern(weights).reshape(self.segments, -1))
        amounts = np.zeros((2, self.members.patterns))
        for block in blocks(*self.cell.shape):
            # What no price can move stays last here too.
            preference = np.where(self.worth[block] > -np.inf, priority.take(self.cell[block]), -np.inf)
            columns, _ = admit(preference.copy(), self.constraints)
            admitted = pick(self.cell[block], columns)
            shown = pick(admitted, arrange(pick(preference, columns), self.constraints))
            traffic = None if self.traffic is None else self.traffic[block]
            amounts += count_amounts(shown, traffic, self._rank_weights, self.members.patterns)
        in_order = np.take_along_axis(amounts.reshape(2, *order.shape), order[None], axis=2)
        return order, in_order.cumsum(axis=2)

    def _set_prices(self, prices: np.ndarray) -> np.ndarray:
        """Price the cells, and return the users whose lists could change by it."""
        admit_prices = self.members.prices(prices.sum(axis=0), self.price_step)
        position_prices = self.members.prices(prices[-1], self.price_step)
        cell_prices = np.array([admit_prices, position_prices])
        change = (cell_prices - self._cell_prices).reshape(2, self.segments, -1)
        self._cell_prices = cell_prices
        if change.any() or self._cell_amounts is None:
            self._thresholds = None

        # By segment, the most that one cell's price has gained on another's.
        shift = np.ptp(change, axis=2).max(axis=0)
        self._slack -= shift.take(self.segment)
        never_sorted = self._cell_amounts is None and not self.in_order
        stale_segments = (shift > 0) | never_sorted
        return np.flatnonzero((self._slack <= 0) & stale_segments.take(self.segment))

    def _sort_users(self, users: np.ndarray) -> None:
        priced, cell = self._priced_rows(users)
        if self.measures == [SLOTS]:
            columns, slack = admit(priced, self.constraints)
            shown_cells = pick(cell, columns)
        elif self.measures == [EXPOSURE]:
            # The rows hold only the k items that pass 1 admitted.
            columns, shown_cells, slack = self._arrange(priced, cell)
        else:
            admitted, entry_slack = admit(priced, self.constraints)
            order, shown_cells, order_slack = self._arrange(*self._priced_columns(EXPOSURE, admitted, users))
            columns = pick(admitted, order)
            slack = np.minimum(entry_slack, order_slack)
        self.columns[users] = columns
        self._shown_cells[users] = shown_cells
        self._slack[users] = slack

    def _arrange(self, priced: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each list's order, its cells, and the least lead between neighbours of different cells."""
        top = self.constraints.protect_top
        order = arrange(priced, self.constraints)
        # These are ranks x users, in which the minimum over ranks runs several times as fast.
        offsets = order.T + np.arange(0, order.size, self.constraints.k)
        cell = cell.take(offsets)
        priced = priced.take(offsets[top:])
        with np.errstate(invalid="ignore"):  # Two items at -inf never change places. `fmin` skips their NaN.
            leads = np.where(cell[top + 1 :] != cell[top:-1], priced[:-1] - priced[1:], np.inf)
        return order, cell.T, np.fmin.reduce(leads, axis=0, initial=np.inf)

    def _priced_rows(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return all candidates of these users: their scores with the admit price, and their cells."""
        if users[-1] - users[0] == len(users) - 1:
            # Consecutive users need no copy.
            worth = self.worth[users[0] : users[-1] + 1]
            cell = self.cell[users[0] : users[-1] + 1]
        else:
            worth = self.worth.take(users, axis=0)
            cell = self.cell.take(users, axis=0)
        cell = cell.astype(np.intp)
        priced = self._cell_prices[SLOTS].take(cell)
        priced += worth
        return priced, cell

    def _priced_columns(
        self, measure: int, columns: np.ndarray, users: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return some candidates of these users: their scores with this measure's price, and their cells."""
        cell = pick(self.cell, columns, users).astype(np.intp)
        return pick(self.worth, columns, users) + self._cell_prices[measure].take(cell), cell

    def _count(self, users: np.ndarray | slice) -> np.ndarray:
        traffic = None if self.traffic is None else self.traffic[users]
        rank_weights = self._rank_weights[self.measures]
        return count_amounts(self._shown_cells[users], traffic, rank_weights, self.members.patterns)

    def _sample(
        self, users: np.ndarray, residual: np.ndarray, movable: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw some of these users, and return them with the weight that each stands for.

        The larger the residual, the fewer users it takes to show how prices will meet it. Near the end all
        are drawn. Without the sample, a repair takes up to 1.8 times as long.
        """
        weight = np.ones(len(users)) if self.traffic is None else self.traffic[users]
        mean_square = by_segment(np.sum, residual**2 * movable) / by_segment(np.sum, movable).clip(1)
        # A user who is drawn stands for this weight, or for their own if that is more.
        stands_for = (mean_square**0.25 / SAMPLE_DENSITY)[self.segment[users]]
        uniform = np.arange(len(users)) * GOLDEN_RATIO % 1
        drawn = uniform * stands_for < weight
        return users[drawn], np.maximum(weight, stands_for)[drawn]

    def _swaps_of(self, users: np.ndarray, cell_radius: np.ndarray) -> list[Swaps]:
        """Return these users' swaps in each pass that is being fitted, as if each had a weight of 1."""
        columns = self.columns[users]
        found = []
        if SLOTS in self.measures:
            priced, cell = self._priced_rows(users)
            swaps = entry_swaps(priced, cell, columns, cell_radius[0], self.constraints)
            found.append(swaps._replace(amount=swaps.amount * self.measure_units[0]))
        if EXPOSURE in self.measures:
            top = self.constraints.protect_top
            priced, cell = self._priced_columns(EXPOSURE, columns[:, top:], users)
            swaps = order_swaps(priced, cell, cell_radius[-1], self.exposure[top:])
            # See `effects` for the second set of cells.
            first_cell = self.members.patterns if SLOTS in self.measures else 0
            found.append(swaps._replace(rising=swaps.rising + first_cell, falling=swaps.falling + first_cell))
        return found
