"""Index and sort flat arrays, a block at a time. Nothing here knows of prices or groups."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

Result = TypeVar("Result")

# Rows are worked on in blocks of about this many entries, which stay in the processor's cache.
BLOCK = 1 << 17
# With fewer blocks than this for each, threads cost more than they save.
BLOCKS_PER_THREAD = 4
# NumPy lets go of the interpreter's lock only inside its loops, so more threads would wait for each other.
MOST_THREADS = 4


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut rows of this width into blocks."""
    size = max(1, BLOCK // max(width, 1))
    return (slice(start, start + size) for start in range(0, rows, size))


def map_blocks(work: Callable[[slice], Result], rows: int, width: int) -> list[Result]:
    """Return `work` of each block in turn. Many blocks are shared between as many threads as Polars uses.

    On two cores, that takes a quarter off the fits of a large run. The blocks do not depend on the number of
    threads, so neither does any result.
    """
    parts = list(blocks(rows, width))
    thread_count = min(len(parts) // BLOCKS_PER_THREAD, pl.thread_pool_size(), MOST_THREADS)
    if thread_count < 2:
        return [work(block) for block in parts]
    with ThreadPoolExecutor(thread_count) as threads:
        return list(threads.map(work, parts))


def pick(rows: np.ndarray, columns: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
    """Return these columns of each row, or of the rows of some users. It is a faster `take_along_axis`.

    >>> pick(np.array([[10, 11, 12], [20, 21, 22]]), np.array([[2, 0], [1, 1]])).tolist()
    [[12, 10], [21, 21]]
    """
    row_numbers = np.arange(len(rows)) if users is None else users
    starts = row_numbers[:, None] * rows.shape[1]
    picked = np.empty(columns.shape, rows.dtype)
    for block in blocks(*columns.shape):
        # No offset is out of range. In its default mode, `take` would copy the result through a buffer.
        rows.take(columns[block] + starts[block], out=picked[block], mode="wrap")
    return picked


def index_type(count: int) -> type[np.signedinteger]:
    """Return a small type for numbers below this, since a large pool's time goes on its bytes."""
    return np.int16 if count < 2**15 else np.int32


def opens_run(keys: np.ndarray) -> np.ndarray:
    """Mark the entries that differ from the one before, and the first.

    >>> opens_run(np.array([3, 3, 5])).tolist()
    [True, False, True]
    """
    opens = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=opens[1:])
    return opens


def places(sorted_keys: np.ndarray) -> np.ndarray:
    """Number the entries of each key from 0.

    >>> places(np.array([3, 3, 5, 8, 8, 8])).tolist()
    [0, 1, 0, 0, 1, 2]
    """
    index = np.arange(len(sorted_keys))
    start_of_run = np.maximum.accumulate(index * opens_run(sorted_keys))
    return index - start_of_run


def places_below(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the user and the place, from 0, of every entry in lists of these lengths.

    >>> [part.tolist() for part in places_below(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    user = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum(lengths) - lengths
    return user, np.arange(len(user)) - np.repeat(starts, lengths)


def leading(holds: Callable[[np.ndarray], np.ndarray], lengths: np.ndarray) -> np.ndarray:
    """Count the places of each list at which a test holds, given that it never holds again once it fails.

    It is a binary search in all lists at once. `holds` takes one place for each list.

    >>> leading(lambda place: place < np.array([0, 2, 9]), np.array([4, 4, 4])).tolist()
    [0, 2, 4]
    """
    count = np.zeros(len(lengths), dtype=np.int64)
    for bit in reversed(range(int(lengths.max(initial=0)).bit_length())):
        more = np.minimum(count + (1 << bit), lengths)
        count = np.where(holds(more - 1), more, count)
    return count


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Return `np.argsort(keys, kind="stable")` for whole numbers from 0.

    NumPy's plain sort is its fastest, so each key is sorted with its index in its low bits. With
    `sorted_within`, that saves up to a tenth of a repair's time.

    >>> stable_order(np.array([7, 2, 7, 0])).tolist()
    [3, 1, 0, 2]
    """
    index_bits = len(keys).bit_length()
    key_bits = int(keys.max(initial=0)).bit_length()
    if key_bits + index_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << index_bits | np.arange(len(keys))
    return np.sort(packed) & ((1 << index_bits) - 1)


def sorted_within(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the order by whole-number key and then by value, several times as fast as `np.lexsort`.

    >>> sorted_within(np.array([1, 0, 1]), np.array([0.9, 0.5, 0.2])).tolist()
    [1, 2, 0]
    """
    by_value = np.argsort(values)
    return by_value[stable_order(keys[by_value])]
