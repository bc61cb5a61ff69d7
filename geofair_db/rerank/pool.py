"""The candidates that could matter: the first ranks of every list, and deeper ones on demand."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.rerank.policy import Policy

# Beyond k, the first read takes this many ranks, and the next adds at most this many per user.
FIRST_READ = 22
DEEPER_READ = 30
# With very many users, a deeper read adds fewer for each, to keep to about this many in all.
MOST_ADDED = 10**7


class Candidates(Protocol):
    """A source of frames with user_no, rank, score and pattern. Other columns come back with the lists."""

    @property
    def segment(self) -> np.ndarray:
        """The number of each user's segment."""

    @property
    def user_ids(self) -> pl.Series:
        """The id of each user."""

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        """Yield every candidate down to this rank."""

    def deeper(self, depth: int, prices: np.ndarray, floors: np.ndarray) -> Iterator[pl.DataFrame]:
        """Yield the candidates below this rank whose priced score reaches their user's floor.

        One frame holds all of a user's. A cell with the price -inf is left out, as is a user with the floor
        inf.
        """


class Pool:
    """One row per user, with candidates in the plain order. Lists made from it equal those of a full read."""

    def __init__(self, source: Candidates, policy: Policy) -> None:
        self.source = source
        self.segment = source.segment
        self.patterns = policy.members.patterns
        self.k = policy.rails.k
        self.depth = self.k + max(FIRST_READ, self.k // 2)
        self.score, self.cell, self._row = self._padding(self.depth)
        self._frames: list[pl.DataFrame] = []
        for frame in source.first(self.depth):
            self._place(self._keep(frame), frame["rank"].to_numpy() - 1)
        self._last = self.score[:, -1].copy()
        self._deep: pl.DataFrame | None = None
        # Under these prices, no unread candidate is above its user's floor.
        self._read_prices = np.zeros(len(policy.segments) * self.patterns)
        self._read_floors = self._last

    def rows(self, users: np.ndarray, columns: np.ndarray) -> pl.DataFrame:
        """Return the source's rank and other columns for these places."""
        return pl.concat(self._frames, rechunk=False)[self._row[users, columns]]

    def cover(self, prices: np.ndarray, cuts: np.ndarray, slack: np.ndarray) -> bool:
        """Read the candidates whose priced score could beat their user's cut, and say whether there were any.

        It reads as if the prices were higher by `slack`, so that small moves need no further read.
        The columns change when there were any.
        """
        if not self._suspects(prices, cuts)[0].any():
            return False
        raised = prices + slack
        users, cells = self._suspects(raised, cuts)
        floors = cuts.copy()
        found = [
            self._best_new(frame, raised, floors)
            for frame in self.source.deeper(
                self.depth, np.where(cells, raised, -np.inf), np.where(users, cuts, np.inf)
            )
        ]
        self._read_prices, self._read_floors = raised, floors
        found = [self._keep(frame) for frame in found if frame.height]
        if found:
            self._widen(pl.concat(found if self._deep is None else [self._deep, *found]))
        return bool(found)

    def _suspects(self, prices: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark the users and cells where an unread candidate could beat the cut.

        Its score is at most that of the user's last rank read, and at most what the last deeper read allowed.
        """
        users, cells = np.zeros(len(cuts), dtype=bool), np.zeros(len(prices), dtype=bool)
        unread = np.flatnonzero((self._last > -np.inf) & (cuts < np.inf))
        unread = unread[np.argsort(self.segment[unread], kind="stable")]
        for part in (
            np.split(unread, np.flatnonzero(np.diff(self.segment[unread])) + 1) if len(unread) else []
        ):
            own = self.segment[part[0]] * self.patterns + np.arange(self.patterns - 1)
            price, rise = prices[own], prices[own] - self._read_prices[own]
            price_needed, rise_needed = cuts[part] - self._last[part], cuts[part] - self._read_floors[part]
            order = np.argsort(-price)
            most_rise = np.concatenate([[-np.inf], np.maximum.accumulate(rise[order])])
            users[part] = suspect = most_rise[np.searchsorted(-price[order], -price_needed)] > rise_needed
            if suspect.any():
                cells[own] = (price > price_needed[suspect].min()) & (rise > rise_needed[suspect].min())
        return users, cells

    def _best_new(self, frame: pl.DataFrame, prices: np.ndarray, floors: np.ndarray) -> pl.DataFrame:
        """Keep each user's best new candidates, and raise the floors of users who have more."""
        if self._deep is not None:
            frame = frame.join(self._deep, on=["user_no", "rank"], how="anti")
        # The room doubles from read to read, so that even the deepest need takes few of them.
        room = max(self.k, min(DEEPER_READ, MOST_ADDED // len(floors)), self.score.shape[1] - self.depth)
        user = frame["user_no"].to_numpy()
        crowded = np.bincount(user, minlength=1)[user] > room
        if not crowded.any():
            return frame
        part = self._possible(frame.filter(crowded))
        part = part.with_columns(priced=part["score"] + prices[self._cells(part)])
        part = part.sort("user_no", "priced", "rank", descending=[False, True, False])
        place = _places(part["user_no"].to_numpy())
        left_out = part.filter(place == room)
        # One step up, since a candidate left out at this very score may come before one that is listed.
        floors[left_out["user_no"].to_numpy()] = np.nextafter(left_out["priced"].to_numpy(), np.inf)
        return pl.concat([frame.filter(~crowded), part.filter(place < room).drop("priced")])

    def _possible(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop the candidates that k of the same pattern come before, since no price can admit them."""
        users = frame["user_no"].unique().to_numpy().astype(np.int64)
        held = np.sort(users[:, None] * self.patterns + self.cell[users] % self.patterns, axis=None)
        key = frame["user_no"].to_numpy().astype(np.int64) * self.patterns + frame["pattern"].to_numpy()
        order = np.argsort(key * (int(frame["rank"].to_numpy().max()) + 1) + frame["rank"].to_numpy())
        key = key[order]
        before = np.searchsorted(held, key, side="right") - np.searchsorted(held, key) + _places(key)
        return frame[order[before < self.k]]

    def _keep(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Hold on to the columns that go back with the lists, and number the rows."""
        numbered = frame.with_row_index("row", sum(kept.height for kept in self._frames))
        self._frames.append(frame.drop("user_no", "score", "pattern"))
        return numbered.select("row", "user_no", "rank", "score", "pattern")

    def _widen(self, deep: pl.DataFrame) -> None:
        self._deep = deep = deep.sort(pl.col("user_no").cast(pl.Int64) * 2**32 + pl.col("rank"))
        columns = self.depth + _places(deep["user_no"].to_numpy())
        wider = self._padding(int(columns.max()) + 1)
        for new, old in zip(wider, (self.score, self.cell, self._row), strict=True):
            new[:, : self.depth] = old[:, : self.depth]
        self.score, self.cell, self._row = wider
        self._place(deep, columns)

    def _padding(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = len(self.segment), width
        cell = np.empty(shape, dtype=np.int32)
        cell[:] = (self.segment[:, None] + 1) * self.patterns - 1
        return np.full(shape, -np.inf), cell, np.zeros(shape, dtype=np.uint32)

    def _cells(self, frame: pl.DataFrame) -> np.ndarray:
        return self.segment.take(frame["user_no"].to_numpy()) * self.patterns + frame["pattern"].to_numpy()

    def _place(self, frame: pl.DataFrame, columns: np.ndarray) -> None:
        places = frame["user_no"].to_numpy().astype(np.intp) * self.score.shape[1] + columns
        self.score.ravel()[places] = frame["score"].to_numpy()
        self.cell.ravel()[places] = self._cells(frame)
        self._row.ravel()[places] = frame["row"].to_numpy()


def _places(sorted_keys: np.ndarray) -> np.ndarray:
    """Number the entries of each key from 0."""
    index = np.arange(len(sorted_keys))
    return index - np.maximum.accumulate(np.where(np.diff(sorted_keys, prepend=-1) != 0, index, 0))
