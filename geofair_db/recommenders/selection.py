"""Turn a model's scores into ranked lists, a block of users at a time.

A score and its item's number are packed into one integer that sorts by falling score, then by item. One
plain sort then ranks a list and settles its ties. The number takes the place of the score's last bits,
which leaves 12 digits of the score with 4,000 items and 9 with a million.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.recommenders.training import Scorer, Training

# The most scores that are held at once: 32 MB.
BLOCK_SCORES = 2**22
# The passes over a slice of this size stay in the processor's cache.
SLICE_SCORES = 2**16
# The key of an item that may not be shown. It sorts last.
BARRED = np.iinfo(np.int64).max
ALL_BUT_SIGN = 2**63 - 1


@dataclass(frozen=True)
class Availability:
    """Which items each user may be shown."""

    # Segments x items: whether the segment's catalogue has the item.
    items: np.ndarray
    # Each user's row of `items`.
    segment: np.ndarray


def ranked_blocks(
    scorer: Scorer,
    training: Training,
    *,
    depth: int,
    k: int,
    pools: Sequence[np.ndarray] = (),
    availability: Availability | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield user, item, rank and model_score for each block of users, sorted by user and rank.

    A list holds the user's `depth` best unseen items, then those of their `k` best of each pool of items
    that it lacks. Unavailable items are left out. A score that is not finite raises FloatingPointError.
    """
    users, items = training.shape
    item_mask = (1 << items.bit_length()) - 1
    step = max(1, BLOCK_SCORES // items)
    for start in range(0, users, step):
        stop = min(start + step, users)
        keys = _pack(scorer(start, stop), item_mask)
        keys[training.seen_by(start, stop)] = BARRED
        if availability is not None:
            np.putmask(keys, ~availability.items[availability.segment[start:stop]], BARRED)
        yield _unpack(_choose(keys, depth, k, pools), start, item_mask)


def _pack(scores: np.ndarray, item_mask: int) -> np.ndarray:
    """Overwrite a block of users x items scores with their keys.

    Read as an integer, the bits of a float without its sign rise with its size. A key is minus that for a
    positive score and plus that for a negative one, with the item's number in the bits of `item_mask`.

    >>> np.argsort(_pack(np.array([[-1.0, 2.0, 0.5, 2.0]]), 0b11)).tolist()
    [[1, 3, 2, 0]]
    """
    keys = scores.view(np.int64)
    numbers = np.arange(keys.shape[1])
    step = max(1, SLICE_SCORES // keys.shape[1])
    for start in range(0, len(keys), step):
        bits = keys[start : start + step]
        if not np.isfinite(bits.view(np.float64)).all():
            raise FloatingPointError
        negative = bits >> 63  # -1 for a negative score, and otherwise 0.
        bits &= ALL_BUT_SIGN ^ item_mask
        # These two lines negate the positive scores in place, with no branch.
        bits ^= negative
        np.subtract(negative, bits, out=bits)
        bits += numbers
    return keys


def _choose(keys: np.ndarray, depth: int, k: int, pools: Sequence[np.ndarray]) -> np.ndarray:
    """Return each row's chosen keys in order, with BARRED in the places that it does not use."""
    if depth >= keys.shape[1] or not pools:
        return np.sort(_smallest(keys, depth), axis=1)
    extra = np.hstack([_smallest(keys.take(pool, axis=1), k) for pool in pools])
    top = np.sort(_smallest(keys, depth), axis=1)
    extra.sort(axis=1)
    in_two_pools = extra[:, 1:] == extra[:, :-1]
    extra[:, 1:][in_two_pools] = BARRED
    in_top = extra <= top[:, -1:]
    extra[in_top] = BARRED
    return np.hstack([top, extra])


def _smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """Return each row's smallest keys in any order. The rows are reordered in place."""
    if count < keys.shape[1]:
        keys.partition(count - 1, axis=1)
    return keys[:, :count]


def _unpack(chosen: np.ndarray, first_user: int, item_mask: int) -> pl.DataFrame:
    """Turn each user's chosen keys back into rows."""
    used = chosen != BARRED
    lengths = np.count_nonzero(used, axis=1)
    keys = chosen[used]
    item = (keys & item_mask).astype(np.int32)
    keys &= ~item_mask
    score = np.abs(keys).view(np.float64)
    np.negative(score, out=score, where=keys > 0)
    return list_rows(first_user, lengths, item, score)


def list_rows(first_user: int, lengths: np.ndarray, item: np.ndarray, score: np.ndarray) -> pl.DataFrame:
    """Give a user and a rank to each entry of some lists, which have these lengths and follow one another."""
    starts = (np.cumsum(lengths) - lengths).astype(np.int32)
    return pl.DataFrame(
        {
            "user": np.repeat(np.arange(first_user, first_user + len(lengths), dtype=np.int32), lengths),
            "item": item,
            "rank": np.arange(1, len(item) + 1, dtype=np.int32) - np.repeat(starts, lengths),
            "model_score": score,
        }
    )
