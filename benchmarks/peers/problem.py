"""One re-ranking job as plain arrays, in which users, items and groups are numbered from 0."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Problem:
    """User u's candidates, best first, are rows `starts[u]` to `starts[u + 1]` of `item` and `score`."""

    starts: np.ndarray
    item: np.ndarray
    score: np.ndarray
    group: np.ndarray  # Of each item in the catalogue.
    relevant: np.ndarray  # A row of user and item for each held-out rating.
    k: int

    @property
    def users(self) -> int:
        """How many users there are."""
        return len(self.starts) - 1

    @property
    def targets(self) -> np.ndarray:
        """Each group's share of the catalogue."""
        return np.bincount(self.group) / len(self.group)

    def rows(self) -> list[slice]:
        """Return each user's rows."""
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def top_rows(self) -> np.ndarray:
        """Return the rows of each user's k best candidates."""
        return self.starts[:-1, None] + np.arange(self.k)

    def plain(self) -> np.ndarray:
        """Return each user's k best items."""
        return self.item[self.top_rows()]

    def sample(self, users: int) -> Self:
        """Return the job for this many users, spread evenly over all."""
        if users >= self.users:
            return self
        kept = np.zeros(self.users, dtype=bool)
        kept[np.arange(users) * self.users // users] = True
        sizes = np.diff(self.starts)
        rows = np.repeat(kept, sizes)
        user, item = self.relevant[kept[self.relevant[:, 0]]].T
        return replace(
            self,
            starts=np.r_[0, sizes[kept].cumsum()],
            item=self.item[rows],
            score=self.score[rows],
            relevant=np.column_stack([kept.cumsum()[user] - 1, item]),
        )

    def save(self, folder: Path) -> None:
        """Write the arrays for another process."""
        np.savez(folder / "problem.npz", **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(folder / "problem.npz") as arrays:
            return cls(**{**arrays, "k": int(arrays["k"])})
