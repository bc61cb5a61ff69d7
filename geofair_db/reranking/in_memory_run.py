"""Candidates that are held in memory, as flat arrays."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.solver.indexing import places_below
from geofair_db.text import counted, quoted

# What messages call a run that has no name.
NAME = "candidates"


@dataclass(frozen=True, kw_only=True)
class InMemoryRun:
    """Each user's candidates lie together in `items` and `scores`, best first.

    Users are in the order of their ids. User u's are at the offsets from `starts[u]` to
    `starts[u] + lengths[u]`. Between two users there may be masked candidates, which belong to neither.
    """

    user_ids: pl.Series
    starts: np.ndarray
    lengths: np.ndarray
    items: pl.Series
    scores: np.ndarray | None
    ranked_by: Literal["input", "score"]
    score_order: Literal["falling", "rising", "flat"]
    # Sentences on what was left out, or decided by item ids.
    notes: tuple[str, ...]
    # The least score that the caller asked for.
    min_score: float | None = None
    # The source's own name for each column that was read.
    headers: dict[str, str] = field(default_factory=dict)
    # Clean arrays are taken as they are, and only the part that can reach a list is searched for repeats.
    may_repeat: bool = False

    def top(self, k: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the user's number, the rank and the offset of each candidate down to rank k, or of all."""
        user, place = places_below(self.lengths if k is None else np.minimum(self.lengths, k))
        return user, place + 1, self.starts[user] + place

    def scores_from_ranks(self) -> np.ndarray:
        """Return -ln(rank) for each offset, which stands in where scores are missing or ignored."""
        _, rank, offsets = self.top()
        scores = np.zeros(len(self.items))
        scores[offsets] = -np.log(rank)
        return scores

    def refuse_repeats(self, places: np.ndarray, is_filled: np.ndarray) -> None:
        """Refuse an integer id that a user has twice among some places of their list, counted from 0.

        Both arrays are users x places. `is_filled` is false where a place is only padding.
        """
        items = self.items.to_numpy().take(self.starts[:, None] + places, mode="clip")
        # Padding gets ids from the bottom of the range, which differ from one another.
        padding = np.iinfo(np.int64).min + np.arange(is_filled.shape[1])
        items = np.sort(np.where(is_filled, items, padding))
        user, column = np.nonzero(items[:, 1:] == items[:, :-1])
        if len(user):
            raise InputError(
                f"The {NAME} repeat an item within a list for {counted(len(set(user)), 'user')} (first: user "
                f"{quoted(self.user_ids[int(user[0])])}, item {quoted(items[user[0], column[0]])}). "
                "Give each item once, and pad a short list with the score -inf."
            )
