"""The two sorts that turn priced scores into lists.

Each row holds one user's candidates in the plain order, padded with -inf. A tie goes to the earlier column.
The first k columns are the plain list, and an item from a later column is a *newcomer*.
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
        """The number of ranks that are not protected."""
        return self.k - self.protect_top

    @property
    def newcomers(self) -> int:
        """The most newcomers that a list can have."""
        return self.open_slots if self.max_changes is None else min(self.max_changes, self.open_slots)

    @property
    def limits_newcomers(self) -> bool:
        return self.newcomers < self.open_slots


def admit(priced: np.ndarray, constraints: ListConstraints) -> tuple[np.ndarray, np.ndarray]:
    """Pass 1: return the columns of each user's k items, in the plain order. `priced` is overwritten.

    The second result is each user's slack: no smaller shift between two priced scores changes those items.

    >>> columns, slack = admit(np.array([[5.0, 3.0, 4.0, 1.0]]), ListConstraints(k=2))
    >>> columns.tolist(), slack.tolist()
    ([[0, 2]], [1.0])
    """
    user_count, width = priced.shape
    slack = np.full(user_count, np.inf)
    priced[:, : constraints.protect_top] = np.inf
    if constraints.limits_newcomers:
        outsiders = priced[:, constraints.k :]
        allowed, slack = mark_highest(outsiders, constraints.newcomers)
        outsiders[~allowed] = -np.inf
    listed, lead = mark_highest(priced, constraints.k)
    offsets = np.flatnonzero(listed).reshape(user_count, constraints.k)
    columns = offsets - np.arange(user_count)[:, None] * width
    return columns, np.minimum(slack, lead)


def arrange(priced: np.ndarray, constraints: ListConstraints) -> np.ndarray:
    """Pass 2: return the order in which to show k admitted items.

    >>> arrange(np.array([[1.0, 2.0, 3.0]]), ListConstraints(k=3, protect_top=1)).tolist()
    [[0, 2, 1]]
    """
    keys = -priced
    keys[:, : constraints.protect_top] = -np.inf
    return np.argsort(keys, axis=1, kind="stable")


def entry_thresholds(priced: np.ndarray, columns: np.ndarray, constraints: ListConstraints) -> np.ndarray:
    """Return the priced score that a further candidate must beat to enter each list.

    `priced` and `columns` are of the listed items: users x k.
    """
    replaceable = columns >= constraints.protect_top
    if constraints.limits_newcomers:
        is_newcomer = columns >= constraints.k
        has_room = is_newcomer.sum(axis=1, keepdims=True) < constraints.newcomers
        replaceable &= is_newcomer | has_room
    # The minimum runs several times as fast over the first axis.
    by_rank = np.ascontiguousarray(np.where(replaceable, priced, np.inf).T)
    return by_rank.min(axis=0)


def mark_highest(priced: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the `count` highest of each row, and return by how much the last of them leads the next.

    >>> [part.tolist() for part in mark_highest(np.array([[2.0, 1.0, 3.0, 2.0]]), 2)]
    [[[True, False, True, False]], [0.0]]
    """
    lead = np.full(len(priced), np.inf)
    if not 0 < count < priced.shape[1]:
        return np.full(priced.shape, count > 0), lead
    ascending = np.sort(priced, axis=1)
    last_in = ascending[:, -count]
    first_out = ascending[:, -count - 1]
    marked = priced >= last_in[:, None]

    # Where those two are equal, too many are marked. The earliest of the equal ones get the places left.
    tied = np.flatnonzero(first_out == last_in)
    if len(tied):
        above = priced[tied] > last_in[tied, None]
        equal = priced[tied] == last_in[tied, None]
        places_left = count - above.sum(axis=1, keepdims=True)
        marked[tied] = above | (equal & (equal.cumsum(axis=1) <= places_left))
    np.subtract(last_in, first_out, out=lead, where=first_out > -np.inf)
    return marked, lead
