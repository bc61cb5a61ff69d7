"""Keep track of what unread candidates could do, and say which of them to fetch."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.solver.indexing import places
from geofair_db.solver.members import Members

# A read for prices adds at most this many candidates per user at first, and about this many in all.
DEEPER_READ = 30
MOST_ADDED = 10**7
# As a floor, no priced score reaches the first of these. As a price, the second lifts any score above it.
HIGH_FLOOR, HIGHER_PRICE = 1e200, 1e250


class Candidates(Protocol):
    """A source of frames with user_no, rank, score and pattern. Other columns come back with the lists."""

    @property
    def user_ids(self) -> pl.Series:
        """The id of each user."""

    @property
    def segment(self) -> np.ndarray:
        """The number of each user's segment."""

    @property
    def traffic(self) -> np.ndarray | None:
        """Each user's weight, with a mean of 1, or None if all count alike."""

    def first(self, depth: int) -> Iterator[pl.DataFrame]:
        """Yield every candidate down to this rank."""

    def deeper(
        self, depth: int, prices: np.ndarray, thresholds: np.ndarray, units: np.ndarray
    ) -> Iterator[pl.DataFrame]:
        """Yield the candidates below this rank where score / unit + the pattern's price reaches the floor.

        One frame holds all of a user's. A price of -inf or a floor of inf leaves a pattern or a user out.
        """


class Unread:
    """An unread candidate's score is at most its user's `last`, and at most what the last fetch allowed."""

    def __init__(
        self,
        members: Members,
        users: list[np.ndarray],
        segment: np.ndarray,
        scale: np.ndarray,
        last: np.ndarray,
    ) -> None:
        self.members, self.users, self.segment, self.scale, self.last = members, users, segment, scale, last
        # Patterns of which no unread candidate can enter a list at any price.
        self.complete = (np.arange(members.patterns) == members.patterns - 1) | (last == -np.inf).all()
        # Under these prices by segment and group, raised a little, no unread candidate reaches its floor.
        self.prices, self.thresholds = np.zeros((len(users), members.groups)), np.full(len(last), np.inf)

    def order(
        self, prices: np.ndarray, cuts: np.ndarray, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the prices and thresholds with which to fetch, or None if no fetch is needed.

        It takes in all of the wanted patterns, and whatever else could beat a user's cut. It goes by prices
        that are a little higher, so that small moves need no further fetch.
        """
        wanted = wanted & ~self.complete
        if not wanted.any() and not self._suspects(prices, cuts, raised=False)[0].any():
            return None
        self.complete |= wanted
        suspects, table = self._suspects(prices, cuts, raised=True)
        self.prices, self.thresholds = prices.copy(), cuts.copy()
        others = np.where((self.last > -np.inf) & wanted.any(), HIGH_FLOOR, np.inf)
        return np.where(wanted, HIGHER_PRICE, table), np.where(suspects, cuts, others)

    def best(self, frame: pl.DataFrame, units: np.ndarray, room: int) -> pl.DataFrame:
        """Keep all of the complete patterns, and each user's `room` best others that reach the floor."""
        kept = self.complete.take(frame["pattern"].to_numpy())
        rows = np.flatnonzero(~kept)
        user, pattern, score, rank = (
            frame[name].to_numpy().take(rows) for name in ("user_no", "pattern", "score", "rank")
        )
        segment = self.segment.take(user)
        owner, group, weight = self.members.entries(pattern)
        price = np.bincount(owner, self.prices[segment.take(owner), group] * weight, len(user))
        priced = score / units.take(user) + _raised(price, self.scale.take(segment))
        rivals = np.flatnonzero(priced >= self.thresholds.take(user))
        kept[rows[rivals]] = True
        rivals = rivals[np.bincount(user[rivals], minlength=1)[user[rivals]] > room]
        rivals = rivals[np.lexsort((rank[rivals], -priced[rivals], user[rivals]))]
        place = places(user[rivals])
        kept[rows[rivals[place >= room]]] = False
        # One step up, since a candidate left out at this very score may come before one that is listed.
        left_out = rivals[place == room]
        self.thresholds[user[left_out]] = np.nextafter(priced[left_out], np.inf)
        return frame.filter(kept)

    def _suspects(
        self, prices: np.ndarray, cuts: np.ndarray, *, raised: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mark the users where an unread candidate could beat the cut, and price its possible patterns."""
        suspects, highest = np.zeros(len(cuts), dtype=bool), np.full(self.members.patterns, -np.inf)
        for segment, users in enumerate(self.users):
            users, scale = users[(self.last[users] > -np.inf) & (cuts[users] < np.inf)], self.scale[segment]
            price = self.members.by_pattern(prices[segment])
            price = np.where(self.complete, -np.inf, _raised(price, scale) if raised else price)
            rise = price - _raised(self.members.by_pattern(self.prices[segment]), scale)
            price_needed, rise_needed = cuts[users] - self.last[users], cuts[users] - self.thresholds[users]
            order = np.argsort(-price)
            most_rise = np.concatenate([[-np.inf], np.maximum.accumulate(rise[order])])
            suspects[users] = found = most_rise[np.searchsorted(-price[order], -price_needed)] > rise_needed
            if found.any():
                useful = (price > price_needed[found].min()) & (rise > rise_needed[found].min())
                highest = np.where(useful, np.maximum(highest, price), highest)
        return suspects, highest


def _raised(prices: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return prices + 0.1 * scale + 0.4 * np.clip(prices, 0, 3 * scale)
