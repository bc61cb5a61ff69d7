"""Candidates that are all in memory, of which only those are touched that the fit asks for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from geofair_db.solver.indexing import blocks, leading, places_below

# About how many candidates one frame of a deeper read is chosen from, which bounds its memory.
CELLS_AT_ONCE = 8_000_000


@dataclass(frozen=True, kw_only=True)
class ArrayCandidates:
    """The `Candidates` of a pool. A user's take up `lengths` spots from `starts` on, in the plain order.

    Below the first read, scores never rise. `items` number the entries of `patterns`, whose last stands
    for any higher number too.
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
        yield self._rows(*places_below(np.minimum(self.lengths, depth)))

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, units: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        users = np.flatnonzero((thresholds < np.inf) & (self.lengths > depth))
        starts, price_of_item = self.starts[users] + depth, prices.take(self.patterns)
        # Further down, not even the highest price lifts a user's candidate to the floor.
        needed = leading(
            lambda place: self.scores[starts + place] / units[users] + prices.max() >= thresholds[users],
            self.lengths[users] - depth,
        )
        # Users who need about as many go together, so that a block holds little else.
        octave = np.frexp(needed)[1] + 64 * (needed.cumsum() // CELLS_AT_ONCE)
        for alike in (np.flatnonzero(octave == each) for each in np.unique(octave[needed > 0])):
            found, width = [], int(needed[alike].max())
            items, scores = (sliding_window_view(each, width) for each in (self.items, self.scores))
            for part in (alike[block] for block in blocks(len(alike), width)):
                user, first = users[part], np.minimum(starts[part], len(items) - 1)
                priced = scores[first] / units[user, None] + price_of_item.take(items[first], mode="clip")
                row, column = np.divmod(np.flatnonzero(priced >= thresholds[user, None]), width)
                place = column + (first - starts[part]).take(row)
                own = (place >= 0) & (place < needed[part].take(row))
                found.append((user.take(row[own]), depth + place[own]))
            yield self._rows(*map(np.concatenate, zip(*found, strict=True)))

    def _rows(self, user: np.ndarray, place: np.ndarray) -> pl.DataFrame:
        spots = self.starts.take(user) + place
        return pl.DataFrame(
            {
                "user_no": user.astype(np.int32),
                "rank": (place + 1).astype(np.int32),
                "score": self.scores.take(spots).astype(float, copy=False),
                "pattern": self.patterns.take(self.items.take(spots), mode="clip"),
            }
        )
