"""Candidates that are all in memory, of which only those are touched that the fit asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from geofair_db.solver.base_scores import BaseScores
from geofair_db.solver.indexing import blocks, leading, places_below

# About how many candidates one frame of a deeper read is chosen from, which bounds its memory.
CANDIDATES_AT_ONCE = 8_000_000


@dataclass(frozen=True, kw_only=True)
class ArrayCandidates:
    """The `Candidates` of a pool, in flat arrays of `scores` and `items`.

    A user has `lengths` of them from the offset `starts` on, in the plain order. Below the first read, scores
    never rise. `items` number the entries of `patterns`, whose last stands for any higher number too.
    """

    user_ids: pl.Series
    starts: np.ndarray
    lengths: np.ndarray
    scores: np.ndarray
    items: np.ndarray
    patterns: np.ndarray
    segment: np.ndarray
    traffic: np.ndarray | None = None

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        user, place = places_below(np.minimum(self.lengths, depth))
        yield self._rows(user, place)

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, base: BaseScores
    ) -> Iterator[pl.DataFrame]:
        users = np.flatnonzero((thresholds < np.inf) & (self.lengths > depth))
        starts = self.starts[users] + depth
        thresholds = thresholds[users]
        item_prices = prices.take(self.patterns)

        def could_reach(place: np.ndarray) -> np.ndarray:
            return base.of(self.scores[starts + place], users) + prices.max() >= thresholds

        # Further down than this, not even the highest price lifts a user's candidate to the threshold.
        lengths = leading(could_reach, self.lengths[users] - depth)
        for similar in _of_similar_length(lengths):
            width = int(lengths[similar].max())
            item_windows = sliding_window_view(self.items, width)
            score_windows = sliding_window_view(self.scores, width)
            found_users, found_places = [], []
            for block in blocks(len(similar), width):
                some = similar[block]
                # A window may run on into the next user, or start early at the very end of the arrays.
                window = np.minimum(starts[some], len(item_windows) - 1)
                priced = base.of(score_windows[window], users[some, None])
                priced = priced + item_prices.take(item_windows[window], mode="clip")
                row, column = np.divmod(np.flatnonzero(priced >= thresholds[some, None]), width)
                place = column + (window - starts[some]).take(row)
                is_own = (place >= 0) & (place < lengths[some].take(row))
                found_users.append(users[some].take(row[is_own]))
                found_places.append(depth + place[is_own])
            yield self._rows(np.concatenate(found_users), np.concatenate(found_places))

    def _rows(self, user: np.ndarray, place: np.ndarray) -> pl.DataFrame:
        offsets = self.starts.take(user) + place
        return pl.DataFrame(
            {
                "user_no": user.astype(np.int32),
                "rank": (place + 1).astype(np.int32),
                "score": self.scores.take(offsets).astype(float, copy=False),
                "pattern": self.patterns.take(self.items.take(offsets), mode="clip"),
            }
        )


def _of_similar_length(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of lengths that are within a factor of two, so that their windows hold little else.

    >>> [each.tolist() for each in _of_similar_length(np.array([5, 0, 100, 7]))]
    [[0, 3], [2]]
    """
    bit_length = np.frexp(lengths)[1]
    portion = lengths.cumsum() // CANDIDATES_AT_ONCE
    key = 64 * portion + bit_length
    for each in np.unique(key[lengths > 0]):
        yield np.flatnonzero(key == each)
