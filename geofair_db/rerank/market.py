"""The candidates as the prices see them."""

from dataclasses import dataclass

import numpy as np

from geofair_db.rerank.lists import Rails, admit, arrange, pick
from geofair_db.rerank.members import Members

# Rows are worked on in blocks of about this many candidates, which stay in the processor's cache.
BLOCK = 1 << 16


@dataclass(frozen=True)
class Market:
    """The candidates of every user, as rows in the plain order. Prices have one row per segment.

    `score` includes the term that parts ties. Padding has the score -inf and the last, empty pattern.
    """

    score: np.ndarray
    cell: np.ndarray
    segment: np.ndarray
    segments: int
    members: Members
    rails: Rails
    price_step: float
    nearest_swap: float
    # Where only differences between prices matter, a 1 marks the group whose price is taken as zero.
    anchor: np.ndarray

    def stored(self, prices: np.ndarray) -> np.ndarray:
        """Return prices as they are stored and applied: anchored, and in whole steps."""
        anchored = prices - (prices * self.anchor).sum(axis=1, keepdims=True)
        return np.rint(anchored / self.price_step) * self.price_step

    def cell_prices(self, prices: np.ndarray) -> np.ndarray:
        """Return the price of each cell."""
        return self.members.prices(self.stored(prices), self.price_step)

    def priced(self, table: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the priced scores and the cells of some users, who are given in rising order."""
        if len(users) and users[-1] - users[0] == len(users) - 1:
            score, cell = self.score[users[0] : users[-1] + 1], self.cell[users[0] : users[-1] + 1]
        else:
            score, cell = self.score.take(users, axis=0), self.cell.take(users, axis=0)
        priced = table.take(cell)
        priced += score
        return priced, cell

    def admitted(self, prices: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Pass 1: return the columns of these users' items, in the plain order."""
        table = self.cell_prices(prices)
        return np.concatenate(
            [admit(self.priced(table, users[part])[0], self.rails) for part in self.blocks(users)]
        )

    def arranged(self, prices: np.ndarray, admitted: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Pass 2: return the admitted columns in the order in which they are shown."""
        priced = self.cell_prices(prices).take(pick(self.cell, admitted, users))
        priced += pick(self.score, admitted, users)
        return pick(admitted, arrange(priced, self.rails))

    def tally(self, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the slots of each segment and group in these lists, or their exposure."""
        spread = None if weights is None else np.broadcast_to(weights, cells.shape).ravel()
        return self.members.by_group(
            np.bincount(cells.ravel(), spread, self.segments * self.members.patterns)
        )

    def blocks(self, users: np.ndarray) -> list[slice]:
        """Cut some users into blocks."""
        rows = max(1, BLOCK // self.score.shape[1])
        return [slice(start, start + rows) for start in range(0, max(len(users), 1), rows)]
