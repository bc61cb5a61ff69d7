"""Candidates that are all in memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class ArrayCandidates:
    """The `Candidates` of a pool, as one row per user in the plain order. Padding has the score -inf."""

    user_ids: pl.Series
    score: np.ndarray
    pattern: np.ndarray
    segment: np.ndarray
    traffic: np.ndarray | None = None

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        yield self._rows(self.score[:, :depth] > -np.inf)

    def deeper(
        self, depth: int, prices: np.ndarray, floors: np.ndarray, units: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        priced = self.score / units[:, None] + prices.take(self.pattern)
        priced[:, :depth] = -np.inf
        yield self._rows((priced > -np.inf) & (priced >= floors[:, None]))

    def _rows(self, wanted: np.ndarray) -> pl.DataFrame:
        user, column = np.nonzero(wanted)
        return pl.DataFrame(
            {
                "user_no": user,
                "rank": column + 1,
                "score": self.score[user, column],
                "pattern": self.pattern[user, column],
            }
        )
