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

BLOCK_SCORES = 2**22
# The passes over a slice of this size stay in the processor's cache.
SLICE_SCORES = 2**16
BARRED = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Availability:
    """Which items each user may be shown: a row of `items` per segment, and each user's row."""

    items: np.ndarray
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
        seen = slice(*np.searchsorted(training.user, np.array([start, stop], training.user.dtype)))
        keys[training.user[seen] - start, training.item[seen]] = BARRED
        if availability is not None:
            np.putmask(keys, ~availability.items[availability.segment[start:stop]], BARRED)
        yield _unpack(_choose(keys, depth, k, pools), start, item_mask)


def _pack(scores: np.ndarray, item_mask: int) -> np.ndarray:
    """Overwrite the scores with their keys."""
    keys = scores.view(np.int64)
    numbers = np.arange(keys.shape[1])
    step = max(1, SLICE_SCORES // keys.shape[1])
    for start in range(0, len(keys), step):
        bits = keys[start : start + step]
        if not np.isfinite(bits.view(np.float64)).all():
            raise FloatingPointError
        negative = bits >> 63
        bits &= BARRED ^ item_mask
        bits ^= negative  # With the next line: minus the size of a positive score, plus that of a negative.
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
    extra[:, 1:][extra[:, 1:] == extra[:, :-1]] = BARRED
    extra[extra <= top[:, -1:]] = BARRED
    return np.hstack([top, extra])


def _smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """Return each row's smallest keys in any order. The rows are reordered in place."""
    if count < keys.shape[1]:
        keys.partition(count - 1, axis=1)
    return keys[:, :count]


def _unpack(chosen: np.ndarray, first_user: int, item_mask: int) -> pl.DataFrame:
    used = chosen != BARRED
    lengths = np.count_nonzero(used, axis=1)
    keys = chosen[used]
    item = (keys & item_mask).astype(np.int32)
    keys &= ~item_mask
    score = np.abs(keys).view(np.float64)
    np.negative(score, out=score, where=keys > 0)
    starts = (np.cumsum(lengths) - lengths).astype(np.int32)
    return pl.DataFrame(
        {
            "user": np.repeat(np.arange(first_user, first_user + len(chosen), dtype=np.int32), lengths),
            "item": item,
            "rank": np.arange(1, len(keys) + 1, dtype=np.int32) - np.repeat(starts, lengths),
            "model_score": score,
        }
    )
