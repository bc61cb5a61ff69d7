"""The two sorts that turn priced scores into lists.

Each row holds one user's candidates in the plain order, padded with -inf. A tie goes to the earlier column.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ListConstraints:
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

    @property
    def limits_newcomers(self) -> bool:
        return self.newcomers < self.open_slots


def best(priced: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the `count` highest of each row, and return by how much the last of them leads the next.

    >>> [part.tolist() for part in best(np.array([[2.0, 1.0, 3.0, 2.0]]), 2)]
    [[[True, False, True, False]], [0.0]]
    """
    if not 0 < count < priced.shape[1]:
        return np.full(priced.shape, count > 0), np.full(len(priced), np.inf)
    ascending = np.sort(priced, axis=1)
    cut, runner_up = ascending[:, -count], ascending[:, -count - 1]
    marked = priced >= cut[:, None]
    tied = np.flatnonzero(runner_up == cut)
    if len(tied):
        above, level = priced[tied] > cut[tied, None], priced[tied] == cut[tied, None]
        marked[tied] = above | (level & (level.cumsum(axis=1) <= count - above.sum(axis=1, keepdims=True)))
    return marked, np.subtract(cut, runner_up, out=np.full(len(cut), np.inf), where=runner_up > -np.inf)


def admit(priced: np.ndarray, constraints: ListConstraints) -> tuple[np.ndarray, np.ndarray]:
    """Pass 1: return the columns of each user's k items, in the plain order. `priced` is overwritten.

    The second result is each user's slack: no smaller shift between two priced scores changes those items.
    """
    (users, width), slack = priced.shape, np.full(len(priced), np.inf)
    priced[:, : constraints.protect_top] = np.inf
    if constraints.limits_newcomers:
        outsiders = priced[:, constraints.k :]
        allowed, slack = best(outsiders, constraints.newcomers)
        outsiders[~allowed] = -np.inf
    listed, lead = best(priced, constraints.k)
    columns = np.flatnonzero(listed).reshape(users, constraints.k) - np.arange(users)[:, None] * width
    return columns, np.minimum(slack, lead)


def arrange(priced: np.ndarray, constraints: ListConstraints) -> np.ndarray:
    """Pass 2: return the order in which to show k admitted items."""
    keys = -priced
    keys[:, : constraints.protect_top] = -np.inf
    return np.argsort(keys, axis=1, kind="stable")


def cuts(listed: np.ndarray, columns: np.ndarray, constraints: ListConstraints) -> np.ndarray:
    """Return the priced score that a further outsider must beat, given those of each user's listed items."""
    replaceable = columns >= constraints.protect_top
    if constraints.limits_newcomers:
        new = columns >= constraints.k
        replaceable &= new | (new.sum(axis=1, keepdims=True) < constraints.newcomers)
    return np.where(replaceable, listed, np.inf).min(axis=1)
