"""The two sorts that turn priced scores into lists.

Each row holds one user's candidates in the plain order, padded with -inf. A tie goes to the earlier column.
"""

from dataclasses import dataclass

import numpy as np


def position_weights(k: int) -> np.ndarray:
    """Return the exposure of ranks 1 to k, which is 1 / log2(rank + 1).

    >>> position_weights(3).round(2).tolist()
    [1.0, 0.63, 0.5]
    """
    return 1 / np.log2(np.arange(2, k + 2))


@dataclass(frozen=True)
class Rails:
    """The length of a list, the ranks that stay as they are, and the most new items that it may get."""

    k: int
    protect_top: int = 0
    max_changes: int | None = None

    @property
    def open_slots(self) -> int:
        return self.k - self.protect_top

    @property
    def newcomers(self) -> int:
        return self.open_slots if self.max_changes is None else min(self.max_changes, self.open_slots)


def best(priced: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` highest of each row.

    >>> best(np.array([[2.0, 1.0, 3.0, 2.0]]), 2).tolist()
    [[True, False, True, False]]
    """
    if count == 0:
        return np.zeros(priced.shape, dtype=bool)
    if count >= priced.shape[1]:
        return np.ones(priced.shape, dtype=bool)
    ascending = np.sort(priced, axis=1)
    cut = ascending[:, -count, None]
    marked = priced >= cut
    tied = np.flatnonzero(ascending[:, -count - 1] == cut[:, 0])
    if len(tied):
        above, level = priced[tied] > cut[tied], priced[tied] == cut[tied]
        marked[tied] = above | (level & (level.cumsum(axis=1) <= count - above.sum(axis=1, keepdims=True)))
    return marked


def admit(priced: np.ndarray, rails: Rails) -> np.ndarray:
    """Pass 1: return the columns of each user's k items, in the plain order. `priced` is overwritten."""
    priced[:, : rails.protect_top] = np.inf
    if rails.newcomers < rails.open_slots:
        outsiders = priced[:, rails.k :]
        outsiders[~best(outsiders, rails.newcomers)] = -np.inf
    users, width = priced.shape
    return np.flatnonzero(best(priced, rails.k)).reshape(users, rails.k) - np.arange(users)[:, None] * width


def arrange(priced: np.ndarray, rails: Rails) -> np.ndarray:
    """Pass 2: return the order in which to show k admitted items. `priced` is overwritten."""
    priced[:, : rails.protect_top] = np.inf
    return np.argsort(np.negative(priced, out=priced), axis=1, kind="stable")


def pick(rows: np.ndarray, columns: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
    """Return these columns of each row, or of the rows of some users."""
    users = np.arange(len(rows)) if users is None else users
    return rows.take(columns + users[:, None] * rows.shape[1])
