"""Rank items for users who all have the same scores, as under MostPop.

The lists are those of selection.py. But here the items are sorted once, and a list is the head of that order
without the items that its user may not be shown. So only a shortlist of items is looked at for each user.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from geofair_db.recommenders.selection import Availability, list_rows
from geofair_db.recommenders.training import SharedScorer, Training

# The most pairs of a user and a shortlisted item that are looked at together.
BLOCK_PAIRS = 2**20


def ranked_blocks(
    scorer: SharedScorer,
    training: Training,
    *,
    depth: int,
    k: int,
    pools: Sequence[np.ndarray] = (),
    availability: Availability | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the blocks of `selection.ranked_blocks`, without scoring every pair of user and item."""
    scores = scorer.scores
    user_count, item_count = training.shape
    best_first = np.argsort(-scores, kind="stable").astype(np.int32)
    place = np.argsort(best_first)
    # A ranking holds places in `best_first`: all of them, or a pool's. A list takes the first few of each.
    rankings = [np.arange(item_count), *(np.sort(place[pool]) for pool in pools)]
    wanted = np.array([depth, *[k] * len(pools)])
    lengths = np.array([len(ranking) for ranking in rankings])

    # How far down each ranking the shortlist goes.
    reach = wanted.copy()
    start = 0
    while start < user_count:
        heads = [ranking[:count] for ranking, count in zip(rankings, reach, strict=True)]
        shortlist = np.unique(np.concatenate(heads))
        items = best_first[shortlist]
        stop = min(start + max(1, BLOCK_PAIRS // len(items)), user_count)
        allowed = _allowed(items, start, stop, training, availability)
        columns = [np.searchsorted(shortlist, head) for head in heads]

        fewest_allowed = np.array([allowed[:, each].sum(axis=1).min() for each in columns])
        too_short = (fewest_allowed < wanted) & (reach < lengths)
        if too_short.any():
            reach[too_short] *= 2
            continue
        yield _rows(_first_allowed(allowed, columns, wanted), start, items, scores)
        start = stop
        # One user who has seen a lot must not lengthen the shortlist of all later users.
        reach = np.maximum(reach // 2, wanted)


def _allowed(
    items: np.ndarray, start: int, stop: int, training: Training, availability: Availability | None
) -> np.ndarray:
    """Return whether each user from `start` to `stop` (rows) may be shown each of these items (columns)."""
    if availability is None:
        allowed = np.ones((stop - start, len(items)), dtype=bool)
    else:
        allowed = availability.items[:, items][availability.segment[start:stop]]
    column_of = np.full(training.shape[1], -1, dtype=np.int32)
    column_of[items] = np.arange(len(items))
    row, seen_item = training.seen_by(start, stop)
    column = column_of[seen_item]
    shortlisted = column >= 0
    allowed[row[shortlisted], column[shortlisted]] = False
    return allowed


def _first_allowed(allowed: np.ndarray, columns: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
    """Mark in each row the first `wanted` allowed entries among each set of columns.

    >>> allowed = np.array([[False, True, True, True, True]])
    >>> _first_allowed(allowed, [np.arange(5), np.array([0, 3, 4])], np.array([1, 1])).tolist()
    [[False, True, False, True, False]]
    """
    early_enough = np.zeros_like(allowed)
    for among, count in zip(columns, wanted, strict=True):
        early_enough[:, among] |= allowed[:, among].cumsum(axis=1, dtype=np.int32) <= count
    return allowed & early_enough


def _rows(chosen: np.ndarray, first_user: int, items: np.ndarray, scores: np.ndarray) -> pl.DataFrame:
    """Turn each user's marks on the shortlist into rows."""
    lengths = np.count_nonzero(chosen, axis=1)
    item = np.broadcast_to(items, chosen.shape)[chosen]
    return list_rows(first_user, lengths, item, scores.take(item))
