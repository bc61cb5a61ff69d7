"""What the solver asks of a source of candidates."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.solver.base_scores import BaseScores


class Candidates(Protocol):
    """A source of frames with user_no, rank, score and pattern. Other columns come back with the lists."""

    @property
    def user_ids(self) -> pl.Series:
        """The id of each user."""

    @property
    def segment(self) -> np.ndarray:
        """The number of each user's segment."""

    @property
    def traffic(self) -> np.ndarray | None:
        """Each user's weight, with a mean of 1, or None if all count alike."""

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        """Yield every candidate down to this rank."""

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, base: BaseScores
    ) -> Iterator[pl.DataFrame]:
        """Yield the candidates below this rank whose base score plus price reaches the threshold.

        `prices` is by pattern, and `thresholds` by user. A price of -inf leaves a pattern out, and a
        threshold of inf a user. One frame holds all of a user's candidates.
        """
