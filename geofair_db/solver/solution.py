"""What a repair returns: the prices, and the lists that they make."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.indexing import pick
from geofair_db.solver.limits import Tally
from geofair_db.solver.pool import Pool


@dataclass(frozen=True)
class PoolLists:
    """Users x ranks: the pool's column when the lists were made, and its score, pattern and row."""

    column: np.ndarray
    score: np.ndarray
    pattern: np.ndarray
    row: np.ndarray
    tally: Tally

    @property
    def shown(self) -> np.ndarray:
        """The pool's row at each rank, or -1 past the end of a short list."""
        return np.where(self.score > -np.inf, self.row.astype(np.int32), -1)

    @classmethod
    def of(cls, pool: Pool, columns: np.ndarray) -> Self:
        """Return the lists in these columns."""
        pattern = pick(pool.pattern, columns)
        return cls(
            column=columns,
            score=pick(pool.score, columns),
            pattern=pattern,
            row=pick(pool.row, columns),
            tally=pool.tally(pattern),
        )

    @classmethod
    def plain(cls, pool: Pool) -> Self:
        """Return the lists before any repair."""
        k = pool.constraints.k
        return cls(
            column=np.broadcast_to(np.arange(k), (len(pool.score), k)),
            score=pool.score[:, :k],
            pattern=pool.pattern[:, :k],
            row=pool.row[:, :k],
            tally=pool.plain,
        )


@dataclass(frozen=True)
class Solution:
    """The prices, their lists, and the limits that had to give way.

    `prices` is 2 x segments x groups: the admit prices, and then the position prices.
    """

    prices: np.ndarray
    lists: PoolLists
    shortfalls: list[Shortfall]
