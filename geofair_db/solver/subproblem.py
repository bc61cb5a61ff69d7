"""How the lists of some segments, and so each group's slots and exposure, answer to prices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geofair_db.solver.feasibility import chain_order
from geofair_db.solver.goal import by_segment
from geofair_db.solver.indexing import blocks, pick
from geofair_db.solver.limits import EXPOSURE, SLOTS
from geofair_db.solver.lists import ListConstraints, admit, arrange, cuts
from geofair_db.solver.members import Members
from geofair_db.solver.pool import counted
from geofair_db.solver.swaps import Swaps, entry_swaps, joined, order_swaps

# Swaps are listed for a sample of users in which a need of n takes about this many times sqrt(n) of them.
SAMPLED = 4
GOLDEN = (5**0.5 - 1) / 2


@dataclass(kw_only=True)
class Subproblem:
    """One row of candidates per user. A *cell* is a pattern within a segment, which has prices of its own.

    Prices and amounts are by measure, segment and group, and `measures` says which passes they steer: slots,
    exposure or both. With both, an item is admitted by the sum of its two prices, and ordered by the second.
    """

    worth: np.ndarray
    cell: np.ndarray
    segment: np.ndarray
    traffic: np.ndarray | None
    # Cells by segments and groups.
    members: Members
    segments: int
    constraints: ListConstraints
    exposure: np.ndarray
    scale: np.ndarray
    price_step: float
    measures: list[int]
    # Whether the rows are in order of worth, so that without prices they need no sort.
    in_order: bool

    def __post_init__(self) -> None:
        users, k = len(self.worth), self.constraints.k
        # Each user's columns as shown, their cells, and the shift between two prices that could change them.
        self.columns, self._shown = np.tile(np.arange(k, dtype=np.int32), (users, 1)), self.cell[:, :k].copy()
        self._slack = np.zeros(users)
        self._measures = np.array([np.ones(k), self.exposure])
        self._tables = np.zeros((2, self.members.patterns))
        self._tally: np.ndarray | None = None

    @cached_property
    def slot_worth(self) -> np.ndarray:
        """The exposure that a unit of each measure stands for. A newcomer enters at about the last rank."""
        return np.array([max(self.exposure[-1], 1e-3), 1.0] if len(self.measures) == 2 else [1.0])

    @cached_property
    def effects(self) -> Members:
        """The rules that each cell counts for. With both measures, pass 2 has a second set of cells."""
        return self.members.blocks(np.triu(np.ones((len(self.measures),) * 2)))

    def amounts(self, prices: np.ndarray) -> np.ndarray:
        """Sort under these prices, and return each group's amount of each measure."""
        tables = np.array(
            [self.members.prices(by_group, self.price_step) for by_group in (prices.sum(axis=0), prices[-1])]
        )
        shift = np.ptp((tables - self._tables).reshape(2, self.segments, -1), axis=2).max(axis=0)
        self._slack -= shift.take(self.segment)
        unsorted = self._tally is None and not self.in_order
        self._tables, users = (
            tables,
            np.flatnonzero((self._slack <= 0) & ((shift > 0) | unsorted).take(self.segment)),
        )
        kept = (
            None
            if self._tally is None or 3 * len(users) > len(self._slack)
            else self._tally - self._counted(users)
        )
        for part in blocks(len(users), self.worth.shape[1]):
            self._sort(users[part])
        self._tally = self._counted(slice(None)) if kept is None else kept + self._counted(users)
        return np.array(
            [self.members.by_group(measure).reshape(self.segments, -1) for measure in self._tally]
        )

    def swaps(self, radius: np.ndarray, need: np.ndarray) -> Swaps:
        """Return the swaps that a move of the prices within this radius could bring about."""
        reach = self.effects.by_pattern(radius).reshape(len(self.measures), -1)
        widest = 2 * reach.reshape(len(self.measures), self.segments, -1).max(axis=(0, 2))
        users = np.flatnonzero(self._slack < widest.take(self.segment))
        weight = np.ones(len(users)) if self.traffic is None else self.traffic[users]
        # The larger the need, the fewer users it takes to show how prices will meet it. Each who is drawn
        # stands for this weight of users, or for their own if that is more.
        ruled = radius > 0
        usual = by_segment(np.sum, need**2 * ruled) / by_segment(np.sum, ruled).clip(1)
        stands_for = (usual**0.25 / SAMPLED)[self.segment[users]]
        drawn = np.arange(len(users)) * GOLDEN % 1 * stands_for < weight
        users, weight = users[drawn], np.maximum(weight, stands_for)[drawn]
        found = []
        for part in blocks(len(users), self.worth.shape[1]):
            for swaps in self._swaps(users[part], reach):
                found.append(swaps._replace(stake=swaps.stake * weight[part].take(swaps.user)))
        return joined(found)

    def cuts(self) -> np.ndarray:
        """Return the priced score that a further candidate must beat to enter each user's list."""
        users = np.arange(len(self.columns))
        parts = [(self.columns[part], users[part]) for part in blocks(*self.columns.shape)]
        return np.concatenate(
            [cuts(self.priced(SLOTS, *part)[0], part[0], self.constraints) for part in parts]
        )

    def supply(self) -> np.ndarray:
        """Return the candidates of each segment and pattern, each with the weight of its user."""
        supply = counted(self.cell, self.traffic, np.ones((1, self.cell.shape[1])), self.members.patterns)
        supply = supply.reshape(self.segments, -1)
        supply[:, -1] = 0
        return supply

    def chain(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Order each segment's patterns by their weight, and return the most that the first n can get."""
        order, standing = chain_order(self.members.by_pattern(weights).reshape(self.segments, -1))
        tally = np.zeros((2, self.members.patterns))
        for part in blocks(*self.cell.shape):
            cell = pick(self.cell[part], admit(standing.take(self.cell[part]), self.constraints)[0])
            cell = pick(cell, arrange(standing.take(cell), self.constraints))
            tally += counted(
                cell, None if self.traffic is None else self.traffic[part], self._measures, len(standing)
            )
        return order, np.take_along_axis(tally.reshape(2, *order.shape), order[None], axis=2).cumsum(axis=2)

    @cached_property
    def widest(self) -> float:
        """No move in a price need be wider than this."""
        worth = self.worth[:, self.constraints.protect_top :]
        lowest = worth.min(where=worth > -np.inf, initial=np.inf)
        return max(4 * (worth[:, :1].max(initial=-np.inf) - lowest), 2**38 * self.price_step)

    def priced(self, measure: int, columns: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the priced scores and the cells in some columns, under the prices of the last sort."""
        cell = pick(self.cell, columns, users).astype(np.intp)
        return pick(self.worth, columns, users) + self._tables[measure].take(cell), cell

    def _rows(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        run = users[-1] - users[0] == len(users) - 1
        worth, cell = (
            rows[users[0] : users[-1] + 1] if run else rows.take(users, axis=0)
            for rows in (self.worth, self.cell)
        )
        priced = self._tables[SLOTS].take(cell := cell.astype(np.intp))
        priced += worth
        return priced, cell

    def _sort(self, users: np.ndarray) -> None:
        priced, cell = self._rows(users)
        if self.measures == [EXPOSURE]:
            columns, cell, slack = self._arranged(priced, cell)
        else:
            columns, slack = admit(priced, self.constraints)
            if EXPOSURE in self.measures:
                order, cell, lead = self._arranged(*self.priced(EXPOSURE, columns, users))
                columns, slack = pick(columns, order), np.minimum(slack, lead)
            else:
                cell = pick(cell, columns)
        self.columns[users], self._shown[users], self._slack[users] = columns, cell, slack

    def _arranged(self, priced: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each list's order, its cells, and its least gap between neighbours of different cells."""
        order, top = arrange(priced, self.constraints), self.constraints.protect_top
        # With one row per rank, the sums over ranks run several times as fast.
        spots = order.T + np.arange(0, order.size, self.constraints.k)
        priced, cell = priced.take(spots[top:]), cell.take(spots)
        with np.errstate(invalid="ignore"):  # Padding less padding has no value, and is of one cell.
            gaps = np.where(cell[top + 1 :] != cell[top:-1], priced[:-1] - priced[1:], np.inf)
        return order, cell.T, gaps.min(axis=0, initial=np.inf)

    def _counted(self, users: np.ndarray | slice) -> np.ndarray:
        traffic = None if self.traffic is None else self.traffic[users]
        return counted(self._shown[users], traffic, self._measures[self.measures], self.members.patterns)

    def _swaps(self, users: np.ndarray, reach: np.ndarray) -> list[Swaps]:
        found, columns, top = [], self.columns[users], self.constraints.protect_top
        if SLOTS in self.measures:
            swaps = entry_swaps(*self._rows(users), columns, reach[0], self.constraints)
            found.append(swaps._replace(stake=swaps.stake * self.slot_worth[0]))
        if EXPOSURE in self.measures:
            swaps = order_swaps(
                *self.priced(EXPOSURE, columns[:, top:], users), reach[-1], self.exposure[top:]
            )
            second = (len(self.measures) - 1) * self.members.patterns
            found.append(swaps._replace(up=swaps.up + second, down=swaps.down + second))
        return found
