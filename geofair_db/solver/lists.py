"""The two sorts that turn priced scores into lists.

Each row holds one user's candidates in the plain order, padded with -inf. A tie goes to the earlier column.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# Rows are worked on in blocks of about this many candidates, which stay in the processor's cache.
BLOCK = 1 << 16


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


def admit(priced: np.ndarray, rails: Rails) -> tuple[np.ndarray, np.ndarray]:
    """Pass 1: return the columns of each user's k items, in the plain order. `priced` is overwritten.

    The second result is each user's slack: no smaller shift between two priced scores changes those items.
    """
    (users, width), slack = priced.shape, np.full(len(priced), np.inf)
    priced[:, : rails.protect_top] = np.inf
    if rails.limits_newcomers:
        outsiders = priced[:, rails.k :]
        allowed, slack = best(outsiders, rails.newcomers)
        outsiders[~allowed] = -np.inf
    listed, lead = best(priced, rails.k)
    columns = np.flatnonzero(listed).reshape(users, rails.k) - np.arange(users)[:, None] * width
    return columns, np.minimum(slack, lead)


def arrange(priced: np.ndarray, rails: Rails) -> np.ndarray:
    """Pass 2: return the order in which to show k admitted items."""
    keys = -priced
    keys[:, : rails.protect_top] = -np.inf
    return np.argsort(keys, axis=1, kind="stable")


def cuts(listed: np.ndarray, columns: np.ndarray, rails: Rails) -> np.ndarray:
    """Return the priced score that a further outsider must beat, given those of each user's listed items."""
    replaceable = columns >= rails.protect_top
    if rails.limits_newcomers:
        new = columns >= rails.k
        replaceable &= new | (new.sum(axis=1, keepdims=True) < rails.newcomers)
    return np.where(replaceable, listed, np.inf).min(axis=1)


def pick(rows: np.ndarray, columns: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
    """Return these columns of each row, or of the rows of some users."""
    starts = (np.arange(len(rows)) if users is None else users)[:, None] * rows.shape[1]
    picked = np.empty(columns.shape, rows.dtype)
    for part in blocks(*columns.shape):
        rows.take(columns[part] + starts[part], out=picked[part], mode="wrap")
    return picked


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut rows of this width into blocks."""
    size = max(1, BLOCK // max(width, 1))
    return (slice(start, start + size) for start in range(0, rows, size))


def index_type(count: int) -> type[np.signedinteger]:
    """Return a small type for numbers below this, since a large pool's time goes on its bytes."""
    return np.int16 if count < 2**15 else np.int32


def places(sorted_keys: np.ndarray) -> np.ndarray:
    """Number the entries of each key from 0.

    >>> places(np.array([3, 3, 5, 8, 8, 8])).tolist()
    [0, 1, 0, 0, 1, 2]
    """
    index = np.arange(len(sorted_keys))
    return index - np.maximum.accumulate(index * opens_run(sorted_keys))


def opens_run(keys: np.ndarray) -> np.ndarray:
    """Mark the entries that differ from the one before, and the first."""
    opens = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=opens[1:])
    return opens


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Return the stable order of whole numbers from 0. A sort with the places packed in is the fastest."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(len(keys))) & ((1 << bits) - 1)


def sorted_within(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the order by whole-number key and then by value, several times as fast as `np.lexsort`."""
    by_value = np.argsort(values)
    return by_value[stable_order(keys[by_value])]
